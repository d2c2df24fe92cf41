"""The graph's inputs, and the words in which the file says what each one takes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from piper_automl.model.info import ModelInfo
from piper_automl.model.model import Model
from piper_automl.tables.columns import Column
from piper_automl.tables.features import Kind
from piper_automl.tables.numbers import DURATION
from piper_automl.tables.sparse import OTHER_COLUMNS, with_columns
from piper_automl.tables.synthetic_rows import as_cells, synthetic_codes
from piper_automl.utils import limits

WHOLE_TABLE = "X"
_CATEGORY = (
    "A category, as text. Letter case, spacing, full-width forms and composed or decomposed accents make no "
    "difference, unless two known categories differ only so. Give other signs that stand for letters or digits, such "
    "as ligatures, in Unicode's form NFKC, and a number in plain decimals. An unknown text is a new category, and an "
    "empty one is a missing value"
)
_TEXT = "Free text, as it is. An empty text is a missing value"
_ENTRIES = {
    "X_columns": (np.int64, "The columns of each row's entries, counted from 0. No column may occur twice in a row"),
    "X_values": (float, "The values of those entries. Fill shorter rows up with the value 0, in any column"),
}
_DATE = (
    "A date as text in ISO 8601 and UTC, such as 2020-12-31 or 2020-12-31 23:59:00, however the training rows wrote "
    "it. An empty text is a missing value. Any other text, or a date that does not exist, makes the run fail"
)
_NUMBERS = {
    "percentage": "A percentage as a fraction: 12.5% is 0.125",
    "truth value": "1 for true and 0 for false",
    "plain": "A number on the scale of the training rows, without a currency sign or separators: $1,200.50 is 1200.5",
    # Models of format 5 and earlier did not record how a number was written.
    None: "A number without a currency sign or separators. A percentage is a fraction (12.5% is 0.125), and true is 1",
}


@dataclass(frozen=True)
class Input:
    """`width` is the size or the name of any second axis. `facts` say what it takes, in JSON's types."""

    name: str
    dtype: type
    width: int | str | None
    facts: dict[str, Any]


def inputs_of(info: ModelInfo) -> list[Input]:
    """There is one input for each column in use. But a table of numbers that had no names stays one matrix."""
    columns = info.encoder.columns
    if is_sparse_matrix(info):
        return [Input(name, dtype, "entries", {"description": words}) for name, (dtype, words) in _ENTRIES.items()]
    if is_one_matrix(info):
        description = (
            f"The rows, with all {len(info.schema.columns)} columns in their order at fit, as `columns` describes"
        )
        facts = {"description": description, "columns": {each.name: _facts_of(each) for each in columns}}
        return [Input(WHOLE_TABLE, float, len(info.schema.columns), facts)]
    dtypes = {Kind.NUMBER: float, Kind.VECTOR: float}
    return [
        Input(each.name or "(unnamed)", dtypes.get(each.kind, object), len(each.medians) or None, _facts_of(each))
        for each in columns
    ]


def rows_to_check(model: Model, count: int) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Return synthetic rows, as the model takes them and as its graph does."""
    info = model.info
    frame = as_cells(info.encoder, synthetic_codes(info.encoder, model.summary, count))
    if is_sparse_matrix(info):
        dense = frame.drop(columns=OTHER_COLUMNS)
        values = dense.to_numpy(float)
        columns = np.tile(np.array(dense.columns, np.int64), (count, 1))
        entries = values.ravel(), columns.ravel(), np.arange(count + 1) * dense.shape[1]
        matrix = csr_array(entries, (count, len(info.schema.columns)))
        return with_columns(matrix, list(frame.columns)), dict(zip(_ENTRIES, (columns, values), strict=True))
    if is_one_matrix(info):
        return frame, {WHOLE_TABLE: frame.reindex(columns=info.schema.columns).to_numpy(float)}

    def values_of(given: Input, column: pd.Series) -> np.ndarray:
        if isinstance(given.width, int):
            return np.array([cell or [np.nan] * given.width for cell in column], float)
        return column.to_numpy(float) if given.dtype is float else column.fillna("").to_numpy(object)

    return frame, {each.name: values_of(each, frame.iloc[:, place]) for place, each in enumerate(inputs_of(info))}


def is_sparse_matrix(info: ModelInfo) -> bool:
    """Whether the table was a sparse matrix with too many columns to be dense."""
    return any(column.kind == Kind.ENTRIES for column in info.encoder.columns)


def is_one_matrix(info: ModelInfo) -> bool:
    is_of_numbers = all(column.kind == Kind.NUMBER for column in info.encoder.columns)
    return not info.schema.has_names and is_of_numbers and len(info.schema.columns) <= limits.COLUMNS


def _facts_of(column: Column) -> dict[str, Any]:
    if column.kind == Kind.CATEGORY:
        return {"description": _CATEGORY, "categories": list(column.levels)}
    if column.kind == Kind.TEXT:
        return {"description": _TEXT}
    if column.kind == Kind.DATE:
        return {"description": _DATE}
    unit = column.spelling.unit
    if column.kind == Kind.VECTOR:
        what = f"A row of {len(column.medians)} numbers"
    elif unit == DURATION:
        what = "A duration in seconds: 1:30:00 is 5400, and a day is 86400"
        unit = "seconds"
    elif unit:
        what = f"A number in {unit}: 12.5 {unit} is 12.5"
    else:
        what = _NUMBERS[column.notation]
        unit = "fraction" if column.notation == "percentage" else None
    usual = [column.range.low, column.range.high] if column.range else None
    return {"description": f"{what}. NaN is a missing value", "unit": unit, "training_range": usual}
