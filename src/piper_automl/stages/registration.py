"""What the stages that write to MLflow have in common."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from pathlib import Path

import mlflow
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.registry import (
    asking_store,
    experiment_id,
    read_registered,
    registry_uri,
    tracking_uri,
    without_password,
)
from piper_automl.stages.project import Params, say
from piper_automl.surrogate.archive import summary_of
from piper_automl.surrogate.loading import FILE_NAME

DESCRIPTION = "mlflow.note.content"


@contextmanager
def in_store(what: str) -> Iterator[mlflow.MlflowClient]:
    """Points MLflow's own functions at the store too."""
    with asking_store(what, uri := tracking_uri()):
        mlflow.set_tracking_uri(uri)
        yield mlflow.MlflowClient()


def use_experiment(name: str) -> None:
    mlflow.set_experiment(experiment_id=experiment_id(mlflow.MlflowClient(), name))


def register_once(
    name: str, file_name: str, tags: dict[str, str], aliases: Sequence[str], log: Callable[[], str]
) -> None:
    """`log` makes a new version and returns its number. If the store has the digest in `tags`, it is not called."""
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
    """`run` gives the id of the run that made it, and is called only if the store lacks the surrogate."""
    digest, datasets = summary_of(path)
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
