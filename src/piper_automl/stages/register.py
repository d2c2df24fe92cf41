"""Log the paper's forest to MLflow, register it, and write it into the package.

A surrogate that the store already has is not logged again. Only its aliases are set.
"""

import hashlib
from functools import partial

import mlflow

from piper_automl.stages import project
from piper_automl.stages.project import Params, run_stage, say
from piper_automl.stages.registration import log_settings, log_surrogate, log_verdict, package, register_once
from piper_automl.surrogate.loading import load_surrogate
from piper_automl.surrogate.surrogate import Surrogate

_LOGGED_SETTINGS = ("seed", "sample", "split", "labels", "meta_features", "forest")


def register(params: Params) -> None:
    digest, settings = Surrogate.read(project.SURROGATE).digest, params["register"]
    if "champion" in settings["aliases"]:
        say("register.aliases cannot set `champion`, which goes to the variant that does best")
    aliases = [alias for alias in settings["aliases"] if alias != "champion"]
    register_once(settings["name"], digest, aliases, partial(_log_and_register, digest, params), load_surrogate)
    if "paper" in aliases:
        package(project.SURROGATE, "paper")


def _log_and_register(digest: str, params: Params) -> str:
    mlflow.set_experiment(params["register"]["experiment"])
    with mlflow.start_run(run_name=f"forest-{digest[:8]}"):
        log_settings({key: params[key] for key in _LOGGED_SETTINGS})
        mlflow.log_param("meta_dataset_sha256", hashlib.sha256(project.META_DATASET.read_bytes()).hexdigest())
        log_verdict(project.PAPER_VERDICT)
        return log_surrogate(project.SURROGATE, params["register"]["name"])


if __name__ == "__main__":
    run_stage(register)
