"""A related table in the form from which columns are generated: with numbers as numbers, and dates as dates."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, collected_warnings, warn
from piper_automl.related.declaration import GivenTable
from piper_automl.related.link import Link
from piper_automl.related.times import Instants, TimeColumn, glance
from piper_automl.tables import cells
from piper_automl.tables.columns import Column
from piper_automl.tables.conventions import ColumnFormat
from piper_automl.tables.dates import holds_dates
from piper_automl.tables.features import Kind
from piper_automl.tables.kind_detection import decide_column
from piper_automl.tables.value_reader import ValueReader


@dataclass(frozen=True)
class TypedColumn:
    """A column of numbers or dates, and how the fit read it. Any other column holds categories or text."""

    name: str
    is_date: bool
    spelling: ColumnFormat

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "TypedColumn":
        return cls(data["name"], data["is_date"], ColumnFormat(**data["spelling"]))


def typed_columns(table: GivenTable, links: Sequence[Link]) -> tuple[TypedColumn, ...]:
    """Find the columns of numbers and dates, apart from the table's keys and its time."""
    linking = {name for link in links if link.table == table.name for name in (*link.on, link.time)}
    linking |= {name for link in links if link.parent == table.name for name in link.parent_on}
    reader = ValueReader(table.frame, table.conventions)
    found = []
    for name, column in table.frame.items():
        if name in linking or isinstance(column.dtype, pd.CategoricalDtype):
            continue
        if cells.is_quantity(column) or column.dtype.kind == "M":
            found.append(TypedColumn(name, column.dtype.kind == "M", ColumnFormat()))
            continue
        some = glance(column.dropna().to_frame())[name]
        with collected_warnings(passes_on=False):
            decided = decide_column(name, some, reader, as_in_paper=False)
        if isinstance(decided, Column) and decided.kind in (Kind.NUMBER, Kind.DATE):
            found.append(TypedColumn(name, decided.kind == Kind.DATE, decided.spelling))
        elif holds_dates(some):
            found.append(TypedColumn(name, True, ColumnFormat()))
    return tuple(found)


def prepared_frame(
    table: GivenTable, columns: Iterable[TypedColumn], time: TimeColumn | None, times: Instants | None
) -> pd.DataFrame:
    """Return the table with those columns and its times read. A column that has the right type is not copied."""
    frame = table.frame.copy(deep=False)
    reader = ValueReader(table.frame, table.conventions)
    for column in columns:
        if column.name in frame.columns:
            frame[column.name] = _read(frame[column.name], column, reader, table.name)
    if time and times:
        frame[time.name] = pd.Series(times.values, copy=False)
        if lacking := int(np.isnat(times.values).sum()):
            warn(
                f"Leaving out {lacking} of the {len(frame)} rows of {table.name!r}, which have no time in {time.name!r}"
            )
    return frame


def _read(given: pd.Series, column: TypedColumn, reader: ValueReader, table: str) -> pd.Series | np.ndarray:
    if cells.is_quantity(given) and not column.is_date:
        return given
    values, is_stray = (reader.dates if column.is_date else reader.numbers)(given, column.spelling)
    if is_stray.any() and np.isnan(values).all():
        raise PiperError(
            f"Column {column.name!r} of the related table {table!r} held {'dates' if column.is_date else 'numbers'} "
            f"at fit, and now holds text such as {given[is_stray].iloc[0]!r}"
        )
    return np.round(values * 1e6).astype("M8[us]") if column.is_date else values
