"""Whether the columns of new rows are still distributed as the training rows were."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.insights.drift_tests import Comparison, Difference
from piper_automl.model.model import Model
from piper_automl.related.growth import expected_changes
from piper_automl.tables.columns import Column
from piper_automl.tables.features import Kind
from piper_automl.tables.summaries import rows_behind

# A larger sample would add little, since the summary that it is compared with comes from at most 2,000 rows.
_MOST_ROWS = 5000
# A wide table gets a smaller sample, to bound the memory.
_MOST_CELLS = 2_000_000
_FEWEST_ROWS = 300
# A difference needs this likelihood ratio, times the number of columns, so that false alarms are rare in any table.
_LEAST_ODDS = 1000
_NAMED_AFTER_THE_CALENDAR = re.compile(
    r"(?i)(.*[_ .-])?(year|yr|season|quarter|month|mnth|week|weekday|day|hour|(day|week)_?of_?(year|month|week))"
)
# These are amounts within a period, such as hours_per_week and calls_last_month.
_NAMED_AS_AN_AMOUNT = re.compile(r"(?i)(.*[_ .-])?(per|a|each|last|past|prior|prev|previous|this|next)[_ .-][a-z]+")
_DAYS_OF_A_YEAR = 366
# Rows of a short period lie in one year or in two. Years of birth or of manufacture are more varied.
_MOST_YEARS_OF_A_PERIOD = 2
_USUAL_FOR_THE_CALENDAR = ", as is usual for a part of the calendar"


def drift_of(model: Model, X: Any) -> pd.DataFrame:
    monitor = DriftMonitor(model)
    for batch in model.batches(X):
        monitor.add(batch.codes, batch.cells)
    return monitor.table()


def unexpected_drift(table: pd.DataFrame) -> list[str]:
    """Name the columns of a drift table that have drifted, apart from parts of the calendar.

    The rows of one week always differ from a whole year's in their month, so that is no cause to stop a job.
    """
    return list(table.index[table["drifted"] & ~_is_of_the_calendar(table)])


def _is_of_the_calendar(table: pd.DataFrame) -> pd.Series:
    return table["detail"].str.endswith(_USUAL_FOR_THE_CALENDAR)


class DriftMonitor:
    """Keeps a uniform sample of the rows that it is shown, however many they are and however they are batched."""

    def __init__(self, model: Model) -> None:
        if model.summary is None:
            raise PiperError("This model's file is too old to say what its training rows were like. Fit it again")
        self._encoder = model.info.encoder
        self._summary = model.summary
        self._expected = expected_changes(model.info.related) if model.info.related else {}
        self._fitted_rows = model.info.training.rows
        self._size = int(np.clip(_MOST_CELLS // model.summary.shape[1], _FEWEST_ROWS, _MOST_ROWS))
        self._random = np.random.default_rng(0)
        # Each row draws a random number, and the sample is the rows with the least.
        self._lots = np.empty(0)
        self._codes = model.summary[:0]
        self._is_new = {column.name: np.empty(0, bool) for column in self._encoder.columns if column.seen_categories}

    def __len__(self) -> int:
        return len(self._codes)

    def add(self, codes: np.ndarray, cells: pd.DataFrame | None = None) -> None:
        """The codes tell only the commonest categories apart, so the others are looked up from the `cells`."""
        lots = np.append(self._lots, self._random.random(len(codes)))
        kept = np.sort(np.argsort(lots)[: self._size])
        old, new = np.split(kept, [kept.searchsorted(len(self))])
        new = new - len(self)
        self._lots = lots[kept]
        self._codes = np.vstack([self._codes[old], codes[new]])
        for column in self._encoder.columns:
            if seen := column.seen_categories:
                given = None if cells is None else self._encoder.cells_of(cells, column.name).iloc[new]
                is_new = np.zeros(len(new), bool) if given is None else seen.is_surely_new(given)
                self._is_new[column.name] = np.append(self._is_new[column.name][old], is_new)

    def table(self) -> pd.DataFrame:
        """Return a row for each column in use, the most changed first.

        Rows of one month always differ from a whole year's in their month, so parts of the calendar come after the
        other columns that have drifted.
        """
        if not len(self):
            raise PiperError("The table has no rows to compare")
        rows = {}
        for column, start in zip(self._encoder.columns, self._encoder.code_edges, strict=False):
            nth, largest = max(self._differences(column, start), key=lambda each: _rank(each[1]))
            is_expected = largest.drifted and largest.change <= self._expected.get(column.name, -1)
            detail = _in_words(column, nth, largest) + is_expected * ", which is expected as the history grows"
            if largest.drifted and not is_expected and self._follows_the_calendar(column, start, largest):
                detail += _USUAL_FOR_THE_CALENDAR
            rows[column.name] = largest.drifted and not is_expected, largest.change, detail
        table = pd.DataFrame.from_dict(rows, "index", columns=["drifted", "change", "detail"]).rename_axis("column")
        return table.iloc[np.lexsort((-table["change"], _is_of_the_calendar(table), ~table["drifted"]))]

    def _follows_the_calendar(self, column: Column, start: int, found: Difference) -> bool:
        """Whether the column is a part of the calendar by its name and its values, and these have not gone missing."""
        if not _NAMED_AFTER_THE_CALENDAR.fullmatch(column.name) or _NAMED_AS_AN_AMOUNT.fullmatch(column.name):
            return False
        if np.isnan(found.value):
            return False
        if column.kind != Kind.NUMBER:
            return True
        values = np.unique(self._codes[:, start])
        values = values[~np.isnan(values)]
        if column.holds_years:
            return len(values) <= _MOST_YEARS_OF_A_PERIOD
        return bool(np.isin(values, np.arange(_DAYS_OF_A_YEAR + 1)).all())

    def _differences(self, column: Column, start: int) -> Iterator[tuple[int, Difference]]:
        """Yield each difference with the place of its code within the column."""
        comparison = Comparison(
            self._fitted_rows,
            rows_behind(self._summary, self._encoder, self._fitted_rows),
            np.log(_LEAST_ODDS * len(self._encoder.columns) * column.code_width),
        )
        for nth in range(column.code_width):
            then, now = self._summary[:, start + nth], self._codes[:, start + nth]
            yield nth, comparison.of_shares(column, then, now)
            if outside := comparison.of_range(column, then, now):
                yield nth, outside
        if (seen := column.seen_categories) and (new := comparison.of_categories(seen, self._is_new[column.name])):
            yield 0, new


def _rank(difference: Difference) -> tuple[bool, float]:
    return difference.drifted, difference.change


def _in_words(column: Column, nth: int, found: Difference) -> str:
    """`nth` is the place among the column's codes."""
    way, value, now, then = found.way, found.value, found.now, found.then
    if way == "later":
        return f"{now:.0%} of the rows are after {_shown(column, value)}, which is expected as time passes"
    if way == "outside":
        return f"{now:.0%} of the rows are outside the training range, with values such as {_shown(column, value)}"
    if way == "new":
        return f"About {now:.0%} of the rows have a new category, where {then:.0%} would be usual"
    if np.isnan(value):
        what = "have a missing value"
    elif column.kind == Kind.CATEGORY:
        what = _categories_in_words(column, way, int(value))
    elif column.kind == Kind.TEXT and nth:
        has_it = way == "above" or (way == "at" and value > 0)
        what = f"have the word {column.levels[nth - 1]!r}"
        if not has_it:
            now, then = 1 - now, 1 - then
    elif column.kind == Kind.DATE:
        when = {"at": "on", "above": "after", "below": "before"}[way]
        what = f"are {when} {_shown(column, value)}"
    elif column.kind in (Kind.TEXT, Kind.ENTRIES):
        count, unit = (np.exp(value), "characters") if column.kind == Kind.TEXT else (np.expm1(value), "entries")
        comparative = {"at": "", "above": "over ", "below": "under "}[way]
        what = f"have {comparative}{count:.0f} {unit}"
    else:
        what = f"{f'have element {nth + 1}' if column.kind == 'vector' else 'are'} {way} {_shown(column, value)}"
    return f"{now:.0%} of the rows {what}, against {then:.0%} at fit"


def _shown(column: Column, value: float) -> str:
    return str(np.datetime64(int(value), "s").astype("datetime64[D]")) if column.kind == Kind.DATE else f"{value:.6g}"


def _categories_in_words(column: Column, way: str, code: int) -> str:
    if way == "at":
        return f"are {column.levels[code]!r}" if code < len(column.levels) else "have a rare or new category"
    count = code + (way == "above")
    which = f"the category {column.levels[0]!r}" if count == 1 else f"one of the {count} commonest categories"
    return f"do not have {which}" if way == "above" else f"have {which}"
