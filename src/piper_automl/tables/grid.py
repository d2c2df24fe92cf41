"""Finding the table among the cells of a sheet or a text file: below a title, above notes, and between empty rows."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import mode

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, warn

_MOST_TITLE_ROWS = 50
_TOTAL = r"(?i)(grand )?(totals?|sum):?"


def table_in(grid: pd.DataFrame, path: Path, field_counts: Sequence[int] = ()) -> pd.DataFrame:
    """An empty cell is "". `field_counts` says how many fields the first lines of a text file have."""
    filled = np.column_stack([_is_filled(column) for _, column in grid.items()] or [np.zeros(len(grid), bool)])
    if not filled.any():
        raise PiperError(f"Cannot read {path} as a table: it is empty")
    in_use = filled.any(axis=0)
    grid, filled, places = grid.loc[:, in_use], filled[:, in_use], np.flatnonzero(in_use)
    usual_width = max(mode([count for count in field_counts if count > 1] or [math.inf]), places[0] + 1)
    is_empty, is_remark = filled.sum(axis=1) == 0, _are_remarks(filled[:, places < usual_width])
    header = int(np.argmin((is_empty | is_remark)[:_MOST_TITLE_ROWS]))
    if is_remark[:header].any():
        warn(f"Reading {path} from row {header + 1}, since what stands above looks like a title")
    is_data = np.arange(len(grid)) > header
    if header < len(field_counts) and (beyond := filled[:, places >= field_counts[header]].any(axis=1) & is_data).any():
        raise PiperError(f"In {path}, line {beyond.argmax() + 1} has more fields than the header has names")
    # With one column, an empty row is a row with a gap.
    if len(places) > 1:
        is_data &= ~_notes(is_empty, is_remark, path) & ~_repeats(grid, header)
        if len(rows := np.flatnonzero(is_data & ~is_empty)) > 1 and _is_total(grid.iloc[rows[-1]][filled[rows[-1]]]):
            warn(f"Leaving out row {rows[-1] + 1} of {path}, which looks like a row of totals")
            is_data[rows[-1]] = False
        inside = np.flatnonzero(is_data & ~is_empty)
        if len(inside) and (count := is_empty[inside[0] : inside[-1]].sum()):
            warn(f"Leaving out the empty rows of {path}, {count} in all")
        is_data &= ~is_empty
    names = [str(name).strip() or f"Unnamed: {place}" for place, name in zip(places, grid.iloc[header], strict=True)]
    return grid[is_data].set_axis(names, axis="columns")


def _is_filled(column: pd.Series) -> np.ndarray:
    return column.astype("string").str.strip().fillna("").ne("").to_numpy(bool)


def _are_remarks(filled: np.ndarray) -> np.ndarray:
    """Rows that fill at most half of the columns, and not the last."""
    counts = filled.sum(axis=1)
    return (counts > 0) & (counts <= filled.shape[1] / 2) & ~filled[:, -1]


def _notes(is_empty: np.ndarray, is_remark: np.ndarray, path: Path) -> np.ndarray:
    """Remarks that an empty row parts from the end of the table."""
    is_after_table = np.logical_and.accumulate((is_empty | is_remark)[::-1])[::-1]
    is_note = is_remark & np.logical_or.accumulate(is_after_table & is_empty)
    if is_note.any():
        warn(f"Reading {path} up to row {is_note.argmax()}, since what stands below looks like a note")
    return is_note


def _is_total(cells: pd.Series) -> bool:
    """A word for it, and then numbers alone."""
    return bool(re.fullmatch(_TOTAL, str(cells.iloc[0]).strip())) and all(
        re.search(r"\d", str(c)) for c in cells.iloc[1:]
    )


def _repeats(grid: pd.DataFrame, header: int) -> np.ndarray:
    """The header once more, as where files were joined. A header of numbers may equal a row by chance."""
    names, repeats = grid.iloc[header], np.zeros(len(grid), bool)
    if any(str(name)[:1].isalpha() for name in names):
        alike = np.flatnonzero((grid.iloc[:, 0] == names.iloc[0]).fillna(False))
        repeats[alike] = (grid.iloc[alike] == names).all(axis="columns")
    return repeats
