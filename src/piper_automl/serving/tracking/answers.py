"""Answering a request to a logged model."""

from typing import Any

import numpy as np
import pandas as pd

from piper_automl.model.model import Model
from piper_automl.problems.classification import Classification
from piper_automl.serving.tracking.signature import INTERVAL, PROBA
from piper_automl.tables.columns import refusing_unreadable_cells


@refusing_unreadable_cells()
def answer_request(model: Model, given: Any, params: dict[str, Any], n_jobs: int | None) -> np.ndarray | pd.DataFrame:
    """Return the predictions alone, or with a parameter a table with the columns of `piper predict`."""
    X = _as_table(given)
    problem = model.info.problem
    if params.get(PROBA) and isinstance(problem, Classification):
        probabilities = model.predictions(X, n_jobs)
        names = [f"probability_{name}" for name in problem.classes]
        return pd.DataFrame(probabilities, columns=names).assign(prediction=model.answers(probabilities))
    answers = []
    bounds = []
    for batch, predictions in model.predicted_batches(X, n_jobs):
        answers.append(model.answers(predictions))
        if params.get(INTERVAL):
            bounds.append(model.intervals(batch, predictions, params[INTERVAL]))
    if not bounds:
        return np.concatenate(answers)
    return pd.DataFrame(np.vstack(bounds), columns=["lower", "upper"]).assign(prediction=np.concatenate(answers))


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
