"""What the stages that write to MLflow have in common.

An experiment of `dvc exp run` is logged in the project's own store, also where DVC runs it in a temporary folder. It
registers nothing, since a new version or alias would change what everyone's searches load.
"""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path

import mlflow
import pandas as pd
from dvc.env import DVC_EXP_NAME, DVC_ROOT
from mlflow.utils.file_utils import path_to_local_sqlite_uri

from piper_automl.errors import PiperError
from piper_automl.stages.project import Params, say
from piper_automl.surrogate.archive import summary_of
from piper_automl.surrogate.by_name import FILE_NAME
from piper_automl.utils.mlflow_store import (
    asking_store,
    embedded_file,
    experiment_id,
    read_registered,
    registry_uri,
    tracking_uri,
    without_password,
)

DESCRIPTION = "mlflow.note.content"


def is_experiment() -> bool:
    return DVC_EXP_NAME in os.environ


def experiment_tags() -> dict[str, str]:
    return {"dvc_experiment": os.environ[DVC_EXP_NAME]} if is_experiment() else {}


def _in_project() -> chdir:
    """The embedded store and its artifacts lie in the project's folder."""
    return chdir(os.environ[DVC_ROOT] if is_experiment() else ".")


@contextmanager
def in_store(what: str) -> Iterator[mlflow.MlflowClient]:
    """Give a client of the project's store, and point MLflow's own functions at that store too."""
    with _in_project():
        uri = tracking_uri()
        if (file := embedded_file(uri)) and not file.is_absolute():
            uri = path_to_local_sqlite_uri(str(file.absolute()))
    with asking_store(what, uri):
        mlflow.set_tracking_uri(uri)
        yield mlflow.MlflowClient()


def use_experiment(name: str) -> str:
    """Make it MLflow's current experiment, and return its id."""
    with _in_project():
        experiment = experiment_id(mlflow.MlflowClient(), name)
    mlflow.set_experiment(experiment_id=experiment)
    return experiment


def register_once(
    name: str, file_name: str, tags: dict[str, str], aliases: Sequence[str], log: Callable[[], str]
) -> None:
    """Register a version unless the store has the digest in `tags`. `log` makes the version and returns its number."""
    with in_store(f"register {name} in") as client:
        versions = client.search_model_versions(f"name = '{name}' and tags.digest = '{tags['digest']}'")
        number = versions[0].version if versions else log()
        for key in tags.keys() - (versions[0].tags if versions else {}).keys():
            client.set_model_version_tag(name, number, key, tags[key])
        if not (versions and versions[0].description):
            client.update_model_version(name, number, f"`{tags['variant']}`, learned from: {tags['tables']}")
        try:
            read_registered(f"models:/{name}/{number}", file_name, Path.stat)
        except PiperError as error:
            raise PiperError(
                f"{error}\nAn embedded store holds absolute paths. If this folder has moved, move mlflow.db and "
                "mlruns away and run `dvc repro` again"
            ) from error
        for alias in aliases:
            client.set_registered_model_alias(name, alias, number)
            say(f"models:/{name}@{alias} is version {number} in {without_password(registry_uri())}")


def register_surrogate(path: Path, variant: str, name: str, aliases: Sequence[str], run: Callable[[], str]) -> None:
    """Register a surrogate. `run` returns the id of the run that made it, and is called only if the store lacks it."""
    digest, datasets = summary_of(path)
    if is_experiment():
        with in_store("log the experiment to") as client:
            if not client.search_model_versions(f"name = '{name}' and tags.digest = '{digest}'"):
                client.log_artifact(run(), str(path))
                say(f"The experiment's surrogate {variant!r} is logged, and not registered")
        return
    tags = {"digest": digest, "variant": variant, "tables": ", ".join(datasets)}
    register_once(name, FILE_NAME, tags, aliases, partial(_log_surrogate, path, name, run))


def log_settings(settings: Params) -> None:
    given = {key: value for key, value in settings.items() if value is not None}
    mlflow.log_params(pd.json_normalize(given).to_dict("records")[0])


def _log_surrogate(path: Path, name: str, run: Callable[[], str]) -> str:
    with mlflow.start_run(run()), tempfile.TemporaryDirectory() as folder:
        model = mlflow.pyfunc.log_model(
            name="surrogate",
            loader_module="piper_automl.surrogate.pyfunc",
            data_path=str(shutil.copyfile(path, Path(folder, FILE_NAME))),
            pip_requirements=[f"piper-automl>={version('piper-automl')}"],
        )
    return str(mlflow.register_model(model.model_uri, name).version)
