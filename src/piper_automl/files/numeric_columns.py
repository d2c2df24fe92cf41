"""Letting Arrow type a text file's plain columns of numbers. It gives what the encoder would, many times sooner."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from piper_automl.tables import cells
from piper_automl.tables.conventions import Conventions, Spelling
from piper_automl.tables.numbers import read_numbers
from piper_automl.tables.values import Reader

_FIRST_CELLS, _FIRST_ROWS = 20, 1000
# A mark that cannot be one of thousands.
_DECIMAL_MARK = re.compile(r"\s*-?((0|\d{4,})[.,]\d+|\d+[.,](\d\d?|\d{4,}))([eE]|\s*$)")
_TO_FLOATS = pc.CastOptions(pa.float64())
_GAPS = pa.array(sorted(cells.GAPS))


def typed_frame(
    texts: pa.Table, commas: Mapping[int, bool | None], conventions: Conventions
) -> tuple[pd.DataFrame, Conventions]:
    """Only the columns in `commas` may be typed. It says whether each has a decimal comma, if that is known."""
    shown: dict[str, bool] = {}
    places: list[int] = []
    matrix, names = np.empty((len(commas), len(texts))), texts.column_names
    for place, known in commas.items():
        own = _shows_comma(column := texts[place])
        if (values := _numbers(column, bool(own if known is None else known), is_sure=own is not None)) is not None:
            matrix[len(places)] = values
            places.append(place)
            shown |= {} if own is None else {names[place]: own}
    typed = pd.DataFrame(matrix[: len(places)].T, None, places, copy=False)
    conventions = replace(conventions, typed_commas=shown)
    if conventions.has_semicolons or Reader(_rest(texts, set(places)), conventions).has_commas:  # Is 1.200 a fraction?
        typed = typed.drop(columns=[at for at in places if names[at] not in shown and _has(texts[at], ".")])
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


def _numbers(texts: pa.ChunkedArray, has_comma: bool, is_sure: bool) -> np.ndarray | None:
    """None also where the floats would hide from the encoder that the cells may be codes, or thousands."""
    if has_comma and _has(texts, "."):
        return None
    numbers = _as_floats(pc.replace_substring(texts, ",", ".") if has_comma else texts)
    if numbers is None or is_sure:
        return numbers
    is_padded = pc.and_(pc.starts_with(pc.ascii_trim_whitespace(texts), "0"), pa.array(numbers >= 1))
    if pc.any(is_padded).as_py() or (np.abs(numbers) >= 1e15).any():
        return None
    if _has(texts, ".") and not pc.all(pc.match_substring(texts.filter(~np.isnan(numbers)), ".")).as_py():
        readings = read_numbers(texts.to_pandas(), Spelling())
        return None if readings.defies_custom and not readings.shown else numbers
    return numbers


def _as_floats(texts: pa.ChunkedArray) -> np.ndarray | None:
    """The quickest way is tried first. Arrow is slow to fail, so each way begins with the start of a long column."""
    for tidied in (lambda each: each, _without_empty_cells, _without_gaps):
        with suppress(pa.ArrowInvalid):
            if len(texts) > _FIRST_ROWS:
                pc.call_function("cast", [tidied(texts[:_FIRST_ROWS])], _TO_FLOATS)
            return pc.call_function("cast", [tidied(texts)], _TO_FLOATS).to_numpy()
    return None


def _without_empty_cells(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.equal(pc.binary_length(texts), 0), None, texts)


def _without_gaps(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    texts = pc.ascii_trim_whitespace(texts)
    return pc.if_else(pc.is_in(texts, _GAPS), None, texts)
