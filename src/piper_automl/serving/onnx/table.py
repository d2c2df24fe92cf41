"""The way from the graph's inputs, which are the user's columns, to the features that the first steps read."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from piper_automl.model.info import ModelInfo
from piper_automl.operators.graph_features import GraphFeatures
from piper_automl.serving.onnx.categories import MISSING, category_codes
from piper_automl.serving.onnx.dates import calendar, seconds_of
from piper_automl.serving.onnx.inputs import inputs_of, is_one_matrix
from piper_automl.serving.onnx.texts import is_one_of, stripped
from piper_automl.tables import cells
from piper_automl.tables.columns import Column
from piper_automl.tables.features import Kind
from piper_automl.tables.matrix_layout import clipped, value_features
from piper_automl.utils.onnx_graph.tensor import Graph, NotPortable, Tensor

PORTABLE_KINDS = (Kind.NUMBER, Kind.CATEGORY, Kind.DATE, Kind.VECTOR)


def features_in(graph: Graph, info: ModelInfo) -> GraphFeatures:
    columns = {column.name: column for column in info.encoder.columns}
    inputs = [Tensor(graph, each.name, each.dtype, 2 if each.width else 1) for each in inputs_of(info)]
    if is_one_matrix(info):
        places = {name: place for place, name in enumerate(info.schema.columns)}
        inputs = [inputs[0][:, places[name]] for name in columns]
    codes = {name: _codes(columns[name], tensor) for name, tensor in zip(columns, inputs, strict=True)}

    def read_values(name: str) -> Any:
        if columns[name].has_more_in_cells:
            raise NotPortable(f"it knows the rare categories of {name!r} only by their hashes")
        value_range = columns[name].range
        return value_range.without_placeholders(codes[name]) if value_range else codes[name]

    tensors = tuple(np.hstack(list(_dense_columns(column, codes[name]))) for name, column in columns.items())
    return GraphFeatures(info.encoder.blocks, tensors, read_values=read_values)


def _codes(column: Column, given: Any) -> Any:
    if column.kind == Kind.CATEGORY:
        return category_codes(column, given)
    if column.kind == Kind.DATE:
        is_missing = is_one_of(given, sorted(cells.MISSING_TEXTS))
        seconds = seconds_of(np.where(is_missing, "1970-01-01", stripped(given)), column.name)
        return np.where(is_missing, np.nan, seconds)
    return column.rounded(np.where(np.isfinite(given), given.clip(-cells.LARGEST, cells.LARGEST), np.nan))


def _dense_columns(column: Column, codes: Any) -> Iterator[Any]:
    if column.kind == Kind.CATEGORY:
        is_missing = codes == MISSING
        yield (np.where(is_missing, column.fill, codes)[:, None] == np.arange(column.value_width)).cast(float)
    elif column.kind == Kind.VECTOR:
        is_missing = np.isnan(codes[:, 0])
        yield clipped(column, np.where(np.isnan(codes), column.medians, codes))
    else:
        is_missing = np.isnan(codes)
        yield from value_features(column, codes, calendar)
    if column.marks_gaps:
        yield is_missing.cast(float)
