"""The table of a workbook, as a spreadsheet program would show it."""

import io
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
from formualizer import recalculate_xlsx_bytes
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, load_workbook
from xlsxwriter.utility import xl_cell_to_rowcol

from piper_automl.errors import PiperError, quoted
from piper_automl.files import memory
from piper_automl.files.titles_and_totals import Grid
from piper_automl.tables import cells

_SAVE_AGAIN = "has formulas that were never calculated. Open it in a spreadsheet program and save it"
# A program that cannot calculate stores no result, or else stores 0 or nothing and asks for a calculation on loading.
_NO_RESULT = rb"f></(\w+:)?c>"
_PLACEHOLDER = rb"f><(\w+:)?v( ?/>|>0?<)"
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_EMPTY_ROWS = rb'rows-repeated="\d{4,}"(?=[^>]*>(\s*<table:table-cell(?![^>]*value)[^>]*/>)*\s*</table:table-row>)'


# A merged range has the row and column of its first cell, and those of its last.
_MergedRange = tuple[tuple[int, int], tuple[int, int]]


@dataclass(frozen=True)
class _Sheet:
    """A sheet's cells, both with their types and as text."""

    values: np.ndarray
    grid: Grid
    merged: Iterable[_MergedRange]


def read_workbook(path: Path, sheet: str | None, needed: Collection[str], may_lack_header: bool) -> pd.DataFrame:
    """Return the table in the named sheet, or else in the one that has the needed columns. Its cells are objects."""
    try:
        book, ods = _opened(path)
        names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        if sheet is not None and sheet not in names:
            raise PiperError(f"{path} has no sheet {sheet!r}. Its sheets are {quoted(names)}")
        sheets = {name: _read_sheet(book, name, ods, path) for name in ([sheet] if sheet else names)}
    except CalamineError as error:
        raise PiperError(f"Cannot read {path} as a table: {error}") from error
    chosen = _sheet_with(needed, sheets, path)
    found = chosen.grid.find(may_lack_header)
    values = chosen.values
    for (top, left), (bottom, right) in chosen.merged:
        # A title, or a heading across the whole table, is no value of the columns that it covers.
        if (found.rows[:1] <= top).any() and right - left + 1 < max(len(found.places), 2):
            values[top : bottom + 1, left : right + 1] = values[top : top + 1, left : left + 1]
    return pd.DataFrame(values[found.rows][:, found.places], columns=found.names, dtype=object)


def _sheet_with(needed: Collection[str], sheets: dict[str, _Sheet], path: Path) -> _Sheet:
    if len(sheets) == 1:
        return next(iter(sheets.values()))
    headers = {name: set(map(cells.folded, sheet.grid.names)) for name, sheet in sheets.items()}
    fitting = [name for name, header in headers.items() if header and header >= set(map(cells.folded, needed))]
    # A cover's title may be the target's name.
    fitting = [name for name in fitting if len(headers[name]) > 1] or fitting
    if len(fitting) > 1:
        raise PiperError(f"Several sheets of {path} could be meant: {quoted(fitting)}. Name one with --sheet")
    if not fitting:
        raise PiperError(f"No sheet of {path} has the columns {quoted(needed)}. --sheet names one of {quoted(sheets)}")
    return sheets[fitting[0]]


def _opened(path: Path) -> tuple[CalamineWorkbook, bytes]:
    """Return the workbook with the results of its formulas, and its XML if it is an OpenDocument file.

    calamine allocates every cell up to the farthest, and aborts the process if memory runs out, so that is checked.
    """
    if not zipfile.is_zipfile(path):
        return load_workbook(path), b""
    with zipfile.ZipFile(path) as archive:
        memory.require_room(path, memory.OBJECTS, size=sum(member.file_size for member in archive.infolist()))
        parts = {name: archive.read(name) for name in archive.namelist()}
    return _opened_ods(path, parts) if "content.xml" in parts else (_opened_xlsx(path, parts), b"")


def _opened_ods(path: Path, parts: dict[str, bytes]) -> tuple[CalamineWorkbook, bytes]:
    """A sheet may end in a million empty rows, which are cut short before calamine allocates them."""
    if re.search(rb"<table:table-cell(?![^>]*value)[^>]*formula=[^>]*/>", parts["content.xml"]):
        raise PiperError(f"{path} {_SAVE_AGAIN}")
    content = re.sub(_ODS_EMPTY_ROWS, b'rows-repeated="100"', parts["content.xml"])
    skipped = re.findall(rb'columns-repeated="(\d{4,})"[^>]*/>\s*<table:table-cell[^>]*value', content)
    rows = content.count(b"<table:table-row")
    memory.require_room(path, memory.OBJECTS, rows=rows, columns=max(map(int, skipped), default=0))
    shortened = io.BytesIO()
    with zipfile.ZipFile(shortened, "w") as archive:
        for name, part in (parts | {"content.xml": content}).items():
            archive.writestr(name, part)
    return load_workbook(io.BytesIO(shortened.getvalue())), content


def _opened_xlsx(path: Path, parts: dict[str, bytes]) -> CalamineWorkbook:
    sheets = [part for name, part in parts.items() if "worksheets/" in name]
    for sheet in sheets:
        if corner := re.search(rb'dimension ref="\w+:([A-Z]+\d+)"', sheet[:2000]):
            last_row, last_column = xl_cell_to_rowcol(corner[1].decode())
            memory.require_room(path, memory.OBJECTS, rows=last_row + 1, columns=last_column + 1)
    signs = [_NO_RESULT, _PLACEHOLDER] if b"fullCalcOnLoad" in parts.get("xl/workbook.xml", b"") else [_NO_RESULT]
    if not any(re.search(sign, sheet) for sign in signs for sheet in sheets):
        return load_workbook(path)
    try:
        calculated = recalculate_xlsx_bytes(path.read_bytes())
    except (OSError, RuntimeError) as error:
        raise PiperError(f"{path} {_SAVE_AGAIN}") from error
    if calculated["summary"]["unknown_functions"]:
        raise PiperError(f"{path} {_SAVE_AGAIN}")
    return load_workbook(io.BytesIO(calculated["bytes"]))


def _read_sheet(book: CalamineWorkbook, name: str, ods: bytes, path: Path) -> _Sheet:
    sheet = book.get_sheet_by_name(name, load_merged_cells=not ods)
    memory.require_room(path, memory.OBJECTS, rows=sheet.total_height, columns=sheet.total_width)
    values = np.array(sheet.to_python(skip_empty_area=False), object, ndmin=2)
    is_filled = values != ""
    values[is_filled] = list(map(_as_in_pandas, values[is_filled]))
    texts = {str(place): pa.array(pd.array(column, "string")) for place, column in enumerate(values.T)}
    merged = _merged_in_ods(ods, name) if ods else sheet.merged_cell_ranges or ()
    return _Sheet(values, Grid(pa.table(texts), path), merged)


def _as_in_pandas(cell: Any) -> Any:
    if type(cell) is float and cell.is_integer():
        return int(cell)
    return datetime(cell.year, cell.month, cell.day) if type(cell) is date else cell


def _merged_in_ods(content: bytes, name: str) -> Iterator[_MergedRange]:
    """calamine knows the merged ranges of every other format."""
    tables = ElementTree.fromstring(content).iter(f"{_ODS}table") if b"-spanned" in content else ()
    top = 0
    for row in (row for table in tables if table.get(f"{_ODS}name") == name for row in table.iter(f"{_ODS}table-row")):
        left = 0
        for cell in row:
            height, width = (int(cell.get(f"{_ODS}number-{axis}-spanned", 1)) for axis in ("rows", "columns"))
            if height * width > 1:
                yield (top, left), (top + height - 1, left + width - 1)
            left += int(cell.get(f"{_ODS}number-columns-repeated", 1))
        top += int(row.get(f"{_ODS}number-rows-repeated", 1))
