"""The way from the graph's inputs, which are the user's columns, to features."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from piper_automl.model.info import ModelInfo
from piper_automl.serving.onnx.categories import GAP, is_one_of, level_codes, stripped
from piper_automl.serving.onnx.dates import calendar, seconds_of
from piper_automl.serving.onnx.inputs import inputs_of, is_one_matrix
from piper_automl.serving.onnx.tensor import Graph, NotPortable, Tensor
from piper_automl.tables import cells
from piper_automl.tables.columns import Column
from piper_automl.tables.dense import clipped, value_features
from piper_automl.tables.features import Features

KINDS = ("number", "category", "moment", "vector")


def features_in(graph: Graph, info: ModelInfo) -> Features:
    columns = info.encoder.columns
    given = [Tensor(graph, each.name, each.dtype, 2 if each.width else 1) for each in inputs_of(info)]
    if is_one_matrix(info):
        places = {name: place for place, name in enumerate(info.schema.columns)}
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


def _codes(column: Column, given: Any) -> Any:
    if column.kind == "category":
        return level_codes(column, given)
    if column.kind == "moment":
        is_gap = is_one_of(given, sorted(cells.GAPS))
        return np.where(is_gap, np.nan, seconds_of(np.where(is_gap, "1970-01-01", stripped(given)), column.name))
    return column.rounded(np.where(np.isfinite(given), given.clip(-cells.LARGEST, cells.LARGEST), np.nan))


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
