"""Finding the sheet of a workbook that holds the table."""

import re
import zipfile
from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa

from piper_automl import limits
from piper_automl.errors import PiperError, quoted
from piper_automl.tables import cells
from piper_automl.tables.grid import Grid


def read_sheet(path: Path, sheet: str | None, needed: Collection[str]) -> tuple[pd.DataFrame, Grid]:
    """The cells of the named sheet, or else of the one that has the needed columns, with their types and as text."""
    if zipfile.is_zipfile(path):
        _require_small_workbook(path)
    with pd.ExcelFile(path, engine="calamine") as book:
        names, wanted = book.sheet_names, set(map(cells.folded, needed))
        if sheet is not None and sheet not in names:
            raise PiperError(f"{path} has no sheet {sheet!r}. Its sheets are {quoted(names)}")
        if sheet is not None or len(names) == 1:
            return _cells_of(book, sheet or names[0], path)
        sheets = ((name, _cells_of(book, name, path)) for name in names)
        fitting = {
            name: each for name, each in sheets if each[1].names and wanted <= set(map(cells.folded, each[1].names))
        }
    # A cover's title may be the target's name.
    fitting = {name: each for name, each in fitting.items() if len(each[1].names) > 1} or fitting
    if len(fitting) > 1:
        raise PiperError(f"Several sheets of {path} could be meant: {quoted(fitting)}. Name one with --sheet")
    if not fitting:
        raise PiperError(f"No sheet of {path} has the columns {quoted(needed)}. --sheet names one of {quoted(names)}")
    return fitting.popitem()[1]


def _cells_of(book: pd.ExcelFile, sheet: str, path: Path) -> tuple[pd.DataFrame, Grid]:
    typed = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False)
    texts = {str(place): pa.array(column.astype("string").fillna("")) for place, column in typed.items()}
    return typed, Grid(pa.table(texts), path)


def _require_small_workbook(path: Path) -> None:
    """One stray cell far from the table makes the reader fill all the space between."""
    with zipfile.ZipFile(path) as archive:
        limits.require_table(path, 0, 0, limits.OBJECTS, sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            with archive.open(name) as part:
                corner = re.search(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d+)"', part.read(2000))
            if corner:
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                limits.require_table(path, int(corner[2]), columns, limits.OBJECTS, archive.getinfo(name).file_size)
