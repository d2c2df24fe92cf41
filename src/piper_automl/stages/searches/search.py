"""One real search: a fit through the public estimators, scored on rows that it never saw."""

import time
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error

from piper_automl.errors import PiperWarning
from piper_automl.estimators.saved_models import ESTIMATORS
from piper_automl.grammar import Structure
from piper_automl.grammar.structure import without_other_families
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.problems.classification import Classification
from piper_automl.stages.record.tables import SCORING
from piper_automl.stages.searches.settings import SearchVariant
from piper_automl.surrogate.heuristic import names_to_trust
from piper_automl.tables.encoder import Encoder
from piper_automl.validation.inputs import Inputs

_TEST_SHARE = 0.3


@dataclass(frozen=True)
class SearchSplit:
    """Shuffled rows to search on, and test rows that share no copy with them."""

    problem: str
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray

    @classmethod
    def of(cls, inputs: Inputs, seed: int) -> "SearchSplit":
        inputs.hold_out(_TEST_SHARE, seed)
        seen, held = inputs.available, inputs.held
        if inputs.problem.name == Classification.name:  # No model can give a probability to a class that it never saw.
            held = held[np.isin(inputs.truth[held], inputs.truth[seen])]
        frame, truth = inputs.frame, inputs.truth
        return cls(inputs.problem.name, frame.iloc[seen], truth[seen], frame.iloc[held], truth[held])

    def test_loss(self, model: Any) -> float:
        """1 - AUC for two classes, the log loss for more, and the RMSE for a number."""
        if self.problem != Classification.name:
            return float(root_mean_squared_error(self.y_test, model.predict(self.X_test)))
        probabilities = model.predict_proba(self.X_test)
        if len(model.classes_) == 2:
            return float(1 - roc_auc_score(self.y_test, probabilities[:, 1]))
        return float(log_loss(self.y_test, probabilities, labels=model.classes_))


def search(
    variant: SearchVariant, surrogate: str | Path | None, split: SearchSplit, seed: int, seconds: float, cores: int
) -> dict[str, Any]:
    """What a `SearchResult` holds of the search itself. `surrogate` is the file or the name that the variant means."""
    model = ESTIMATORS[split.problem](
        seconds,
        search=variant.search_parameter(),
        structure=variant.structure and _as_far_as_it_applies(variant.structure, split),
        optimizer=variant.optimizer,
        surrogate=surrogate,
        trusted=names_to_trust(surrogate) if isinstance(surrogate, Path) else None,
        scoring=SCORING[split.problem],
        time=None,
        n_jobs=cores,
        random_state=seed,
    )
    with warnings.catch_warnings(action="ignore", category=PiperWarning):
        _import_libraries()
        started = time.monotonic()
        board = model.fit(split.X, split.y).leaderboard_
        spent, test_loss = time.monotonic() - started, split.test_loss(model)
    best = board.dropna(subset="score").set_index("elapsed").sort_index()["score"].cummax().drop_duplicates()
    return {
        "problem": split.problem,
        "structure": model.structure_,
        "test_loss": float(f"{test_loss:.6g}"),
        "seconds": round(spent, 2),
        "trials": len(board),
        "curve": [(round(elapsed, 2), float(f"{-score:.5g}")) for elapsed, score in best.items()],
    }


def _as_far_as_it_applies(structure: str, split: SearchSplit) -> Structure:
    """One structure for all tables loses the branches that a table has no columns for."""
    families = CATALOGUES[split.problem]["default"].for_blocks(Encoder.learn(split.X).blocks).families
    whole = Structure.parse(structure)
    return without_other_families(whole, families) or whole


@cache
def _import_libraries() -> None:
    """Otherwise the first search of each process would pay for that out of its few seconds."""
    X = np.random.default_rng(0).normal(size=(60, 2))
    ESTIMATORS[Classification.name](None, max_trials=1, search="piper", surrogate="paper", n_jobs=1).fit(X, X[:, 0] > 0)
