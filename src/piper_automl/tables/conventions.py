"""How a table is written, where its cells alone leave that open."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Conventions:
    """What the user has said about a table, or None, and what its file shows that its DataFrame does not.

    Some columns of a file become floats as it is read. `typed_commas` says whether their decimal mark was a comma.
    """

    decimal_comma: bool | None = None
    day_first: bool | None = None
    has_semicolons: bool = False
    typed_commas: Mapping[str, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class ColumnFormat:
    """How one column of numbers or dates is written, as the fit settled it. Model files store these fields.

    `is_european` says that numbers have a decimal comma, or that dates have the day first. With `is_firm`, that holds
    even beside cells that are written the other way. A year of two digits lies in the century that begins with
    `first_year`. With `reads_stand_ins`, a bound such as <0.01 counts as its value, and a spreadsheet's serial number
    as its date.
    """

    is_european: bool | None = None
    is_firm: bool = False
    first_year: int = 1969
    unit: str | None = None
    reads_stand_ins: bool = True

    def with_conventions(self, is_european: bool | None) -> "ColumnFormat":
        """Apply the convention that the user has named, if any."""
        return self if is_european is None else replace(self, is_european=is_european, is_firm=True)
