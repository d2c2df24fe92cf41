"""The CPU time of the default operators that PIPER implements itself, on large tables, against another checkout.

Each operator is fitted at its defaults on two folds. A learner also gives its loss on the held-out rows, so that a
gain of speed cannot hide a loss of accuracy. The folder holds each table of the panel as NAME.parquet.

    python -m benchmarks.speed.operators FOLDER OTHER_CHECKOUT
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

from benchmarks.panel.tables import read

_THIS_CHECKOUT = Path(__file__).parents[2]
_TABLES = ["hotel_bookings", "letter"]
_OPERATORS = [
    *("SquashingScaler", "QuantileScaler", "TargetMeans", "Combinations", "Arithmetic", "Aggregates", "Dates"),
    *("Indicators", "SparseLinear", "KernelRidge", "Network", "EmbeddingNetwork"),
]
# A learner that trains in rounds would go on for minutes. It gets this time, and its speed shows in its loss.
_SECONDS_FOR_ROUNDS = 2
# These learners follow a scaler in the portfolio.
_AFTER_A_SCALER = ("KernelRidge", "Network")


def measure(folder: Path, table_name: str, names: list[str]) -> dict[str, dict[str, float]]:
    from piper_automl.operators.catalogues import built_in
    from piper_automl.operators.examples import Examples
    from piper_automl.operators.operator import Fidelity, Job
    from piper_automl.problems.classification import Classification
    from piper_automl.problems.regression import Regression
    from piper_automl.tables.features import Features
    from piper_automl.validation.inputs import Inputs

    X, y, classes = read(folder, table_name)
    read_target = Classification.learn if classes else lambda _: (Regression(y.mean(), y.std()), y)
    table = Inputs(X, y, read_target).prepared(None)
    operators = built_in(table.problem.name)
    fifths = np.random.default_rng(0).permutation(len(table)) % 5
    splits = [(np.flatnonzero(fifths != fold), np.flatnonzero(fifths == fold)) for fold in range(2)]

    def fit(name: str, features: Features):
        examples = Examples(features, table.target, None)
        folds = [(examples.take(train), examples.take(held_out)) for train, held_out in splits]
        fidelity = Fidelity(_SECONDS_FOR_ROUNDS)
        job = Job(operators[name].defaults, folds, table.problem, 0, fidelity, all_training=lambda: features)
        return operators[name].fit(job)

    scaler = fit("SquashingScaler", table.features()).models[0]
    scaled = Features.of_numbers("scaled", scaler.output(table.features()))
    results = {}
    for name in names:
        if all(any(map(need, scaled.blocks + table.encoder.blocks)) for need in operators[name].needs):
            start = time.process_time()
            outputs = fit(name, scaled if name in _AFTER_A_SCALER else table.features()).outputs
            results[name] = {"seconds": time.process_time() - start}
            if operators[name].symbol == "e":
                target = np.concatenate([table.target[held_out] for _, held_out in splits])
                results[name]["loss"] = table.problem.loss(table.problem.repaired(np.vstack(outputs)), target)
    return results


def measure_with(checkout: Path, table_name: str) -> pd.DataFrame:
    command = [sys.executable, "-m", __spec__.name, *sys.argv[1:], "--only", table_name]
    environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
    return pd.DataFrame(json.loads(subprocess.check_output(command, env=environment, cwd=_THIS_CHECKOUT))).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("other", type=Path)
    parser.add_argument("--tables", nargs="+", default=_TABLES)
    parser.add_argument("--operators", nargs="+", default=_OPERATORS)
    parser.add_argument("--only", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.only:
        with threadpool_limits(1):
            print(json.dumps(measure(given.folder, given.only, given.operators)))
        return
    checkouts = {"other": given.other.resolve(), "this": _THIS_CHECKOUT}
    results = pd.concat(
        {
            name: pd.concat({side: measure_with(path, name) for side, path in checkouts.items()}, axis=1)
            for name in given.tables
        }
    )
    print(results.round(4).to_string())
    ratios = (results["this"] / results["other"]).groupby(level=1, sort=False).agg(gmean)
    print(f"\nGeometric mean ratios, of this checkout to the other:\n{ratios.round(3).to_string()}")


if __name__ == "__main__":
    main()
