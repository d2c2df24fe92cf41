"""What the parts share."""

import multiprocessing
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from piper_automl import PiperClassifier, PiperRegressor
from piper_automl.model.file import read_info

Row = dict[str, Any]
# Each measurement by its name, so that one that is on record need not run again.
Cases = dict[str, Callable[[], Row]]
ESTIMATORS = {"classification": PiperClassifier, "regression": PiperRegressor}


def timed_fit(model: PiperClassifier | PiperRegressor, X: Any, y: Any) -> Row:
    with warnings.catch_warnings(record=True, action="always") as heard:
        started = time.monotonic()
        model.fit(X, y)
        seconds = time.monotonic() - started
    return {
        "budget": model.time_budget,
        "seconds": seconds,
        "trials": (model.leaderboard_["status"] == "ok").sum(),
        "is_baseline": any("a fallback" in str(each.message) for each in heard),
        "rows_used": rows_used(model),
    }


def rows_used(model: PiperClassifier | PiperRegressor) -> int:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.piper"))
        return read_info(path).training.rows


def warm_up() -> None:
    PiperClassifier(None, max_trials=3).fit(*generated(100, 3, 2))


def in_a_new_process(function: Callable[..., Row], *arguments: Any) -> Row:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def generated(rows: int, columns: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Classes differ in the means of the first ten columns, and the first two interact."""
    random = np.random.default_rng(0)
    X, y = random.normal(size=(rows, columns)), random.integers(classes, size=rows)
    X[:, :10] += random.normal(size=(classes, min(columns, 10)))[y] * np.log(classes) / 2
    X[:, 0] *= np.sign(X[:, 1])
    return X, y


def generated_for(problem: str, rows: int, columns: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """The number to predict is the class's own, with noise."""
    X, y = generated(rows, columns, classes)
    return X, y if problem == "classification" else y + np.random.default_rng(1).normal(0, 0.2, rows)


@contextmanager
def peak_megabytes() -> Iterator[list[float]]:
    """Of this process and all below it, above what they took before. A page that they share counts once."""

    def now() -> float:
        total = 0
        for process in [psutil.Process(), *psutil.Process().children(recursive=True)]:
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
        return total / 1e6

    def watch() -> None:
        while not is_over.wait(0.03):
            peak[0] = max(peak[0], now() - before)

    peak, before, is_over = [0.0], now(), threading.Event()
    (watcher := threading.Thread(target=watch)).start()
    try:
        yield peak
    finally:
        is_over.set()
        watcher.join()
