"""Predicting the CPU seconds that a step takes from the size of the table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from piper_automl.engine.graph import SOURCE, Node, Role, node_of_each_step
from piper_automl.operators.operator import Catalogue, CostEstimate, Operator
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.operators.ranges import Choice
from piper_automl.tables.features import SKETCH_WIDTH, Block, Kind
from piper_automl.validation.folds import INNER_FOLDS, FoldPlan
from piper_automl.validation.table import Table

# Every trial takes this long to be scored, and to go to a worker and back.
SECONDS_PER_TRIAL = 0.01
# The logarithms of the rows, the width and the outputs are centred on these. The stored weights depend on them.
_TYPICAL = (1500, 30, 3)
# An operator that was never measured and declares no cost is taken to need this for each row, column and output.
_UNKNOWN_PACE = 2e-6
# Even the smallest fit has to check its input and to build its model.
_SECONDS_A_FIT = 0.003
_ANY_PLAN = FoldPlan(np.arange(0), np.arange(0), (), ())
# Where a portfolio's weights have this key, they correct the cost that the operator declares.
CORRECTS_DECLARED_COST = "forecast"


@dataclass(frozen=True)
class Size:
    """A last estimator is fitted `fits` times on about `rows` rows. `width` counts a category's one-hot columns.

    `outputs` is the width of a prediction, which counts as 2 in regression. A transformer is fitted once in each of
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
        return cls(
            rows=round(np.mean(final)),
            fits=len(final),
            inner_rows=round(np.mean(inner)),
            inner_fits=len(inner),
            columns=len(table.encoder.columns),
            width=table.encoder.width,
            outputs=max(table.problem.outputs, 2),
            blocks=table.encoder.blocks,
            plans=len(fold_plans),
        )

    @property
    def nested(self) -> "Size":
        """Estimate the size of the plans that `nested_plans` would make, without the time that making them takes."""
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
    declared_seconds_per_row: float | None = field(compare=False)

    @property
    def guess(self) -> float:
        """The seconds to expect if the operator has never been measured."""
        pace = self.declared_seconds_per_row
        if pace is None:
            pace = math.prod(self.shape[1:]) * _UNKNOWN_PACE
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
            values = ranges.get(name)
            if isinstance(values, Choice):
                features[f"{name}={value}"] = 1
            elif values:
                features[name] = values.position_of(value) - 0.5
        return features


def work_of(nodes: Sequence[Node], size: Size, catalogue: Catalogue) -> list[Work]:
    blocks = {SOURCE: size.blocks or (Block(SOURCE, Kind.NUMBER, size.width),)}
    works = []
    for node in nodes:
        operator = catalogue[node.step.operator]
        read = [block for key in node.inputs for block in blocks[key]]
        width = sum(block.width for block in read)
        estimate = CostEstimate(width=width)
        if operator.cost:
            estimate = operator.cost(operator.defaults | node.step.arguments, read, size.outputs)
        fits, rows = _fits_and_rows(node, size)
        # A step that reads the table has as many one-hot columns as the table, and any other has none.
        columns = max(width - (size.width - size.columns), 1) if width >= size.width else width
        works.append(
            Work(node.step, fits, (max(rows, 1), width, size.outputs), columns, operator, estimate.seconds_per_row)
        )
        if estimate.entries:
            output = Block(operator.name, Kind.SKETCH, SKETCH_WIDTH, cell_length=estimate.entries)
        else:
            output = Block(operator.name, Kind.GENERATED, size.outputs if node.is_learner else max(estimate.width, 1))
        blocks[node.key] = (output,)
    return works


def _fits_and_rows(node: Node, size: Size) -> tuple[int, int]:
    if node.role is Role.TRANSFORMER:
        return size.plans, size.rows
    return (size.fits, size.rows) if node.role is Role.FINAL_LEARNER else (size.inner_fits, size.inner_rows)


def work_by_node(pipeline: Pipeline, size: Size, catalogue: Catalogue) -> list[tuple[str, Work]]:
    """Return a key and the work of each step, without a table. Steps that have the same key are fitted once."""
    is_nested = size.fits > 1 and (pipeline.is_stack or pipeline.has_supervised_generator(catalogue))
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
        weights = self.weights.get(work.step.operator)
        if not weights:
            return work.guess
        logarithm = sum(weights.get(name, 0) * value for name, value in work.features(self.largest).items())
        if CORRECTS_DECLARED_COST in weights:
            return work.guess * math.exp(logarithm)
        beyond = math.prod(max(each / most, 1) for each, most in zip(work.shape, self.largest, strict=True))
        return work.fits * beyond * math.exp(logarithm)


def seconds_of(pipeline: Pipeline, size: Size, catalogue: Catalogue, costs: CostModel) -> float:
    """The CPU seconds that one trial is expected to take, with none of its nodes in the cache."""
    return sum(map(costs.seconds, dict(work_by_node(pipeline, size, catalogue)).values()))
