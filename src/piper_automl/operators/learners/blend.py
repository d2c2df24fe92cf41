"""The last step of an ensemble: a weighted mean of its members' predictions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from piper_automl.operators.operator import Fits, Job, Operator
from piper_automl.operators.pipeline import Step
from piper_automl.tables.features import Features
from piper_automl.tags import stored


@stored("blend")
@dataclass(frozen=True)
class Blend:
    weights: np.ndarray

    @property
    def step(self) -> Step:
        return Step.of("Blend", {"weights": " ".join(f"{weight:.2f}" for weight in self.weights)})

    def of(self, predictions: Sequence[np.ndarray]) -> np.ndarray:
        return np.tensordot(self.weights, np.asarray(predictions), 1)

    def output(self, features: Features) -> np.ndarray:
        """They are the members' predictions side by side."""
        return self.of(np.hsplit(features.dense, len(self.weights)))


def fit_blend(job: Job) -> Fits:
    return job.fit_each(lambda _: Blend(np.array(str(job.parameters["weights"]).split(), float)))


BLEND = Operator("Blend", "e", fit_blend)
