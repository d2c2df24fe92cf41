"""Predicting the CPU seconds that a step takes from the size of the table."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from piper_automl.engine.graph import SOURCE, Node, node_of_each_step
from piper_automl.operators.operator import Catalogue, CostEstimate, Operator
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.operators.ranges import Choice, Value
from piper_automl.tables.features import SKETCH_WIDTH, Block
from piper_automl.validation.folds import INNER_FOLDS, FoldPlan
from piper_automl.validation.table import Table

# Scoring, and the way to a worker and back.
SECONDS_A_TRIAL = 0.01
# The rows, width and outputs that logarithms are centred on.
_TYPICAL = (1500, 30, 3)
# For an operator that was never measured: seconds for each row, column and output.
_UNKNOWN_PACE, _SECONDS_A_FIT = 2e-6, 0.003
_ANY_PLAN = FoldPlan(np.arange(0), np.arange(0), (), ())
# Weights that have this name correct an operator's own forecast.
OF_FORECAST = "forecast"


@dataclass(frozen=True)
class Size:
    """A last estimator is fitted `fits` times on about `rows` rows. `width` counts a category's one-hot columns.

    `outputs` is the width of a prediction, where a number counts as 2. A transformer is fitted once in each of
    the `plans`.
    """

    rows: int
    fits: int
    inner_rows: int
    inner_fits: int
    columns: int
    width: int
    outputs: int
    blocks: tuple[Block, ...] = field(default=(), compare=False)
    plans: int = field(default=1, compare=False)

    @classmethod
    def of(cls, table: Table, fold_plans: Sequence[FoldPlan]) -> "Size":
        final = [len(train) for fold_plan in fold_plans for train, _ in fold_plan.final]
        inner = [len(train) for fold_plan in fold_plans for train, _ in fold_plan.inner] or [1]
        shape = len(table.encoder.columns), table.encoder.width, max(table.problem.outputs, 2)
        return cls(
            round(np.mean(final)),
            len(final),
            round(np.mean(inner)),
            len(inner),
            *shape,
            table.encoder.blocks,
            len(fold_plans),
        )

    @property
    def nested(self) -> "Size":
        """About that of the plans that `nested_plans` would make, which takes longer."""
        inner_rows = self.rows * (INNER_FOLDS - 1) // INNER_FOLDS
        return replace(self, inner_rows=inner_rows, inner_fits=self.fits * INNER_FOLDS, plans=self.fits)


@dataclass(frozen=True)
class Work:
    """What one node has to do. `shape` is the rows, width and outputs of each of its fits."""

    step: Step
    fits: int
    shape: tuple[int, int, int]
    columns: int
    operator: Operator = field(compare=False)
    forecast: CostEstimate | None = field(compare=False)

    @property
    def guess(self) -> float:
        """Its seconds, if the operator has never been measured."""
        pace = self.forecast.seconds_a_row if self.forecast else math.prod(self.shape[1:]) * _UNKNOWN_PACE
        return self.fits * (_SECONDS_A_FIT + self.shape[0] * pace)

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
    blocks, works = {SOURCE: size.blocks or (Block(SOURCE, "number", size.width),)}, []
    for node in nodes:
        operator, read = catalogue[node.step.operator], [block for key in node.inputs for block in blocks[key]]
        width, parameters = sum(block.width for block in read), operator.defaults | node.step.own_parameters
        is_inner, is_transformer = node.role in ("maker", "inner"), node.role == "transformer"
        fits, rows = (size.inner_fits, size.inner_rows) if is_inner else (1 if is_transformer else size.fits, size.rows)
        columns = max(width - (size.width - size.columns), 1) if width >= size.width else width
        forecast = operator.forecast(parameters, read, size.outputs) if operator.forecast else None
        shape = max(rows, 1), width, size.outputs
        works.append(Work(node.step, fits * (size.plans if is_transformer else 1), shape, columns, operator, forecast))
        made = (
            CostEstimate(0, size.outputs)
            if node.is_learner
            else forecast or CostEstimate(0, _scaled(parameters, width))
        )
        sketch = Block(operator.name, "sketch", SKETCH_WIDTH, cell_length=made.entries)
        blocks[node.key] = (sketch if made.entries else Block(operator.name, "made", max(made.width, 1)),)
    return works


def work_by_node(pipeline: Pipeline, size: Size, catalogue: Catalogue) -> list[tuple[str, Work]]:
    """For each step, without a table. Steps that have one key are fitted once."""
    is_nested = size.fits > 1 and (pipeline.is_stack or pipeline.has_maker_of_target(catalogue))
    nodes = node_of_each_step(pipeline, _ANY_PLAN, str(is_nested), catalogue)
    works = work_of(nodes, size.nested if is_nested else size, catalogue)
    return [(node.key + node.role, work) for node, work in zip(nodes, works, strict=True)]


@dataclass(frozen=True)
class CostModel:
    """For each operator, the logarithm of one fit's seconds is linear in `Work.features`.

    Beyond the `largest` rows, width and outputs that were measured, a cost grows in proportion to each.
    """

    weights: dict[str, dict[str, float]]
    largest: Sequence[int]

    def seconds(self, work: Work) -> float:
        if not (weights := self.weights.get(work.step.operator)):
            return work.guess
        logarithm = sum(weights.get(name, 0) * value for name, value in work.features(self.largest).items())
        if OF_FORECAST in weights:
            return work.guess * math.exp(logarithm)
        beyond = math.prod(max(each / most, 1) for each, most in zip(work.shape, self.largest, strict=True))
        return work.fits * beyond * math.exp(logarithm)


def seconds_of(pipeline: Pipeline, size: Size, catalogue: Catalogue, costs: CostModel) -> float:
    """The CPU seconds that one trial is expected to take, with none of its nodes in the cache."""
    return sum(map(costs.seconds, dict(work_by_node(pipeline, size, catalogue)).values()))


def _scaled(parameters: Mapping[str, Value], width: int) -> int:
    """The width of a scaler's output."""
    return math.ceil(float(parameters.get("n_components", width * float(parameters.get("share", 1)))))
