"""Predictions as a table, and that table as a file."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
from pyarrow import ArrowException
from python_calamine import CalamineError, CalamineWorkbook
from xlsxwriter.exceptions import XlsxWriterException

from piper_automl.errors import PiperError, quoted, warn
from piper_automl.files import is_stream, write_bytes
from piper_automl.model.model import Model
from piper_automl.problems.classification import Classification

_FORMULA = r"\s*(=|@\w+\(|[-+][^(|]*[(|])"
_SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": ",", "": ","}
_BINARY = (".xlsx", ".parquet", ".pq")
_COMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": partial(gzip.compress, mtime=0),
    ".bz2": bz2.compress,
    ".xz": lzma.compress,
}
_PACKINGS = (*_COMPRESSORS, ".zip")
_SHEET = "predictions"
_ROWS_IN_A_SHEET, _CHARACTERS_IN_A_CELL = 1_048_576, 32_767


def predictions(model: Model, frame: pd.DataFrame, kept: pd.DataFrame, with_probabilities: bool) -> pd.DataFrame:
    problem, table = model.info.problem, pd.DataFrame()
    if with_probabilities and not isinstance(problem, Classification):
        raise PiperError("--proba is for classes, and this model predicts a number")
    predicted = model.predictions(frame)
    if with_probabilities and isinstance(problem, Classification):
        table = pd.DataFrame(predicted, columns=[f"probability_{name}" for name in problem.class_names])
    table = table.assign(prediction=model.answers(predicted))
    if (taken := kept.columns.intersection(table.columns)).size:
        raise PiperError(f"Cannot keep {quoted(taken)}: the output has a column of that name")
    return pd.concat([kept.reset_index(drop=True), table], axis="columns")


def as_csv(table: pd.DataFrame, separator: str = ",") -> str:
    """CSV cannot mark a cell as text without changing it, and the cells have to stay as they were given."""
    cells = _text_cells(table)
    if (risky := cells[cells.str.match(_FORMULA).to_numpy(bool)]).size:
        warn(f"A spreadsheet would take {risky.iloc[0]!r} in this CSV for a formula. With -o FILE.xlsx it stays text")
    return table.to_csv(index=False, sep=separator, lineterminator="\n")


def check_destination(path: Path) -> None:
    """Refuse an ending whose format cannot be written, and a workbook that would lose sheets."""
    ending, _ = _endings(path)
    if ending == ".xlsx" and not is_stream(path) and path.exists() and path.stat().st_size:
        try:
            with path.open("rb") as file:
                others = [name for name in CalamineWorkbook.from_filelike(file).sheet_names if name != _SHEET]
        except CalamineError as error:
            raise PiperError(f"Cannot tell which sheets {path} would lose: {error}. Choose another file") from error
        if others:
            raise PiperError(f"{path} would lose its sheets {quoted(others)}. Choose another file")


def write_predictions(table: pd.DataFrame, path: Path) -> None:
    check_destination(path)
    ending, packing = _endings(path)
    try:
        if ending in _SEPARATORS:
            content = _packed(as_csv(table, _SEPARATORS[ending]).encode(), packing, path.stem)
        else:
            content = _as_workbook(table) if ending == ".xlsx" else table.to_parquet(index=False)
    except (ValueError, ArrowException, XlsxWriterException) as error:
        raise PiperError(f"Cannot write {path}: {error}") from error
    write_bytes(path, content)


def _endings(path: Path) -> tuple[str, str]:
    """That of the format and that of the packing, either of which may be empty."""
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


def _packed(content: bytes, packing: str, name: str) -> bytes:
    if packing != ".zip":
        return _COMPRESSORS[packing](content) if packing else content
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return packed.getvalue()


def _as_workbook(table: pd.DataFrame) -> bytes:
    # The writer would drop what is beyond either limit.
    if len(table) >= _ROWS_IN_A_SHEET:
        raise ValueError(f"a sheet holds {_ROWS_IN_A_SHEET - 1} rows under its header, and there are {len(table)}")
    if (_text_cells(table).str.len() > _CHARACTERS_IN_A_CELL).any():
        raise ValueError(f"a cell of a sheet holds at most {_CHARACTERS_IN_A_CELL} characters")
    content, options = io.BytesIO(), {"strings_to_formulas": False, "strings_to_urls": False, "in_memory": True}
    with pd.ExcelWriter(content, engine="xlsxwriter", engine_kwargs={"options": options}) as book:
        # Left to itself, it writes "{=...}" as a formula whatever its options say.
        sheet = book.book.add_worksheet(_SHEET)
        sheet.add_write_handler(str, type(sheet).write_string)
        table.to_excel(book, sheet_name=_SHEET, index=False)
    return content.getvalue()


def _text_cells(table: pd.DataFrame) -> pd.Series:
    texts = [table.columns.to_series(), *(column for _, column in table.select_dtypes(exclude="number").items())]
    return pd.concat([each.astype("string") for each in texts]).dropna()
