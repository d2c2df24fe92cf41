"""Reaching MLflow's store, and reading a file from its registry. Only that file is read, so no model's code runs.

MLflow is an extra and slow to import, so each function imports it.
"""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from piper_automl.errors import PiperError

_Read = TypeVar("_Read")

_EMBEDDED = "sqlite:///"
# Left alone, MLflow retries an unreachable server for four minutes, and draws a bar for each small download.
_DEFAULTS = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false"}


def is_registered(name: str | os.PathLike[str]) -> bool:
    return isinstance(name, str) and name.startswith("models:")


def require_mlflow(what: str) -> None:
    if not find_spec("mlflow"):
        raise PiperError(f"{what} needs the 'mlflow' extra: install piper-automl[mlflow]")


def tracking_uri() -> str:
    """The store that the user chose, or else mlflow.db in the current folder."""
    import mlflow

    return str(mlflow.get_tracking_uri()) if mlflow.is_tracking_uri_set() else f"{_EMBEDDED}{Path.cwd() / 'mlflow.db'}"


def without_password(uri: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", uri)


@contextmanager
def asking_store(what: str) -> Iterator[Any]:
    """A client of the store. A failure within the block says what could not be done, and in which store."""
    import mlflow
    from sqlalchemy.exc import SQLAlchemyError

    uri = tracking_uri()
    added = _DEFAULTS.keys() - os.environ.keys()
    os.environ.update({name: _DEFAULTS[name] for name in added})
    try:
        yield mlflow.MlflowClient(uri)
    except (mlflow.MlflowException, SQLAlchemyError, OSError) as error:
        cause = str(error).replace(uri, without_password(uri))
        raise PiperError(f"Cannot {what} the MLflow store {without_password(uri)}: {cause}") from error
    finally:
        for name in added:
            del os.environ[name]


def read_registered(address: str, file_name: str, read: Callable[[Path], _Read]) -> tuple[_Read, str]:
    """A file of the model at `models:/NAME@ALIAS` or `models:/NAME/VERSION`, and that model's version."""
    require_mlflow("Loading from the registry")
    import mlflow

    parts = re.fullmatch(r"models:/([^/@]+)(?:@([^/@]+)|/(\d+))", address)
    if not parts:
        raise PiperError(f"A registered model is models:/NAME@ALIAS or models:/NAME/VERSION; got {address!r}")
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
        path = next(Path(folder).rglob(file_name), None)
        if path is None:
            raise mlflow.MlflowException(f"that model holds no PIPER {Path(file_name).stem}")
        return read(path), str(version.version)
