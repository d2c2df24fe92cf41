"""What the stages that write to MLflow have in common."""

import shutil
import tempfile
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

import mlflow
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.files import replacing
from piper_automl.registry import asking_store, tracking_uri, without_password
from piper_automl.stages.project import PACKAGED, Params, say
from piper_automl.stages.verdict import Verdict
from piper_automl.surrogate.loading import FILE_NAME
from piper_automl.surrogate.surrogate import Surrogate


def register_once(
    name: str, digest: str, aliases: Sequence[str], log: Callable[[], str], load: Callable[[str], object]
) -> None:
    """`log` makes a new version and returns its number. If the store has the digest, only the aliases are set."""
    with asking_store(f"register {name} in") as client:
        mlflow.set_tracking_uri(tracking_uri())
        versions = client.search_model_versions(f"name = '{name}' and tags.digest = '{digest}'")
        number = versions[0].version if versions else log()
        try:
            load(f"models:/{name}/{number}")
        except PiperError as error:
            raise PiperError(
                f"{error}\nAn embedded store holds absolute paths. If this folder has moved, move mlflow.db and "
                "mlruns away and run `dvc repro` again"
            ) from error
        for alias in aliases:
            client.set_registered_model_alias(name, alias, number)
            say(f"models:/{name}@{alias} is version {number} in {without_password(tracking_uri())}")


def log_settings(settings: Params) -> None:
    mlflow.log_params(pd.json_normalize(settings).to_dict("records")[0])


def log_verdict(folder: Path) -> None:
    verdict = Verdict.read(folder)
    by_dataset = {f"{metric}/{dataset}": value for (dataset, metric), value in verdict.by_dataset.stack().items()}
    metrics = dict(verdict.metrics)
    # MLflow's compare view opens on the first metric by name, which would otherwise be a count that all runs share.
    mlflow.log_params({f"judged_{name}": metrics.pop(name) for name in ("datasets", "structures")})
    mlflow.log_metrics(metrics | by_dataset)
    for name in ("by_dataset.csv", "left_out.csv"):
        mlflow.log_artifact(str(folder / name))


def log_surrogate(path: Path, name: str) -> str:
    """Log it in the active run and register it. Returns the new version."""
    with tempfile.TemporaryDirectory() as folder:
        model = mlflow.pyfunc.log_model(
            name="surrogate",
            loader_module="piper_automl.surrogate.pyfunc",
            data_path=str(shutil.copyfile(path, Path(folder, FILE_NAME))),
            pip_requirements=[f"piper-automl>={version('piper-automl')}"],
        )
    return str(mlflow.register_model(model.model_uri, name, tags={"digest": Surrogate.read(path).digest}).version)


def package(surrogate: Path, name: str) -> None:
    PACKAGED.mkdir(parents=True, exist_ok=True)
    with replacing(PACKAGED / f"{name}.npz") as copy:
        shutil.copyfile(surrogate, copy)
