"""Log the paper's forest to MLflow, register it, and write it into the package.

A surrogate that the store already has is not logged again. Only its aliases are set.
"""

from functools import partial

import mlflow

from piper_automl.errors import PiperError
from piper_automl.files import read_json
from piper_automl.stages import project
from piper_automl.stages.project import Params, copy, file_hash, run_stage
from piper_automl.stages.registration import DESCRIPTION, log_settings, register_surrogate, use_experiment
from piper_automl.surrogate.archive import summary_of

_LOGGED_SETTINGS = ("seed", "sample", "split", "labels", "meta_features", "forest")
_LOGGED_METRICS = ("spearman", "regret", "random_regret")


def register(params: Params) -> None:
    name, aliases = params["register"]["name"], params["register"]["aliases"]
    if "champion" in aliases:
        raise PiperError("Take `champion` out of register.aliases. That alias goes to the heuristic that searches best")
    register_surrogate(project.SURROGATE, "paper", name, aliases, partial(_log, params))
    if "paper" in aliases:
        copy(project.SURROGATE, project.PACKAGE / "surrogate/packaged/paper.npz")


def _log(params: Params) -> str:
    use_experiment(params["register"]["experiment"])
    (digest, datasets), metrics = summary_of(project.SURROGATE), read_json(project.PAPER_VERDICT / "metrics.json")
    description = (
        f"The paper's random forest of a structure's accuracy, from {metrics['structures']} optimized structures on "
        f"{len(datasets)} datasets. The metrics are means over those, each left out in turn. Regret is the accuracy "
        "that is lost against a dataset's best structure."
    )
    with mlflow.start_run(run_name=f"forest-{digest[:8]}", tags={DESCRIPTION: description}) as run:
        log_settings({key: params[key] for key in _LOGGED_SETTINGS})
        mlflow.log_param("meta_dataset_sha256", file_hash(project.META_DATASET))
        mlflow.log_metrics({name: metrics[name] for name in _LOGGED_METRICS})
        for name in ("by_dataset.csv", "left_out.csv"):
            mlflow.log_artifact(str(project.PAPER_VERDICT / name))
        return str(run.info.run_id)


if __name__ == "__main__":
    run_stage(register)
