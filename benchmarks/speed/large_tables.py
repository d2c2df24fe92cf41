"""PIPER against default LightGBM on millions of rows by 30 mixed columns, given the time that LightGBM takes.

Each system fits in a new process. Memory is the peak of that process and all below it, with the user's table, and a
page that several of them share counts once. The exit status is 1 unless PIPER is ahead in loss with no more memory.

    python -m benchmarks.speed.large_tables --rows 2000000 10000000 --cores 2
"""

import argparse
import multiprocessing
import sys
import time
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

import psutil

from benchmarks.panel.against_lightgbm import generated

_SECONDS_BETWEEN_LOOKS = 0.2


def _estimator(budget: float | None, classes: int, cores: int) -> Any:
    """Without a budget, it is LightGBM's."""
    if budget is None:
        from lightgbm import LGBMClassifier, LGBMRegressor

        return (LGBMClassifier if classes else LGBMRegressor)(verbose=-1, n_jobs=cores, random_state=0)
    from piper_automl import PiperClassifier, PiperRegressor

    if classes:
        return PiperClassifier(budget, scoring="roc_auc", n_jobs=cores, random_state=0)
    return PiperRegressor(budget, n_jobs=cores, random_state=0)


def _fit(watcher: Connection, rows: int, classes: int, cores: int, budget: float | None) -> None:
    warnings.simplefilter("ignore")
    split = generated(rows, classes)
    model = _estimator(budget, classes, cores)
    watcher.send("fitting")
    started = time.monotonic()
    model.fit(split.X, split.y)
    watcher.send(time.monotonic() - started)
    watcher.send(split.loss((model.predict_proba if classes else model.predict)(split.X_test)))
    if budget is not None:
        print(
            *model.warnings_,
            model.leaderboard_[["score", "status", "seconds", "elapsed", "sample_rows", "weight"]],
            sep="\n",
        )


def _megabytes(root: psutil.Process) -> float:
    total = 0
    for process in [root, *root.children(recursive=True)]:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


def measured(rows: int, classes: int, cores: int, budget: float | None) -> dict[str, float]:
    context = multiprocessing.get_context("spawn")
    results, sender = context.Pipe(duplex=False)
    process = context.Process(target=_fit, args=(sender, rows, classes, cores, budget))
    process.start()
    sender.close()
    results.recv()
    peak = 0.0
    while not results.poll(_SECONDS_BETWEEN_LOOKS):
        peak = max(peak, _megabytes(psutil.Process(process.pid)))
    figures = {"seconds": results.recv(), "loss": results.recv(), "megabytes": peak}
    process.join()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[2_000_000, 10_000_000])
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--regression", action="store_true")
    given = parser.parse_args()
    this = psutil.Process()
    this.cpu_affinity(this.cpu_affinity()[: given.cores])
    classes = 0 if given.regression else 2
    holds = True
    for rows in given.rows:
        theirs = measured(rows, classes, given.cores, None)
        ours = measured(rows, classes, given.cores, theirs["seconds"])
        for name in theirs:
            ratio = ours[name] / theirs[name]
            print(f"{rows:,} rows, {name}: LightGBM {theirs[name]:.4g}, PIPER {ours[name]:.4g}, ratio {ratio:.2f}")
        holds &= ours["loss"] < theirs["loss"] and ours["megabytes"] <= theirs["megabytes"]
    sys.exit(not holds)


if __name__ == "__main__":
    main()
