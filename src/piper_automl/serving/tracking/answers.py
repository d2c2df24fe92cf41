"""Answering a request to a logged model."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, require_integer
from piper_automl.insights.explanations import Explainer, check_adverse_class
from piper_automl.model.model import Model
from piper_automl.problems.classification import Classification
from piper_automl.problems.error_quantiles import quantile_table
from piper_automl.serving.tracking.signature import ADVERSE, INTERVAL, LABEL, PROBA, QUANTILES, REASONS
from piper_automl.tables.columns import refusing_unreadable_cells


@refusing_unreadable_cells()
def answer_request(
    model: Model, given: Any, params: dict[str, Any], n_jobs: int | None, explainer_for: Callable[[Any], Explainer]
) -> np.ndarray | pd.DataFrame:
    """Return the predictions alone, or with a parameter a table with the columns of `piper predict`.

    `explainer_for` takes a class, or None. It keeps its work from one request to the next.
    """
    problem = model.info.problem
    explainer = _explainer(model, params, explainer_for)
    answers = []
    tables = []
    for batch, predictions in model.predicted_batches(_as_table(given), n_jobs):
        answers.append(model.answers(predictions))
        columns = []
        if params.get(PROBA) and isinstance(problem, Classification):
            columns.append(pd.DataFrame(predictions, columns=[f"probability_{name}" for name in problem.classes]))
        if explainer:
            reasons = explainer.reasons(batch, predictions, params[REASONS], bool(params.get(ADVERSE)))
            columns.append(_with_nulls(reasons))
        if params.get(INTERVAL):
            bounds = model.intervals(batch, predictions, params[INTERVAL])
            columns.append(pd.DataFrame(bounds, columns=["lower", "upper"]))
        if len(levels := params.get(QUANTILES, ())):
            columns.append(quantile_table(model.quantiles(batch, predictions, levels), levels))
        if columns:
            tables.append(pd.concat(columns, axis="columns"))
    if not tables:
        return np.concatenate(answers)
    return pd.concat(tables, ignore_index=True).assign(prediction=np.concatenate(answers))


def _explainer(model: Model, params: dict[str, Any], explainer_for: Callable[[Any], Explainer]) -> Explainer | None:
    """Return None if the request asks for no reasons."""
    label = params.get(LABEL) or None
    if not params.get(REASONS):
        if label or params.get(ADVERSE):
            raise PiperError(f'{ADVERSE} and {LABEL} need the number of reasons, as in "{REASONS}": 4')
        return None
    require_integer(REASONS, params[REASONS], 1)
    if params.get(ADVERSE):
        check_adverse_class(model, label, f"the parameter {LABEL}")
    return explainer_for(label)


def _with_nulls(reasons: pd.DataFrame) -> pd.DataFrame:
    """A missing text becomes None, which JSON has a word for."""
    texts = reasons.select_dtypes("string")
    return reasons.assign(**texts.astype(object).where(texts.notna(), None))


def _as_table(given: Any) -> Any:
    """Turn the records or columns of a request into a table.

    Without a signature, MLflow passes them on as they came. With one, it turns columns of text into one row of lists.
    """
    if isinstance(given, pd.DataFrame) and len(given) == 1 and _is_texts(given.iat[0, 0]):
        given = given.iloc[0].to_dict()
    if isinstance(given, dict):
        return pd.DataFrame({name: np.atleast_1d(np.asarray(cells, object)).tolist() for name, cells in given.items()})
    if isinstance(given, list) and given and isinstance(given[0], dict):
        return pd.DataFrame([{name: np.asarray(cell).tolist() for name, cell in row.items()} for row in given])
    return given


def _is_texts(cell: Any) -> bool:
    return isinstance(cell, list) and bool(cell) and all(isinstance(each, str) for each in cell)
