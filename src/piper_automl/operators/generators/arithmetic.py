"""The sums, differences, products and ratios of two numbers that explain a quick model's errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from piper_automl.operators.fitted import FittedOperator, PredictionTime
from piper_automl.operators.generators.pass_through import PassThrough
from piper_automl.operators.generators.screen import MOST_STATISTICS, Screen, binned
from piper_automl.operators.graph_features import AnyFeatures
from piper_automl.operators.operator import CostEstimate, Fits, Job, Operator
from piper_automl.operators.ranges import Integer
from piper_automl.tables.cells import LARGEST
from piper_automl.tables.features import Block, Features, Kind
from piper_automl.utils.stored_types import stored

# The formulas grow with the square of the numbers. These give 264 to screen, and 60 in a probe.
_MOST_NUMBERS = 12
_NUMBERS_TO_PROBE = 6
# The angle orders rows as the ratio does, and needs no care at zero.
_OPERATIONS = {"minus": np.subtract, "over": np.arctan2, "times": np.multiply, "plus": np.add}
# A column, an operation and another column.
_Formula = tuple[str, str, str]


@stored("arithmetic")
@dataclass(frozen=True)
class Arithmetic(FittedOperator):
    formulas: list[_Formula]

    @property
    def names(self) -> list[str]:
        return [f"{left!r} {operation} {right!r}" for left, operation, right in self.formulas]

    def output(self, features: AnyFeatures) -> Any:
        columns = [
            _OPERATIONS[operation](features.numbers(left), features.numbers(right))
            for left, operation, right in self.formulas
        ]
        return np.column_stack(columns).clip(-LARGEST, LARGEST)

    onnx = output

    def prediction_time(self, features: Features) -> PredictionTime:
        return PredictionTime(15, 0.02 * features.width)


def fit_arithmetic(job: Job) -> Fits:
    folds = list(job.folds)
    model: FittedOperator = PassThrough()
    if len(folds[0][0].features.names(Kind.NUMBER)) > 1 and Screen.can_judge(folds):
        screen = Screen(folds, job.problem)
        candidates = _candidates(screen, _MOST_NUMBERS)
        formulas, groupings = list(candidates), list(candidates.values())
        chosen = screen.best(groupings, list(map(screen.gain, groupings)), job.parameters["most"])
        model = Arithmetic([formulas[place] for place in chosen])
    return replace(job, folds=folds).fit_each(lambda _: model)


def _candidates(screen: Screen, most_numbers: int) -> dict[_Formula, np.ndarray]:
    """Return the formulas on the numbers that the quick model uses most, each with the bins of its results."""
    places = screen.parts[0].places(Kind.NUMBER)
    names = sorted(places, key=lambda name: -screen.importance[places[name]])[:most_numbers]
    numbers = {name: np.concatenate([part.numbers(name) for part in screen.parts]) for name in names}
    return {
        (left, operation, right): binned(function(numbers[left], numbers[right]))
        for left, right in combinations(names, 2)
        for operation, function in _OPERATIONS.items()
    }


def _probe(job: Job, screen: Screen) -> float:
    return screen.probe_of_groupings(_candidates(screen, _NUMBERS_TO_PROBE).values())


def _cost(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    return CostEstimate(1.5e-5 * min(outputs - 1, MOST_STATISTICS), parameters["most"])


ARITHMETIC = Operator(
    "Arithmetic",
    "t",
    fit_arithmetic,
    {"most": Integer(2, 30, 10, log=True)},
    needs=(lambda block: block.kind == Kind.NUMBER,),
    family="arithmetic",
    leads_family=True,
    cost=_cost,
    is_generator=True,
    probe=_probe,
    reads_target=True,
)
