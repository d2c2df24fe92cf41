"""What `mlflow.pyfunc.load_model` returns for a surrogate. Registered models name this module, so it must not move."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.surrogate.by_name import StoredSurrogate, read_surrogate
from piper_automl.utils.trust import trusted_through_mlflow


class _SurrogateFunction:
    def __init__(self, surrogate: StoredSurrogate) -> None:
        self._surrogate = surrogate

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> np.ndarray:
        """The estimate for each row of a frame that has the surrogate's features."""
        return self._surrogate.predict(model_input)


def _load_pyfunc(path: str) -> _SurrogateFunction:
    with trusted_through_mlflow() as trusted:
        return _SurrogateFunction(read_surrogate(Path(path), trusted))
