"""The graph's inputs, which are the user's columns, and the way from them to features."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from piper_automl import limits
from piper_automl.export.onnx.dates import calendar, seconds_of
from piper_automl.export.onnx.levels import GAP, level_codes, looked_up, stripped
from piper_automl.export.onnx.tensor import Graph, NotPortable, Tensor
from piper_automl.model.model import ModelInfo
from piper_automl.tables import cells
from piper_automl.tables.columns import Column
from piper_automl.tables.dense import clipped, value_features
from piper_automl.tables.features import Features

KINDS = ("number", "category", "moment", "vector")
WHOLE_TABLE = "X"
_MEANINGS = {
    "number": "A number. NaN is a gap",
    "category": "A level, as text. An empty text is a gap",
    "moment": "A date in ISO 8601 and UTC, such as 2020-12-31 or 2020-12-31 23:59:00. An empty text is a gap",
    "vector": "A row of numbers. NaN is a gap",
}


@dataclass(frozen=True)
class Input:
    """`width` is that of its second axis, if it has one."""

    name: str
    dtype: type
    width: int | None
    meaning: str


def inputs_of(info: ModelInfo) -> list[Input]:
    """One for each column in use. A table of numbers that had no names stays one matrix."""
    columns = info.encoder.columns
    if _is_one_matrix(info):
        return [Input(WHOLE_TABLE, float, len(info.columns), "The rows. NaN is a gap")]
    dtypes = {"number": float, "vector": float}
    return [
        Input(each.name or "(unnamed)", dtypes.get(each.kind, object), len(each.medians) or None, _MEANINGS[each.kind])
        for each in columns
    ]


def fed(info: ModelInfo, frame: pd.DataFrame) -> dict[str, np.ndarray]:
    """Made-up rows as the graph takes them."""
    if _is_one_matrix(info):
        return {WHOLE_TABLE: frame.reindex(columns=info.columns).to_numpy(float)}

    def values(given: Input, column: pd.Series) -> np.ndarray:
        if given.width:
            return np.array([cell or [np.nan] * given.width for cell in column], float)
        return column.to_numpy(float) if given.dtype is float else column.fillna("").to_numpy(object)

    return {each.name: values(each, frame.iloc[:, place]) for place, each in enumerate(inputs_of(info))}


def features_in(graph: Graph, info: ModelInfo) -> Features:
    columns = info.encoder.columns
    given = [Tensor(graph, each.name, each.dtype, 2 if each.width else 1) for each in inputs_of(info)]
    if _is_one_matrix(info):
        places = {name: place for place, name in enumerate(info.columns)}
        given = [given[0][:, places[column.name]] for column in columns]
    codes = {column.name: _codes(column, tensor) for column, tensor in zip(columns, given, strict=True)}
    by_name = {column.name: column for column in columns}

    def read(name: str, view: str) -> Any:
        if by_name[name].has_more_in_cells:
            raise NotPortable(f"it knows the rare levels of {name!r} only by their hashes")
        value_range = by_name[name].range
        return value_range.without_placeholders(codes[name]) if value_range else codes[name]

    dense = np.hstack([part for column in columns for part in _dense(column, codes[column.name])])
    return Features(dense, info.encoder.blocks, read)


def _is_one_matrix(info: ModelInfo) -> bool:
    is_of_numbers = all(column.kind == "number" for column in info.encoder.columns)
    return not info.columns_are_named and is_of_numbers and len(info.columns) <= limits.COLUMNS


def _codes(column: Column, given: Any) -> Any:
    if column.kind == "category":
        return level_codes(column, given)
    if column.kind == "moment":
        is_gap = looked_up(texts := stripped(given), sorted(cells.GAPS), np.ones(len(cells.GAPS)), 0) > 0
        return np.where(is_gap, np.nan, seconds_of(np.where(is_gap, "1970-01-01", texts)))
    return np.where(np.isfinite(given), given.clip(-cells.LARGEST, cells.LARGEST), np.nan)


def _dense(column: Column, codes: Any) -> Iterator[Any]:
    if column.kind == "category":
        is_gap = codes == GAP
        yield (np.where(is_gap, column.fill, codes)[:, None] == np.arange(column.value_width)).cast(float)
    elif column.kind == "vector":
        is_gap = np.isnan(codes[:, 0])
        yield clipped(column, np.where(np.isnan(codes), column.medians, codes))
    else:
        is_gap = np.isnan(codes)
        yield from value_features(column, codes, calendar)
    if column.marks_gaps:
        yield is_gap.cast(float)
