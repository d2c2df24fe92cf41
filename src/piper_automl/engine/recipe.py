"""Fitting steps whose settings are all settled, with no validation. A refit and an exported script both do."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.graph import SOURCE, Node, Role
from piper_automl.engine.step_fit import Settled, StepInPlan, fit_step
from piper_automl.errors import PiperError
from piper_automl.operators.examples import Examples
from piper_automl.operators.operator import Operator
from piper_automl.operators.pipeline import Step
from piper_automl.tables.columns import Column
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Features
from piper_automl.tables.frames import as_frame
from piper_automl.tables.sparse import with_columns
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.quiet import unchecked_and_quiet
from piper_automl.utils.threads import one_thread
from piper_automl.validation.folds import holdout_plan, plan_folds
from piper_automl.validation.inputs import Inputs
from piper_automl.validation.table import Table


@dataclass(frozen=True)
class RecipeStep:
    """An operator that `reads` the outputs of earlier steps. A last learner has one model for each of its `folds`."""

    name: str
    operator: Operator
    parameters: dict[str, Any]
    reads: list[str]
    role: Role = "final"
    folds: int = 1
    settled: Settled = field(default_factory=Settled)

    @property
    def node(self) -> Node:
        return Node(self.name, self.role, Step.of(self.operator.name, self.parameters), tuple(self.reads))


def fit_recipe(steps: Sequence[RecipeStep], table: Table, seed: int, threads: int = 1) -> FittedPipeline:
    """Each step comes after those that it reads."""
    everything, source = np.arange(len(table)), table.features()
    whole = holdout_plan(table, everything, everything[:0], seed, in_time=table.is_in_time)
    begun: dict[str, Future[tuple[list[Any], Features]]] = {}

    def fit(step: RecipeStep) -> tuple[list[Any], Features]:
        plan = plan_folds(table, step.folds, seed)[0] if step.folds > 1 and not table.is_in_time else whole
        features = Features.side_by_side([source if name == SOURCE else begun[name].result()[1] for name in step.reads])
        part = StepInPlan(plan, partial(Examples, features, table.target, table.learning_weights))
        with one_thread(), unchecked_and_quiet():
            (result,) = fit_step(step.operator, step.node, [part], table.problem, seed, settled=step.settled)
        return result.models, Features.of_numbers(step.operator.name, result.output)

    pool = ThreadPoolExecutor(threads)
    try:
        for step in steps:
            begun[step.name] = pool.submit(fit, step)
        fitted = {name: each.result()[0] for name, each in begun.items()}
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return FittedPipeline(tuple(step.node for step in steps), fitted, table.problem)


def with_known_names(X: Any, columns: Sequence[Column], positions: Sequence[Any]) -> Any:
    """`positions` has the names of all columns at fit, or is a range if they had none."""
    if hasattr(X, "columns") and not isinstance(positions, range):
        return X
    table, names = X if issparse(X) else as_frame(X), [str(name) for name in positions]
    if table.shape[1] != len(names):
        raise PiperError(f"X has {table.shape[1]} features, but PIPER is expecting {len(names)} features as input")
    if issparse(X) or any(column.kind == "entries" for column in columns):
        return with_columns(csr_array(table), [column.name for column in columns], names)
    return table.set_axis(names, axis="columns").set_axis(X.index if hasattr(X, "iloc") else table.index)


def table_for(inputs: Inputs, encoder: Encoder, time: str | None) -> Table:
    """With the encoder's columns, kinds and spellings, and these rows' fills, levels and words."""
    provenance, told = inputs.provenance, inputs.provenance.conventions
    at_fit = next((each.spelling.is_european for each in encoder.columns if each.name == time), None)
    of_time = replace(told, day_first=at_fit) if told.day_first is None else told
    inputs.provenance = replace(provenance, conventions=of_time)
    inputs.order_by(time, has_own_splits=False)
    inputs.provenance = provenance
    inputs.leave_out_synthetic_rows(Deadline(None))
    learned = encoder.told(told).fitted_to(inputs.frame.iloc[inputs.available])
    return inputs.prepared(None, Encoder(learned.columns, encoder.left_out))
