"""Reading a table from a file, whole or in parts."""

import csv
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.io.common import infer_compression
from python_calamine import CalamineError

from piper_automl.errors import PiperError
from piper_automl.files import memory
from piper_automl.files.arff import read_arff
from piper_automl.files.grid import FoundTable, Grid
from piper_automl.files.numeric_columns import typed_frame
from piper_automl.files.parquet import parquet_parts, read_parquet
from piper_automl.files.separated import CHARACTERS_TO_LOOK_AT, SEPARATORS, Layout
from piper_automl.files.text import Part, blocks_of, parts_of
from piper_automl.files.workbooks import read_workbook
from piper_automl.tables import cells
from piper_automl.tables.conventions import Conventions

# ARFF passes through Python's objects, so its parts are smaller.
PART_BYTES, _PARTS_OF_ARFF, _COLUMNS_FOR_A_PART = 2**23, 8, 2000
_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_DAMAGE = (ValueError, EOFError, csv.Error, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class FileOptions:
    """What the user says about a file, where with None the file itself has to show it, and what the job needs of it.

    `as_written` names the columns whose text matters even if it looks like numbers, and `commas` says of others whether
    they had a decimal comma at fit. With `by_position`, the file need have no header.
    """

    encoding: str = "utf-8"
    separator: str | None = None
    sheet: str | None = None
    conventions: Conventions = field(default_factory=Conventions)
    needed: Collection[str] = ()
    as_written: Collection[str] = ()
    commas: Mapping[str, bool] = field(default_factory=dict)
    by_position: bool = False


@dataclass(frozen=True)
class Content:
    frame: pd.DataFrame
    conventions: Conventions
    weights: np.ndarray | None = None


def read_file(path: Path, options: FileOptions) -> Content:
    with _reading(path):
        match _format_of(path):
            case "parquet":
                return Content(read_parquet(path), options.conventions)
            case "workbook":
                return Content(_read_workbook(path, options), options.conventions)
            case "arff":
                frame, weights = read_arff(_text_of(path, options.encoding), path)
                return Content(frame, options.conventions, weights)
        layout = Layout.of(text := _text_of(path, options.encoding), options.separator, path)
        grid = layout.split(text)
        del text
        return _typed(grid, grid.find(options.by_position), layout, options)


def read_parts(path: Path, options: FileOptions, shown: Path) -> Iterator[Content]:
    """The same rows, of which only a few are in memory at a time. A workbook, whose sheets are bounded, is one part.

    It may read the file more than once. Messages name it as `shown`.
    """
    with _reading(shown):
        blocks = partial(blocks_of, path, options.encoding, shown)
        match _format_of(path):
            case "parquet":
                yield from (Content(frame, options.conventions) for frame in parquet_parts(path, _part_bytes))
            case "workbook":
                yield read_file(path, options)
            case "arff":
                yield from (Content(frame, options.conventions) for frame in _arff_parts(blocks(), shown))
            case _:
                layout = _layout_of_parts(blocks, options.separator, shown)
                yield from (_typed(*each, layout, options) for each in _grids(blocks, layout, options.by_position))


def _part_bytes(columns: int) -> int:
    """Each column has a cost in each part, so a wide table has larger ones."""
    return PART_BYTES * (1 + columns // _COLUMNS_FOR_A_PART)


def _format_of(path: Path) -> str:
    path.stat()
    suffixes = [suffix.lower() for suffix in path.suffixes] or [""]
    if suffixes[-1] in (".parquet", ".pq"):
        return "parquet"
    return "workbook" if suffixes[-1] in _WORKBOOKS else "arff" if ".arff" in suffixes else "text"


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PiperError(f"Cannot read {path}: {error.strerror or error}") from error
    except PiperError:
        raise
    except MemoryError as error:
        raise PiperError(f"{path} is too large for the memory that is free") from error
    except (*_DAMAGE, CalamineError, pa.ArrowException) as error:
        raise PiperError(f"Cannot read {path} as a table: {str(error).strip()}") from error


def _text_of(path: Path, encoding: str) -> str:
    memory.require_room(path, memory.TEXT, size=path.stat().st_size)
    blocks, size, count = [], 0, 0
    for block in blocks_of(path, encoding, path):
        blocks.append(block)
        if infer_compression(path, "infer"):  # Only unpacking shows how large it is.
            size, count = size + len(block), count + block.count("\n") + max(map(block.count, SEPARATORS))
            memory.require_room(path, memory.TEXT, rows=count, columns=1, size=size)
    return "".join(blocks)


def _read_workbook(path: Path, options: FileOptions) -> pd.DataFrame:
    table = read_workbook(path, options.sheet, options.needed, options.by_position)
    table, as_written = table.mask(table == "").convert_dtypes(), set(map(cells.folded, options.as_written))
    mixed = [name for name, dtype in table.dtypes.items() if dtype == "O" and cells.folded(name) in as_written]
    return table.astype(dict.fromkeys(mixed, "string"))


def _arff_parts(blocks: Iterator[str], path: Path) -> Iterator[pd.DataFrame]:
    header = ""
    for part in parts_of(blocks, PART_BYTES // _PARTS_OF_ARFF, path):
        text, left_out = header + part.text, part.lines_before - header.count("\n")
        end = re.search(r"(?im)^[ \t]*@data\b.*\n", text)
        header = text[: end.end()] if end else text
        if end or part.is_last or "@attribute" not in part.text.lower():
            yield read_arff(text, path, left_out)[0]


def _layout_of_parts(blocks: Callable[[], Iterator[str]], separator: str | None, path: Path) -> Layout:
    """Between tabs, one stray quote anywhere shows that all are part of the text."""
    layout = Layout.of(next(parts_of(blocks(), CHARACTERS_TO_LOOK_AT, path)).text, separator, path)
    if layout.separator != "\t":
        return layout
    return replace(
        layout, has_quotes=not any(layout.has_a_stray_quote(part.text) for part in _text_parts(blocks, layout))
    )


def _text_parts(blocks: Callable[[], Iterator[str]], layout: Layout) -> Iterator[Part]:
    size = _part_bytes(layout.width)
    return parts_of(blocks(), size, layout.path, layout.ends_within_quotes)


def _grids(blocks: Callable[[], Iterator[str]], layout: Layout, by_position: bool) -> Iterator[tuple[Grid, FoundTable]]:
    def rows_of_the_first(count: int) -> Iterator[pa.Table]:
        return (grid.texts.take(found.rows) for grid, found in islice(_grids(blocks, layout, by_position), count))

    header, first = None, None
    for count, part in enumerate(_text_parts(blocks, layout)):
        grid = layout.split(part.text, header, part.lines_before, part.is_last)
        grid = replace(grid, is_last=part.is_last, above=partial(rows_of_the_first, count))
        found = grid.find_more(first) if first else grid.find(by_position)
        header, first = header or grid.header, first or found
        yield grid, found


def _typed(grid: Grid, found: FoundTable, layout: Layout, options: FileOptions) -> Content:
    as_written = set(map(cells.folded, options.as_written))
    texts, rows = grid.texts.select(found.places).rename_columns(found.names), found.rows
    texts = texts.slice(rows[0], len(rows)) if len(rows) and rows[-1] - rows[0] < len(rows) else texts.take(rows)
    told, known = options.conventions.decimal_comma, {cells.folded(name): way for name, way in options.commas.items()}
    names = list(map(cells.folded, found.names))
    commas = {at: known.get(name) if told is None else told for at, name in enumerate(names) if name not in as_written}
    if options.by_position and (known or any(map(str.isdecimal, as_written))):
        commas = {}  # Names do not tell which columns are the model's.
    return Content(*typed_frame(texts, commas, replace(options.conventions, has_semicolons=layout.separator == ";")))
