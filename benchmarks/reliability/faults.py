"""A faulty estimator beside a sound one, in a fit with a deadline."""

from functools import partial

import pandas as pd

from benchmarks.reliability.deadlines import SHORTEST, allowed
from benchmarks.reliability.faulty import FAULTS, faulty, workers_left
from benchmarks.reliability.measuring import ESTIMATORS, Cases, Row, generated_for, peak_megabytes, timed_fit, warm_up

_LIMIT_MEGABYTES = 1000
_SOUND = {"classification": "Discriminant", "regression": "Ridge"}


def cases(problem: str) -> Cases:
    return {
        f"{each}, {search}": partial(_fit, problem, each, search) for each in FAULTS for search in ("auto", "piper")
    }


def _fit(problem: str, fault: str, search: str) -> Row:
    warm_up()
    operators = [faulty(fault, problem=problem), _SOUND[problem]]
    model = ESTIMATORS[problem](SHORTEST, search=search, operators=operators, memory_limit=f"{_LIMIT_MEGABYTES}MB")
    with peak_megabytes() as peak:
        row = timed_fit(model.set_params(random_state=0), *generated_for(problem, 1000, 10, 3))
    reasons = model.leaderboard_.loc[model.leaderboard_["pipeline"].str.contains("Faulty"), "reason"].dropna()
    return row | {"reason": next(iter(reasons), None), "workers_left": len(workers_left()), "megabytes": peak[0]}


def _survived(rows: pd.DataFrame) -> pd.Series:
    return (rows["seconds"] <= allowed(rows["budget"])) & rows["reason"].notna() & (rows["workers_left"] == 0)


def figures(rows: pd.DataFrame) -> Row:
    return {
        "Faults survived, on time and with no process left": f"{_survived(rows).sum()} of {len(rows)}",
        "Of those, with only the baseline": (_survived(rows) & rows["is_baseline"]).sum(),
        f"Peak memory under a limit of {_LIMIT_MEGABYTES} MB": f"{rows['megabytes'].max():.0f} MB",
    }


def holds(rows: pd.DataFrame) -> bool:
    return bool(_survived(rows).all())
