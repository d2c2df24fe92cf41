"""Log the training run to MLflow, register the surrogate, and write it into the package.

A surrogate that the store already has is not logged again. Only its aliases are set.
"""

import hashlib
import shutil
from importlib.metadata import version

import mlflow
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.files import read_json, replacing
from piper_automl.stages import project
from piper_automl.stages.project import Params, run_stage, say
from piper_automl.surrogate.loading import PACKAGED
from piper_automl.surrogate.registry import asking_store, load_registered, tracking_uri, without_password
from piper_automl.surrogate.surrogate import Surrogate

_LOGGED_SETTINGS = ("seed", "sample", "split", "labels", "meta_features", "forest")


def register(params: Params) -> None:
    surrogate, settings = Surrogate.read(project.SURROGATE), params["register"]
    name = settings["name"]
    with asking_store(f"register {name} in") as client:
        versions = client.search_model_versions(f"name = '{name}' and tags.digest = '{surrogate.digest}'")
        number = versions[0].version if versions else _log_and_register(surrogate, params)
        _check_that_it_loads(f"models:/{name}/{number}")
        for alias in settings["aliases"]:
            client.set_registered_model_alias(name, alias, number)
            say(f"models:/{name}@{alias} is version {number} in {without_password(tracking_uri())}")
    for alias in set(PACKAGED) & set(settings["aliases"]):
        project.PACKAGED.mkdir(parents=True, exist_ok=True)
        with replacing(project.PACKAGED / f"{alias}.npz") as partial:
            shutil.copyfile(project.SURROGATE, partial)


def _log_and_register(surrogate: Surrogate, params: Params) -> str:
    mlflow.set_tracking_uri(tracking_uri())
    mlflow.set_experiment(params["register"]["experiment"])
    by_dataset = pd.read_csv(project.BY_DATASET, converters={"dataset": str}).set_index("dataset")
    with mlflow.start_run(run_name=f"forest-{surrogate.digest[:8]}"):
        mlflow.log_params(pd.json_normalize({key: params[key] for key in _LOGGED_SETTINGS}).to_dict("records")[0])
        mlflow.log_param("meta_dataset_sha256", hashlib.sha256(project.META_DATASET.read_bytes()).hexdigest())
        mlflow.log_metrics(read_json(project.METRICS))
        mlflow.log_metrics({f"{metric}/{dataset}": value for (dataset, metric), value in by_dataset.stack().items()})
        for path in (project.BY_DATASET, project.LEFT_OUT):
            mlflow.log_artifact(str(path))
        model = mlflow.pyfunc.log_model(
            name="surrogate",
            loader_module="piper_automl.surrogate.pyfunc",
            data_path=str(project.SURROGATE),
            pip_requirements=[f"piper-automl>={version('piper-automl')}"],
        )
        return str(
            mlflow.register_model(
                model.model_uri, params["register"]["name"], tags={"digest": surrogate.digest}
            ).version
        )


def _check_that_it_loads(address: str) -> None:
    try:
        load_registered(address)
    except PiperError as error:
        raise PiperError(
            f"{error}\nAn embedded store holds absolute paths. If this folder has moved, move mlflow.db and mlruns "
            "away and run `dvc repro` again"
        ) from error


if __name__ == "__main__":
    run_stage(register)
