"""What `mlflow.pyfunc.load_model` returns for a logged model. Logged models name this module, so it must not move."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.estimators.base import explainer_of, model_of
from piper_automl.estimators.forecaster import PiperForecaster
from piper_automl.estimators.saved_models import load
from piper_automl.serving.tracking.answers import answer_request
from piper_automl.serving.tracking.request_parsers import adapt_mlflow
from piper_automl.serving.tracking.signature import QUANTILES
from piper_automl.utils.trust import trusted_through_mlflow


class _ModelFunction:
    def __init__(self, estimator: Any) -> None:
        self._estimator = estimator

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> np.ndarray | pd.DataFrame:
        estimator = self._estimator
        if isinstance(estimator, PiperForecaster):
            # A request is the table of the future. One without rows asks for all series.
            future = pd.DataFrame(model_input)
            return estimator.forecast(future if len(future) else None, list((params or {}).get(QUANTILES, ())) or None)
        explainer_for = partial(explainer_of, estimator)
        return answer_request(model_of(estimator), model_input, params or {}, estimator.n_jobs, explainer_for)

    def get_raw_model(self) -> Any:
        return self._estimator


def _load_pyfunc(path: str) -> _ModelFunction:
    adapt_mlflow()
    with trusted_through_mlflow() as trusted:
        return _ModelFunction(load(path, trusted=trusted))
