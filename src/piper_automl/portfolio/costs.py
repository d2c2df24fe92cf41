"""Predicting the CPU seconds that a step takes from the size of the table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from piper_automl.engine.graph import SOURCE, Node
from piper_automl.operators.operator import Catalogue, Operator
from piper_automl.operators.pipeline import Step
from piper_automl.operators.ranges import Choice
from piper_automl.validation.folds import FoldPlan
from piper_automl.validation.table import Table

# The rows, width and outputs that logarithms are centred on.
_TYPICAL = (1500, 30, 3)
# For an operator that was never measured: seconds for each row, column and output.
_UNKNOWN_PACE = 2e-6


@dataclass(frozen=True)
class Size:
    """A last estimator is fitted `fits` times on about `rows` rows. `width` counts a category's one-hot columns.

    `outputs` is the width of a prediction, where a number counts as 2.
    """

    rows: int
    fits: int
    inner_rows: int
    inner_fits: int
    columns: int
    width: int
    outputs: int

    @classmethod
    def of(cls, table: Table, fold_plans: Sequence[FoldPlan]) -> "Size":
        final = [len(train) for fold_plan in fold_plans for train, _ in fold_plan.final]
        inner = [len(train) for fold_plan in fold_plans for train, _ in fold_plan.inner] or [1]
        shape = len(table.encoder.columns), table.encoder.width, max(table.problem.outputs, 2)
        return cls(round(np.mean(final)), len(final), round(np.mean(inner)), len(inner), *shape)


@dataclass(frozen=True)
class Work:
    """What one node has to do. `shape` is the rows, width and outputs of each of its fits."""

    step: Step
    fits: int
    shape: tuple[int, int, int]
    columns: int
    operator: Operator = field(compare=False)

    def features(self, largest: Sequence[int]) -> dict[str, float]:
        rows, width, outputs = (
            math.log(min(each, most) / typical)
            for each, most, typical in zip(self.shape, largest, _TYPICAL, strict=True)
        )
        features = {"1": 1, "rows": rows, "width": width, "outputs": outputs, "rows²": rows**2, "width²": width**2}
        features["one-hot"] = math.log(self.shape[1] / self.columns)
        features["binary"] = self.shape[2] == 2
        ranges = self.operator.ranges
        for name, value in self.step.parameters:
            if isinstance(values := ranges.get(name), Choice):
                features[f"{name}={value}"] = 1
            elif values:
                features[name] = values.position_of(value) - 0.5
        return features


def work_of(nodes: Sequence[Node], size: Size, catalogue: Catalogue) -> list[Work]:
    widths, works = {SOURCE: size.width}, []
    for node in nodes:
        width = sum(widths[key] for key in node.inputs)
        is_inner, is_transformer = node.role in ("maker", "inner"), node.role == "transformer"
        fits, rows = (size.inner_fits, size.inner_rows) if is_inner else (1 if is_transformer else size.fits, size.rows)
        columns = max(width - (size.width - size.columns), 1) if width >= size.width else width
        works.append(Work(node.step, fits, (max(rows, 1), width, size.outputs), columns, catalogue[node.step.operator]))
        widths[node.key] = size.outputs if node.is_learner else _transformed_width(node.step, width)
    return works


@dataclass(frozen=True)
class CostModel:
    """For each operator, the logarithm of one fit's seconds is linear in `Work.features`.

    Beyond the `largest` rows, width and outputs that were measured, a cost grows in proportion to each.
    """

    weights: dict[str, dict[str, float]]
    largest: Sequence[int]

    def seconds(self, work: Work) -> float:
        if not (weights := self.weights.get(work.step.operator)):
            return (
                work.fits * work.shape[0] * (work.operator.seconds_a_row or math.prod(work.shape[1:]) * _UNKNOWN_PACE)
            )
        beyond = math.prod(max(each / most, 1) for each, most in zip(work.shape, self.largest, strict=True))
        logarithm = sum(weights.get(name, 0) * value for name, value in work.features(self.largest).items())
        return work.fits * beyond * math.exp(logarithm)


def _transformed_width(step: Step, width: int) -> int:
    parameters = dict(step.parameters)
    if step.operator == "TargetMeans":
        return int(parameters["pairs"]) + 1
    if step.operator == "Crosses":
        return 3 * min(int(parameters["pairs"]), max(math.comb(width, 2), 1))
    return math.ceil(float(parameters.get("n_components", width * float(parameters.get("share", 1)))))
