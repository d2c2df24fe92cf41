"""The last step of an ensemble: a weighted mean of its members' class scores, calibrated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from piper_automl.operators.calibration import Calibration
from piper_automl.operators.pipeline import Step


@dataclass(frozen=True)
class Blend:
    weights: np.ndarray
    calibration: Calibration | None

    @property
    def step(self) -> Step:
        return Step.of("Blend", {"weights": " ".join(f"{weight:.2f}" for weight in self.weights)})

    @property
    def classes_(self) -> slice:
        return slice(None)

    def of(self, scores: Sequence[np.ndarray]) -> np.ndarray:
        mean = np.tensordot(self.weights, np.asarray(scores), 1)
        return self.calibration(mean) if self.calibration else mean

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        """`X` holds the members' class scores side by side."""
        return self.of(np.hsplit(X, len(self.weights)))
