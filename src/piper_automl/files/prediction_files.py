"""Files of predictions, which are written some rows at a time. Nothing reaches the output unless all of it does.

Predictions are .xlsx, .parquet or .pq, or text: .tsv, and for CSV .csv, .txt or no ending. Text may be compressed as
.gz, .bz2, .xz or .zip.
"""

import bz2
import gzip
import io
import lzma
import shutil
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from decimal import Decimal
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import IO, Any

import click
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from piper_automl.errors import PiperError, quoted, warn
from piper_automl.tables.cells import as_written, matches
from piper_automl.utils.atomic_writes import is_stream, naming, replacing

_FORMULA = r"(?s)[\s\pZ\v]*(=|@[\pL\pN_]+\(|[-+][^(|]*[(|]).*"
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": ",", "": ","}
_BINARY = (".xlsx", ".parquet", ".pq")
_COMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": lambda file: gzip.GzipFile("", "wb", fileobj=file, mtime=0),
    ".bz2": partial(bz2.BZ2File, mode="wb"),
    ".xz": partial(lzma.LZMAFile, mode="wb"),
}
_PACKINGS = (*_COMPRESSORS, ".zip")
_SHEET = "predictions"
# These are the limits of Excel.
_ROWS_IN_A_SHEET = 1_048_576
_CHARACTERS_IN_A_CELL = 32_767
# Output that has to wait goes to a temporary file once it is larger than this.
_BYTES_IN_MEMORY = 2**23
# A spreadsheet keeps no more digits of a number, and a float hardly more.
_EXACT_DIGITS = 15


def write_predictions(tables: Iterable[pd.DataFrame], path: Path | None) -> None:
    """Write to the path, or else to standard output. A stream cannot be replaced, so its content has to wait."""
    if path and not is_stream(path):
        with replacing(path) as partial_file, partial_file.open("wb") as file:
            _write(tables, file, path)
            check_destination(path)  # Someone may have added a sheet in the meantime.
        return
    with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY) as waiting:
        with naming(f"a temporary file in {tempfile.gettempdir()}"):
            _write(tables, waiting, path or Path("standard output"))
        waiting.seek(0)
        if path:
            with naming(path), path.open("ab") as stream:  # Appending keeps what `>>` has put behind /dev/stdout.
                shutil.copyfileobj(waiting, stream)
        else:
            while content := waiting.read(_BYTES_IN_MEMORY):
                click.echo(content, nl=False)


def check_destination(path: Path) -> None:
    """Refuse an ending whose format cannot be written, and a workbook that would lose sheets."""
    ending, _ = _endings(path)
    if ending == ".xlsx" and not is_stream(path) and path.exists() and path.stat().st_size:
        from python_calamine import CalamineError, CalamineWorkbook  # Only a workbook is worth this import's time.

        try:
            with path.open("rb") as file:
                others = [name for name in CalamineWorkbook.from_filelike(file).sheet_names if name != _SHEET]
        except CalamineError as error:
            raise PiperError(f"Cannot tell which sheets {path} would lose: {error}. Choose another file") from error
        if others:
            raise PiperError(f"{path} would lose its sheets {quoted(others)}. Choose another file")


def _endings(path: Path) -> tuple[str, str]:
    """Return the ending of the format and that of the compression, either of which may be empty."""
    packing = path.suffix.lower() if path.suffix.lower() in _PACKINGS else ""
    ending = (Path(path.stem) if packing else path).suffix.lower()
    if ending in _SEPARATORS or (ending in _BINARY and not packing):
        return ending, packing
    if is_stream(path):
        return "", ""
    raise PiperError(
        f"Cannot write {path}: predictions are no {ending}{packing} file. They take {quoted(_BINARY)}, "
        f"and {quoted(filter(None, _SEPARATORS))}, which {quoted(_PACKINGS)} may follow"
    )


def _write(tables: Iterable[pd.DataFrame], file: IO[bytes], path: Path) -> None:
    ending, packing = _endings(path)
    if ending == ".xlsx":
        _write_workbook(tables, file, path)
    elif ending in _BINARY:
        _write_parquet(tables, file, path)
    else:
        with ExitStack() as opened:
            if packing == ".zip":
                archive = opened.enter_context(zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED))
                file = opened.enter_context(archive.open(path.stem, "w", force_zip64=True))
            elif packing:
                file = opened.enter_context(_COMPRESSORS[packing](file))
            _write_text(tables, file, _SEPARATORS[ending])


def _write_text(tables: Iterable[pd.DataFrame], file: IO[bytes], separator: str) -> None:
    """CSV cannot mark a cell as text without changing it, and the cells have to stay as they were given."""
    has_warned = False
    for nth, table in enumerate(tables):
        if not has_warned:
            texts = _texts_in(table)
            risky = texts[matches(texts, _FORMULA)]
            has_warned = not risky.empty
            if has_warned:
                warn(
                    f"A spreadsheet would take {risky.iloc[0]!r} in this CSV for a formula. "
                    "With -o FILE.xlsx it stays text"
                )
        written = table.copy(deep=False)
        for name, column in table.items():
            if column.dtype == np.float64:
                written[name] = _as_text(column)
        file.write(written.to_csv(index=False, header=nth == 0, sep=separator, lineterminator="\n").encode())


def _as_text(floats: pd.Series) -> np.ndarray:
    """Arrow finds the same digits as Python several times sooner, but has other rules for ".0" and for exponents."""
    values = floats.to_numpy()
    texts = pa.array(values, from_pandas=True).cast(pa.string()).to_numpy(zero_copy_only=False)
    differs = (np.abs(values) < 1e-4) | (np.abs(values) >= 1e10) | (values == values.round())
    texts[differs] = list(map(repr, values[differs].tolist()))
    return texts


def _write_parquet(tables: Iterable[pd.DataFrame], file: IO[bytes], path: Path) -> None:
    """The types are known only after the last table, since a column may hold only missing values in the first."""
    sizes: list[int] = []
    schema = pa.schema([])
    with tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY) as waiting:
        for table in tables:
            with _converting(path):
                part = pa.Table.from_pandas(_with_nullable_long_integers(table), preserve_index=False).combine_chunks()
                schema = pa.unify_schemas(
                    [schema, part.schema] if sizes else [part.schema], promote_options="permissive"
                )
            content = io.BytesIO()
            with pa.ipc.new_stream(content, part.schema) as stream:
                stream.write(part)
            sizes.append(waiting.write(content.getvalue()))
        waiting.seek(0)
        with _converting(path), pyarrow.parquet.ParquetWriter(file, schema) as writer:
            for size in sizes:
                writer.write_table(pa.ipc.open_stream(waiting.read(size)).read_all().cast(schema))


def _write_workbook(tables: Iterable[pd.DataFrame], file: IO[bytes], path: Path) -> None:
    """XlsxWriter would silently drop what is beyond a sheet's limits, so they are checked here."""
    from xlsxwriter.exceptions import XlsxWriterException  # Only a workbook is worth this import's time.

    gathered: list[pd.DataFrame] = []
    for table in tables:
        gathered.append(_with_nullable_long_integers(table))
        if sum(map(len, gathered)) >= _ROWS_IN_A_SHEET:
            raise PiperError(f"Cannot write {path}: a sheet holds only {_ROWS_IN_A_SHEET - 1} rows under its header")
        if (_texts_in(table).str.len() > _CHARACTERS_IN_A_CELL).any():
            raise PiperError(f"Cannot write {path}: a cell of a sheet holds at most {_CHARACTERS_IN_A_CELL} characters")
    content = io.BytesIO()
    options = {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with (
        _converting(path, XlsxWriterException),
        pd.ExcelWriter(content, engine="xlsxwriter", engine_kwargs={"options": options}) as book,
    ):
        # Left to itself, it writes "{=...}" as a formula whatever its options say.
        sheet = book.book.add_worksheet(_SHEET)
        sheet.add_write_handler(str, type(sheet).write_string)
        _for_a_sheet(pd.concat(gathered)).to_excel(book, sheet_name=_SHEET, index=False)
    file.write(content.getvalue())


def _with_nullable_long_integers(table: pd.DataFrame) -> pd.DataFrame:
    """A later table may have a null in such a column, and pandas would then read all of it as floats."""
    long = [name for name, column in table.select_dtypes("integer").items() if (column.abs() > 10**_EXACT_DIGITS).any()]
    return table.astype({name: "UInt64" if table[name].dtype.kind == "u" else "Int64" for name in long})


def _for_a_sheet(table: pd.DataFrame) -> pd.DataFrame:
    """A column becomes text if a sheet cannot hold its values: exact numbers of many digits, or times with a zone."""

    def needs_text(cell: Any) -> bool:
        if isinstance(cell, Integral | Decimal):
            return len(str(cell).replace(".", "").lstrip("-0")) > _EXACT_DIGITS
        return getattr(cell, "tzinfo", None) is not None

    table = table.copy(deep=False)
    for name, column in table.items():
        if column.dtype.kind != "f" and any(map(needs_text, column.dropna())):
            table[name] = as_written(column)
    return table


@contextmanager
def _converting(path: Path, *other_errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (ValueError, pa.ArrowException, *other_errors) as error:
        raise PiperError(f"Cannot write {path}: {error}") from error


def _texts_in(table: pd.DataFrame) -> pd.Series:
    """Return the names of the columns, and the cells that are no numbers."""
    columns = [table.columns.to_series(), *(column for _, column in table.select_dtypes(exclude="number").items())]
    return pd.concat([column.astype("string") for column in columns], ignore_index=True).dropna()
