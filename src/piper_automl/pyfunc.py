"""What `mlflow.pyfunc.load_model` returns for a logged fit. Logged models name this module, so it must not move."""

from typing import Any

import numpy as np

from piper_automl.estimator import PiperClassifier, load


class _ModelFunction:
    def __init__(self, model: PiperClassifier) -> None:
        self._model = model

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> np.ndarray:
        return self._model.predict(model_input)

    def get_raw_model(self) -> PiperClassifier:
        return self._model


def _load_pyfunc(path: str) -> _ModelFunction:
    return _ModelFunction(load(path))
