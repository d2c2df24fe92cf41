"""Numbers as people write them, such as 1.234,5 or ($5) or 74 bhp."""

import math
import re
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pandas as pd

from piper_automl.tables import cells
from piper_automl.tables.ambiguous_formats import ParsedColumn
from piper_automl.tables.conventions import ColumnFormat

# This is the unit of a column that holds spans of time, which are read as seconds.
DURATION = "duration"
# This sign marks a value beyond the range of an instrument, as in <0.01.
BOUND = "[<>≤≥]=? *"

_AMBIGUITY = "a decimal mark or a thousands separator{}. Write numbers as 1234.5, or give --decimal"
_WITH_POINT = re.compile(
    r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:,\d\d\d?)*,\d{3})(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+|%)?", re.ASCII
)
_WITH_COMMA = re.compile(r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:\.\d{3})+)(?:,\d+)?|,\d+)(?:[eE][-+]?\d+|%)?", re.ASCII)
_UNADORNED = re.compile(r"[\d.,eE+-]*\d", re.ASCII)
_TO_ASCII = cells.FULL_WIDTH_TO_ASCII | {ord("\N{MINUS SIGN}"): ord("-")}
_LEADING_BOUND = re.compile(f"^{BOUND}")
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
# This matches a space or apostrophe between thousands, a currency's sign, and the space before a percent sign.
_ORNAMENT = re.compile(
    rf"[{_SPACES}'\N{{RIGHT SINGLE QUOTATION MARK}}](?=\d{{3}}\b)|[{_SPACES}]*(?:[$€£¥₹]|(?=%))[{_SPACES}]*", re.ASCII
)
_NEGATIVE_IN_ACCOUNTS = re.compile(r"\(([\d.,]+)\)|([\d.,]*\d)-", re.ASCII)
_COMMA_IN_DOLLARS = re.compile("[$£¥₹].*,")
_SMALL_WHOLE_NUMBER = re.compile(r"-?[1-9]\d\d?", re.ASCII)
_NO_VALUE = re.compile(cells.NO_VALUE)

_DAYS = r"-?\d+ days?"
_CLOCK = r"\d+:\d\d:\d\d(\.\d+)?"
_DAYS_AND_CLOCK = rf"{_DAYS},? \+?{_CLOCK}"
_ANY_DURATION = f"{_DAYS_AND_CLOCK}|{_DAYS}|{_CLOCK}"
_SECOND = pd.Timedelta(seconds=1)

# Thousands and millions are no units, because a bare number among them would be on another scale.
_UNIT = r"^[-+<>]?[\d.,]+\s*(?!(?:[kKMB]|bn|mn)$)((?:°|[^\W\d_])[^\d\s]*)$"
# A unit belongs to the column if nearly all cells have it. The others may be notes or bare numbers.
_SHARE_WITH_THE_UNIT = 0.9
# Among so many values with three decimals, one would have ended in 0 and lost it, as the whole numbers did.
_MANY_WITH_THREE_DECIMALS = 20

# These are the value with a decimal point, the value with a decimal comma, and whether the text is of another kind.
_PARSED = np.dtype((float, 3))


def read_numbers(column: pd.Series, spelling: ColumnFormat, has_semicolons: bool = False) -> ParsedColumn:
    """Read each cell both with a decimal point and with a decimal comma.

    In a file that `has_semicolons` between its columns, 1.200 is as likely to be above a thousand as not.
    """
    if cells.is_quantity(column):
        return ParsedColumn.plain(column, cells.as_numbers(column)[0])
    is_float = _float_cells(column)
    if is_float.all():
        return ParsedColumn.plain(column, cells.within_bounds(np.asarray(column.array, float)))
    positions, written = cells.stripped(column.mask(is_float) if is_float.any() else column)
    texts = [_without_ornaments(text, spelling) for text in written]
    parsed = cells.within_bounds(np.fromiter((_parse(text, spelling) for text in texts), _PARSED, len(texts)))
    american, european, is_stray = parsed.T[:, positions]
    if is_float.any():
        american[is_float] = european[is_float] = cells.within_bounds(column[is_float].to_numpy(float))
    readings = ParsedColumn(column, american, european, is_stray > 0, _AMBIGUITY)
    ambiguous = np.flatnonzero(np.abs(parsed[:, 0] - parsed[:, 1]) > 0).tolist()
    if not ambiguous:
        return readings
    with_point = {place for place in ambiguous if "." in texts[place]}
    customary = {place for place in ambiguous if _COMMA_IN_DOLLARS.search(written[place])}
    if not has_semicolons:
        customary |= with_point
    defies_custom = len(customary) < len(ambiguous) or _look_like_thousands({texts[at] for at in with_point}, texts)
    return replace(readings, custom=False if customary else None, defies_custom=defies_custom)


def unit_of(texts: pd.Series) -> str | None:
    """Return what follows the number in nearly all of these texts, as in 74 bhp."""
    if cells.matches(texts, _ANY_DURATION).mean() > _SHARE_WITH_THE_UNIT:
        return DURATION
    units = [found[1] for text in texts.tolist() if (found := re.match(_UNIT, text))]
    commonest = max(sorted(set(units)), key=units.count, default="")
    return commonest if units.count(commonest) > _SHARE_WITH_THE_UNIT * len(texts) else None


def _float_cells(column: pd.Series) -> np.ndarray:
    """Return a mask of the cells that are numbers already. The text of such a cell might look ambiguous."""
    dtype = column.dtype
    if pd.api.types.infer_dtype(dtype.categories if isinstance(dtype, pd.CategoricalDtype) else column) == "string":
        return np.zeros(len(column), bool)
    return np.array([isinstance(cell, float | np.floating | Decimal) for cell in column.tolist()], bool)


def _without_ornaments(text: str, spelling: ColumnFormat) -> str:
    """Leave only the sign, the digits, the points and commas, and an exponent or a percent sign."""
    if _UNADORNED.fullmatch(text):
        return text
    if not text.isascii():
        text = text.translate(_TO_ASCII)
    if spelling.reads_stand_ins:
        text = _LEADING_BOUND.sub("", text)
    if spelling.unit and text[-len(spelling.unit) :].casefold() == spelling.unit.casefold():
        number = text[: -len(spelling.unit)].rstrip()
        text = number if number[-1:].isdigit() else text
    text = _ORNAMENT.sub("", text)
    negative = _NEGATIVE_IN_ACCOUNTS.fullmatch(text)
    return f"-{negative[1] or negative[2]}" if negative else text


def _parse(text: str, spelling: ColumnFormat) -> tuple[float, float, bool]:
    """Return the fields of `_PARSED` for a text without ornaments."""
    american = european = math.nan
    if _WITH_POINT.fullmatch(text):
        american = float(text.replace(",", "").replace("%", "e-2"))
    if _WITH_COMMA.fullmatch(text):
        european = float(text.replace(".", "").replace(",", ".").replace("%", "e-2"))
    if not (math.isnan(american) and math.isnan(european)):
        return american, european, False
    value = _parse_other_forms(text, spelling)
    return (math.nan, math.nan, True) if value is None else (value, value, False)


def _parse_other_forms(text: str, spelling: ColumnFormat) -> float | None:
    """Read a missing value, true or false, infinity or a duration. Return None for any other text."""
    if text in cells.MISSING_TEXTS or _NO_VALUE.fullmatch(text):
        return math.nan
    if re.fullmatch(_ANY_DURATION if spelling.unit == DURATION else _DAYS_AND_CLOCK, text):
        with suppress(ValueError, OverflowError):
            return float(pd.Timedelta(text.replace(", ", " +")) / _SECOND)
    return cells.plain_number(text)


def _look_like_thousands(with_three_decimals: set[str], texts: list[str]) -> bool:
    """A program that writes 950 without decimals would have written 1.2, and not 1.200."""
    keeps_zeros = any(text.endswith("0") for text in with_three_decimals)
    if not keeps_zeros and len(with_three_decimals) < _MANY_WITH_THREE_DECIMALS:
        return False
    return any(map(_SMALL_WHOLE_NUMBER.fullmatch, texts))
