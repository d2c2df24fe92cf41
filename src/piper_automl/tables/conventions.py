"""How a table is written, where its cells alone leave that open."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Conventions:
    """Of one table: what the user has said, or None, and what its file shows that its frame does not.

    `typed_commas` says of the columns that became floats on the way whether their decimal mark was a comma.
    """

    decimal_comma: bool | None = None
    day_first: bool | None = None
    has_semicolons: bool = False
    typed_commas: Mapping[str, bool] = field(default_factory=dict)


@dataclass(frozen=True)
class Spelling:
    """Of one column of numbers or dates, as fit settled it.

    `is_european` says that numbers have a decimal comma, or dates the day first. With `is_firm`, that holds even beside
    cells that are written the other way. A year of two digits lies in the century that begins with `first_year`.
    `stand_ins` are bounds such as <0.01, and a spreadsheet's serial numbers for dates.
    """

    is_european: bool | None = None
    is_firm: bool = False
    first_year: int = 1969
    unit: str | None = None
    reads_stand_ins: bool = True

    def told(self, is_european: bool | None) -> "Spelling":
        return self if is_european is None else replace(self, is_european=is_european, is_firm=True)
