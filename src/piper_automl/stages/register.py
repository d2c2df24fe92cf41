"""Log a grammar's surrogates to MLflow and register them. The paper's forest is also written into the package.

A surrogate that the store already has is not logged again. Only its aliases are set.
"""

from dataclasses import asdict
from functools import partial
from pathlib import Path

import mlflow

from piper_automl.errors import PiperError
from piper_automl.stages import project
from piper_automl.stages.family_forests import family_forests_in
from piper_automl.stages.grammars import FAMILY_GRAMMAR, PAPER, GrammarFiles, run_stage_of_grammar
from piper_automl.stages.project import Params, copy, file_hash
from piper_automl.stages.registration import (
    DESCRIPTION,
    experiment_tags,
    is_experiment,
    log_settings,
    register_surrogate,
    use_experiment,
)
from piper_automl.stages.surrogates import left_out_metrics, surrogate_files
from piper_automl.surrogate.archive import summary_of
from piper_automl.utils.atomic_writes import read_json

_LOGGED_SETTINGS = ("seed", "sample", "split", "labels", "meta_features", "forest")
_OF_PAPER = (
    "The paper's random forest of a structure's accuracy. Regret is the accuracy that its first choice loses against a "
    "dataset's best structure."
)
_OF_FAMILIES = "Regret is the logarithm of its first choice's loss over that of a table's best structure."


def register(grammar: GrammarFiles, params: Params) -> None:
    name, files = params["register"]["name"], surrogate_files(params)
    if grammar != PAPER:
        for alias in family_forests_in(params):
            register_surrogate(files[alias], alias, name, [alias], partial(log_family_forest, alias, params))
        return
    if "champion" in (aliases := params["register"]["aliases"]):
        raise PiperError("Take `champion` out of register.aliases. That alias goes to the surrogate that searches best")
    log = partial(_log, "paper", _OF_PAPER, {}, project.PAPER_EVALUATION, grammar, params)
    register_surrogate(project.SURROGATE, "paper", name, aliases, log)
    if "paper" in aliases and not is_experiment():
        copy(project.SURROGATE, project.PACKAGE / "surrogate/packaged/paper.npz")


def log_family_forest(name: str, params: Params) -> str:
    """Log the forest, and return the id of its run."""
    forest, settings = family_forests_in(params)[name], FAMILY_GRAMMAR.settings_in(params)
    description = f"{forest.description} {_OF_FAMILIES}"
    return _log(name, description, asdict(forest), project.FAMILY_EVALUATIONS / name, FAMILY_GRAMMAR, settings)


def _log(name: str, description: str, own: Params, evaluation: Path, grammar: GrammarFiles, params: Params) -> str:
    """Log a surrogate, and return the id of its run. `evaluation` is the folder that the stage `evaluate` wrote
    for it.
    """
    use_experiment(params["register"]["experiment"])
    digest, metrics = summary_of(surrogate_files(params)[name])[0], read_json(evaluation / "metrics.json")
    description += (
        f" It learned from {metrics['structures']} optimized structures on {metrics['datasets']} datasets. The metrics "
        "are means over those, each left out of its training."
    )
    tags = {DESCRIPTION: description, **experiment_tags()}
    with mlflow.start_run(run_name=f"{name}-{digest[:8]}", tags=tags) as run:
        log_settings({key: params[key] for key in _LOGGED_SETTINGS} | own)
        mlflow.log_param("meta_dataset_sha256", file_hash(grammar.meta_dataset))
        mlflow.log_metrics(left_out_metrics(name, params))
        for path in evaluation.glob("*.csv"):
            mlflow.log_artifact(str(path))
        return str(run.info.run_id)


if __name__ == "__main__":
    run_stage_of_grammar(register)
