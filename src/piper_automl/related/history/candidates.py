"""The candidate columns of one source: first a few for every field, and then many for the fields that matter."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product

import numpy as np
from scipy.stats import rankdata

from piper_automl.related.history.events import Events
from piper_automl.related.history.features import ALL, Condition, Feature, Field, Window
from piper_automl.related.history.pace import Pace, pace_of
from piper_automl.related.history.sources import fields_of
from piper_automl.related.history.statistics import MOST_JOINED_VALUES
from piper_automl.related.history.values import standardized
from piper_automl.tables.cells import as_numbers
from piper_automl.tables.columns import MOST_CATEGORIES

_LAST_TIME = Window(latest=1)
_LAST_TIMES = (Window(latest=3), Window(latest=10))
_NUMBERS_TO_LOOK_AT = 10_000
_ROWS_TO_CORRELATE, _LEAST_CORRELATION_WITH_SIZE = 2000, 0.3
_FEW_NUMBERS, _MOST_CODES, _MOST_CODES_AMONG_MANY_NUMBERS = 8, 2000, 12


@dataclass(frozen=True, eq=False)
class Candidates:
    """No target is read here. The windows and the kinds of the fields are decided on `events`."""

    events: Events

    @cached_property
    def pace(self) -> Pace:
        return pace_of(self.events)

    @cached_property
    def fields(self) -> list[Field]:
        return fields_of(self.events)

    @property
    def _has_time(self) -> bool:
        return self.events.source.has_time

    @cached_property
    def _shares_times(self) -> bool:
        """Whether events often come together, as the lines of one purchase do."""
        return self._has_time and len(self.events.time_starts) < 0.97 * len(self.events)

    @cached_property
    def _sizes(self) -> list[Field]:
        """The numbers that grow with the size of an event, as clicks and orders do with a campaign's views.

        The first is the one that goes best with all others. Each of those says more as a rate of it.
        """
        own = (field for field in self.fields if field.kind == "number" and not field.lookups)
        samples = {field: as_numbers(self.events.some_cells(field.column, (), _ROWS_TO_CORRELATE))[0] for field in own}
        fields = [field for field, numbers in samples.items() if not (numbers < 0).any()]
        if not fields:
            return []
        ranks = np.stack([standardized(rankdata(samples[field], nan_policy="omit")) for field in fields])
        correlations = ranks @ ranks.T
        size = correlations.sum(axis=1).argmax()
        others = np.flatnonzero(correlations[size] >= _LEAST_CORRELATION_WITH_SIZE)
        return [fields[size], *(fields[place] for place in others if place != size)]

    def essential(self) -> list[Feature]:
        """How many events there are, and how long ago the last was. These are always kept.

        The early rows that choose the columns have short histories, and so underrate how long a history is.
        """
        if not self._has_time:
            return [self._feature("count")]
        in_all = self._feature("count of times" if self._shares_times else "count")
        return [self._feature("count", window=self.pace.medium), self._feature("since last"), in_all]

    def usual(self) -> Iterator[Feature]:
        """What to take of a log without asking the target."""
        yield from self.essential()
        numbers = [field for field in self.fields if field.kind == "number"]
        for window in (_LAST_TIMES[0], self.pace.medium, _LAST_TIME):
            yield from (self._feature("mean", field, window) for field in numbers)

    def of_timing(self) -> Iterator[Feature]:
        """The candidates that read no field."""
        if not self._has_time:
            return
        counts = ["count", "count of times"] if self._shares_times else ["count"]
        for window in (*self.pace.recent, *self.pace.seasonal, ALL):
            yield from (self._feature(statistic, window=window) for statistic in counts)
        yield from (self._feature("count", window=window) for window in self.pace.fine)
        yield from (self._feature("change of count", window=window) for window in self.pace.recent)
        yield from (self._feature("weekly change of count", window=window) for window in self.pace.within_a_day)
        yield from map(self._feature, ("since first", "interval", "overdue", "rate"))
        yield from (self._feature("interval", window=window) for window in _LAST_TIMES)
        if self._shares_times:
            yield from (self._feature("count", window=_LAST_TIME), self._feature("rate of times"))

    def first_of(self, field: Field) -> Iterator[Feature]:
        """The few candidates that show whether a field matters."""
        if field.kind == "number":
            for window in self.pace.few:
                yield from (self._feature(statistic, field, window) for statistic in ("mean", "sum"))
            yield self._feature("maximum", field, self.pace.medium)
            yield self._feature("mean", field, _LAST_TIME) if self._has_time else self._feature("minimum", field)
            if field in self._sizes[1:]:
                yield Feature("ratio of sums", self.events.source, field, self.pace.few[0], by=self._sizes[0])
        elif field.kind == "category":
            yield self._feature("distinct", field, self.pace.medium)
            yield self._feature("last" if self._has_time else "commonest", field)
        if field.kind == "text" or (field.kind == "category" and self._has_short_lists(field)):
            yield self._feature("joined", field)

    def _has_short_lists(self, field: Field) -> bool:
        """Whether a row has several of very many values, and yet few enough to list them."""
        counts = self.events.ranges(ALL).counts
        is_short = counts.max() > 1 and counts[counts > 0].mean() <= MOST_JOINED_VALUES / 2
        return bool(is_short and len(self.events.categories(field)[1]) > MOST_CATEGORIES)

    def categories(self) -> Iterator[Field]:
        """The fields whose single values may matter. Whole numbers may be codes, such as those of a status or a shop.

        Where a table has many numbers, they are nearly all measurements, and only those with few values are tried.
        """
        numbers = [field for field in self.fields if field.kind == "number"]
        yield from (field for field in self.fields if field.kind != "number")
        most = _MOST_CODES if len(numbers) <= _FEW_NUMBERS else _MOST_CODES_AMONG_MANY_NUMBERS
        for field in numbers:
            if len(distinct := np.unique(self._some_numbers(field))) <= most and not (distinct % 1).any():
                yield replace(field, kind="category")

    def beyond_thresholds(self, field: Field) -> Iterator[Feature]:
        """How often a number was high or low, such as a delay above 15. One extreme value cannot sway these."""
        numbers = self._some_numbers(field)
        if not len(numbers):
            return
        low, high = _rounded(*np.quantile(numbers, [0.2, 0.8], method="nearest"))
        conditions = [Condition(field, high, "is above"), Condition(field, low, "is below")]
        if numbers.min() < 0 < float(low):
            conditions.append(Condition(field, "0", "is below"))
        for condition in conditions:
            windows = dict.fromkeys((*self.pace.few, *self.pace.recent[2:3], *_LAST_TIMES[1:] * self._has_time))
            yield from (self._feature("share", None, window, condition) for window in windows)
            yield self._feature("count", None, self.pace.medium, condition)
            if self._has_time:
                yield self._feature("since last", None, ALL, condition)

    def _some_numbers(self, field: Field) -> np.ndarray:
        numbers = self.events.numbers(field)[:: 1 + len(self.events) // _NUMBERS_TO_LOOK_AT]
        return numbers[~np.isnan(numbers)]

    def more_of(self, field: Field) -> Iterator[Feature]:
        if field.kind == "category":
            yield from (self._feature("distinct", field, window) for window in (*self.pace.recent, ALL))
        if field.kind != "number":
            return
        for window in (*self.pace.fine, *self.pace.seasonal, ALL):
            yield from (self._feature(statistic, field, window) for statistic in ("mean", "sum"))
        has_missing = np.isnan(self.events.numbers(field)).any()
        statistics = ["minimum", "maximum", "spread", *(["share missing"] if has_missing else [])]
        for window in self.pace.few:
            yield from (self._feature(statistic, field, window) for statistic in statistics)
        if not self._has_time:
            return
        for window in _LAST_TIMES:
            yield from (self._feature(statistic, field, window) for statistic in ("mean", "minimum", "maximum"))
        for window in dict.fromkeys((*self.pace.recent[:1], *self.pace.few[:-1])):
            yield from (self._feature(statistic, field, window) for statistic in ("change of sum", "change of mean"))
        yield self._feature("rate of sum", field)
        if self._shares_times:
            yield from (self._feature("sum", field, _LAST_TIME), self._feature("sum per time", field))

    def of_pairs(self, numbers: list[Field]) -> Iterator[Feature]:
        """Quantity times price is what was spent, and one sum over another is a rate, such as that of discounts."""
        for (field, by), statistic in product(combinations(numbers, 2), ("sum of products", "ratio of sums")):
            yield from (Feature(statistic, self.events.source, field, window, by=by) for window in self.pace.few)

    def picked_by(self, number: Field) -> Iterator[Feature]:
        """Child rows without a time have no last one, so the greatest stands for them, such as the dearest item."""
        if not self._has_time:
            labels = (field for field in self.fields if field.kind != "number")
            yield from (Feature("top", self.events.source, field, by=number) for field in labels)

    def meeting(self, condition: Condition, numbers: list[Field], in_depth: bool) -> Iterator[Feature]:
        """The candidates over the events with one value of a category, or with one word."""
        windows = (*self.pace.recent, ALL) if in_depth else self.pace.few
        yield from (self._feature("count", None, window, condition) for window in windows)
        yield self._feature("share", None, ALL, condition)
        if self._has_time:
            yield self._feature("since last", None, ALL, condition)
        if self._has_time and in_depth:
            for statistic in ("count of times", "interval", "rate of times"):
                yield self._feature(statistic, None, ALL, condition)
            yield self._feature("share", None, self.pace.medium, condition)
        for field in numbers if in_depth else numbers[:1]:
            for window in self.pace.few if in_depth else [ALL]:
                yield from (self._feature(statistic, field, window, condition) for statistic in ("sum", "mean"))
            yield self._feature("share of sum", field, ALL, condition)
            if self._has_time and in_depth:
                yield self._feature("mean", field, _LAST_TIME, condition)

    def _feature(
        self, statistic: str, field: Field | None = None, window: Window = ALL, condition: Condition | None = None
    ) -> Feature:
        return Feature(statistic, self.events.source, field, window, condition, unit=self.pace.unit)


def _rounded(low: float, high: float) -> list[str]:
    """Write two thresholds with two digits, or with more if it takes more to tell them apart.

    >>> _rounded(0.123, 1867), _rounded(1011.8, 1024.3)
    (['0.12', '1900'], ['1012', '1024'])
    """
    texts = []
    for threshold in (low, high):
        scale = min(abs(threshold), high - low or np.inf) or 1
        texts.append(f"{round(threshold, 1 - math.floor(math.log10(scale))):.12g}")
    return texts
