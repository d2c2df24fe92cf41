"""Measure each system on each table, on one core. It goes on from where it stopped, and then prints the ratios.

The folder holds the tables that tasks.py names, as NAME.parquet.
"""

import argparse
import warnings
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from benchmarks.constraints.peers import tuned_glm, tuned_lightgbm
from benchmarks.constraints.tasks import EXPOSURE, MONOTONE, Task, task_named
from piper_automl import PiperClassifier, PiperRegressor, PiperWarning

RESULTS = Path(__file__).parent.parent / "results" / "constraints.csv"
SECONDS = 10
SEEDS = (0, 1)
TEST_SHARE = 0.3
ROWS_TO_CHECK = 100
# Each system with its tables. "unconstrained" is PIPER without the constraints, which shows what they cost.
SYSTEMS = {
    "piper": (*MONOTONE, *EXPOSURE),
    "lightgbm": (*MONOTONE, *EXPOSURE),
    "glm": EXPOSURE,
    "unconstrained": MONOTONE,
}
KEY = ["table", "system", "seed"]


def fitted_piper(train: Task, seed: int, monotone: dict[str, int]) -> Callable[[pd.DataFrame], np.ndarray]:
    settings = {"monotone": monotone, "n_jobs": 1, "random_state": seed}
    if not train.has_classes:
        return PiperRegressor(SECONDS, exposure=train.exposure, **settings).fit(train.X, train.y).predict
    classifier = PiperClassifier(SECONDS, scoring="roc_auc", **settings).fit(train.X, train.y)
    return lambda X: classifier.predict_proba(X)[:, 1]


def share_of_broken_rows(predict: Callable[[pd.DataFrame], np.ndarray], test: Task) -> float:
    """Move some rows along each constrained column, from far below its range to far above it."""
    rows = test.X[:ROWS_TO_CHECK]
    is_broken = np.zeros(len(rows), bool)
    for name, direction in test.monotone.items():
        values = [-1e9, *np.unique(test.X[name].quantile([0, 0.1, 0.3, 0.5, 0.7, 0.9, 1])), 1e9]
        by_value = predict(pd.concat([rows.assign(**{name: value}) for value in values])).reshape(len(values), -1)
        is_broken |= (direction * np.diff(by_value, axis=0) < -1e-12 * by_value.max()).any(axis=0)
    return float(is_broken.mean())


def measured(folder: Path, table: str, system: str, seed: int) -> dict:
    task = task_named(table, folder)
    strata = task.y > 0 if task.has_classes or task.exposure else None
    rows = train_test_split(np.arange(len(task.y)), test_size=TEST_SHARE, stratify=strata, random_state=seed)
    train, test = map(task.take, rows)
    if system == "lightgbm":
        return {"loss": test.loss(tuned_lightgbm(train, test, SECONDS, seed))}
    if system == "glm":
        return {"loss": test.loss(tuned_glm(train, test, seed))}
    predict = fitted_piper(train, seed, train.monotone if system == "piper" else {})
    predictions = predict(test.X)
    if task.exposure:
        return {"loss": test.loss(predictions), "zero_share": np.mean(predictions == 0)}
    return {"loss": test.loss(predictions), "broken_share": share_of_broken_rows(predict, test)}


def ratios(results: pd.DataFrame) -> pd.DataFrame:
    """Add 0.001 to the losses of a classifier, and take geometric means over the seeds."""
    losses = results.pivot(index=["table", "seed"], columns="system", values="loss")
    has_classes = [bool(table in MONOTONE and MONOTONE[table][1]) for table, _ in losses.index]
    logs = np.log(losses.add(0.001 * np.array(has_classes), axis="index")).groupby("table").mean()
    to_peers = np.exp(logs.drop(columns="piper").rsub(logs["piper"], axis="index")).add_prefix("ratio to ")
    return losses.groupby("table").mean().join(to_peers.round(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=list(SYSTEMS))
    parser.add_argument("--tables", nargs="+", choices=[*MONOTONE, *EXPOSURE], default=[*MONOTONE, *EXPOSURE])
    given = parser.parse_args()
    warnings.simplefilter("ignore", PiperWarning)
    results = pd.read_csv(RESULTS).to_dict("records") if RESULTS.exists() else []
    done = {tuple(each[name] for name in KEY) for each in results}
    for seed, table, system in product(SEEDS, given.tables, given.systems):
        if (table, system, seed) not in done and table in SYSTEMS[system]:
            with threadpool_limits(1):
                found = measured(given.folder, table, system, seed)
            results.append({"table": table, "system": system, "seed": seed} | found)
            pd.DataFrame(results).sort_values(KEY).to_csv(RESULTS, index=False, float_format="%.6g")
    if any(each["system"] == "piper" for each in results):
        print(ratios(pd.DataFrame(results)).to_string())


if __name__ == "__main__":
    main()
