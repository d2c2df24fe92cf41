"""How a structure of the paper's grammar is measured, which must stay as it is for the stored labels."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.decomposition import PCA

from piper_automl.engine.journal import Trial
from piper_automl.engine.setup import Setup
from piper_automl.errors import require_one_of
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.scikit import ScikitTransformer
from piper_automl.problems.classification import Classification, log_loss
from piper_automl.stages.datasets import Split
from piper_automl.stages.project import Params
from piper_automl.stages.trials import Entry, setup_for
from piper_automl.validation.folds import FoldPlan, plan_folds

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


@dataclass(frozen=True)
class PaperLabels:
    """The label is the test accuracy of the trial with the best accuracy in cross-validation."""

    split: Split
    params: Params

    def setup(self) -> Setup:
        operators = self.params["labels"]["operators"]
        require_one_of("labels.operators", operators, AS_LABELLED)
        return setup_for(AS_LABELLED[operators], "accuracy", self.params, nests_stacks=False)

    def fold_plans(self) -> tuple[FoldPlan, ...]:
        return plan_folds(self.split.table, self.params["labels"]["folds"], self.params["seed"])

    def validated(self, trial: Trial) -> Entry:
        assert trial.score is not None and trial.loss is not None
        return {"accuracy": round(trial.score, 6), "log_loss": round(trial.loss, 6)}

    def loss(self, trial: Entry) -> float:
        return float(1 - trial["accuracy"])

    def chosen(self, trials: list[Entry]) -> dict[str, Entry]:
        return {name: min(trials, key=key) for name, key in _CHOICES.items()}

    def tested(self, scores: np.ndarray) -> Entry:
        return {
            "test_accuracy": round(float((scores.argmax(axis=1) == self.split.test_labels).mean()), 6),
            "test_log_loss": round(log_loss(scores, self.split.test_labels), 6),
        }
