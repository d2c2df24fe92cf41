"""The cells of a CSV file, or of text with any other separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from piper_automl.errors import PiperError
from piper_automl.files import memory
from piper_automl.files.text_parts import TextFile, TextPart
from piper_automl.files.titles_and_totals import FoundTable, Grid, Misfit

# A comma comes last, since it also occurs within the cells of files that another character separates.
_SEPARATORS = "\t;|,"
# The separator is found from the first lines, of which few are enough. Blank lines are looked for near either end.
_LINES_TO_LOOK_AT = 200
_CHARACTERS_TO_LOOK_AT = 1_000_000
_CHARACTERS_OF_A_TITLE = 2000
# No title and notes have more lines than this, so the file is refused without reading on.
_MOST_MISFITS = 200
# Arrow's blocks stay in the processor's cache if they are small, but each has a cost for every column, and each must
# hold a whole row.
_SMALL_BLOCK = 2**20
_LARGE_BLOCK = 2**30
_BLOCK_FOR_A_COLUMN = 2**12


@dataclass(frozen=True)
class CsvFile:
    """A file of text, and how it separates its cells. It `is_fenced` if it is a block of code in Markdown."""

    text: TextFile
    separator: str
    width: int
    is_fenced: bool
    has_quotes: bool = True

    @classmethod
    def of(cls, text: TextFile, separator: str | None) -> "CsvFile":
        """Unless the user names the separator, take the one that gives the most lines an equal number of fields."""
        if separator is not None and not (len(separator) == 1 and separator.isascii() and separator not in '"\r\n'):
            raise PiperError(f"A separator is one ASCII character, or 'tab'; got {separator!r}")
        head = ""
        for block in text.blocks():
            head += block
            if len(head) > _CHARACTERS_TO_LOOK_AT:
                break
        is_fenced = bool(re.match(r"\s*(```|~~~)", head))
        if is_fenced:
            head = _without_fence(head, is_first=True, is_last=True)
        counts = {each: _field_counts(head, each) for each in separator or _SEPARATORS}
        separator = max(counts, key=lambda each: max((n for width, n in counts[each].items() if width > 1), default=0))
        width = max(counts[separator], key=lambda each: each * counts[separator][each], default=1)
        file = cls(text, separator, width, is_fenced)
        # Most programs that write tabs quote nothing, and one stray quote anywhere shows that this is such a file.
        if separator == "\t" and any(file._stray_quote_in(part.text) for part in file._parts(text.part_size)):
            return replace(file, has_quotes=False)
        return file

    def tables(self, part_size: int, may_lack_header: bool) -> Iterator[tuple[Grid, FoundTable]]:
        """Yield each part's cells, and where the data are among them. A later part begins with the header again."""

        def data_of_first_parts(count: int) -> Iterator[pa.Table]:
            return (
                grid.texts.take(found.rows) for grid, found in islice(self.tables(part_size, may_lack_header), count)
            )

        header = ""
        first = None
        for count, part in enumerate(self._parts(part_size)):
            text = _without_fence(part.text, not count, part.is_last) if self.is_fenced else part.text
            grid = self._split(header + text, part.lines_before - header.count("\n"))
            grid = replace(grid, is_last=part.is_last, above=partial(data_of_first_parts, count))
            found = grid.find_more(first) if first else grid.find(may_lack_header)
            yield grid, found
            if not first:
                first = found
                header = self.separator.join(map(self._quoted_if_needed, grid.header)) + "\n"

    def _parts(self, size: int) -> Iterator[TextPart]:
        return self.text.parts(size, self._ends_within_quotes)

    def _split(self, text: str, lines_before: int) -> Grid:
        path = self.text.shown
        memory.require_room(path, memory.TEXT_AT_ONCE, rows=text.count("\n"), columns=self.width, size=len(text))
        if self.separator != "\t" and (line := self._stray_quote_in(text)):
            raise PiperError(
                f"In {path}, a quote on line {lines_before + line} takes in the rows below it. Close it, or remove it"
            )
        has_quotes = self.has_quotes and '"' in text  # Arrow is quicker if it need not look for them.
        return _split(self._unspaced(text), self.separator, self.width, path, has_quotes, lines_before)

    def _quoted_if_needed(self, cell: str) -> str:
        """A part without any quote is spared the search for a stray one."""
        is_plain = cell and not any(character in cell for character in (self.separator, '"', "\n"))
        return cell if is_plain or not self.has_quotes else '"{}"'.format(cell.replace('"', '""'))

    def _stray_quote_in(self, text: str) -> int | None:
        if self.width == 1 or '"' not in text:
            return None
        return _line_of_stray_quote(self._unspaced(text), self.separator, self.width)

    def _ends_within_quotes(self, text: str, begins_within: bool) -> bool:
        if not self.has_quotes or '"' not in text:
            return begins_within
        ends = f"\\x{ord(self.separator):02x}\n"
        quoted = f'"(?:[^"]|"")*"(?:[^"{ends}][^{ends}]*)?'
        unquoted = f'[^ "{ends}][^{ends}]*'
        whole_cells = f"^(?: *(?:{quoted}|{unquoted})?[{ends}])*$"
        return not pc.match_substring_regex('"' + text if begins_within else text, whole_cells).as_py()

    def _unspaced(self, text: str) -> str:
        """Arrow keeps the spaces after a separator, and does not see a quote that follows one."""
        if self.separator == " " or ('"' in text and f'{self.separator} "' in text):
            return re.sub(rf'(?m)(^|{re.escape(self.separator)}) *+("(?:[^"]++|"")*+")?', r"\1\2", text)
        return text


def _without_fence(text: str, is_first: bool, is_last: bool) -> str:
    """Remove Markdown's fence. A blank line takes the place of the first, so that the lines keep their numbers."""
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
    lines = pc.split_pattern(pa.scalar(text, pa.large_string()), "\n").values
    mark = re.escape(separator)
    opens = np.flatnonzero(pc.match_substring_regex(lines, f'(^|{mark})"([^"]|"")*$'))
    fields = np.array(pc.count_substring(lines, separator)) + 1
    whole = np.flatnonzero(fields == width)
    if not len(whole):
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
    blank_lines = position = 0
    end_of_title = text.find("\n\n", 1, _CHARACTERS_OF_A_TITLE)

    def put_aside(row: pyarrow.csv.InvalidRow) -> str:
        nonlocal blank_lines, position
        if not row.text.strip():
            blank_lines += 1
            return "skip"
        fields = next(_fields(row.text, separator)) if has_quotes else row.text.split(separator)
        at = row.number - 1 - blank_lines
        odd[at] = (fields + [""] * width)[:width]
        if row.actual_columns < width or "".join(fields[width:]).strip():
            written = row.text.rstrip("\n")
            position = text.find(f"\n{written}\n", position) + 1 if at else text.find(written)
            is_set_apart = written.startswith("#") or (at == len(misfits) and position < end_of_title)
            misfits[at] = Misfit(lines_before + text.count("\n", 0, position) + 1, row.actual_columns, is_set_apart)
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
                newlines_in_values=has_quotes,
                ignore_empty_lines=width > 1,  # With one column, an empty line is a missing value.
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
    _, blank_line, last_lines = text[-_CHARACTERS_TO_LOOK_AT:].rstrip().rpartition("\n\n")
    last_block = len(texts) - 1 - last_lines.count("\n") if blank_line else 0
    return Grid(texts, path, misfits, last_block)
