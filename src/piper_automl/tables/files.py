"""Reading a table from a file. Cells of text files stay text, so that the encoder alone decides what is a number."""

import csv
import io
import lzma
import re
import zipfile
import zlib
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import arff
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import webencodings
from pandas.io.common import get_handle, infer_compression
from python_calamine import CalamineError

from piper_automl import limits
from piper_automl.errors import PiperError, quoted, warn
from piper_automl.tables.grid import table_in

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
# A comma comes last, since it also occurs within the cells of files that another character separates.
_SEPARATORS = "\t;|,"
_LINES_TO_LOOK_AT, _CHARACTERS_TO_LOOK_AT = 200, 2_000_000
_DAMAGE = (ValueError, EOFError, csv.Error, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class FileOptions:
    """What the user says about a file. With None, the file itself has to show it."""

    encoding: str = "utf-8"
    separator: str | None = None
    sheet: str | None = None


def read_file(path: Path, options: FileOptions) -> pd.DataFrame:
    suffixes = [suffix.lower() for suffix in path.suffixes] or [""]
    try:
        limits.require_within(path.stat().st_size, limits.TABLE_FILE_BYTES, path, "bytes")
        if suffixes[-1] in (".parquet", ".pq"):
            return _read_parquet(path)
        if suffixes[-1] in _WORKBOOKS:
            return _read_workbook(path, options.sheet)
        text = _text_of(path, options.encoding)
        return _read_arff(text) if ".arff" in suffixes else _read_separated(text, options.separator, path)
    except OSError as error:
        raise PiperError(f"Cannot read {path}: {error.strerror or error}") from error
    except PiperError:
        raise
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise PiperError(
            f"Line {line} of {path} is not {options.encoding.upper()} text. Name its encoding, as in --encoding cp1252"
        ) from error
    except (*_DAMAGE, arff.ArffException, CalamineError, pa.ArrowException) as error:
        raise PiperError(f"Cannot read {path} as a table: {str(error).strip()}") from error


def _text_of(path: Path, encoding: str) -> str:
    if not webencodings.lookup(encoding):
        raise PiperError(f"There is no encoding {encoding!r}. Some are utf-8, utf-16, cp1252, latin2 and shift_jis")
    if infer_compression(path, "infer"):
        with get_handle(path, "rb", compression="infer", is_text=False) as opened:
            limits.require_short_stream(opened.handle, limits.TABLE_FILE_BYTES, path)
    with get_handle(path, "rb", compression="infer", is_text=False) as opened:
        text = webencodings.decode(opened.handle.read(), encoding, errors="strict")[0]
    if "\0" in text[:4]:
        raise PiperError(f"{path} is not {encoding.upper()} text. Name its encoding, as in --encoding utf-16le")
    return str(text).replace("\0", "")


def _read_parquet(path: Path) -> pd.DataFrame:
    """An index with a name is a column, as it would be in a CSV file."""
    parts = [pyarrow.parquet.read_metadata(each) for each in pyarrow.parquet.ParquetDataset(path).files]
    _require_shape(sum(part.num_rows for part in parts), max((part.num_columns for part in parts), default=0), path)
    frame = pd.read_parquet(path)
    return frame.reset_index([name for name in frame.index.names if name is not None and name not in frame.columns])


def _read_workbook(path: Path, sheet: str | None) -> pd.DataFrame:
    if zipfile.is_zipfile(path):
        _require_small_workbook(path)
    with pd.ExcelFile(path, engine="calamine") as book:
        names = book.sheet_names
        if sheet is not None and sheet not in names:
            raise PiperError(f"{path} has no sheet {sheet!r}. Its sheets are {quoted(names)}")
        if sheet is None and len(names) > 1:
            warn(f"Reading the first sheet of {path}. It has {quoted(names)}, and --sheet names another")
        grid = pd.read_excel(book, names[0] if sheet is None else sheet, header=None, dtype=object, na_filter=False)
    table = table_in(grid, path)
    table = table.mask(table == "").convert_dtypes()
    return table.apply(lambda column: column.astype("string") if column.dtype == object else column)


def _require_small_workbook(path: Path) -> None:
    """One stray cell far from the table makes the reader fill all the space between."""
    with zipfile.ZipFile(path) as archive:
        limits.require_small_archive(archive, limits.TABLE_FILE_BYTES, path)
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]{1,3})(\d+)"', part.read(2000))
            if corner:
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                _require_shape(int(corner[2]), columns, path)


def _require_shape(rows: int, columns: int, path: Path) -> None:
    limits.require_within(columns, limits.COLUMNS, path, "columns")
    limits.require_within(rows * columns, limits.CELLS_IN_A_FILE, path, "cells")


def _read_arff(text: str) -> pd.DataFrame:
    # The library knows no dates, and the encoder reads them from text.
    text = re.sub(r"""(?im)^(\s*@attribute\s+("[^"]*"|'[^']*'|\S+)\s+)date\b.*""", r"\1string", text)
    content = arff.load(io.StringIO(text, newline=None))
    names, kinds = zip(*content["attributes"], strict=True)
    frame = pd.DataFrame(content["data"], columns=range(len(names)), dtype=object)
    dtypes = ["category" if isinstance(kind, list) else "string" if kind == "STRING" else float for kind in kinds]
    return frame.astype(dict(enumerate(dtypes))).set_axis(names, axis="columns")


def _read_separated(text: str, separator: str | None, path: Path) -> pd.DataFrame:
    if separator is not None and len(separator) != 1:
        raise PiperError(f"A separator is one character, or 'tab'; got {separator!r}")
    counts = {each: _field_counts(text[:_CHARACTERS_TO_LOOK_AT], each) for each in separator or _SEPARATORS}
    chosen = max(counts, key=lambda each: _regularity(counts[each]))
    widths = counts[chosen]
    _require_shape(text.count("\n"), max(widths, default=1), path)
    grid = pd.read_csv(
        io.BytesIO(text.encode()),
        sep=chosen,
        names=range(max(widths, default=1)),
        dtype="string",
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    return table_in(grid, path, widths)


def _field_counts(text: str, separator: str) -> list[int]:
    csv.field_size_limit(max(csv.field_size_limit(), _CHARACTERS_TO_LOOK_AT))
    rows = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    return [max(len(row), 1) for row in islice(rows, _LINES_TO_LOOK_AT)]


def _regularity(field_counts: list[int]) -> int:
    """How many lines have the commonest number of fields above one."""
    return max(Counter(count for count in field_counts if count > 1).values(), default=0)
