"""Reading the table of a workbook as a spreadsheet program would show it."""

import io
import re
import zipfile
from collections.abc import Collection, Iterator
from datetime import date, datetime
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pyarrow as pa
from formualizer import recalculate_xlsx_bytes
from python_calamine import CalamineWorkbook, SheetTypeEnum, load_workbook
from xlsxwriter.utility import xl_cell_to_rowcol

from piper_automl.errors import PiperError, quoted
from piper_automl.files import memory
from piper_automl.files.grid import Grid
from piper_automl.tables import cells

_SAVE_AGAIN = "has formulas that were never calculated. Open it in a spreadsheet program and save it"
# A program that cannot calculate stores no result, or else stores 0 or nothing and asks for a calculation on loading.
_NO_RESULT, _PLACEHOLDER = rb"f></(\w+:)?c>", rb"f><(\w+:)?v( ?/>|>0?<)"
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_EMPTY_ROWS = rb'rows-repeated="\d{4,}"(?=[^>]*>(\s*<table:table-cell(?![^>]*value)[^>]*/>)*\s*</table:table-row>)'


def read_workbook(path: Path, sheet: str | None, needed: Collection[str], may_lack_header: bool) -> pd.DataFrame:
    """The table in the named sheet, or else in the one that has the needed columns. Its cells are objects."""
    book, ods = _opened(path)
    names = [each.name for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
    if sheet is not None and sheet not in names:
        raise PiperError(f"{path} has no sheet {sheet!r}. Its sheets are {quoted(names)}")
    sheets = {name: _cells_of(book, name, ods, path) for name in ([sheet] if sheet else names)}
    if len(sheets) != 1:
        headers = {name: set(map(cells.folded, grid.names)) for name, (_, grid, _) in sheets.items()}
        fitting = [name for name, header in headers.items() if header and header >= set(map(cells.folded, needed))]
        # A cover's title may be the target's name.
        fitting = [name for name in fitting if len(headers[name]) > 1] or fitting
        if len(fitting) > 1:
            raise PiperError(f"Several sheets of {path} could be meant: {quoted(fitting)}. Name one with --sheet")
        if not fitting:
            raise PiperError(
                f"No sheet of {path} has the columns {quoted(needed)}. --sheet names one of {quoted(names)}"
            )
    values, grid, merges = sheets[fitting[0]] if len(sheets) > 1 else sheets.popitem()[1]
    found = grid.find(may_lack_header)
    for (top, left), (bottom, right) in merges:
        # A title, or a heading across the whole table, is no value of the columns that it covers.
        if (found.rows[:1] <= top).any() and right - left + 1 < max(len(found.places), 2):
            values[top : bottom + 1, left : right + 1] = values[top : top + 1, left : left + 1]
    return pd.DataFrame(values[found.rows][:, found.places], columns=found.names, dtype=object)


def _opened(path: Path) -> tuple[CalamineWorkbook, bytes]:
    """The workbook with the results of its formulas, and its XML if it is an OpenDocument file.

    calamine allocates every cell up to the farthest, and aborts the process if memory runs out, so that is checked.
    """
    if not zipfile.is_zipfile(path):
        return load_workbook(path), b""
    with zipfile.ZipFile(path) as archive:
        memory.require_room(path, memory.OBJECTS, size=sum(member.file_size for member in archive.infolist()))
        parts = {name: archive.read(name) for name in archive.namelist()}
    if "content.xml" in parts:
        if re.search(rb"<table:table-cell(?![^>]*value)[^>]*formula=[^>]*/>", parts["content.xml"]):
            raise PiperError(f"{path} {_SAVE_AGAIN}")
        parts["content.xml"] = ods = re.sub(_ODS_EMPTY_ROWS, b'rows-repeated="100"', parts["content.xml"])
        skipped = re.findall(rb'columns-repeated="(\d{4,})"[^>]*/>\s*<table:table-cell[^>]*value', ods)
        memory.require_room(
            path, memory.OBJECTS, rows=ods.count(b"<table:table-row"), columns=max(map(int, skipped), default=0)
        )
        with zipfile.ZipFile(shortened := io.BytesIO(), "w") as archive:
            for name, part in parts.items():
                archive.writestr(name, part)
        return load_workbook(io.BytesIO(shortened.getvalue())), ods
    sheets = [part for name, part in parts.items() if "worksheets/" in name]
    for corner in filter(None, (re.search(rb'dimension ref="\w+:([A-Z]+\d+)"', part[:2000]) for part in sheets)):
        last_row, last_column = xl_cell_to_rowcol(corner[1].decode())
        memory.require_room(path, memory.OBJECTS, rows=last_row + 1, columns=last_column + 1)
    signs = [_NO_RESULT, _PLACEHOLDER] if b"fullCalcOnLoad" in parts.get("xl/workbook.xml", b"") else [_NO_RESULT]
    if not any(re.search(sign, part) for sign in signs for part in sheets):
        return load_workbook(path), b""
    try:
        calculated = recalculate_xlsx_bytes(path.read_bytes())
    except (OSError, RuntimeError) as error:
        raise PiperError(f"{path} {_SAVE_AGAIN}") from error
    if calculated["summary"]["unknown_functions"]:
        raise PiperError(f"{path} {_SAVE_AGAIN}")
    return load_workbook(io.BytesIO(calculated["bytes"])), b""


def _cells_of(book: CalamineWorkbook, name: str, ods: bytes, path: Path) -> tuple[np.ndarray, Grid, Any]:
    """A sheet's cells with their types and as text, and the first and last cell of each merged range."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=not ods)
    memory.require_room(path, memory.OBJECTS, rows=sheet.total_height, columns=sheet.total_width)
    values = np.array(sheet.to_python(skip_empty_area=False), object, ndmin=2)
    is_filled = values != ""
    values[is_filled] = list(map(_as_in_pandas, values[is_filled]))
    texts = {str(place): pa.array(pd.array(column, "string")) for place, column in enumerate(values.T)}
    return values, Grid(pa.table(texts), path), _merges_in_ods(ods, name) if ods else sheet.merged_cell_ranges


def _as_in_pandas(cell: Any) -> Any:
    if type(cell) is float and cell.is_integer():
        return int(cell)
    return datetime(cell.year, cell.month, cell.day) if type(cell) is date else cell


def _merges_in_ods(content: bytes, name: str) -> Iterator[tuple[tuple[int, int], tuple[int, int]]]:
    """calamine knows the merged ranges of every other format."""
    tables, top = ElementTree.fromstring(content).iter(f"{_ODS}table") if b"-spanned" in content else (), 0
    for row in (row for table in tables if table.get(f"{_ODS}name") == name for row in table.iter(f"{_ODS}table-row")):
        left = 0
        for cell in row:
            height, width = (int(cell.get(f"{_ODS}number-{axis}-spanned", 1)) for axis in ("rows", "columns"))
            if height * width > 1:
                yield (top, left), (top + height - 1, left + width - 1)
            left += int(cell.get(f"{_ODS}number-columns-repeated", 1))
        top += int(row.get(f"{_ODS}number-rows-repeated", 1))
