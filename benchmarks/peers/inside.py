"""One run, inside a system's environment and a scratch folder that holds the split. It never sees the test labels."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.peers import contestants

_SECONDS_OF_REPEATS = 1


def median_seconds(call: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 3 or sum(times) < _SECONDS_OF_REPEATS:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def main(contestant_name: str, budget: str, metric: str, seed: str) -> None:
    contestant = getattr(contestants, contestant_name)(float(budget), metric, int(seed))
    X, y, X_test = pd.read_parquet("train.parquet"), np.load("labels.npy"), pd.read_parquet("test.parquet")
    Path("fit-began").touch()
    started = time.perf_counter()
    contestant.fit(X, y)
    measured = {"fit_s": time.perf_counter() - started}
    Path("fit-ended").touch()
    measured["model_mb"] = contestant.deploy() / 1e6
    np.save("predicted.npy", contestant.predict(X_test).astype(int))
    if (probabilities := contestant.predict_proba(X_test)) is not None:
        np.save("probabilities.npy", probabilities)
    one_row = X_test.head(1)
    measured["predict_row_ms"] = 1000 * median_seconds(lambda: contestant.predict(one_row))
    measured["predict_all_ms"] = 1000 * median_seconds(lambda: contestant.predict(X_test))
    Path("measured.json").write_text(json.dumps(measured))


if __name__ == "__main__":
    main(*sys.argv[1:])
