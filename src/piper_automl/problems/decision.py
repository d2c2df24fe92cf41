"""The rule that turns probabilities into a class. Kept apart, they stay honest whatever the score."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Decision:
    """Predicts the class for which a mistake would be dearest: its probability times the cost of missing it.

    With no `costs_of_missing`, that is the most likely class.
    """

    costs_of_missing: tuple[float, ...] | None = None

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Decision":
        return cls(data["costs_of_missing"] and tuple(map(float, data["costs_of_missing"])))

    def suits(self, outputs: int) -> bool:
        return self.costs_of_missing is None or len(self.costs_of_missing) == outputs

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        costs = self.costs_of_missing
        return (probabilities if costs is None else probabilities * np.array(costs)).argmax(axis=1)

    def threshold_for(self, positive: int) -> float:
        """Of two classes, the probability above which that one is predicted."""
        costs = self.costs_of_missing or (1, 1)
        return costs[1 - positive] / sum(costs)


PLAIN_DECISION = Decision()
