"""The sums, differences, products and ratios of two numbers that explain a quick model's errors."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from piper_automl.operators.makers.nothing import NothingMade
from piper_automl.operators.makers.screen import Screen
from piper_automl.operators.operator import Fits, Fitted, Forecast, Job, Operator
from piper_automl.operators.ranges import Integer
from piper_automl.tables.cells import LARGEST
from piper_automl.tables.features import Block, Features
from piper_automl.tags import stored

_MOST_NUMBERS, _BINS = 12, 16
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
        model = Arithmetic(_screened(Screen(folds, job), int(job.parameters["most"])))
    return replace(job, folds=folds).fit_each(lambda _: model)


def _screened(screen: Screen, most: int) -> list[_Formula]:
    places = screen.parts[0].places("number")
    numbers = sorted(places, key=lambda name: -screen.importance[places[name]])[:_MOST_NUMBERS]
    formulas = [(left, operation, right) for left, right in combinations(numbers, 2) for operation in _OPERATIONS]
    binned = [_binned(np.concatenate([_computed(each, part) for part in screen.parts])) for each in formulas]
    return [formulas[place] for place in screen.best(binned, list(map(screen.gain, binned)), most)]


def _computed(formula: _Formula, features: Features) -> np.ndarray:
    left, operation, right = formula
    return _OPERATIONS[operation](features.numbers(left), features.numbers(right))


def _binned(values: np.ndarray) -> np.ndarray:
    ordered = np.sort(values[:: 1 + len(values) // 1000])
    return np.searchsorted(ordered[np.arange(1, _BINS) * len(ordered) // _BINS], values).astype(np.int8)


def _forecast(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> Forecast:
    return Forecast(1.5e-5 * min(outputs - 1, 3), parameters["most"])


ARITHMETIC = Operator(
    "Arithmetic",
    "t",
    fit_arithmetic,
    {"most": Integer(2, 30, 10, log=True)},
    needs=(lambda block: block.kind == "number",),
    makes=True,
    reads_target=True,
    forecast=_forecast,
)
