"""Log the paper's forest to MLflow, register it, and write it into the package.

A surrogate that the store already has is not logged again. Only its aliases are set.
"""

from functools import partial

import mlflow

from piper_automl.errors import PiperError
from piper_automl.stages import project
from piper_automl.stages.project import Params, file_hash, run_stage
from piper_automl.stages.registration import log_settings, log_verdict, package, register_surrogate, use_experiment
from piper_automl.surrogate.surrogate import Surrogate

_LOGGED_SETTINGS = ("seed", "sample", "split", "labels", "meta_features", "forest")


def register(params: Params) -> None:
    name, aliases = params["register"]["name"], params["register"]["aliases"]
    if "champion" in aliases:
        raise PiperError("Take `champion` out of register.aliases. That alias goes to the variant that does best")
    register_surrogate(project.SURROGATE, "paper", name, aliases, partial(_log, params))
    if "paper" in aliases:
        package(project.SURROGATE, "paper")


def _log(params: Params) -> str:
    use_experiment(params["register"]["experiment"])
    with mlflow.start_run(run_name=f"forest-{Surrogate.read(project.SURROGATE).digest[:8]}") as run:
        log_settings({key: params[key] for key in _LOGGED_SETTINGS})
        mlflow.log_param("meta_dataset_sha256", file_hash(project.META_DATASET))
        log_verdict(project.PAPER_VERDICT)
        return str(run.info.run_id)


if __name__ == "__main__":
    run_stage(register)
