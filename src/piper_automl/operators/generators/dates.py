"""The time between dates, and each date's place in its minute, hour, day, week, month and year."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Any

import numpy as np

from piper_automl.operators.examples import Examples
from piper_automl.operators.fitted import FittedOperator, PredictionTime
from piper_automl.operators.generators.keys import DAY, HOUR
from piper_automl.operators.generators.pass_through import PassThrough
from piper_automl.operators.generators.screen import probe_of_output
from piper_automl.operators.graph_features import GraphFeatures
from piper_automl.operators.operator import CostEstimate, Fits, Job, Operator
from piper_automl.operators.ranges import Choice
from piper_automl.tables.features import Block, Features, Kind
from piper_automl.tables.rounding import rounded_within
from piper_automl.utils.onnx_graph.gregorian import days_since_1970, whole_seconds, year_month_and_day
from piper_automl.utils.onnx_graph.tensor import Tensor
from piper_automl.utils.stored_types import stored

# The differences grow with the square of the dates.
_MOST_DATES = 8
# So many rows show which features vary, and what their medians are.
_SAMPLE_ROWS = 20_000
_FIXED_PERIODS = {"minute": 60, "hour": HOUR, "day": DAY, "week": 7 * DAY}
_CALENDAR_PERIODS = {"month": "datetime64[M]", "year": "datetime64[Y]"}
# On a circle, the end of such a period lies beside its beginning.
_CYCLES = ("day", "week", "year")
_CIRCLE = {"sine": np.sin, "cosine": np.cos}


@stored("dates")
@dataclass(frozen=True)
class Dates(FittedOperator):
    """`fills` has the names of the features that vary, each with the value that stands in for a missing one."""

    columns: list[str]
    fills: dict[str, float]

    @property
    def names(self) -> list[str]:
        return [name for name in self.fills if not name.startswith(tuple(_CIRCLE))]

    def output(self, features: Features) -> np.ndarray:
        rows = 0 if len(features) == 1 else slice(None)  # Arithmetic on a number is ten times as quick as on an array.
        formulas = _formulas({name: features.values(name)[rows] for name in self.columns})
        columns = np.array([formulas[name]() for name in self.fills]).reshape(len(self.fills), -1).T
        return np.ascontiguousarray(self._filled(columns))

    def onnx(self, features: GraphFeatures) -> Any:
        formulas = _formulas({name: features.values(name) for name in self.columns})
        return self._filled(np.hstack([formulas[name]() for name in self.fills]))

    def prediction_time(self, features: Features) -> PredictionTime:
        return PredictionTime(20 + 50 * len(self.columns), 0.45 * len(self.columns))

    def _filled(self, columns: Any) -> Any:
        return np.where(np.isnan(columns), list(self.fills.values()), columns)


def fit_dates(job: Job) -> Fits:
    def fit(train: Examples) -> FittedOperator:
        columns = train.features.names(Kind.DATE)[:_MOST_DATES]
        sample = train.features.thinned_to(_SAMPLE_ROWS)
        fills = {}
        for name, formula in _formulas({name: sample.values(name) for name in columns}).items():
            if job.parameters["cycles"] or not name.startswith(tuple(_CIRCLE)):
                values = formula()
                values = values[~np.isnan(values)]
                if len(values) and np.ptp(values) > 1e-9:
                    fills[name] = float(rounded_within(np.median(values), values.std()))
        return Dates(columns, fills) if fills else PassThrough()

    return job.fit_each(fit)


def _formulas(seconds: Mapping[str, Any]) -> dict[str, Callable[[], Any]]:
    """Name every feature of these dates. Each is computed only when its formula is called."""
    formulas: dict[str, Callable[[], Any]] = {}
    for first, second in combinations(seconds, 2):
        formulas[f"days from {first!r} to {second!r}"] = partial(_days, seconds[first], seconds[second])
        formulas[f"midnights from {first!r} to {second!r}"] = partial(_midnights, seconds[first], seconds[second])
    for name, own in seconds.items():
        for period in (*_FIXED_PERIODS, *_CALENDAR_PERIODS):
            formulas[f"place of {name!r} in its {period}"] = partial(_share_passed, period, own)
            for wave in _CIRCLE if period in _CYCLES else ():
                formulas[f"{wave} of {name!r} in its {period}"] = partial(_on_circle, wave, period, own)
    return formulas


def _days(start: Any, end: Any) -> Any:
    return (end - start) / DAY


def _midnights(start: Any, end: Any) -> Any:
    return np.floor(end / DAY) - np.floor(start / DAY)


def _on_circle(wave: str, period: str, seconds: Any) -> Any:
    return _CIRCLE[wave](2 * np.pi * _share_passed(period, seconds))


def _share_passed(period: str, seconds: Any) -> Any:
    if period in _FIXED_PERIODS:
        length = _FIXED_PERIODS[period]
        since_monday = seconds - 4 * DAY  # The first Monday of 1970 was its fifth day.
        return (since_monday - np.floor(since_monday / length) * length) / length
    if isinstance(seconds, Tensor):
        year, month, _ = year_month_and_day(whole_seconds(seconds) // DAY)
        first_month, months = (month, 1) if period == "month" else (month * 0 + 1, 12)
        start = days_since_1970(year, first_month, 1) * DAY
        end = days_since_1970(year, first_month + months, 1) * DAY
    else:
        own = np.where(np.isnan(seconds), 0, seconds).astype("datetime64[s]").astype(_CALENDAR_PERIODS[period])
        start, end = (each.astype("datetime64[s]").astype(float) for each in (own, own + 1))
    return (seconds - start) / (end - start)


def _cost(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    dates = min(sum(each.kind == Kind.DATE for each in blocks), _MOST_DATES)
    width = dates * (dates - 1) + dates * (10 if parameters["cycles"] else 5)
    return CostEstimate(1e-7 * width, width)


DATES = Operator(
    "Dates",
    "t",
    fit_dates,
    {"cycles": Choice((False, True))},
    needs=(lambda block: block.kind == Kind.DATE,),
    family="dates",
    cost=_cost,
    is_generator=True,
    probe=probe_of_output(fit_dates),
)
