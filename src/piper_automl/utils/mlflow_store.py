"""Reaching MLflow's store, and reading a file from its registry. Only that file is read, so no model's code runs.

MLflow is an extra and slow to import, so each function imports it.
"""

import math
import os
import re
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from piper_automl.errors import PiperError

_Answer = TypeVar("_Answer")

# A store that is silent for this many seconds is taken to be down.
LONGEST_WAIT = 60.0
# Even a fit with little time waits this long for a registered file, without which it cannot begin.
_SHORTEST_WAIT_FOR_A_FILE = 3.0
_EMBEDDED = "sqlite:///"
# Left alone, MLflow retries a server that refuses the connection for four minutes.
_DEFAULTS = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2", "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "0"}


def is_registered(name: str | os.PathLike[str]) -> bool:
    return isinstance(name, str) and name.startswith("models:")


def keep_telemetry_off() -> None:
    """MLflow decides when it is imported. A program that has imported it itself has made its own choice."""
    if "mlflow" not in sys.modules:
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")


def require_mlflow(what: str) -> None:
    """Call this before importing MLflow."""
    if not find_spec("mlflow"):
        raise PiperError(f"{what} needs the 'mlflow' extra: install piper-automl[mlflow]")
    keep_telemetry_off()


def tracking_uri() -> str:
    """Return the store that the user chose, or else mlflow.db in the current folder."""
    import mlflow
    from mlflow.utils.file_utils import path_to_local_sqlite_uri

    return str(mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else path_to_local_sqlite_uri("mlflow.db"))


def registry_uri() -> str:
    """Return the registry that the user chose, or else the store's own."""
    import mlflow

    chosen = str(mlflow.get_registry_uri())
    return tracking_uri() if chosen == mlflow.get_tracking_uri() else chosen


def embedded_file(uri: str) -> Path | None:
    from sqlalchemy import make_url

    return Path(make_url(uri).database or "") if uri.startswith(_EMBEDDED) else None


def without_password(uri: str) -> str:
    return re.sub(r"(?<=://)[^/]*@", "", uri)


@contextmanager
def asking_store(what: str, uri: str) -> Iterator[None]:
    """A failure within the block says what could not be done, and in which store."""
    added = _DEFAULTS.keys() - os.environ.keys()
    os.environ.update({name: _DEFAULTS[name] for name in added})
    try:
        yield
    except PiperError:
        raise
    except Exception as error:  # MLflow lets through whatever its databases, cloud libraries and plugins raise.
        cause = (str(error) or type(error).__name__).replace(uri, without_password(uri))
        raise PiperError(f"Cannot {what} the MLflow store {without_password(uri)}: {cause}") from error
    finally:
        for name in added:
            os.environ.pop(name, None)


def in_background(request: Callable[[], _Answer]) -> Future[_Answer]:
    """MLflow has no one timeout for all its stores. Unlike an executor's, this thread never holds up the exit."""
    answer: Future[_Answer] = Future()

    def ask() -> None:
        try:
            answer.set_result(request())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, name="piper-mlflow", daemon=True).start()
    return answer


def awaited(answer: Future[_Answer], seconds: float) -> _Answer:
    if not wait([answer], seconds).done:
        raise TimeoutError(f"it gave no answer within {seconds:.1f} seconds")
    return answer.result()


def experiment_id(client: Any, name: str) -> str:
    """Return the experiment's id, and create the experiment if there is none."""
    from mlflow import MlflowException

    if not client.get_experiment_by_name(name):
        # MLflow's default is a bare path, which it later decodes as if it were a URI: `a%20b` becomes `a b`.
        artifacts = Path("mlruns").absolute().as_uri() if embedded_file(client.tracking_uri) else None
        try:
            client.create_experiment(name, artifacts)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # Another process may have just made it.
                raise
    return str(client.get_experiment_by_name(name).experiment_id)


def read_registered(
    address: str, file_name: str, read: Callable[[Path], _Answer], seconds_left: float = math.inf
) -> tuple[_Answer, str]:
    """Read a file of the model at a `models:/` address, with its version. A server gets half of `seconds_left`."""
    require_mlflow("Loading from the registry")
    import mlflow

    parts = re.fullmatch(r"models:/([^/@]+)(?:@([^/@]+)|/(\d+)|/(?i:latest))", address)
    if not parts:
        raise PiperError(
            f"A registered model is models:/NAME@ALIAS, models:/NAME/VERSION or models:/NAME/latest; got {address!r}"
        )
    registry = registry_uri()
    # A server's artifacts are found through the tracking address, and a registry that is named alone is both.
    store = tracking_uri() if mlflow.is_tracking_uri_set() else registry
    database = embedded_file(registry)
    if database and not database.exists():  # Asking would create an empty one.
        raise PiperError(
            f"Cannot load {address} from the MLflow store {database}: there is no such file. Run `dvc repro` in this "
            "folder, or set MLFLOW_TRACKING_URI"
        )

    def fetch() -> tuple[_Answer, str]:
        client = mlflow.MlflowClient(registry, registry)
        name, alias, number = parts.groups()
        version = _version(client, name, alias, number)
        with tempfile.TemporaryDirectory() as folder:
            _download(client.get_model_version_download_uri(name, version), Path(folder, file_name), store, registry)
            return read(Path(folder, file_name)), version

    seconds = LONGEST_WAIT if database else min(max(seconds_left / 2, _SHORTEST_WAIT_FOR_A_FILE), LONGEST_WAIT)
    with asking_store(f"load {address} from", registry):
        return awaited(in_background(fetch), seconds)


def _version(client: Any, name: str, alias: str | None, number: str | None) -> str:
    if alias or number:
        found = client.get_model_version_by_alias(name, alias) if alias else client.get_model_version(name, number)
        return str(found.version)
    if not (latest_of_each_stage := client.get_registered_model(name).latest_versions):
        raise LookupError("that model has no version")
    return str(max(int(each.version) for each in latest_of_each_stage))


def _download(location: str, path: Path, store: str, registry: str) -> None:
    """Download the model's file that has the name of `path`."""
    from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

    artifacts = get_artifact_repository(location, tracking_uri=store, registry_uri=registry)
    entries = artifacts.list_artifacts(None)
    while entries:
        if (entry := entries.pop(0)).is_dir:
            entries += artifacts.list_artifacts(entry.path)
        elif Path(entry.path).name == path.name:
            # Every store implements this. `download_artifacts` calls it in an executor, which would hold up the exit.
            artifacts._download_file(entry.path, str(path))
            return
    raise LookupError(f"there is no PIPER {path.stem} in {without_password(location)}")
