"""The roles of a long table's columns, and the reading of such a table."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, quoted, require_integer, require_one_of, suggestion, warn
from piper_automl.forecasting.calendar import Calendar
from piper_automl.forecasting.keys import numbered
from piper_automl.forecasting.panel import Panel
from piper_automl.forecasting.placement import Rows, with_rows
from piper_automl.forecasting.times import RowTimes, row_of_each
from piper_automl.operators.fitted import OmitsCaches
from piper_automl.problems.regression import Regression
from piper_automl.problems.targets import target_to_score
from piper_automl.tables.columns import Column
from piper_automl.tables.conventions import ColumnFormat, Conventions
from piper_automl.tables.dates import holds_dates
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Kind
from piper_automl.tables.frames import as_frame, same_name
from piper_automl.tables.kind_detection import decide_column
from piper_automl.tables.value_reader import ValueReader
from piper_automl.utils.stored_types import stored
from piper_automl.validation.series import codes_of, possible_keys, series_columns
from piper_automl.validation.time_columns import columns_of, counter_columns, date_columns

_ROWS_TO_TELL_A_KIND = 200_000
_ROWS_TO_TELL_THE_TIME = 400
_MOST_HORIZON = 10_000
_FEWEST_STEPS_OF_A_SERIES = 8


@stored("series layout")
@dataclass(frozen=True, eq=False)
class Layout(OmitsCaches):
    """`keys` has the value of each series in each column that tells them apart.

    The other columns are `known` ahead, known only for the `past`, or `facts` that never change within a series.
    `period` is the frequency of pandas' periods, if the times were such. `day_first`, `in_weeks` and `target_format`
    say how the times and the target were written at the fit, since a few later rows may not show it.
    """

    time: str
    keys: dict[str, np.ndarray]
    known: tuple[str, ...]
    past: tuple[str, ...]
    facts: tuple[str, ...]
    encoder_json: str
    skipped_is_zero: bool
    period: str | None
    day_first: bool | None = None
    in_weeks: bool = False
    target_format: dict[str, Any] | None = None

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder.from_data(json.loads(self.encoder_json))

    @cached_property
    def columns(self) -> dict[str, Column]:
        return {column.name: column for column in self.encoder.columns}

    def series_in(self, frame: pd.DataFrame) -> tuple[np.ndarray, "Layout"]:
        """Number each row's series. The layout that is returned also has those that are new."""
        if not self.keys:
            return np.zeros(len(frame), int), self
        names = [column_named(frame, name, "the series") for name in self.keys]
        codes = codes_of(frame, names)
        given = frame[names].iloc[row_of_each(codes)].set_axis(list(self.keys), axis="columns")
        numbers, keys = numbered(self.keys, given)
        return numbers[codes], replace(self, keys=keys)

    def times_in(self, frame: pd.DataFrame, conventions: Conventions) -> RowTimes:
        return RowTimes.read(frame, _time_named(frame, self.time), conventions, self.day_first, self.in_weeks)

    def codes(self, frame: pd.DataFrame, names: Sequence[str], conventions: Conventions) -> np.ndarray:
        """Return a row of numbers for each of those columns. One that the frame lacks is missing throughout."""
        reader = ValueReader(frame, conventions)
        codes = np.full((len(names), len(frame)), np.nan, np.float32)
        for row, name in zip(codes, names, strict=True):
            if found := name if name in frame else same_name(name, frame.columns):
                row[:] = self.columns[name].codes(frame[found], reader)[:, 0]
                if self._has_blank_category(name):
                    row[np.isnan(row)] = self.categories_in(name) - 1
        return codes

    def categories_in(self, name: str) -> int:
        """Count a column's categories, with one for those that are rare or new. A column of numbers has none."""
        column = self.columns[name]
        return len(column.levels) + 1 + self._has_blank_category(name) if column.kind == Kind.CATEGORY else 0

    def _has_blank_category(self, name: str) -> bool:
        """A column that names holidays is empty on all other days, and that is known ahead as well."""
        column = self.columns[name]
        return name in self.known and column.kind == Kind.CATEGORY and column.marks_gaps

    def describe(self, series: int) -> str:
        return ", ".join(f"{name} {values[series].item()!r}" for name, values in self.keys.items()) or "the series"

    def added_to(self, panel: Panel, frame: pd.DataFrame, y: Any, conventions: Conventions) -> tuple["Layout", Panel]:
        """Return the layout and the panel with the rows of a later table."""
        for name in self.known:
            column_named(frame, name, "known ahead")
        series, layout = self.series_in(frame)
        values, _ = _target(y, frame, conventions, self.target_format)
        return layout, layout.placed(panel, frame, values, conventions, series, self.times_in(frame, conventions))

    def placed(
        self,
        panel: Panel,
        frame: pd.DataFrame,
        values: np.ndarray,
        conventions: Conventions,
        series: np.ndarray,
        times: RowTimes,
    ) -> Panel:
        calendar = panel.calendar
        steps, distances = calendar.steps_of(times)
        if distances.any():
            row = np.flatnonzero(times.codes == distances.argmax())[0]
            example = " ".join(str(frame[name].iloc[row]) for name in columns_of(_time_named(frame, self.time), frame))
            if np.isinf(distances).any():
                raise PiperError(
                    f"The times in {self.time!r} come {calendar.frequency}, but {example} does not fit that. A "
                    "forecast needs regular times: sum or average the rows to one for each series and step"
                )
            warn(
                f"Some times lie between the steps, which come {calendar.frequency}. Each counts for the nearest",
                [example],
            )
        others = (self.codes(frame, names, conventions) for names in (self.known, self.past, self.facts))
        rows = Rows(series, steps[times.codes], values, *others)
        for name, codes in zip(self.known, rows.known, strict=True):
            _check_empty_known_values(name, int(np.isnan(codes).sum()), len(frame))
        return with_rows(
            panel, rows, self.skipped_is_zero, lambda each, step: f"{self.describe(each)} at {calendar.in_words(step)}"
        )


def read_series(X: Any, y: Any, parameters: dict[str, Any], conventions: Conventions) -> tuple[Layout, Panel]:
    """Decide the role of each column and the calendar, and place the rows."""
    require_integer("horizon", parameters["horizon"], 1)
    if parameters["horizon"] > _MOST_HORIZON:
        raise PiperError(f"horizon counts steps, and can be at most {_MOST_HORIZON}; got {parameters['horizon']}")
    require_one_of("skipped", parameters["skipped"], ("missing", "zero"))
    frame = as_long_table(X, y)
    time = _time_named(frame, parameters["time"])
    keys, known = (_columns_named(frame, parameters[name], name) for name in ("series", "known"))
    named = [*columns_of(time, frame), *keys, *known]
    if len(set(named)) < len(named):
        raise PiperError(f"A column can have only one of the roles time, series and known; got {quoted(named)}")
    if getattr(y, "name", None) in known:
        raise PiperError(f"{y.name!r} is the target, so it cannot be known ahead")
    if clashing := [name for name in (time, *keys) if name == "forecast"]:
        raise PiperError(f"The forecasts go into a column {clashing[0]!r}, so give yours another name")
    dtype = frame.dtypes.get(time)
    period = dtype.name[len("period[") : -1] if isinstance(dtype, pd.PeriodDtype) else None
    no_series = {name: np.empty(0) for name in keys}
    series, layout = Layout(time, no_series, (), (), (), "", parameters["skipped"] == "zero", period).series_in(frame)
    times = layout.times_in(frame, conventions)
    values, target_format = _target(y, frame, conventions, None)
    layout = replace(layout, day_first=times.day_first, in_weeks=times.in_weeks, target_format=target_format)
    if not keys and len(frame) > len(times.distinct):
        found = series_columns(frame, times.distinct[times.codes], possible_keys(frame, named))
        if found:
            raise PiperError(
                f"The table has several rows for each time. If {quoted(found)} tells its series apart, give that as "
                "series, or with --series"
            )
    # With several keys, such as a store and a product, each says which series are alike.
    others = [name for name in frame if name not in named and name != getattr(y, "name", None)]
    others += keys if len(keys) > 1 else []
    # The rows of the future have no target, and their empty cells say nothing of a column.
    is_past = ~np.isnan(values)
    past, past_series = frame, series
    if 0 < is_past.sum() < len(frame):
        past, past_series = frame[is_past], pd.factorize(series[is_past])[0]
    layout = _with_roles(layout, past, past_series, known, others, conventions)
    calendar = Calendar.found_in(times, series)
    horizon = int(parameters["horizon"]) + calendar.spare_steps
    empty = Panel(
        calendar,
        horizon,
        values=np.empty((0, 1)),
        ends=np.empty(0, int),
        known=np.empty((len(layout.known), 0, 1 + horizon), np.float32),
        past=np.empty((len(layout.past), 0, 1), np.float32),
        facts=np.empty((len(layout.facts), 0), np.float32),
        known_categories=tuple(map(layout.categories_in, layout.known)),
        fact_categories=tuple(map(layout.categories_in, layout.facts)),
        floor=0.0,
    )
    return layout, layout.placed(empty, frame, values, conventions, series, times)


def looks_like_series(frame: pd.DataFrame, time: str, keys: Sequence[str], conventions: Conventions) -> bool:
    """Say whether the table has regular times, and one row for each of them and each value of the keys."""
    if not {*columns_of(time, frame), *keys} <= set(frame.columns):
        return False
    series = codes_of(frame, list(keys))
    try:
        times = RowTimes.read(frame, time, conventions)
        steps, distances = Calendar.found_in(times, series).steps_of(times)
    except PiperError:
        return False
    is_regular = np.isfinite(distances).all() and 2 * len(steps) > np.ptp(steps)
    is_long = len(frame) >= _FEWEST_STEPS_OF_A_SERIES * (series.max() + 1)
    return bool(is_regular and is_long and not pd.Index(series * len(steps) + times.codes).has_duplicates)


def as_long_table(X: Any, y: Any = None) -> pd.DataFrame:
    """The named levels of an index count as columns, as does an unnamed index of dates, which is called "time"."""
    if isinstance(X, pd.DataFrame):
        if isinstance(y, pd.Series) and _is_reordered(X.index, y.index):
            warn("X and y have the same index in different orders, and are matched by position. Sort both alike")
        is_dated = isinstance(X.index, pd.DatetimeIndex | pd.PeriodIndex)
        if is_dated and X.index.name is None and not any(holds_dates(column) for _, column in X.items()):
            X = X.rename_axis("time")
        if levels := [name for name in X.index.names if name and name not in X]:
            X = X.reset_index(levels)
    frame = as_frame(X)
    if not len(frame):
        raise PiperError("The table has no rows")
    if not len(frame.columns):
        raise PiperError("The table has no columns, and it needs one for the time")
    return frame


def _is_reordered(first: pd.Index, second: pd.Index) -> bool:
    return len(first) == len(second) and not first.equals(second) and bool(first.isin(second).all())


def column_named(frame: pd.DataFrame, name: Any, role: str) -> str:
    if found := isinstance(name, str) and (name if name in frame else same_name(name, frame.columns)):
        return found
    hint = suggestion(str(name), frame.columns) or f" Its columns are {quoted(frame.columns)}"
    raise PiperError(f"The table has no column {name!r}, which is named as {role}.{hint}")


def _columns_named(frame: pd.DataFrame, given: Any, role: str) -> list[str]:
    names = [] if given is None else list(given) if pd.api.types.is_list_like(given) else [given]
    return [column_named(frame, name, role) for name in names]


def _time_named(frame: pd.DataFrame, name: Any) -> str:
    if name == "auto" and name not in frame:
        first = frame.iloc[:_ROWS_TO_TELL_THE_TIME]
        found = [each.name for each in date_columns(first, Conventions()) or counter_columns(first)]
        if len(found) != 1:
            raise PiperError(f"Name the column of the time. It may be one of {quoted(found or frame.columns)}")
        return found[0]
    is_there = isinstance(name, str) and set(columns_of(name, frame)) <= set(frame.columns)
    return name if is_there else column_named(frame, name, "the time")


def _with_roles(
    layout: Layout,
    frame: pd.DataFrame,
    series: np.ndarray,
    known: list[str],
    others: list[str],
    conventions: Conventions,
) -> Layout:
    some = frame.sample(_ROWS_TO_TELL_A_KIND, random_state=0) if len(frame) > _ROWS_TO_TELL_A_KIND else frame
    reader = ValueReader(some, conventions)
    one_row = row_of_each(series)
    columns, left_out = [], {}
    roles: dict[str, list[str]] = {"known": [], "past": [], "facts": []}
    for name in (*known, *others):
        column = decide_column(name, some[name], reader, as_in_paper=False)
        # Text may name regions or holidays, and a column that has only one number or nothing marks some days.
        is_mark = name in known and some[name].nunique() == 1
        if isinstance(column, Column) and (column.kind == Kind.TEXT or is_mark):
            column = Column(name, Kind.CATEGORY).fitted_to(some[name], reader)
        if isinstance(column, str) or column.kind not in (Kind.NUMBER, Kind.CATEGORY):
            if name not in layout.keys:  # A key still tells the series apart.
                left_out[name] = column if isinstance(column, str) else "neither numbers nor categories"
            continue
        role = "known"
        if name not in known:
            codes = codes_of(frame, [name])
            role = "facts" if (codes == codes[one_row][series]).all() else "past"
        if role == "past" and column.kind == Kind.CATEGORY:
            left_out[name] = "categories that change, and are not known ahead"
            continue
        columns.append(column)
        roles[role].append(name)
    encoder = json.dumps(asdict(Encoder(tuple(columns), left_out)), default=np.generic.item)
    return replace(
        layout,
        encoder_json=encoder,
        known=tuple(roles["known"]),
        past=tuple(roles["past"]),
        facts=tuple(roles["facts"]),
    )


def _target(
    y: Any, frame: pd.DataFrame, conventions: Conventions, written: dict[str, Any] | None
) -> tuple[np.ndarray, dict[str, Any] | None]:
    """Return the values, and how they are written if they are text. A later table is read as the first was."""
    if np.ndim(y) != 1 or len(y) != len(frame):
        raise PiperError(f"y needs one value for each of the table's {len(frame)} rows; got the shape {np.shape(y)}")
    column = y if isinstance(y, pd.Series) else pd.Series(np.asarray(y), name="y")
    if column.dtype.kind in "biuf":
        values = column.to_numpy(float, na_value=np.nan)
    else:
        spelling = ColumnFormat(**written) if written else None
        found = target_to_score(column, ValueReader(frame, conventions), Regression(), spelling)
        values, written = found.values.to_numpy(float), asdict(found.spelling) if found.spelling else None
    if np.isinf(values).any():
        raise PiperError(f"{np.isinf(values).sum()} values of the target are infinite. Leave them empty")
    return values, written


def _check_empty_known_values(name: str, blanks: int, rows: int) -> None:
    """An empty discount means 0, while an empty price means the same as before, and only the user knows which."""
    found = f"Column {name!r} is known ahead, and is empty in {blanks:,} of {rows:,} rows"
    if 2 * blanks > rows:
        raise PiperError(
            f"{found}. Fill them: with 0 if they mean that there was none, or else with the value that held"
        )
    if blanks:
        warn(f"{found}. They get the value of the step before. If they mean that there was none, fill them with 0")
