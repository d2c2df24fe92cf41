"""Reading a surrogate from MLflow's model registry. Only its arrays are read, so none of a model's code runs."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import mlflow
from mlflow.exceptions import MlflowException

from piper_automl.errors import PiperError
from piper_automl.surrogate.surrogate import Surrogate

_EMBEDDED = "sqlite:///"
# Left alone, MLflow retries an unreachable server for four minutes, and draws a bar for each small download.
_DEFAULTS = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false"}


def tracking_uri() -> str:
    """The store that the user chose, or else mlflow.db in the current folder."""
    return str(mlflow.get_tracking_uri()) if mlflow.is_tracking_uri_set() else f"{_EMBEDDED}{Path.cwd() / 'mlflow.db'}"


def without_password(uri: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", uri)


@contextmanager
def asking_store(what: str) -> Iterator[mlflow.MlflowClient]:
    """A client of the store. A failure within the block says what could not be done, and in which store."""
    uri = tracking_uri()
    added = _DEFAULTS.keys() - os.environ.keys()
    os.environ.update({name: _DEFAULTS[name] for name in added})
    try:
        yield mlflow.MlflowClient(uri)
    except (MlflowException, OSError) as error:
        cause = str(error).replace(uri, without_password(uri))
        raise PiperError(f"Cannot {what} the MLflow store {without_password(uri)}: {cause}") from error
    finally:
        for name in added:
            del os.environ[name]


def load_registered(address: str) -> tuple[Surrogate, str]:
    """The surrogate at `models:/NAME@ALIAS` or `models:/NAME/VERSION`, and its version."""
    parts = re.fullmatch(r"models:/([^/@]+)(?:@([^/@]+)|/(\d+))", address)
    if not parts:
        raise PiperError(f"A registered surrogate is models:/NAME@ALIAS or models:/NAME/VERSION; got {address!r}")
    name, alias, number = parts.groups()
    uri = tracking_uri()
    # Asking would create an empty database.
    if uri.startswith(_EMBEDDED) and not Path(uri.removeprefix(_EMBEDDED).partition("?")[0]).exists():
        raise PiperError(
            f"Cannot load {address} from the MLflow store {uri}: there is no such file. Run `dvc repro` in this "
            "folder, or set MLFLOW_TRACKING_URI"
        )
    with asking_store(f"load {address} from") as client, tempfile.TemporaryDirectory() as folder:
        version = client.get_model_version_by_alias(name, alias) if alias else client.get_model_version(name, number)
        location = client.get_model_version_download_uri(name, version.version)
        mlflow.artifacts.download_artifacts(location, dst_path=folder, tracking_uri=uri)
        path = next(Path(folder).rglob("surrogate.npz"), None)
        if path is None:
            raise MlflowException("that model holds no PIPER surrogate")
        return Surrogate.read(path), str(version.version)
