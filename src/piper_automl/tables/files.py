"""Reading a table from a file."""

import csv
import lzma
import zipfile
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import webencodings
from pandas.io.common import get_handle, infer_compression
from python_calamine import CalamineError

from piper_automl import limits
from piper_automl.errors import PiperError
from piper_automl.tables import cells
from piper_automl.tables.arff import read_arff
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.plain import typed_frame
from piper_automl.tables.separated import SEPARATORS, split_text
from piper_automl.tables.workbooks import read_sheet

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_DAMAGE = (ValueError, EOFError, csv.Error, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
_CHUNK_BYTES, _BYTES_TO_COUNT_IN = 2**22, 2**16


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
    suffixes = [suffix.lower() for suffix in path.suffixes] or [""]
    try:
        path.stat()
        if suffixes[-1] in (".parquet", ".pq"):
            return Content(_read_parquet(path), options.conventions)
        if suffixes[-1] in _WORKBOOKS:
            return Content(_read_workbook(path, options), options.conventions)
        if ".arff" in suffixes:
            frame, weights = read_arff(_text_of(path, options.encoding), path)
            return Content(frame, options.conventions, weights)
        return _read_separated(path, options)
    except OSError as error:
        raise PiperError(f"Cannot read {path}: {error.strerror or error}") from error
    except PiperError:
        raise
    except MemoryError as error:
        raise PiperError(f"{path} is too large for the memory that is free") from error
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise PiperError(
            f"Line {line} of {path} is not {options.encoding.upper()} text. Name its encoding, as in --encoding cp1252"
        ) from error
    except (*_DAMAGE, CalamineError, pa.ArrowException) as error:
        raise PiperError(f"Cannot read {path} as a table: {str(error).strip()}") from error


def _text_of(path: Path, encoding: str) -> str:
    if not webencodings.lookup(encoding):
        raise PiperError(f"There is no encoding {encoding!r}. Some are utf-8, utf-16, cp1252, latin2 and shift_jis")
    limits.require_table(path, 0, 0, limits.TEXT, path.stat().st_size)
    if infer_compression(path, "infer"):
        _require_short_text(path)
    with get_handle(path, "rb", compression="infer", is_text=False) as opened:
        text = webencodings.decode(opened.handle.read(), encoding, errors="strict")[0]
    if "\0" in text[:4]:
        raise PiperError(f"{path} is not {encoding.upper()} text. Name its encoding, as in --encoding utf-16le")
    return str(text).replace("\0", "")


def _require_short_text(path: Path) -> None:
    """It keeps nothing of what it unpacks, and reckons the cells from the start of each chunk."""
    size, count = 0, 0
    with get_handle(path, "rb", compression="infer", is_text=False) as opened:
        while chunk := opened.handle.read(_CHUNK_BYTES):
            start = chunk[:_BYTES_TO_COUNT_IN]
            cells_in_start = start.count(b"\n") + max(map(start.count, SEPARATORS.encode()))
            size, count = size + len(chunk), count + cells_in_start * len(chunk) // len(start)
            limits.require_table(path, count, 1, limits.TEXT, size)


def _read_parquet(path: Path) -> pd.DataFrame:
    """An index with a name is a column, as it would be in a CSV file."""
    parts = [pyarrow.parquet.read_metadata(each) for each in pyarrow.parquet.ParquetDataset(path).files]
    size = sum(part.row_group(group).total_byte_size for part in parts for group in range(part.num_row_groups))
    columns = max((part.num_columns for part in parts), default=0)
    limits.require_table(path, sum(part.num_rows for part in parts), columns, limits.PARQUET, size)
    frame = pd.read_parquet(path)
    return frame.reset_index([name for name in frame.index.names if name is not None and name not in frame.columns])


def _read_workbook(path: Path, options: FileOptions) -> pd.DataFrame:
    typed, grid = read_sheet(path, options.sheet, options.needed)
    found, as_written = grid.find(options.by_position), set(map(cells.folded, options.as_written))
    table = typed.iloc[found.rows, found.places]
    table = table.mask(table == "").convert_dtypes()
    kinds = zip(table, found.names, table.dtypes, strict=True)
    as_text = {place: "string" for place, name, dtype in kinds if dtype == "O" and cells.folded(name) in as_written}
    return table.astype(as_text).set_axis(found.names, axis="columns")


def _read_separated(path: Path, options: FileOptions) -> Content:
    grid, separator = split_text(_text_of(path, options.encoding), options.separator, path)
    found, as_written = grid.find(options.by_position), set(map(cells.folded, options.as_written))
    texts, rows = grid.texts.select(found.places).rename_columns(found.names), found.rows
    texts = texts.slice(rows[0], len(rows)) if len(rows) and rows[-1] - rows[0] < len(rows) else texts.take(rows)
    told, known = options.conventions.decimal_comma, {cells.folded(name): way for name, way in options.commas.items()}
    names = list(map(cells.folded, found.names))
    commas = {at: known.get(name) if told is None else told for at, name in enumerate(names) if name not in as_written}
    if options.by_position and (known or any(map(str.isdecimal, as_written))):
        commas = {}  # Names do not tell which columns are the model's.
    return Content(*typed_frame(texts, commas, replace(options.conventions, has_semicolons=separator == ";")))
