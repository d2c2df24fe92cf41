"""One dataset's measurements as arrays, on which a portfolio can be tried without fitting anything."""

from collections.abc import Sequence

import numpy as np

from piper_automl.engine.graph import Node, node_of_each_step
from piper_automl.operators.pipeline import Pipeline
from piper_automl.problems.classification import LEAST_PROBABILITY
from piper_automl.search.auto.selection import select_weights
from piper_automl.stages.measured import MEASURED
from piper_automl.stages.portfolio.measurements import Measurements
from piper_automl.validation.folds import FoldPlan

_NO_ROWS = np.arange(0)
# Differences in log loss matter less and less below this, or tables that can be solved exactly would decide alone.
SMALL_LOSS = 0.05


def nodes_of(pipeline: Pipeline) -> list[Node]:
    """Keyed as under K folds, where a last estimator can serve as an inner one."""
    return node_of_each_step(pipeline, FoldPlan(_NO_ROWS, _NO_ROWS, (), ()), "", MEASURED)


class Record:
    """Costs are in units of the median candidate's. One that gave no result has the time limit for its cost."""

    def __init__(self, measurements: Measurements, candidates: Sequence[Pipeline], timeout: float) -> None:
        self.measurements = measurements
        measured = [measurements.by_pipeline[candidate] for candidate in candidates]
        rows = next((len(each.of_true_class) for each in measured if each.of_true_class is not None), 2)
        guess = np.full(rows, 1 / measurements.size.outputs)
        of_true_class = np.array(
            [guess if each.of_true_class is None else each.of_true_class for each in measured], np.float32
        )
        self.of_true_class = of_true_class.clip(LEAST_PROBABILITY)
        self._node_seconds = [
            dict(zip((node.key for node in nodes_of(candidate)), each.seconds, strict=False)) or {str(place): timeout}
            for place, (candidate, each) in enumerate(zip(candidates, measured, strict=True))
        ]
        self._unit = float(np.median([sum(seconds.values()) for seconds in self._node_seconds])) or 1.0

    def costs_after(self, tried: Sequence[int]) -> np.ndarray:
        """What each candidate costs once the nodes of some are in the store."""
        paid = {key for place in tried for key in self._node_seconds[place]}
        seconds = [sum(value for key, value in each.items() if key not in paid) for each in self._node_seconds]
        return np.array(seconds) / self._unit

    def within(self, order: Sequence[int], budget: float) -> list[int]:
        """The first candidates of an order that a budget buys, and at least one."""
        paid: dict[str, float] = {}
        for count, place in enumerate(order):
            paid = self._node_seconds[place] | paid
            if sum(paid.values()) > budget * self._unit:
                return list(order[: max(count, 1)])
        return list(order)

    def ensemble_of(self, tried: Sequence[int]) -> np.ndarray:
        return _weights(self.of_true_class[list(tried)]) @ self.of_true_class[list(tried)]

    def honest_loss(self, tried: Sequence[int]) -> float:
        """The log loss of each half of the validation rows, under the ensemble that the other half selects."""
        halves = self.of_true_class[list(tried), ::2], self.of_true_class[list(tried), 1::2]
        return float(-np.mean([np.log(_weights(one) @ other).mean() for one, other in (halves, halves[::-1])]))


def _weights(of_true_class: np.ndarray) -> np.ndarray:
    rows = of_true_class.shape[1]
    return select_weights(of_true_class, lambda each: -np.log(each), np.full(rows, 1 / rows, np.float32)).astype(
        np.float32
    )
