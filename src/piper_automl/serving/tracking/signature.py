"""What a logged model takes and gives, and a synthetic example of a request."""

from typing import Any

import numpy as np
import pandas as pd

from piper_automl.model.info import ModelInfo
from piper_automl.model.model import Model
from piper_automl.problems.classification import Classification
from piper_automl.tables.features import Kind
from piper_automl.tables.synthetic_rows import as_cells, synthetic_codes

PROBA, INTERVAL, QUANTILES = "proba", "interval", "quantiles"
REASONS, ADVERSE, LABEL = "reasons", "adverse", "label"
# An example has the synthetic rows with the fewest missing values.
_ROWS_OF_AN_EXAMPLE = 3
_ROWS_TO_CHOOSE_FROM = 30
# A table with more columns is in practice a sparse matrix, which no signature or example can describe.
_MOST_COLUMNS = 5000


def signature_of(info: ModelInfo) -> Any:
    """A column may have any type. Under `double`, MLflow would refuse whole numbers, and under `string` a category."""
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec

    inputs: list[Any]
    if info.schema.has_names:
        in_use = {column.name for column in info.encoder.columns}
        inputs = [
            ColSpec(AnyType(), name, required=name in in_use) for name in info.schema.columns if name or name in in_use
        ]
    else:
        inputs = [ColSpec(AnyType()) for _ in info.schema.columns] if _fits_a_frame(info) else []
    if isinstance(info.problem, Classification):
        answer = np.array(info.problem.classes.tolist()).dtype.type
        options = [ParamSpec(PROBA, "boolean", False), ParamSpec(LABEL, "string", "")]
    else:
        answer = np.float64
        options = [ParamSpec(INTERVAL, "double", 0.0), ParamSpec(QUANTILES, "double", [], (-1,))]
    options += [ParamSpec(REASONS, "long", 0), ParamSpec(ADVERSE, "boolean", False)]
    # MLflow takes a column with an empty name for one that has none.
    is_expressible = inputs and "" not in (each.name for each in inputs)
    outputs = Schema([TensorSpec(np.dtype(answer), (-1,))])
    return ModelSignature(Schema(inputs) if is_expressible else None, outputs, ParamSchema(options))


def example_of(model: Model) -> pd.DataFrame | None:
    """Draw a few rows from the columns' summaries. Each categorical column has its commonest value."""
    info = model.info
    if not _fits_a_frame(info):
        return None
    codes = synthetic_codes(info.encoder, model.summary, _ROWS_TO_CHOOSE_FROM)
    # A rare category may be one person's name.
    is_category = np.repeat(
        [each.kind == Kind.CATEGORY for each in info.encoder.columns], np.diff(info.encoder.code_edges)
    )
    codes[:, is_category] = 0
    frame = as_cells(info.encoder, codes[np.argsort(np.isnan(codes).sum(axis=1), kind="stable")[:_ROWS_OF_AN_EXAMPLE]])
    if info.schema.has_names:
        return frame
    return frame.reindex(columns=info.schema.columns, fill_value=0.0).set_axis(
        range(len(info.schema.columns)), axis="columns"
    )


def _fits_a_frame(info: ModelInfo) -> bool:
    return len(info.schema.columns) <= _MOST_COLUMNS and all(
        column.kind != Kind.ENTRIES for column in info.encoder.columns
    )
