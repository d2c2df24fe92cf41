"""Numbers and dates as people write them, rewritten as 1234.5 and 2020-12-31."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.tables import cells

_ROWS_OF_EVIDENCE = 1000
# Among so many values with three decimals, one would have ended in 0 and lost it, as the whole numbers did.
_MANY_WITH_THREE_DECIMALS = 20

_WITH_POINT = r"[-+]?((\d+|[1-9]\d{0,2}(,\d\d\d?)*,\d{3})(\.\d*)?|\.\d+)([eE][-+]?\d+|%)?"
_WITH_COMMA = r"[-+]?((\d+|[1-9]\d{0,2}(\.\d{3})+)(,\d+)?|,\d+)([eE][-+]?\d+|%)?"
_ORNAMENTS = (
    ("\N{MINUS SIGN}", "-"),
    ("[ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'\N{RIGHT SINGLE QUOTATION MARK}](\\d{3})\\b", r"\1"),
    ("[ \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]*([$€£¥₹%])[ \N{NO-BREAK SPACE}]*", r"\1"),
    ("[$€£¥₹]", ""),
    (r"^\(([\d.,]+)\)$", r"-\1"),
)

_YEAR_FIRST = r"^(\d{4})[./](\d\d?)[./](\d\d?)\b"
# The year of a date with points has four digits, or else its day and month have two: 1.2.10 is a version.
_YEAR_LAST = r"^(?!\d\.\d\d?\.\d\d\b|\d\d\.\d\.\d\d\b)(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)(?:,? (.*))?$"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_WITH_WORDS = (
    rf"(?i)([a-z]+,? )?(\d\d?(st|nd|rd|th|\.)?[ -]?{_MONTH}[ ,-]*\d\d|{_MONTH} (\d\d?(st|nd|rd|th)?,? )?\d{{4}})"
    r"|\d{4}-.*( ?[ap]m| utc)$"
)
_FIRST_YEAR_OF_LAST_CENTURY = 69


class Ambiguous(PiperError):
    """A cell that can be read in two ways, of which nothing says which."""


class Respelling:
    """Rewrites the text columns of one table.

    Whether 1,234 is above a thousand, or 01/02/2020 in February, is settled by the first of these that can: what the
    user has stated, the column's other cells, the table's other columns, and the `habit` that the column had at fit.
    Each method returns the column, and how it settled such cells, or None if there were none.
    """

    def __init__(self, frame: pd.DataFrame, decimal_comma: bool | None = None, day_first: bool | None = None) -> None:
        self._frame, self._decimal_comma, self._day_first = frame, decimal_comma, day_first

    def numbers(self, column: pd.Series, habit: bool | None = None) -> tuple[pd.Series, bool | None]:
        if not cells.is_text(column) or self._is_plain(column):
            return column, None
        return _by_distinct(column, lambda text: self._numbers(text, column.name, habit))

    def dates(self, column: pd.Series, habit: bool | None = None) -> tuple[pd.Series, bool | None]:
        if not cells.is_text(column) or cells.as_text(column).dropna().str.fullmatch(r"\d{4}-[\d:T .+Z-]*").all():
            return column, None
        return _by_distinct(column, lambda text: self._dates(text, column.name, habit))

    def _is_plain(self, column: pd.Series) -> bool:
        """The quick way past the columns of an ordinary file."""
        if column.astype("string").str.contains(r"[^\d.eE+-]").any():
            return False
        has_points = column.astype("string").str.contains(".", regex=False).any()
        return not has_points or _first(self._decimal_comma, self._table_has_commas) is False

    def _numbers(self, text: pd.Series, name: object, habit: bool | None) -> tuple[pd.Series, bool | None]:
        bare = _without_ornaments(text)
        by_point, by_comma = _matches(bare, _WITH_POINT), _matches(bare, _WITH_COMMA)
        doubtful, settled = by_point & by_comma & _matches(bare, ".*[.,].*"), None
        if doubtful.any():
            settled = _first(self._decimal_comma, _has_commas(bare), self._table_has_commas, habit)
            if settled is None and _may_be_thousands(bare[doubtful], bare[~doubtful]):
                raise Ambiguous(
                    f"In column {name!r}, {text[doubtful].iloc[0]!r} may have a decimal mark or a thousands separator. "
                    "Write numbers as 1234.5, or give --decimal"
                )
        has_comma = by_comma & (~by_point | bool(settled))
        with_point = bare.str.replace(".", "", regex=False).str.replace(",", ".", regex=False)
        plain = with_point.where(has_comma, bare.str.replace(",", "", regex=False)).str.replace("%", "e-2")
        return plain.where(by_point | by_comma, text), settled

    def _dates(self, text: pd.Series, name: object, habit: bool | None) -> tuple[pd.Series, bool | None]:
        parts, settled = _parts_of_dates(text), None
        first, second = parts["first"], parts["second"]
        doubtful = (first <= 12) & (second <= 12) & (first != second)
        if doubtful.any():
            by_custom = True if (parts["mark"] == ".").all() else None
            settled = _first(self._day_first, _has_day_first(parts), self._table_has_day_first, habit, by_custom)
            if settled is None:
                raise Ambiguous(
                    f"In column {name!r}, {text[doubtful.idxmax()]!r} may have the day or the month first. "
                    "Write dates as 2020-12-31, or give --day-first or --month-first"
                )
        day_leads = (first > 12) | (doubtful & bool(settled))
        month, day = second.where(day_leads, first), first.where(day_leads, second)
        iso = text.str.replace(_YEAR_FIRST, r"\1-\2-\3", regex=True)
        iso[parts.index] = [
            f"{each[0]}-{each[1]:02}-{each[2]:02} {each[3]}".strip()
            for each in zip(parts["year"], month, day, parts["time"], strict=True)
        ]
        worded = iso[iso.str.match(_WITH_WORDS).to_numpy(bool)]
        moments = pd.to_datetime(worded, errors="coerce", utc=True, format="mixed").dropna()
        iso[moments.index] = moments.dt.strftime("%Y-%m-%d %H:%M:%S.%f")
        return iso, settled

    @cached_property
    def _evidence(self) -> pd.Series:
        first_rows = (column for _, column in self._frame.head(_ROWS_OF_EVIDENCE).items() if cells.is_text(column))
        text = cells.as_text(pd.concat([pd.Series(dtype="string"), *(each.astype("string") for each in first_rows)]))
        return text.dropna().drop_duplicates().reset_index(drop=True)

    @cached_property
    def _table_has_commas(self) -> bool | None:
        return _has_commas(_without_ornaments(self._evidence))

    @cached_property
    def _table_has_day_first(self) -> bool | None:
        return _has_day_first(_parts_of_dates(self._evidence))


def _by_distinct(
    column: pd.Series, rewrite: Callable[[pd.Series], tuple[pd.Series, bool | None]]
) -> tuple[pd.Series, bool | None]:
    positions, distinct = pd.factorize(cells.as_text(column))
    rewritten, settled = rewrite(pd.Series(distinct, dtype="string"))
    return pd.Series(rewritten.array.take(positions, allow_fill=True), column.index, name=column.name), settled


def _without_ornaments(text: pd.Series) -> pd.Series:
    for pattern, replacement in _ORNAMENTS:
        text = text.str.replace(pattern, replacement, regex=True)
    return text


def _has_commas(bare: pd.Series) -> bool | None:
    by_point, by_comma = _matches(bare, _WITH_POINT), _matches(bare, _WITH_COMMA)
    return _verdict((by_comma & ~by_point).any(), (by_point & ~by_comma).any())


def _may_be_thousands(doubtful: pd.Series, others: pd.Series) -> bool:
    """1.234 is taken as it stands, unless it is among whole numbers in a way that decimals hardly would be."""
    is_among_whole = len(doubtful) >= _MANY_WITH_THREE_DECIMALS and _matches(others, r"[1-9]\d\d?").any()
    return bool(is_among_whole or doubtful.str.contains(",").any())


def _parts_of_dates(text: pd.Series) -> pd.DataFrame:
    """Of the cells that are dates with the year last."""
    candidates = text[_matches(text, r"\d\d?[./-]\d\d?[./-].*")].astype(object)
    parts = candidates.str.extract(_YEAR_LAST).set_axis(["first", "mark", "second", "year", "time"], axis="columns")
    parts = parts.dropna(subset="year").astype({"first": int, "second": int, "year": int})
    century = np.select([parts["year"] >= 100, parts["year"] >= _FIRST_YEAR_OF_LAST_CENTURY], [0, 1900], 2000)
    least, most = np.minimum(parts["first"], parts["second"]), np.maximum(parts["first"], parts["second"])
    parts = parts.assign(year=parts["year"] + century, time=parts["time"].fillna(""))
    return parts[least.between(1, 12) & (most <= 31)]


def _has_day_first(parts: pd.DataFrame) -> bool | None:
    return _verdict((parts["first"] > 12).any(), (parts["second"] > 12).any())


def _matches(text: pd.Series, pattern: str) -> np.ndarray:
    return text.str.fullmatch(pattern).to_numpy(bool)


def _verdict(evidence_for: object, evidence_against: object) -> bool | None:
    return None if bool(evidence_for) == bool(evidence_against) else bool(evidence_for)


def _first(*verdicts: bool | None) -> bool | None:
    return next((verdict for verdict in verdicts if verdict is not None), None)
