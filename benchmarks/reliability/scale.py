"""The same work on ten times the rows or columns, and on one core or two."""

import time
from functools import partial

import pandas as pd

from benchmarks.reliability.measuring import Cases, Row, generated, in_a_new_process, peak_megabytes, timed_fit, warm_up
from piper_automl import PiperClassifier

SHAPES = {"usual": (50_000, 30), "ten times the rows": (500_000, 30), "ten times the columns": (50_000, 300)}
LEAST_SPEED_UP = 1.8
_MOST_GROWTH = 12


def cases(problem: str) -> Cases:
    if problem != "classification":  # No regressor's own cost is linear in the columns, as naive Bayes's is.
        return {}
    growth = {name: partial(in_a_new_process, _grow, *shape) for name, shape in SHAPES.items()}
    return growth | {f"{cores} cores": partial(_same_trials, cores) for cores in (1, 2)}


def _grow(rows: int, columns: int) -> Row:
    """The operators' own cost is linear in both, so any faster growth is PIPER's."""
    warm_up()
    X, y = generated(rows, columns, 2)
    model = PiperClassifier(None, max_trials=8, structure="N>e", operators=["GaussianNB"], cv=3, random_state=0)
    row = timed_fit(model, X, y)
    with peak_megabytes() as fitting:  # In a second fit, since watching takes time.
        model.fit(X, y)
    started = time.monotonic()
    model.predict(X)
    row |= {"predict_seconds": time.monotonic() - started, "table_megabytes": X.nbytes / 1e6}
    with peak_megabytes() as predicting:
        model.predict(X)
    return row | {"megabytes": fitting[0], "predict_megabytes": predicting[0]}


def _same_trials(cores: int) -> Row:
    """The budget is never reached. It lets results come in any order, as they do in a usual fit."""
    settings = {"structure": "t>e", "optimizer": "random", "operators": "paper", "cv": 3, "random_state": 0}
    return timed_fit(PiperClassifier(1000, max_trials=150, n_jobs=cores, **settings), *generated(2000, 20, 3))


def _speed_up(rows: pd.DataFrame) -> float:
    seconds = rows.set_index("case")["seconds"]
    return seconds["1 cores"] / seconds["2 cores"]


def _growth(rows: pd.DataFrame) -> pd.DataFrame:
    measured = rows.set_index("case").loc[list(SHAPES), ["seconds", "megabytes", "predict_seconds"]]
    return (measured / measured.loc["usual"]).drop("usual")


def figures(rows: pd.DataFrame) -> Row:
    largest = rows.set_index("case").loc["ten times the rows"]
    times = "{:.1f} times the time and {:.1f} times the memory to fit, {:.1f} times the time to predict"
    growth = {f"With {name}": times.format(*own) for name, own in _growth(rows).iterrows()}
    peaks = "{megabytes:.0f} MB to fit, {predict_megabytes:.0f} MB to predict".format(**largest)
    return growth | {
        f"Peak memory beside a table of {largest['table_megabytes']:.0f} MB": peaks,
        "Speed-up on two cores": f"{_speed_up(rows):.2f}",
    }


def holds(rows: pd.DataFrame) -> bool:
    return _speed_up(rows) >= LEAST_SPEED_UP and bool((_growth(rows) <= _MOST_GROWTH).all(axis=None))
