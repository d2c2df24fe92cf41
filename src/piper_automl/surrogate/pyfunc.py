"""What `mlflow.pyfunc.load_model` returns for a surrogate. Registered models name this module, so it must not move."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.surrogate.surrogate import Surrogate


class _SurrogateFunction:
    def __init__(self, surrogate: Surrogate) -> None:
        self._surrogate = surrogate

    def predict(self, model_input: pd.DataFrame, params: dict[str, Any] | None = None) -> np.ndarray:
        """The estimate for each row of a frame that has the meta-dataset's feature columns."""
        return self._surrogate.predict(model_input)


def _load_pyfunc(path: str) -> _SurrogateFunction:
    return _SurrogateFunction(Surrogate.read(Path(path)))
