"""Floats from those columns of a text file that Arrow can cast. Any other column stays text, for `tables` to read."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from piper_automl.tables import cells
from piper_automl.tables.conventions import ColumnFormat, Conventions
from piper_automl.tables.numbers import read_numbers
from piper_automl.tables.value_reader import ValueReader

# A column that has fractions shows its decimal mark within so many cells.
_FIRST_CELLS = 20
# Arrow takes as long to fail on a column as to cast it, so it is tried on this many rows first.
_FIRST_ROWS = 1000
# From this size on, a whole number may be a code whose last digits a float would lose.
_LONG_CODE = 1e15
# This matches a number whose mark cannot be one of thousands.
_DECIMAL_MARK = re.compile(r"\s*-?((0|\d{4,})[.,]\d+|\d+[.,](\d\d?|\d{4,}))([eE]|\s*$)")
_TO_FLOATS = pc.CastOptions(pa.float64())
_MISSING = pa.array(sorted(cells.MISSING_TEXTS))


def typed_frame(
    texts: pa.Table, commas: Mapping[int, bool | None], conventions: Conventions
) -> tuple[pd.DataFrame, Conventions]:
    """Only the columns in `commas` may become floats. It says whether each has a decimal comma, if that is known."""
    names = texts.column_names
    shown: dict[str, bool] = {}
    places: list[int] = []
    matrix = np.empty((len(commas), len(texts)))
    for place, known in commas.items():
        own = _shows_comma(texts[place])
        values = _numbers(texts[place], has_comma=bool(own if known is None else known), shows_mark=own is not None)
        if values is None:
            continue
        matrix[len(places)] = values
        places.append(place)
        if own is not None:
            shown[names[place]] = own
    typed = pd.DataFrame(matrix[: len(places)].T, columns=places, copy=False)
    conventions = replace(conventions, typed_commas=shown)
    # In a European table, 1.200 need not be a fraction.
    unsure = [place for place in places if names[place] not in shown and _has(texts[place], ".")]
    if unsure and (conventions.has_semicolons or ValueReader(_rest(texts, set(places)), conventions).has_commas):
        typed = typed.drop(columns=unsure)
    frame = pd.concat([typed, _rest(texts, set(typed))], axis="columns")
    return frame.sort_index(axis="columns").set_axis(names, axis="columns"), conventions


def _rest(texts: pa.Table, typed: set[int]) -> pd.DataFrame:
    places = [place for place in range(texts.num_columns) if place not in typed]
    return pd.DataFrame({at: pd.arrays.ArrowStringArray(texts[at]) for at in places}, pd.RangeIndex(len(texts)))


def _shows_comma(texts: pa.ChunkedArray) -> bool | None:
    found = (_DECIMAL_MARK.match(texts[row].as_py()) for row in range(min(len(texts), _FIRST_CELLS)))
    return next(("," in each[0] for each in found if each), None)


def _has(texts: pa.ChunkedArray, mark: str) -> bool:
    return bool(pc.any(pc.match_substring(texts, mark)).as_py())


def _numbers(texts: pa.ChunkedArray, has_comma: bool, shows_mark: bool) -> np.ndarray | None:
    """Return None unless all cells are numbers, and also if floats would hide that they may be codes or thousands."""
    if has_comma and _has(texts, "."):
        return None
    numbers = _as_floats(pc.replace_substring(texts, ",", ".") if has_comma else texts)
    if numbers is None or shows_mark:
        return numbers
    is_padded = pc.and_(pc.starts_with(pc.ascii_trim_whitespace(texts), "0"), pa.array(numbers >= 1))
    if pc.any(is_padded).as_py() or (np.abs(numbers) >= _LONG_CODE).any():
        return None
    if _has(texts, ".") and not pc.all(pc.match_substring(texts.filter(~np.isnan(numbers)), ".")).as_py():
        readings = read_numbers(texts.to_pandas(), ColumnFormat())
        return None if readings.defies_custom and not readings.shown else numbers
    return numbers


def _as_floats(texts: pa.ChunkedArray) -> np.ndarray | None:
    """Look for missing values only if the cast fails, since that takes as long as the cast."""
    for tidied in (lambda each: each, _without_missing_values):
        with suppress(pa.ArrowInvalid):
            if len(texts) > _FIRST_ROWS:
                pc.call_function("cast", [tidied(texts[:_FIRST_ROWS])], _TO_FLOATS)
            return pc.call_function("cast", [tidied(texts)], _TO_FLOATS).to_numpy()
    return None


def _without_missing_values(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    texts = pc.ascii_trim_whitespace(texts)
    return pc.if_else(pc.is_in(texts, _MISSING), None, texts)
