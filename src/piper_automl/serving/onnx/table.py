"""The way from the graph's inputs, which are the user's columns, to the features that the first steps read."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from piper_automl.model.info import ModelInfo
from piper_automl.operators.generators.lookup import Lookup
from piper_automl.operators.graph_features import GraphFeatures, SparseRows
from piper_automl.problems.prediction_intervals import CodesByColumn
from piper_automl.serving.onnx.categories import MISSING, category_codes
from piper_automl.serving.onnx.cells import CellsInOnnx
from piper_automl.serving.onnx.dates import calendar, seconds_of
from piper_automl.serving.onnx.inputs import inputs_of, is_one_matrix, is_sparse_matrix
from piper_automl.serving.onnx.texts import is_one_of, stripped
from piper_automl.tables.cells import LARGEST, MISSING_TEXTS
from piper_automl.tables.columns import Column
from piper_automl.tables.features import Kind, View
from piper_automl.tables.matrix_layout import clipped, value_features
from piper_automl.tables.sparse import OTHER_COLUMNS
from piper_automl.utils.onnx_graph.ragged import Ragged
from piper_automl.utils.onnx_graph.tensor import Graph, Tensor


def features_and_codes_in(graph: Graph, info: ModelInfo) -> tuple[GraphFeatures, CodesByColumn]:
    columns = {column.name: column for column in info.encoder.columns}
    given = _given_columns(graph, info)
    cells = CellsInOnnx(info.encoder.columns, given)
    codes = {name: _codes(column, given[name]) for name, column in columns.items()}

    @cache
    def read(name: str, view: View) -> Any:
        column = columns[name]
        if view == "texts":
            return cells.texts[name]
        if column.kind == Kind.TEXT:
            return cells.hashes(name)
        if column.kind == Kind.CATEGORY and column.has_more_in_cells:
            return np.where(codes[name] == len(column.levels), cells.hashes(name), codes[name])
        return column.range.without_placeholders(codes[name]) if column.range else codes[name]

    tensors = tuple(np.hstack(list(_dense_columns(each, codes[name], cells))) for name, each in columns.items())
    return GraphFeatures(info.encoder.blocks, tensors, read=read), codes


def _given_columns(graph: Graph, info: ModelInfo) -> dict[str, Any]:
    names = [column.name for column in info.encoder.columns]
    inputs = [Tensor(graph, each.name, each.dtype, 2 if each.width else 1) for each in inputs_of(info)]
    if is_sparse_matrix(info):
        positions, values = inputs
        dense = [name for name in names if name != OTHER_COLUMNS]
        entries = Ragged.of_matrix(values, ~(values == 0))
        places = Lookup(np.array(dense, np.int64)).positions(Ragged.of_matrix(positions, ~(values == 0)).values)
        matrix = entries.matrix(places + 1, len(dense) + 1)
        packed = SparseRows(positions, values, len(info.schema.columns))
        return {name: matrix[:, place] for place, name in enumerate(dense, start=1)} | {OTHER_COLUMNS: packed}
    if is_one_matrix(info):
        places = {name: place for place, name in enumerate(info.schema.columns)}
        return {name: inputs[0][:, places[name]] for name in names}
    return dict(zip(names, inputs, strict=True))


def _codes(column: Column, given: Any) -> Any:
    if column.kind == Kind.CATEGORY:
        return category_codes(column, given)
    if column.kind == Kind.TEXT:
        return given
    if column.kind == Kind.DATE:
        is_missing = is_one_of(given, sorted(MISSING_TEXTS))
        seconds = seconds_of(np.where(is_missing, "1970-01-01", stripped(given)), column.name)
        return np.where(is_missing, np.nan, seconds)
    if column.kind == Kind.ENTRIES:
        return replace(given, values=_within_bounds(given.values, 0).astype(np.float32))
    if column.direction:  # Under a constraint, infinity lies beyond every number.
        return column.rounded(np.where(np.isnan(given), np.nan, given.clip(-LARGEST, LARGEST)))
    return column.rounded(_within_bounds(given, np.nan))


def _within_bounds(numbers: Any, if_not_finite: float) -> Any:
    return np.where(np.isfinite(numbers), numbers.clip(-LARGEST, LARGEST), if_not_finite)


def _dense_columns(column: Column, codes: Any, cells: CellsInOnnx) -> Iterator[Any]:
    if column.kind == Kind.CATEGORY:
        is_missing = codes == MISSING
        yield (np.where(is_missing, column.fill, codes)[:, None] == np.arange(column.value_width)).cast(float)
    elif column.kind == Kind.TEXT:
        lengths, words = cells.length_and_words(column.name)
        is_missing = lengths == 0
        yield np.where(is_missing, column.fill, np.log(lengths.cast(float)))
        yield words
    elif column.kind == Kind.ENTRIES:
        yield np.log1p((~(codes.values == 0)).cast(float).sum(axis=1))
        return
    elif column.kind == Kind.VECTOR:
        is_missing = np.isnan(codes[:, 0])
        yield clipped(column, np.where(np.isnan(codes), column.medians, codes))
    else:
        is_missing = np.isnan(codes)
        yield from value_features(column, codes, calendar)
    if column.marks_gaps:
        yield is_missing.cast(float)
