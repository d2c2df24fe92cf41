"""Fit some tables, and add the test losses to fits.csv. It goes on from where it stopped.

The folder holds each table as NAME.parquet. PIPER gets a portfolio and a surrogate that were trained without the table,
so run it in the project's folder.
"""

import argparse
import time
from pathlib import Path

import pandas as pd
from sklearn.model_selection import ShuffleSplit

from benchmarks.panel.figures import FLOOR
from benchmarks.panel.left_out import learned_without
from benchmarks.panel.systems import piper
from benchmarks.panel.tables import TABLES, Split, as_target, shuffled_split, split_of
from benchmarks.short_budgets import RESULTS
from piper_automl import PiperClassifier

# OpenML's 151, 184, 26 and 32, with their targets. The panel's list has every other table.
OPENML_TARGETS = {"electricity": "class", "kropt": "game", "nursery": "class", "pendigits": "class"}
# A short budget allows few trials only on a large table.
LARGE_TABLES = (*OPENML_TARGETS, *TABLES.query("rows > 5000").index)
# Without a time budget a fit would take five folds. The blend counts as a trial.
THREE_TRIALS = {"budget": None, "max_trials": 4, "cv": ShuffleSplit(1, test_size=0.2, random_state=0)}
# With no time budget, more rows than this would only make the benchmark slow.
MOST_ROWS_WITHOUT_A_BUDGET = 5000
# Each has the settings of a fit, on one core.
RUNS = {
    "three-trials": THREE_TRIALS,
    "three-trials-fixed-order": THREE_TRIALS | {"surrogate": "fixed-order"},
    "5-seconds": {"budget": 5},
    "5-seconds-fixed-order": {"budget": 5, "surrogate": "fixed-order"},
}


def split_for(folder: Path, name: str, seed: int) -> Split:
    if name not in OPENML_TARGETS:
        return shuffled_split(folder, name, seed)
    X = pd.read_parquet(folder / f"{name}.parquet")
    y = X.pop(OPENML_TARGETS[name])
    return split_of(X, *as_target(y, "classification"), seed)


def measured(split: Split, settings: dict) -> dict:
    if settings["budget"] is None:
        rows = slice(MOST_ROWS_WITHOUT_A_BUDGET)
        split = Split(split.X[rows], split.y[rows], split.X_test, split.y_test, split.classes, split.seed)
    started = time.monotonic()
    fit = piper(split, cores=1, **settings)
    seconds = round(time.monotonic() - started, 2)
    return {"seconds": seconds, "loss": split.loss(fit.predict()) + FLOOR * bool(split.classes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("runs", nargs="+", choices=RUNS)
    parser.add_argument("--tables", nargs="+", default=LARGE_TABLES, choices=LARGE_TABLES, metavar="NAME")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    RESULTS.mkdir(exist_ok=True)
    path = RESULTS / "fits.csv"
    rows = pd.read_csv(path).to_dict("records") if path.exists() else []
    PiperClassifier(None, max_trials=1, n_jobs=1).fit([[0], [1]] * 30, [0, 1] * 30)  # So that no run pays for imports.
    for table in given.tables:
        runs = [{"table": table, "run": name, "seed": given.seed} for name in given.runs]
        missing = [run for run in runs if not any(run.items() <= row.items() for row in rows)]
        if not missing:
            continue
        split = split_for(given.folder, table, given.seed)
        with learned_without(table) as learned:
            for run in missing:
                rows.append(run | measured(split, learned | RUNS[run["run"]]))
                pd.DataFrame(rows).to_csv(path, index=False, float_format="%.6g")


if __name__ == "__main__":
    main()
