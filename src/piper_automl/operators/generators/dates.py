"""The time between dates, and each date's place in the hour, day, week, month and year."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from piper_automl.operators.examples import Examples
from piper_automl.operators.generators.keys import DAY, HOUR
from piper_automl.operators.generators.nothing import NothingMade
from piper_automl.operators.operator import CostEstimate, Fits, Fitted, Job, Operator
from piper_automl.operators.ranges import Choice
from piper_automl.tables.features import Block, Features
from piper_automl.tables.rounding import rounded_within
from piper_automl.utils.stored_types import stored

_MOST_DATES, _ROWS_TO_LOOK_AT = 8, 20_000
_SECONDS = {"minute": 60, "hour": HOUR, "day": DAY, "week": 7 * DAY}
_CALENDAR = {"month": "M", "year": "Y"}
# On a circle, the end of such a period lies beside its beginning.
_CYCLES = ("day", "week", "year")


@stored("dates")
@dataclass(frozen=True)
class Dates:
    """`fills` has the names of the columns that vary, each with what stands in for a gap."""

    columns: list[str]
    fills: dict[str, float]

    @property
    def names(self) -> list[str]:
        return [name for name in self.fills if not name.startswith(("sine", "cosine"))]

    def output(self, features: Features) -> np.ndarray:
        row = 0 if len(features) == 1 else slice(None)  # Arithmetic on a number is ten times as quick as on an array.
        made = made_from({name: features.values(name)[row] for name in self.columns})
        columns = np.array([made[name] for name in self.fills]).reshape(len(self.fills), -1).T
        return np.ascontiguousarray(np.where(np.isnan(columns), list(self.fills.values()), columns))


def fit_dates(job: Job) -> Fits:
    def fit(train: Examples) -> Fitted:
        columns = train.features.names("moment")[:_MOST_DATES]
        some = train.features.thinned_to(_ROWS_TO_LOOK_AT)
        made = made_from({name: some.values(name) for name in columns})
        present = {name: values[~np.isnan(values)] for name, values in made.items()}
        unwanted = () if job.parameters["cycles"] else ("sine", "cosine")
        fills = {
            name: float(rounded_within(np.median(values), values.std()))
            for name, values in present.items()
            if len(values) and np.ptp(values) > 1e-9 and not name.startswith(unwanted)
        }
        return Dates(columns, fills) if fills else NothingMade()

    return job.fit_each(fit)


def share_of(period: str, seconds: np.ndarray) -> np.ndarray:
    """How much of the period has passed. The first Monday after 1969 was its fifth day."""
    if period in _SECONDS:
        return (seconds - 4 * DAY) % _SECONDS[period] / _SECONDS[period]
    own = np.where(np.isnan(seconds), 0, seconds).astype("datetime64[s]").astype(f"datetime64[{_CALENDAR[period]}]")
    start, end = (each.astype("datetime64[s]").astype(float) for each in (own, own + 1))
    return (seconds - start) / (end - start)


def made_from(seconds: Mapping[str, Any], share_of: Callable[..., Any] = share_of) -> dict[str, np.ndarray]:
    made = {}
    for first, second in combinations(seconds, 2):
        made[f"days from {first!r} to {second!r}"] = (seconds[second] - seconds[first]) / DAY
        made[f"midnights from {first!r} to {second!r}"] = seconds[second] // DAY - seconds[first] // DAY
    for name in seconds:
        for period in (*_SECONDS, *_CALENDAR):
            made[f"place of {name!r} in its {period}"] = share = share_of(period, seconds[name])
            if period in _CYCLES:
                made[f"sine of {name!r} in its {period}"] = np.sin(2 * np.pi * share)
                made[f"cosine of {name!r} in its {period}"] = np.cos(2 * np.pi * share)
    return made


def _forecast(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    dates = min(sum(each.kind == "moment" for each in blocks), _MOST_DATES)
    width = dates * (dates - 1) + dates * (10 if parameters["cycles"] else 5)
    return CostEstimate(1e-7 * width, width)


DATES = Operator(
    "Dates",
    "t",
    fit_dates,
    {"cycles": Choice((False, True))},
    needs=(lambda block: block.kind == "moment",),
    makes=True,
    family="dates",
    forecast=_forecast,
)
