"""What a user says about the related tables."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import pandas as pd

from piper_automl.errors import PiperError, quoted, suggestion
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.durations import Duration
from piper_automl.tables.frames import as_frame, has_names, same_name

AUTO = "auto"


@dataclass(frozen=True, eq=False)
class Related:
    """A related table, with a description of how it is linked.

    PIPER detects whatever you leave out, or stops with an error that asks for it. Passing a table by itself is the same
    as passing `Related(table)`.

    Parameters
    ----------
    table : table
        A pandas, polars or pyarrow table.
    on : str, list or dict, optional
        The key. It is a column, a list of columns that form one key, or a mapping from the main table's names to
        this table's. An empty list lets every row see all earlier events, as for an exchange rate.
    time : str or None, default="auto"
        The column that says when each row became known, or None if all were known before any prediction. A row of
        the main table sees only the events strictly before its own time.
    delay : str, timedelta or number, optional
        How long an event takes to arrive in the table, such as "1D". Each event is hidden for that much longer.
    to : str, optional
        The name of another related table, if this table is linked to that one and not to the main table.

    Examples
    --------
    >>> lines = pd.DataFrame({"customer": [7], "bought_at": ["2024-05-01 09:30"], "amount": [12.5]})
    >>> Related(lines, on="customer", time="bought_at", delay="1D")
    Related(on='customer', time='bought_at', delay='1D', to=None)
    """

    table: Any = field(repr=False)
    on: str | Sequence[str] | Mapping[str, str] | None = None
    _: KW_ONLY
    time: str | None = AUTO
    delay: Duration | None = None
    to: str | None = None


@dataclass(frozen=True)
class GivenTable:
    """A related table as a DataFrame, with what was declared of it and how its file writes numbers and dates."""

    name: str
    frame: pd.DataFrame
    declared: Related
    conventions: Conventions = field(default_factory=Conventions)

    @property
    def declared_key(self) -> dict[str, str] | None:
        """The key's columns in the parent, each with its name in this table, as the user wrote them."""
        on = self.declared.on
        if on is None:
            return None
        if isinstance(on, Mapping):
            return {str(theirs): str(own) for theirs, own in on.items()}
        return {str(name): str(name) for name in (on if isinstance(on, list | tuple | pd.Index) else [on])}

    def column(self, name: str) -> str:
        return column_of(self.frame, name, f"The related table {self.name!r}")

    def option(self, name: str, value: str | None) -> str:
        """Spell an option of this table for a message, as Python and as the command line take it."""
        return f"Related(..., {name}={value!r}) or --related-{name} {self.name}={value or 'none'}"

    def key_option(self, value: str) -> str:
        """Do as `option` for the key. A colon parts the parent's name for it from this table's."""
        theirs, _, own = value.partition(":")
        on: object = {theirs: own} if own else value or []
        return f"Related(..., on={on!r}) or --related-on {self.name}={value}"


def column_of(frame: pd.DataFrame, name: str, owner: str) -> str:
    """Return the frame's own spelling of a column's name."""
    if found := name if name in frame.columns else same_name(name, frame.columns):
        return found
    hint = suggestion(name, frame.columns) or f" Its columns are {quoted(frame.columns)}"
    raise PiperError(f"{owner} has no column {name!r}.{hint}")


def given_tables(related: Any) -> dict[str, GivenTable]:
    """Check the argument `related`. No table is copied."""
    if related is None:
        return {}
    if not isinstance(related, Mapping):
        raise PiperError(
            f"related must map a name to each table, as in {{'orders': orders}}; got {type(related).__name__}"
        )
    return {name: _given_table(name, value) for name, value in related.items()}


def _given_table(name: Any, value: Any) -> GivenTable:
    if not isinstance(name, str) or not name.strip():
        raise PiperError(f"The name of a related table must be some text; got {name!r}")
    if isinstance(value, GivenTable):
        return value
    declared = value if isinstance(value, Related) else Related(value)
    table = declared.table
    if not has_names(table):
        raise PiperError(f"The related table {name!r} must have named columns; got {type(table).__name__}")
    try:
        frame = as_frame(_with_named_index(table))
    except PiperError as error:
        raise PiperError(f"In the related table {name!r}: {error}") from error
    return GivenTable(name, frame, replace(declared, table=None))


def main_frame(X: Any, time: str | None = None) -> pd.DataFrame:
    """Return the main table with its index among the columns, if that has a name or may be the `time`."""
    if not has_names(X):
        raise PiperError(f"With related tables, X must have named columns; got {type(X).__name__}")
    frame = as_frame(_with_named_index(X))
    index = getattr(X, "index", None)
    is_lacking = time and not same_name(time, frame.columns) and isinstance(index, pd.DatetimeIndex | pd.PeriodIndex)
    return frame.assign(**{str(time): index}) if is_lacking and getattr(index, "name", None) is None else frame


def _with_named_index(table: Any) -> Any:
    """An index with a name counts as a column, since a lookup table is often indexed by its key."""
    if not isinstance(table, pd.DataFrame):
        return table
    names = [name for name in table.index.names if name is not None and name not in table.columns]
    return table.reset_index(names) if names else table
