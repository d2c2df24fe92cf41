"""The sums, differences, products and ratios of two numbers that explain a quick model's errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from piper_automl.operators.generators.nothing import NothingMade
from piper_automl.operators.generators.screen import Screen, binned
from piper_automl.operators.operator import CostEstimate, Fits, Fitted, Job, Operator
from piper_automl.operators.ranges import Integer
from piper_automl.tables.cells import LARGEST
from piper_automl.tables.features import Block, Features
from piper_automl.utils.stored_types import stored

_MOST_NUMBERS = 12
# The angle orders rows as the ratio does, and needs no care at zero.
_OPERATIONS = {"minus": np.subtract, "over": np.arctan2, "times": np.multiply, "plus": np.add}
_Formula = tuple[str, str, str]


@stored("arithmetic")
@dataclass(frozen=True)
class Arithmetic:
    formulas: list[_Formula]

    @property
    def names(self) -> list[str]:
        return [f"{left!r} {operation} {right!r}" for left, operation, right in self.formulas]

    def output(self, features: Features) -> np.ndarray:
        return np.column_stack([_computed(each, features) for each in self.formulas]).clip(-LARGEST, LARGEST)


def fit_arithmetic(job: Job) -> Fits:
    folds = list(job.folds)
    model: Fitted = NothingMade()
    if len(folds[0][0].features.names("number")) > 1 and Screen.can_judge(folds):
        model = Arithmetic(_screened(Screen(folds, job.problem), int(job.parameters["most"])))
    return replace(job, folds=folds).fit_each(lambda _: model)


def candidates(screen: Screen, most_numbers: int) -> dict[_Formula, np.ndarray]:
    """The formulas on the numbers that the quick model uses most, with their cells."""
    places = screen.parts[0].places("number")
    numbers = sorted(places, key=lambda name: -screen.importance[places[name]])[:most_numbers]
    formulas = [(left, operation, right) for left, right in combinations(numbers, 2) for operation in _OPERATIONS]
    return {each: binned(np.concatenate([_computed(each, part) for part in screen.parts])) for each in formulas}


def _screened(screen: Screen, most: int) -> list[_Formula]:
    formulas = candidates(screen, _MOST_NUMBERS)
    cells = list(formulas.values())
    return [list(formulas)[place] for place in screen.best(cells, list(map(screen.gain, cells)), most)]


def _computed(formula: _Formula, features: Features) -> np.ndarray:
    left, operation, right = formula
    return _OPERATIONS[operation](features.numbers(left), features.numbers(right))


def _forecast(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    return CostEstimate(1.5e-5 * min(outputs - 1, 3), parameters["most"])


ARITHMETIC = Operator(
    "Arithmetic",
    "t",
    fit_arithmetic,
    {"most": Integer(2, 30, 10, log=True)},
    needs=(lambda block: block.kind == "number",),
    makes=True,
    family="arithmetic",
    leads_family=True,
    reads_target=True,
    forecast=_forecast,
)
