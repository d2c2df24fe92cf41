"""Fit small tables with each heuristic switched off in turn, and append the test losses to fits.csv.

    python -m benchmarks.ablation.fits FOLDER_OF_TABLES SEED [TABLE...]

The fits have no clock, so they repeat exactly. Those of one table share a store, so no node is fitted twice.
"""

import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import train_test_split

from benchmarks.ablation.figures import RESULTS
from benchmarks.panel.tables import Split, read
from piper_automl import PiperClassifier, PiperRegressor
from piper_automl.engine.engine import Engine
from piper_automl.engine.processes.launcher_handle import LAUNCHER
from piper_automl.estimators import measurements
from piper_automl.problems import prediction_intervals
from piper_automl.problems.classification_scores import ClassScorer
from piper_automl.problems.decision import PLAIN_DECISION
from piper_automl.search import run
from piper_automl.search.default_strategy.origins import Origin
from piper_automl.search.default_strategy.variations import Variations
from piper_automl.search.ensemble import final_fit
from piper_automl.search.guidance import Guidance

TABLES = (
    *("pc3", "concrete", "wilt", "cran_check_times", "pol", "taxi_tips", "vehicle_coupons", "protein"),
    *("midwest_survey", "used_cars_india", "kickstarter", "kin8nm"),
)
TRIALS = 40
TRAINING_ROWS = 700
MOST_TEST_ROWS = 4000
BALANCED = "balanced_accuracy"
COVERAGE = 0.9


def without_steps_from(origin: Origin) -> AbstractContextManager:
    by_origin = Variations.by_origin
    return patch.object(Variations, "by_origin", lambda self, begun: by_origin(self, begun) | {origin: []})


def without_calibrated_learners() -> AbstractContextManager:
    def engine(table, fold_plans, setup, *others):
        operators = tuple(replace(each, is_calibrated=False) for each in setup.catalogue.operators)
        uncalibrated = replace(setup, catalogue=replace(setup.catalogue, operators=operators))
        return Engine(table, fold_plans, uncalibrated, *others)

    return patch.object(run, "Engine", engine)


SWITCHES: dict[str, Callable[[], AbstractContextManager]] = {
    "nothing": nullcontext,
    "tuning": lambda: without_steps_from(Origin.TUNING),
    "new structures": lambda: without_steps_from(Origin.STRUCTURE),
    "derivations": lambda: without_steps_from(Origin.DERIVATION),
    "deepening": lambda: without_steps_from(Origin.DEEPENING),
    "stacks": lambda: without_steps_from(Origin.STACK),
    "the surrogate's order": lambda: patch.object(Guidance, "of_steps_by_structure", return_value=None),
    "calibration of the ensemble": lambda: patch.object(final_fit, "blend_calibration", return_value=None),
    "calibration of learners": without_calibrated_learners,
}
# These act only under a score that the loss does not serve.
SWITCHES_OF_DECISIONS: dict[str, Callable[[], AbstractContextManager]] = {
    "nothing": nullcontext,
    "decision rules": lambda: patch.object(ClassScorer, "decisions", return_value=[PLAIN_DECISION]),
    "one pipeline for the ensemble": lambda: patch.object(final_fit, "beats_the_ensemble", return_value=False),
}
SWITCHES_OF_INTERVALS: dict[str, Callable[[], AbstractContextManager]] = {
    "nothing": nullcontext,
    "widths that vary by row": lambda: patch.object(prediction_intervals, "_MOST_TERMS", 0),
}


def small_split(folder: Path, name: str, seed: int) -> Split:
    X, y, classes = read(folder, name)
    test_rows = min(len(y) - TRAINING_ROWS, MOST_TEST_ROWS)
    X, X_test, y, y_test = train_test_split(
        X, y, train_size=TRAINING_ROWS, test_size=test_rows, stratify=y if classes else None, random_state=seed
    )
    return Split(X.reset_index(drop=True), y, X_test.reset_index(drop=True), y_test, classes, seed)


def fitted(split: Split, store: Path, **settings: str) -> PiperClassifier | PiperRegressor:
    kind = PiperClassifier if split.classes else PiperRegressor
    model = kind(None, max_trials=TRIALS, cv=3, time=None, n_jobs=2, random_state=split.seed, **settings)
    store.mkdir(exist_ok=True)
    with (
        patch.object(LAUNCHER, "temporary_folder", return_value=SimpleNamespace(name=store, cleanup=lambda: None)),
        patch.object(measurements, "with_importance_of_fit", lambda model, *_: model),
    ):
        return model.fit(split.X, split.y)


def measured(split: Split, store: Path, **settings: str) -> dict:
    model = fitted(split, store, **settings)
    board = model.leaderboard_
    row = {"members": (board["weight"] > 0).sum(), "from_portfolio": (board["origin"] == "portfolio").sum()}
    if settings:
        return row | {"loss": 1 - balanced_accuracy_score(split.y_test, model.predict(split.X_test))}
    if not split.classes:
        return row | {"loss": split.loss(model.predict(split.X_test))}
    probabilities = model.predict_proba(split.X_test)
    of_probabilities = log_loss(split.y_test, probabilities, labels=np.arange(split.classes))
    return row | {"loss": split.loss(probabilities), "log_loss": of_probabilities}


def rows_of_intervals(split: Split, store: Path) -> Iterator[dict]:
    """The loss is the interval score of Gneiting and Raftery (2007): the width, plus a penalty for each miss."""
    for name, switch in SWITCHES_OF_INTERVALS.items():
        with switch():
            lower, upper = fitted(split, store).predict_interval(split.X_test, COVERAGE).T
        misses = (lower - split.y_test).clip(0) + (split.y_test - upper).clip(0)
        yield {"without": name, "score": "intervals", "loss": np.mean(upper - lower + 2 / (1 - COVERAGE) * misses)}


def rows_of(split: Split, scratch: Path) -> Iterator[dict]:
    for name, switch in SWITCHES.items():
        # A node's key does not say whether it was calibrated, so that variant needs a store of its own.
        is_of_learners = switch is without_calibrated_learners
        with switch():
            yield {"without": name, "score": "default"} | measured(
                split, scratch / ("own" if is_of_learners else "shared")
            )
    for name, switch in SWITCHES_OF_DECISIONS.items() if split.classes else ():
        with switch():
            yield {"without": name, "score": BALANCED} | measured(split, scratch / "shared", scoring=BALANCED)
    if not split.classes:
        yield from rows_of_intervals(split, scratch / "shared")


def main(folder: Path, seed: int, tables: Sequence[str]) -> None:
    warnings.simplefilter("ignore")
    path = RESULTS / "fits.csv"
    RESULTS.mkdir(exist_ok=True)
    results = pd.read_csv(path) if path.exists() else pd.DataFrame(columns=["table", "seed"])
    for name in tables:
        if ((results["table"] == name) & (results["seed"] == seed)).any():
            continue
        split = small_split(folder, name, seed)
        with tempfile.TemporaryDirectory() as scratch:
            rows = [{"table": name, "seed": seed} | row for row in rows_of(split, Path(scratch))]
        results = pd.concat([results, pd.DataFrame(rows)], ignore_index=True)
        results.to_csv(path, index=False, float_format="%.6g")
        print(name, "is done", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3:] or TABLES)
