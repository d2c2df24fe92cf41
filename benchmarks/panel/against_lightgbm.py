"""PIPER with three times default LightGBM's own time, and at least 10 seconds, on large tables and on later rows.

The large tables are generated. Those in time are read from the folder, and tested on their latest rows.
"""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from benchmarks.panel.measure import measured
from benchmarks.panel.tables import RESULTS, TEST_SHARE, Split, read

SIZES, TEST_ROWS = (100_000, 1_000_000), 100_000
IN_TIME = {
    "avocado_prices": "Date",
    "bike_sharing": "dteday",
    "flight_delays": "scheduled_departure",
    "hotel_bookings": "arrival_date",
}
NUMBERS, LEVELS = 26, (10, 50, 200, 2000)


def generated(rows: int, classes: int) -> Split:
    """The target is a sum of smooth ridges, steps and the effects of levels, with noise."""
    random, count = np.random.default_rng(0), rows + TEST_ROWS
    slopes = random.normal(size=(NUMBERS, 12)) * (random.random((NUMBERS, 12)) < 0.12)
    effects = [random.normal(0, 0.6, levels) for levels in LEVELS]
    numbers, codes = random.normal(size=(count, NUMBERS)), [random.integers(each, size=count) for each in LEVELS]
    signal = np.tanh(numbers @ slopes).sum(axis=1) + ((numbers[:, :6] > 0.5) * np.sign(numbers[:, 6:12])).sum(axis=1)
    signal += sum(effect[own] for effect, own in zip(effects, codes, strict=True)) + random.logistic(size=count)
    X = pd.DataFrame(numbers).add_prefix("number_")
    for levels, own in zip(LEVELS, codes, strict=True):
        X[f"of_{levels}"] = pd.Categorical.from_codes(own, [f"{level:04}" for level in range(levels)])
    y = (signal > 0).astype(int) if classes else signal
    return Split(X[:rows], y[:rows], X[rows:], y[rows:], classes, 0)


def latest_rows(folder: Path, name: str) -> Split:
    X, y, classes = read(folder, name)
    order = np.argsort(X[IN_TIME[name]].to_numpy(), kind="stable")
    X, y, first = X.iloc[order].reset_index(drop=True), y[order], round((1 - TEST_SHARE) * len(y))
    return Split(X[:first], y[:first], X[first:], y[first:], classes, 0)


def splits(folder: Path, cores: int) -> Iterator[tuple[str, Split]]:
    for rows in SIZES:
        yield f"{rows} rows, classes", generated(rows, 2)
        yield f"{rows} rows, a number", generated(rows, 0)
    for name in IN_TIME if cores > 1 else ():
        yield f"{name}, latest rows", latest_rows(folder, name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cores", type=int, default=2)
    given = parser.parse_args()
    (process := psutil.Process()).cpu_affinity(process.cpu_affinity()[: given.cores])
    rows = []
    for name, split in splits(given.folder, given.cores):
        theirs = measured("lightgbm", split, 0, given.cores)
        budget = max(math.ceil(3 * theirs["seconds"]), 10)
        ours = measured("piper", split, budget, given.cores)
        losses = {"lightgbm": theirs["loss"], "piper": ours["loss"]}
        rows.append({"table": name, "budget": budget, "seconds": ours["seconds"], "classes": split.classes, **losses})
        pd.DataFrame(rows).to_csv(RESULTS / f"against-lightgbm-{given.cores}.csv", index=False, float_format="%.6g")


if __name__ == "__main__":
    main()
