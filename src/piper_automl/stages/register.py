"""Log the training run to MLflow, register the surrogate, and write it into the package.

A surrogate that the store already has is not logged again. Only its aliases are set.
"""

import hashlib
import shutil
from functools import partial
from importlib.metadata import version

import mlflow
import pandas as pd

from piper_automl.files import read_json, replacing
from piper_automl.stages import project
from piper_automl.stages.project import Params, run_stage
from piper_automl.stages.registration import log_settings, register_once
from piper_automl.surrogate.loading import PACKAGED, load_surrogate
from piper_automl.surrogate.surrogate import Surrogate

_LOGGED_SETTINGS = ("seed", "sample", "split", "labels", "meta_features", "forest")


def register(params: Params) -> None:
    surrogate, settings = Surrogate.read(project.SURROGATE), params["register"]
    log = partial(_log_and_register, surrogate, params)
    register_once(settings["name"], surrogate.digest, settings["aliases"], log, load_surrogate)
    for alias in set(PACKAGED) & set(settings["aliases"]):
        project.PACKAGED.mkdir(parents=True, exist_ok=True)
        with replacing(project.PACKAGED / f"{alias}.npz") as copy:
            shutil.copyfile(project.SURROGATE, copy)


def _log_and_register(surrogate: Surrogate, params: Params) -> str:
    mlflow.set_experiment(params["register"]["experiment"])
    by_dataset = pd.read_csv(project.BY_DATASET, converters={"dataset": str}).set_index("dataset")
    with mlflow.start_run(run_name=f"forest-{surrogate.digest[:8]}"):
        log_settings({key: params[key] for key in _LOGGED_SETTINGS})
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


if __name__ == "__main__":
    run_stage(register)
