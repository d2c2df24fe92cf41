"""What `mlflow.pyfunc.load_model` returns for a logged fit. Logged models name this module, so it must not move."""

import os
from typing import Any

import numpy as np

from piper_automl.errors import PiperError
from piper_automl.estimator.base import PiperEstimator
from piper_automl.estimator.loading import load

# MLflow's `model_config` cannot carry trust, since a model brings its own values for that.
_TRUST = "PIPER_TRUST"


class _ModelFunction:
    def __init__(self, model: PiperEstimator) -> None:
        self._model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> np.ndarray:
        return self._model.predict(model_input)

    def get_raw_model(self) -> PiperEstimator:
        return self._model


def _load_pyfunc(path: str) -> _ModelFunction:
    try:
        return _ModelFunction(load(path, trusted=os.environ.get(_TRUST, "").replace(",", " ").split()))
    except PiperError as error:
        if "trusted=" not in str(error):
            raise
        raise PiperError(f"{error}. Through MLflow, list them in the environment variable {_TRUST}") from error
