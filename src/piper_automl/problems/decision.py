"""The rule that turns probabilities into a class. It is kept apart from them, so no score distorts them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Decision:
    """The first of these that is set decides, and with none of them the most likely class is predicted.

    - `threshold` is the user's. Of two classes, the `positive` one is predicted above that probability.
    - `costs` are the user's, and the class with the least expected cost is predicted. Each has a true class, a
      predicted one and what that costs. Any other mistake costs 1, and any other right answer nothing.
    - `costs_of_missing` suit the score. The class whose probability times that cost is greatest is predicted.
    """

    costs_of_missing: tuple[float, ...] | None = None
    costs: tuple[tuple[int, int, float], ...] = ()
    threshold: float | None = None
    positive: int = 1

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Decision":
        of_missing = data["costs_of_missing"] and tuple(map(float, data["costs_of_missing"]))
        return replace(cls(**data), costs_of_missing=of_missing, costs=tuple(map(tuple, data.get("costs", ()))))

    @property
    def is_the_users(self) -> bool:
        return bool(self.costs) or self.threshold is not None

    def suits(self, outputs: int) -> bool:
        return (
            (self.costs_of_missing is None or len(self.costs_of_missing) == outputs)
            and all(0 <= each < outputs for cost in self.costs for each in cost[:2])
            and (self.threshold is None or (outputs == 2 and self.positive in (0, 1)))
        )

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        if self.threshold is not None:
            return np.where(probabilities[:, self.positive] > self.threshold, self.positive, 1 - self.positive)
        return self._worth(probabilities).argmax(axis=1)

    def gains(self, outputs: int) -> np.ndarray:
        """Return the rule as a matrix. The predicted class is where the probabilities times this are greatest."""
        if self.threshold is not None:
            return np.diag(np.where(np.arange(2) == self.positive, 1 - self.threshold, self.threshold))
        return self._worth(np.eye(outputs))

    def threshold_for(self, positive: int) -> float:
        """Return the probability above which that one of two classes is predicted."""
        if self.threshold is not None:
            return self.threshold if positive == self.positive else 1 - self.threshold
        gains = self.gains(2)
        lost_by_a_mistake = gains.diagonal() - gains[:, ::-1].diagonal()
        return float(lost_by_a_mistake[1 - positive] / lost_by_a_mistake.sum())

    def costs_of(self, truth: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        found = (truth != predicted).astype(float)
        for true, chosen, cost in self.costs:
            found[(truth == true) & (predicted == chosen)] = cost
        return found

    def _worth(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the worth of predicting each class. Under costs it is 1 less the expected cost."""
        if not self.costs:
            return probabilities if self.costs_of_missing is None else probabilities * np.array(self.costs_of_missing)
        worth = probabilities.astype(float)
        for true, chosen, cost in self.costs:
            worth[:, chosen] -= (cost - (true != chosen)) * probabilities[:, true]
        return worth


PLAIN_DECISION = Decision()
