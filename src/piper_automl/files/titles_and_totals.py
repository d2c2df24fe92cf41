"""The table among the cells of a sheet or a text file: below a title and units, and above totals and notes.

- A title fills at most half of the columns and not the last. Or it has another number of fields, and a # before it or a
  blank line below.
- A row of units is the first, and has short words where numbers follow.
- A total is at the end, and most of its numbers are sums or means of their columns. Unless it begins with a word such
  as Total, it has two sums that stand out from the rows above, or one and an empty cell.
- A note is at the end, fills as little as a title, and shows two of three signs: too few fields, an empty row above,
  and prose.
- Two or more empty rows at the very end are padding, and a lone cell far below or beside the table is a stray.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from piper_automl.errors import PiperError, warn
from piper_automl.tables import cells
from piper_automl.tables.conventions import ColumnFormat
from piper_automl.tables.numbers import read_numbers

# Titles and notes are looked for cell by cell, and so only in this many rows at either end.
_EDGE_ROWS = 50
# This many rows show what a column usually holds.
_ROWS_TO_COMPARE_WITH = 20
# This many columns of a last row show whether it is a total.
_COLUMNS_OF_A_TOTAL = 50
# A total may have been rounded to three digits.
_ROUNDING_OF_A_TOTAL = 2e-3
_TOTAL = re.compile(r"(?i)(grand |sub)?(total|sum|som|gesamt|итого|合計|合计|总计)")
_VALUE = re.compile(r"(?!\[)\W*\d[\d\W]*([eET][\d\W]+Z?)?")
_NOTE = re.compile(r"[#*(]|[^\W\d][\w ]*:(\s|$)")
_NO_UNIT = re.compile(rf"{cells.NO_VALUE}|#.*|unknown|missing|[-+]?inf|<na>|nat|")
# A longer text below the header is a cell of data, and no unit.
_LONGEST_UNIT = 15
# So many empty rows or columns put a cell out of sight of the table.
_FAR = 20


@dataclass(frozen=True)
class Misfit:
    """A line of a text file that has more or fewer fields than most. It may be set apart, as a title is."""

    line: int
    fields: int
    is_set_apart: bool

    def error(self, path: Path, width: int) -> PiperError:
        return PiperError(f"In {path}, line {self.line} has {self.fields} fields, and most lines have {width}")


@dataclass(frozen=True)
class FoundTable:
    """The columns' names, and the positions of the columns and rows that hold data."""

    names: list[str]
    places: list[int]
    rows: np.ndarray
    has_header: bool


@dataclass(frozen=True)
class Grid:
    """Cells as text, with "" for an empty one. In a text file, a blank line stands before the row `last_block`.

    A grid may be one part of a long file. The last part can read the rows of data `above` it again, to check a total.
    """

    texts: pa.Table
    path: Path
    misfits: Mapping[int, Misfit] = field(default_factory=dict)
    last_block: int = 0
    is_last: bool = True
    above: Callable[[], Iterable[pa.Table]] = tuple
    _read_rows: dict[int, list[str]] = field(default_factory=dict, init=False)

    @property
    def names(self) -> list[str]:
        return self._row(self._header) if self._places else []

    @property
    def header(self) -> list[str]:
        """All cells of the header's row, as they are written."""
        return [column[self._header].as_py() for column in self.texts.columns]

    def find(self, may_lack_header: bool = False) -> FoundTable:
        if not self._places:
            raise PiperError(f"Cannot read {self.path} as a table: it is empty")
        places = self._places
        names = self._names_in(self._header, places)
        start = self._header + 1
        if may_lack_header and not self._is_header():
            start = next(row for row in range(start) if row not in self.misfits or row == self._header)
            # Here the position is all that names a column, so an empty one counts.
            places = list(range(self.texts.num_columns))
            names = list(map(str, places))
        else:
            if any(any(self._row(row)) for row in range(self._header)):
                warn(f"Leaving out what stands above the header of {self.path}, which looks like a title")
            self._require_fields(self._header)
            if self._are_units(start):
                warn(f"Leaving out the row below the header of {self.path}, which looks like a row of units")
                start += 1
        return self._from(start, names, places, has_header=start > self._header)

    def find_more(self, first: FoundTable) -> FoundTable:
        """Find the data in a later part of a file, which begins with a copy of the first part's `header`."""
        if not first.has_header:
            return self._from(1, first.names, first.places, has_header=False)
        # A column without a name may have been empty until now.
        places = sorted({*first.places, *self._places})
        return self._from(1, self._names_in(0, places), places, has_header=True)

    def cells_of(self, found: FoundTable) -> pa.Table:
        texts = self.texts.select(found.places).rename_columns(found.names)
        rows = found.rows
        is_one_stretch = len(rows) and rows[-1] - rows[0] < len(rows)
        return texts.slice(rows[0], len(rows)) if is_one_stretch else texts.take(rows)

    def _names_in(self, row: int, places: list[int]) -> list[str]:
        return [self.texts[place][row].as_py().strip() or f"Unnamed: {place}" for place in places]

    def _from(self, start: int, names: list[str], places: list[int], has_header: bool) -> FoundTable:
        end = len(self.texts)
        if self.is_last:
            end = self._before_strays(start, end)
        if self.is_last and len(places) > 1:
            end = self._end(start, end)
        if left_out := len(self.texts) - end:
            warn(f"Leaving out the last {left_out} rows of {self.path}, which hold totals, notes or nothing")
        rows = np.arange(start, end)
        if has_header and (repeats := self._repeats_of_header()):
            rows = rows[~np.isin(rows, repeats)]
        if self.misfits:
            for row in rows[np.isin(rows, list(self.misfits))]:
                self._require_fields(row)
        return FoundTable(names, places, rows, has_header)

    @cached_property
    def _places(self) -> list[int]:
        """The columns that are not empty, and hold more than a stray."""
        columns = enumerate(self.texts.columns if len(self.texts) else ())
        places = [place for place, each in columns if each[0].as_py().strip() or pc.any(_is_filled(each)).as_py()]
        while places[1:] and places[-1] - places[-2] > _FAR and np.sum(_is_filled(self.texts[places[-1]])) == 1:
            places.pop()
        return places

    @cached_property
    def _columns(self) -> list[pa.ChunkedArray]:
        return self.texts.select(self._places).columns

    @cached_property
    def _header(self) -> int:
        titles = {row for row, misfit in self.misfits.items() if misfit.is_set_apart}
        rows = (row for row in range(min(_EDGE_ROWS, len(self.texts))) if row not in titles)
        return next((row for row in rows if not _is_remark(self._row(row))), 0)

    def _row(self, row: int) -> list[str]:
        if row not in self._read_rows:
            self._read_rows[row] = [column[row].as_py().strip() for column in self._columns]
        return self._read_rows[row]

    def _require_fields(self, row: int) -> None:
        """A line may lack only the separator that others have at their end."""
        misfit = self.misfits.get(row)
        width = self._places[-1] + 1
        if misfit and not (misfit.fields == width and self._row(row)[-1]):
            raise misfit.error(self.path, self.texts.num_columns)

    def _sample(self, place: int, start: int, stop: int) -> list[str]:
        """Return the filled cells of a column's first rows."""
        texts = self._columns[place][start : min(stop, start + _ROWS_TO_COMPARE_WITH)].to_pylist()
        return [text.strip() for text in texts if text.strip() not in cells.MISSING_TEXTS]

    def _is_header(self) -> bool:
        """Names are no values, and do not occur in their columns. pandas numbers the columns of an array."""
        if self.names == [str(place) for place in range(len(self.names))]:
            return True
        below = (self._sample(place, self._header + 1, len(self.texts)) for place in range(len(self.names)))
        has_words = any(self._words_above_values(self._header))
        return has_words or not (any(map(_VALUE.fullmatch, self.names)) or any(map(list.count, below, self.names)))

    def _words_above_values(self, row: int) -> list[bool]:
        """Return for each cell whether it is a word in a column of numbers or dates."""

        def holds_values(place: int) -> bool:
            below = self._sample(place, row + 1, len(self.texts))
            return sum(bool(_VALUE.fullmatch(text)) for text in below) > len(below) / 2

        texts = enumerate(self._row(row))
        return [not (_VALUE.fullmatch(text) or _NO_UNIT.fullmatch(text)) and holds_values(at) for at, text in texts]

    def _are_units(self, row: int) -> bool:
        """A row of units has no value, but short words where values follow. Markdown has a rule in its place."""
        if row + 1 >= len(self.texts):
            return False
        texts = self._row(row)
        if any(map(_VALUE.fullmatch, texts)):
            return False
        if all(re.fullmatch(":?---+:?", text) for text in texts):
            return True
        is_unit = self._words_above_values(row)
        # For each cell that is not clearly a unit, this says whether it also occurs in the rows below.
        others = []
        for place, text in enumerate(texts):
            if not (is_unit[place] or _NO_UNIT.fullmatch(text) or text[0] in "(["):
                others.append(text in self._sample(place, row + 1, len(self.texts)))
        is_short = max(map(len, texts)) <= _LONGEST_UNIT
        return is_short and not any(others) and sum(is_unit) > min(len(others), 1) and len(texts) > 1

    def _before_strays(self, start: int, stop: int) -> int:
        """Return where the rows stop, without any lone cells far below them."""
        last = self._without_empty_rows(start, stop) - 1
        if last <= start or sum(map(bool, self._row(last))) > 1:
            return stop
        above = self._without_empty_rows(start, last)
        return self._before_strays(start, above) if start < above <= last - _FAR else stop

    def _end(self, start: int, stop: int) -> int:
        """Return where the data stop: before notes, a total, and the empty rows that part or pad them."""
        first = end = stop
        while first > max(start, stop - _EDGE_ROWS) and _is_remark(self._row(first - 1)):
            first -= 1
        for row in reversed(range(first, stop)):
            is_parted = start < self.last_block <= row or not all(any(self._row(above)) for above in range(first, row))
            if self._is_note(row, is_parted, start, first):
                end = row
            elif any(self._row(row)):
                break
        filled = self._without_empty_rows(start, end)
        if filled > start + 2 and self._is_total(start, filled - 1):
            end = filled - 1
            filled = self._without_empty_rows(start, end)
        # One empty row at the very end is a row of missing values, as it would be anywhere else.
        return stop if end == stop and (filled >= stop - 1 or filled == start) else filled

    def _without_empty_rows(self, start: int, end: int) -> int:
        if end == start or any(self._row(end - 1)):
            return end
        is_filled = np.logical_or.reduce([np.array(_is_filled(each[start:end])) for each in self._columns])
        return start + len(np.trim_zeros(is_filled, "b"))

    def _is_note(self, row: int, is_parted: bool, start: int, stop: int) -> bool:
        """A sparse row is data, unless it shows two signs of a note."""
        place, text = next(((at, text) for at, text in enumerate(self._row(row)) if text), (0, ""))
        above = self._sample(place, start, stop)
        is_prose = _NOTE.match(text) or _words(text) > max(map(_words, above), default=len(text))
        signs = [row in self.misfits, is_parted, bool(is_prose)]
        return _words(text) > 0 and sum(signs) >= 2

    def _is_total(self, start: int, row: int) -> bool:
        """A total has perhaps a label, and then only numbers, most of which are the sums or means of their columns."""
        filled = {place: text for place, text in zip(self._places, self._row(row), strict=True) if text}
        first = next(iter(filled.values()))
        label = "" if _VALUE.fullmatch(first) else first
        others = list(filled.items())[1:] if label else filled.items()
        places = [place for place, text in others if text.strip("0.,") and not _NO_UNIT.fullmatch(text)]
        places = places[:_COLUMNS_OF_A_TOTAL]
        if not (places and all(_VALUE.fullmatch(filled[place]) for place in places)):
            return False
        sums_needed = 1 if len(filled) < len(self._places) else 2
        if _TOTAL.match(label):
            sums_needed = 0

        last_rows = np.nan_to_num(_numbers(self.texts[max(start, row - _ROWS_TO_COMPARE_WITH) : row + 1], places))
        written, nearby = last_rows[..., -1], last_rows[..., :-1]
        stands_out = (np.abs(written) > np.abs(nearby).max(axis=2)) & (np.count_nonzero(nearby, axis=2) > 2)
        stands_out &= np.abs(written) > np.abs(nearby.sum(axis=2)) / 2
        if sums_needed and stands_out.any(axis=0).sum() < max(sums_needed, len(places) / 3):
            return False  # This spares ordinary files a pass over all of their rows.

        sums, counts = np.zeros((2, *written.shape))
        for part in chain(self.above(), [self.texts[start:row]]):
            for batch in part.to_batches():
                numbers = _numbers(pa.Table.from_batches([batch]), places)
                sums += np.nansum(numbers, axis=2)
                counts += np.isfinite(numbers).sum(axis=2)
        are_sums = np.isclose(sums, written, rtol=_ROUNDING_OF_A_TOTAL)
        are_means = np.isclose(sums / counts.clip(1), written, rtol=_ROUNDING_OF_A_TOTAL)
        has_sums = are_sums.any() and (are_sums & stands_out).any(axis=0).sum() >= sums_needed
        return bool(has_sums and (are_sums | are_means).any(axis=0).mean() > 0.5)

    def _repeats_of_header(self) -> list[int]:
        """Joined files repeat their header. A header of numbers, or of one name, may equal a row by chance."""
        if len(self.names) == 1 or all(map(_VALUE.fullmatch, self.names)):
            return []
        rows = np.arange(len(self.texts))
        for column in self._columns:
            if len(rows) > 1:
                own = column if len(rows) == len(column) else column.take(rows)
                rows = rows[np.array(pc.equal(own, column[self._header]))]
        return [row for row in rows.tolist() if row > self._header]


def _numbers(texts: pa.Table, places: list[int]) -> np.ndarray:
    """Read those columns with either decimal mark. The axes are the mark, the column and the row."""
    joined = pa.chunked_array([chunk for place in places for chunk in texts[place].chunks], texts[0].type)
    readings = read_numbers(joined.to_pandas(), ColumnFormat())
    return np.reshape([readings.values(False), readings.values(True)], (2, len(places), len(texts)))


def _is_filled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.not_equal(pc.utf8_trim_whitespace(column), "")


def _is_remark(row: list[str]) -> bool:
    """A title or a note fills at most half of the columns, and not the last."""
    return sum(map(bool, row)) <= len(row) / 2 and not row[-1]


def _words(text: str) -> int:
    return len(re.findall(r"[^\W\d]+", text))
