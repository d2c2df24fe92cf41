"""Splitting text such as CSV into cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from piper_automl.errors import PiperError
from piper_automl.files import memory
from piper_automl.files.grid import Grid, Misfit

# A comma comes last, since it also occurs within the cells of files that another character separates.
SEPARATORS = "\t;|,"
_LINES_TO_LOOK_AT, CHARACTERS_TO_LOOK_AT = 200, 1_000_000
_MOST_MISFITS, _CHARACTERS_OF_A_TITLE = 200, 2000
# Small blocks stay in the processor's cache, but each has a cost for every column and must hold a whole row.
_SMALL_BLOCK, _LARGE_BLOCK, _BLOCK_FOR_A_COLUMN = 2**20, 2**30, 2**12


@dataclass(frozen=True)
class Layout:
    """How a file parts its cells. Its methods take whole lines that end in a newline alone."""

    path: Path
    separator: str
    width: int
    is_fenced: bool
    has_quotes: bool = True

    @classmethod
    def of(cls, text: str, separator: str | None, path: Path) -> "Layout":
        """From the file's beginning."""
        if separator is not None and not (len(separator) == 1 and separator.isascii() and separator not in '"\r\n'):
            raise PiperError(f"A separator is one ASCII character, or 'tab'; got {separator!r}")
        head = text[: text.find("\n", CHARACTERS_TO_LOOK_AT) + 1 or None]
        is_fenced = bool(re.match(r"\s*(```|~~~)", head))
        head = _without_fence(head, True, True) if is_fenced else head
        counts = {each: _field_counts(head, each) for each in separator or SEPARATORS}
        separator = max(counts, key=lambda each: max((n for width, n in counts[each].items() if width > 1), default=0))
        width = max(counts[separator], key=lambda each: each * counts[separator][each], default=1)
        return cls(path, separator, width, is_fenced)

    def split(self, text: str, header: list[str] | None = None, lines_before: int = 0, is_last: bool = True) -> Grid:
        """A part after the first is given the cells of the `header`, which become its first row."""
        text = _without_fence(text, header is None, is_last) if self.is_fenced else text
        if header is not None:
            cells = ['"{}"'.format(cell.replace('"', '""')) for cell in header] if self.has_quotes else header
            first = self.separator.join(cells) + "\n"
            text, lines_before = first + text, lines_before - first.count("\n")
        memory.require_room(self.path, memory.TEXT, rows=text.count("\n"), columns=self.width, size=len(text))
        line = _line_of_stray_quote(text := self._unspaced(text), self.separator, self.width)
        if line and self.separator != "\t":  # Most programs that write tabs quote nothing.
            raise PiperError(
                f"In {self.path}, a quote on line {lines_before + line} takes in the rows below it. "
                "Close it, or remove it"
            )
        return _split(text, self.separator, self.width, self.path, self.has_quotes and not line, lines_before)

    def has_a_stray_quote(self, text: str) -> bool:
        return bool(_line_of_stray_quote(self._unspaced(text), self.separator, self.width))

    def ends_within_quotes(self, text: str, begins_within: bool) -> bool:
        if not self.has_quotes or '"' not in text:
            return begins_within
        mark = re.escape(self.separator)
        cell = rf'(?: *+"(?:[^"]++|"")*+"|(?! *"))[^{mark}\n]*+[{mark}\n]'
        return not re.fullmatch(f"(?:{cell})*+", '"' * begins_within + text)

    def _unspaced(self, text: str) -> str:
        """Arrow keeps spaces, and a quote after one is no quote to it."""
        if self.separator == " " or ('"' in text and f'{self.separator} "' in text):
            return re.sub(rf'(?m)(^|{re.escape(self.separator)}) *+("(?:[^"]++|"")*+")?', r"\1\2", text)
        return text


def _without_fence(text: str, is_first: bool, is_last: bool) -> str:
    """Markdown's fence. A blank line takes the place of the first, so that the lines keep their numbers."""
    text = re.sub(r"\n(```|~~~)\s*\Z", "\n", text) if is_last else text
    return re.sub(r"(?m)^(```|~~~).*", "", text, count=1) if is_first else text


def _fields(text: str, separator: str) -> Iterator[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)


def _field_counts(text: str, separator: str) -> Counter[int]:
    rows = islice(_fields(text, separator), _LINES_TO_LOOK_AT)
    return Counter(len(row) for row in rows if len(row) > 1 or "".join(row).strip())


def _line_of_stray_quote(text: str, separator: str, width: int) -> int | None:
    """A cell in quotes may have several lines. But if every line is a whole row as it stands, the quote is a stray."""
    if width == 1 or '"' not in text:
        return None
    lines = pa.array(text.split("\n"), pa.large_string())
    mark = re.escape(separator)
    opens = np.flatnonzero(pc.match_substring_regex(lines, f'(^|{mark})"([^"]|"")*$'))
    fields = np.array(pc.count_substring(lines, separator)) + 1
    if not len(whole := np.flatnonzero(fields == width)):
        return None
    is_odd = (fields != width) & np.array(pc.not_equal(lines, ""))
    opens = opens[(opens >= whole[0]) & (opens < whole[-1])]
    if separator == "\t" and not len(opens):  # Nor would a program that quotes write "Great" film.
        opens = np.flatnonzero(pc.match_substring_regex(lines, '(^|\t)"[^"\t]+"[^"\t]'))
    return int(opens[0]) + 1 if len(opens) and not is_odd[whole[0] : whole[-1]].any() else None


def _split(
    text: str, separator: str, width: int, path: Path, has_quotes: bool, lines_before: int, block: int = _SMALL_BLOCK
) -> Grid:
    """Arrow passes over the lines that have another number of fields, and they are put back here."""
    odd: dict[int, list[str]] = {}
    misfits: dict[int, Misfit] = {}
    blank, place, end_of_title = 0, 0, text.find("\n\n", 1, _CHARACTERS_OF_A_TITLE)

    def put_aside(row: pyarrow.csv.InvalidRow) -> str:
        nonlocal blank, place
        if not row.text.strip():
            blank += 1
            return "skip"
        fields = next(_fields(row.text, separator)) if has_quotes else row.text.split(separator)
        odd[at := row.number - 1 - blank] = (fields + [""] * width)[:width]
        if row.actual_columns < width or "".join(fields[width:]).strip():
            written = row.text.rstrip("\n")
            place = text.find(f"\n{written}\n", place) + 1 if at else text.find(written)
            is_set_apart = written.startswith("#") or (at == len(misfits) and place < end_of_title)
            misfits[at] = Misfit(lines_before + text.count("\n", 0, place) + 1, row.actual_columns, is_set_apart)
        return "error" if len(misfits) > _MOST_MISFITS else "skip"

    names = list(map(str, range(width)))
    try:
        texts = pyarrow.csv.read_csv(
            pa.BufferReader((text.lstrip("\n") or "\n").encode()),
            pyarrow.csv.ReadOptions(
                use_threads=False, column_names=names, block_size=max(block, width * _BLOCK_FOR_A_COLUMN)
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                quote_char='"' if has_quotes else False,
                newlines_in_values=True,
                ignore_empty_lines=width > 1,  # With one column, an empty line is a row with a gap.
                invalid_row_handler=put_aside,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        if "straddling" in str(error) and block < _LARGE_BLOCK:
            return _split(text, separator, width, path, has_quotes, lines_before, _LARGE_BLOCK)
        if len(misfits) <= _MOST_MISFITS:
            raise
        below_title = (each for nth, (at, each) in enumerate(misfits.items()) if at > nth)
        raise next(below_title, misfits[min(misfits)]).error(path, width) from None
    if odd:
        columns = [pa.array(each, pa.string()) for each in zip(*odd.values(), strict=True)]
        rows = np.append(np.delete(np.arange(len(texts) + len(odd)), list(odd)), list(odd))
        texts = pa.concat_tables([texts, pa.table(columns, names)]).take(np.argsort(rows))
    last_lines = text[-CHARACTERS_TO_LOOK_AT:].rstrip().rpartition("\n\n")
    return Grid(texts, path, misfits, len(texts) - 1 - last_lines[2].count("\n") if last_lines[1] else 0)
