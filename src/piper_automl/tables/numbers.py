"""Numbers as people write them."""

import re
from decimal import Decimal

import numpy as np
import pandas as pd

from piper_automl.tables import cells
from piper_automl.tables.ambiguous_formats import Readings
from piper_automl.tables.conventions import Spelling

# The unit of a column that holds spans of time, which are read as seconds.
DURATION = "duration"

_NUMBER_DOUBT = "a decimal mark or a thousands separator{}. Write numbers as 1234.5, or give --decimal"
_WITH_POINT = r"[-+]?((\d+|[1-9]\d{0,2}(,\d\d\d?)*,\d{3})(\.\d*)?|\.\d+)([eE][-+]?\d+|%)?"
_WITH_COMMA = r"[-+]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?|,\d+)([eE][-+]?\d+|%)?"
BOUND = "[<>≤≥]=? *"
_ORNAMENTS = (
    ("\N{MINUS SIGN}", "-"),
    ("[ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'\N{RIGHT SINGLE QUOTATION MARK}](\\d{3})\\b", r"\1"),
    ("[ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]*([$€£¥₹%])[ \N{NO-BREAK SPACE}]*", r"\1"),
    ("[$€£¥₹]", ""),
    (r"^\(([\d.,]+)\)$", r"-\1"),
    (r"^([\d.,]*\d)-$", r"-\1"),
)
_DAYS, _CLOCK = r"-?\d+ days?", r"\d+:\d\d:\d\d(\.\d+)?"
_DAYS_AND_CLOCK = rf"{_DAYS},? \+?{_CLOCK}"
_ANY_DURATION = f"{_DAYS_AND_CLOCK}|{_DAYS}|{_CLOCK}"
# Thousands and millions are no units: a bare number among them would be on another scale.
_UNIT = r"^[-+<>]?[\d.,]+\s*(?!(?:[kKMB]|bn|mn)$)((?:°|[^\W\d_])[^\d\s]*)$"
_SHARE_WITH_THE_UNIT = 0.9
# Among so many values with three decimals, one would have ended in 0 and lost it, as the whole numbers did.
_MANY_WITH_THREE_DECIMALS = 20


def read_numbers(column: pd.Series, spelling: Spelling, has_semicolons: bool = False) -> Readings:
    """Where semicolons part the columns, 1.200 is as likely to be above a thousand as not."""
    if cells.is_quantity(column):
        return Readings.plain(column, cells.as_numbers(column)[0])
    is_typed = np.zeros(len(column), bool)
    if pd.api.types.infer_dtype(column) != "string":  # A cell that is a number already is open to no doubt.
        is_typed = np.array([isinstance(cell, float | Decimal) for cell in column], bool)
    distinct = cells.Distinct.of(column.mask(is_typed) if is_typed.any() else column)
    texts = _bare(distinct.texts, spelling)
    american, european = _by(texts, _WITH_POINT, ",", "."), _by(texts, _WITH_COMMA, ".", ",")
    is_stray = np.isnan(american) & np.isnan(european)
    if is_stray.any():
        values, is_unread = _in_other_forms(texts[is_stray], spelling)
        american[is_stray] = european[is_stray] = values
        is_stray[is_stray] = is_unread
    is_doubtful = (american < european) | (american > european)
    with_point = is_doubtful & cells.matches(texts, r".*\..*")
    in_dollars = is_doubtful & cells.matches(distinct.texts, ".*[$£¥₹].*,.*")
    is_customary = in_dollars | (with_point & (not has_semicolons))
    custom = False if is_customary.any() else None
    defies_custom = (is_doubtful != is_customary).any() or _look_like_thousands(texts[with_point], texts)
    american, european = distinct.spread(american), distinct.spread(european)
    if is_typed.any():
        american[is_typed] = european[is_typed] = cells.within_bounds(column[is_typed].to_numpy(float))
    return Readings(column, american, european, distinct.spread(is_stray, False), _NUMBER_DOUBT, custom, defies_custom)


def unit_of(texts: pd.Series) -> str | None:
    """What follows the number in nearly all of these, as in 74 bhp."""
    if cells.matches(texts, _ANY_DURATION).mean() > _SHARE_WITH_THE_UNIT:
        return DURATION
    units = [found[1] for text in texts.tolist() if (found := re.match(_UNIT, text))]
    commonest = max(sorted(set(units)), key=units.count, default="")
    return commonest if units.count(commonest) > _SHARE_WITH_THE_UNIT * len(texts) else None


def _bare(texts: pd.Series, spelling: Spelling) -> pd.Series:
    if not (is_adorned := ~cells.matches(texts, r"[\d.,eE+-]*\d")).any():
        return texts
    adorned = cells.in_ascii(texts[is_adorned])
    bound = [(f"^{BOUND}", "")] if spelling.reads_stand_ins else []
    unit = [(rf"(?i)(\d)\s*{re.escape(spelling.unit)}$", r"\1")] if spelling.unit else []
    for pattern, replacement in (*bound, *unit, *_ORNAMENTS):
        adorned = adorned.str.replace(pattern, replacement, regex=True)
    return texts.mask(is_adorned, adorned)


def _by(texts: pd.Series, pattern: str, thousands: str, decimal: str) -> np.ndarray:
    values, fits = np.full(len(texts), np.nan), cells.matches(texts, pattern)
    if fits.any():
        plain = texts[fits].str.replace(thousands, "").str.replace(decimal, ".").str.replace("%", "e-2")
        values[fits] = cells.within_bounds(plain.astype("float64[pyarrow]").to_numpy(float))
    return values


def _in_other_forms(texts: pd.Series, spelling: Spelling) -> tuple[np.ndarray, np.ndarray]:
    """True and false, infinity and durations, and a mask of the texts that are none of these and no gap."""
    values, is_unread = cells.as_numbers(texts)
    if (is_span := cells.matches(texts, _ANY_DURATION if spelling.unit == DURATION else _DAYS_AND_CLOCK)).any():
        spans = texts[is_span].str.replace(", ", " +").astype(object)
        values = values.copy()
        values[is_span] = pd.to_timedelta(spans, errors="coerce").dt.total_seconds()
    return values, is_unread & np.isnan(values) & ~cells.matches(texts, cells.NO_VALUE)


def _look_like_thousands(doubtful: pd.Series, texts: pd.Series) -> bool:
    """Whatever writes 950 without decimals would have written 1.2, and not 1.200."""
    keeps_zeros = len(doubtful) >= _MANY_WITH_THREE_DECIMALS or cells.matches(doubtful, ".*0").any()
    return bool(keeps_zeros and cells.matches(texts, r"-?[1-9]\d\d?").any())
