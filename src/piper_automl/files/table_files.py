"""A table from a file of any format, whole or in parts."""

import csv
import lzma
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from piper_automl.errors import PiperError, collected_warnings
from piper_automl.files import memory
from piper_automl.files.arff import arff_parts
from piper_automl.files.csv_cells import CsvFile
from piper_automl.files.numeric_columns import typed_frame
from piper_automl.files.parquet import parquet_parts, read_parquet
from piper_automl.files.text_parts import TextFile
from piper_automl.tables import cells
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.frames import require_distinct_names
from piper_automl.utils.atomic_writes import naming

# A part of this size takes little memory, and has enough rows to outweigh what each part costs.
PART_BYTES = 2**23
# Each column has a cost in each part, so a part grows by that size for every so many columns.
_COLUMNS_FOR_A_PART = 2000
# ARFF passes through Python's objects, so its parts are this many times smaller.
_PARTS_OF_ARFF = 8
_DAMAGE = (ValueError, EOFError, csv.Error, lzma.LZMAError, zipfile.BadZipFile, zlib.error, pa.ArrowException)


class _Format(Enum):
    PARQUET = auto()
    WORKBOOK = auto()
    ARFF = auto()
    CSV = auto()


@dataclass(frozen=True)
class FileOptions:
    """What the user says about a file, and what the command needs of it. With None, the file itself has to show it.

    `needed` names the columns by which a workbook's sheet is found. `as_written` names those whose text matters even
    if it looks like numbers, and `commas` says of others whether they had a decimal comma at fit. With `by_position`,
    the file need not have a header.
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
class FileContent:
    frame: pd.DataFrame
    conventions: Conventions
    weights: np.ndarray | None = None


def read_file(path: Path, options: FileOptions) -> FileContent:
    with rereadable(path) as copy, _errors_named(path):
        if _format_of(copy) is _Format.PARQUET:
            return FileContent(read_parquet(copy), options.conventions)
        memory.require_room(path, memory.TEXT, size=copy.stat().st_size)
        parts = _gathered(read_parts(copy, options, path), path)
        if len(parts) == 1:
            return parts[0]
        require_distinct_names(parts[0].frame)
        # A column that is text in any part has to be text in all, so the file is read again.
        while mixed := _typed_in_some(parts):
            parts.clear()
            options = replace(options, as_written=[*options.as_written, *mixed])
            with collected_warnings(passes_on=False):
                parts = _gathered(read_parts(copy, options, path), path)
        return _joined(parts)


def read_parts(path: Path, options: FileOptions, shown: Path) -> Iterator[FileContent]:
    """Yield the same rows, with only a few in memory at a time. A workbook, whose sheets are bounded, is one part.

    The file may be read more than once, so it must not be a pipe. Messages call it `shown`.
    """
    with _errors_named(shown):
        text = TextFile(path, shown, options.encoding, PART_BYTES)
        match _format_of(path):
            case _Format.PARQUET:
                for frame in parquet_parts(path, _part_bytes):
                    yield FileContent(frame, options.conventions)
            case _Format.WORKBOOK:
                yield _read_workbook(path, options)
            case _Format.ARFF:
                for frame, weights in arff_parts(text.parts(PART_BYTES // _PARTS_OF_ARFF), shown):
                    yield FileContent(frame, options.conventions, weights)
            case _Format.CSV:
                yield from _csv_parts(CsvFile.of(text, options.separator), options)


@contextmanager
def rereadable(path: Path) -> Iterator[Path]:
    """Yield the path itself, or for a pipe a temporary file with its content."""
    if not path.exists() or path.is_file() or path.is_dir():
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, path.name)
        with path.open("rb") as pipe, naming(copy), copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        yield copy


def is_workbook(path: Path) -> bool:
    return _format_of(path) is _Format.WORKBOOK


def _part_bytes(columns: int) -> int:
    return PART_BYTES * (1 + columns // _COLUMNS_FOR_A_PART)


def _format_of(path: Path) -> _Format:
    path.stat()  # A missing file gets the system's error, whichever library would have read it.
    if path.suffix.lower() in (".parquet", ".pq"):
        return _Format.PARQUET
    if path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return _Format.WORKBOOK
    return _Format.ARFF if ".arff" in map(str.lower, path.suffixes) else _Format.CSV


@contextmanager
def _errors_named(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise PiperError(f"Cannot read {path}: {error.strerror or error}") from error
    except PiperError:
        raise
    except MemoryError as error:
        raise PiperError(f"{path} is too large for the memory that is free") from error
    except _DAMAGE as error:
        raise PiperError(f"Cannot read {path} as a table: {str(error).strip()}") from error


def _gathered(parts: Iterator[FileContent], path: Path) -> list[FileContent]:
    """Only unpacking shows how large a compressed file is, so the memory is checked as its parts come in."""
    gathered = []
    rows = size = 0
    for part in parts:
        gathered.append(part)
        rows += len(part.frame)
        size += part.frame.select_dtypes("string").memory_usage(index=False).sum()
        memory.require_room(path, memory.TEXT, rows=rows, columns=part.frame.shape[1], size=int(size))
    return gathered


def _typed_in_some(parts: list[FileContent]) -> set[str]:
    """Return the columns that became floats in some parts, and stayed text in others."""
    floats = {name for part in parts for name in part.frame.select_dtypes(float).columns}
    return floats & {name for part in parts for name in part.frame.select_dtypes("string").columns}


def _joined(parts: list[FileContent]) -> FileContent:
    """Where only some rows have a weight, the others have 1."""
    frame = pd.concat([part.frame for part in parts], ignore_index=True)
    typed_commas = {name: has_comma for part in parts for name, has_comma in part.conventions.typed_commas.items()}
    conventions = replace(parts[0].conventions, typed_commas=typed_commas)
    if all(part.weights is None for part in parts):
        return FileContent(frame, conventions)
    weights = [np.ones(len(part.frame)) if part.weights is None else part.weights for part in parts]
    return FileContent(frame, conventions, np.concatenate(weights))


def _read_workbook(path: Path, options: FileOptions) -> FileContent:
    from piper_automl.files.workbooks import read_workbook  # Its libraries are slow to import.

    table = read_workbook(path, options.sheet, options.needed, options.by_position)
    table = table.mask(table == "").convert_dtypes()
    as_written = set(map(cells.folded, options.as_written))
    mixed = [name for name, dtype in table.dtypes.items() if dtype == "O" and cells.folded(name) in as_written]
    return FileContent(table.astype(dict.fromkeys(mixed, "string")), options.conventions)


def _csv_parts(file: CsvFile, options: FileOptions) -> Iterator[FileContent]:
    conventions = replace(options.conventions, has_semicolons=file.separator == ";")
    shown_so_far: dict[str, bool] = {}
    for grid, found in file.tables(_part_bytes(file.width), options.by_position):
        commas = {
            place: shown_so_far.get(found.names[place]) if known is None else known
            for place, known in _decimal_commas(found.names, options).items()
        }
        content = FileContent(*typed_frame(grid.cells_of(found), commas, conventions))
        shown_so_far |= content.conventions.typed_commas
        yield content


def _decimal_commas(names: list[str], options: FileOptions) -> dict[int, bool | None]:
    """For the place of each column that may become floats, say whether it has a decimal comma, if that is known."""
    as_written = set(map(cells.folded, options.as_written))
    if options.by_position and (options.commas or any(map(str.isdecimal, as_written))):
        return {}  # The names do not tell which columns the model reads in a way of their own.
    told = options.conventions.decimal_comma
    at_fit = {cells.folded(name): has_comma for name, has_comma in options.commas.items()}
    return {
        place: at_fit.get(name) if told is None else told
        for place, name in enumerate(map(cells.folded, names))
        if name not in as_written
    }
