"""What `mlflow.pyfunc.load_model` returns for a logged model. Logged models name this module, so it must not move."""

from typing import Any

import numpy as np
import pandas as pd

from piper_automl.estimators.loading import load
from piper_automl.serving.tracking.serving import adapt_mlflow
from piper_automl.serving.tracking.signature import INTERVAL, PROBA
from piper_automl.tables.columns import refusing_unreadable_cells
from piper_automl.utils.trust import trusted_through_mlflow


class _ModelFunction:
    def __init__(self, model: Any) -> None:
        self._model = model

    @refusing_unreadable_cells()
    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> np.ndarray | pd.DataFrame:
        """With a parameter, the columns are those of `piper predict`."""
        X, asked, model = _as_table(model_input), params or {}, self._model._model
        if asked.get(PROBA):
            probabilities = self._model.predict_proba(X)
            names = [f"probability_{name}" for name in self._model.classes_]
            return pd.DataFrame(probabilities, columns=names).assign(prediction=model.answers(probabilities))
        if coverage := asked.get(INTERVAL):
            bounds = pd.DataFrame(self._model.predict_interval(X, coverage), columns=["lower", "upper"])
            return bounds.assign(prediction=self._model.predict(X))
        return self._model.predict(X)

    def get_raw_model(self) -> Any:
        return self._model


def _load_pyfunc(path: str) -> _ModelFunction:
    adapt_mlflow()
    with trusted_through_mlflow() as trusted:
        return _ModelFunction(load(path, trusted=trusted))


def _as_table(given: Any) -> Any:
    """Without a signature, MLflow passes records and columns on as they came. With one, it makes one row of columns
    that all hold text.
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
