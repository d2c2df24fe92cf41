"""Measuring how well a structure does on one dataset. These measurements are the paper's labels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from threadpoolctl import threadpool_limits

from piper_automl.engine.engine import Engine
from piper_automl.engine.journal import Trial
from piper_automl.engine.runner import Request
from piper_automl.errors import require_one_of
from piper_automl.grammar import Structure
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline
from piper_automl.operators.scikit import ScikitTransformer
from piper_automl.optimizers.protocol import Result
from piper_automl.optimizers.space import Space
from piper_automl.optimizers.tpe import Hyperopt
from piper_automl.problems.classification import Classification, log_loss
from piper_automl.stages.datasets import Split
from piper_automl.stages.project import Params
from piper_automl.stages.results import Results
from piper_automl.stages.trials import Entry, Lane, run_lanes, setup_for
from piper_automl.validation.folds import plan_folds

# How a trial is chosen on the validation folds, for each of the two labels. The least is best.
_CHOICES: dict[str, Callable[[Entry], tuple[float, ...]]] = {
    "accuracy": lambda trial: (-trial["accuracy"], trial["log_loss"]),
    "log_loss": lambda trial: (trial["log_loss"],),
}
# What `labels.operators: default` stands for. An operator that is added later must not change stored labels.
_DEFAULT_NAMES = (
    *("StandardScaler", "MinMaxScaler", "RobustScaler", "Normalizer", "Nystroem", "PCA", "QuantileScaler"),
    *("SquashingScaler", "Crosses", "LightGBM", "LogisticRegression", "ExtraTrees", "RandomForest", "KernelRidge"),
    *("Network", "Discriminant", "KNeighbors", "LinearSVC", "GaussianNB", "MultinomialNB"),
)


def _share_of_all_components(arguments: dict[str, Any], features: np.ndarray) -> dict[str, Any]:
    """The paper's labels have a PCA that also keeps directions with no variance."""
    share = arguments.pop("share")
    return arguments | {"n_components": math.ceil(share * min(features.shape))}


_OURS = CATALOGUES[Classification.name]
_PCA = replace(_OURS["paper"]["PCA"], fit=ScikitTransformer(PCA, adapt=_share_of_all_components))
AS_LABELLED = {
    "paper": Catalogue(tuple(_PCA if each.name == "PCA" else each for each in _OURS["paper"].operators)),
    "default": Catalogue(tuple(_OURS["default"][name] for name in _DEFAULT_NAMES)),
}


def label(
    structures: Sequence[str], split: Split, results: Results, params: Params, on_trial: Callable[[], object]
) -> None:
    """Optimizes several structures at once, all on the same folds and with the same seed."""
    settings, seed = params["labels"], params["seed"]
    require_one_of("labels.operators", settings["operators"], AS_LABELLED)
    setup = setup_for(AS_LABELLED[settings["operators"]], "accuracy", params, nests_stacks=False)

    def lane(structure: str) -> Lane:
        optimizer = Hyperopt(Space(Structure.parse(structure), setup.catalogue), seed, settings["random_trials"])
        trials: list[Entry] = []
        while len(trials) < settings["trials"] and (proposal := optimizer.ask()):
            trials.append(trial := (yield proposal.pipeline))
            optimizer.tell(proposal, Result(1 - trial["accuracy"] if trial["status"] == "ok" else math.inf))
        scored = [trial for trial in trials if trial["status"] == "ok"]
        best = {name: min(scored, key=key) for name, key in _CHOICES.items() if scored}
        chosen = {
            name: {
                "trial": trials.index(trial),
                **_tested(Pipeline.from_data(structure, trial["steps"]), engine, split),
            }
            for name, trial in best.items()
        }
        results.add({"structure": structure, "chosen_by": chosen, "trials": trials})

    def entry_of(trial: Trial) -> Entry:
        on_trial()
        if trial.score is None or trial.loss is None or trial.cost is None:
            return {"reason": trial.reason, "cost": round(trial.seconds, 3)}
        return {"accuracy": round(trial.score, 6), "log_loss": round(trial.loss, 6), "cost": round(trial.cost, 3)}

    with Engine(split.table, plan_folds(split.table, settings["folds"], seed), setup) as engine:
        run_lanes(engine, map(lane, structures), results.checkpoint, entry_of, settings["trial_timeout"])


def _tested(pipeline: Pipeline, engine: Engine, split: Split) -> Entry:
    """On the test rows, which the engine has never been given."""
    with threadpool_limits(1):
        engine.hold(pipeline)
        engine.runner.run(Request(pipeline))  # Fits nothing, unless its nodes were evicted or lost to a kill.
        scores = engine.fitted(pipeline, engine.largest_fold_plan()).predict(split.test_features)
        engine.release(pipeline)
    return {
        "test_accuracy": round(float((scores.argmax(axis=1) == split.test_labels).mean()), 6),
        "test_log_loss": round(log_loss(scores, split.test_labels), 6),
    }
