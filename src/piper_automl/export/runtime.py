"""The estimators that an exported script builds. They fit and predict with the engine's own code, which it copies."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from piper_automl.engine.fitted import FittedPipeline
from piper_automl.engine.fitting import Settled, StepInPlan, fit_step
from piper_automl.engine.graph import SOURCE, Node, Role
from piper_automl.operators.examples import Examples
from piper_automl.operators.operator import Operator
from piper_automl.operators.pipeline import Step
from piper_automl.problems.decision import Decision
from piper_automl.quiet import unchecked_and_quiet
from piper_automl.tables.columns import Column
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Features
from piper_automl.tables.frames import as_frame
from piper_automl.tables.sparse import with_columns
from piper_automl.validation.folds import holdout_plan, plan_folds
from piper_automl.validation.inputs import Inputs
from piper_automl.validation.table import Table


@dataclass(frozen=True)
class ScriptStep:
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


class ExportedModel(BaseEstimator):
    """Turns a raw table into features, called "source", and runs the steps in order. The last one predicts.

    `positions` names the columns of an X that has no names. Inner steps predict only forwards by `time`.
    """

    def __init__(
        self,
        steps: Sequence[ScriptStep],
        columns: Sequence[Column],
        problem: Any,
        decision: Decision,
        positions: Sequence[Any],
        time: str | None,
        seed: int,
    ) -> None:
        self.steps = steps
        self.columns = columns
        self.problem = problem
        self.decision = decision
        self.positions = positions
        self.time = time
        self.seed = seed

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        table = self._table(self._named(X), y, sample_weight, groups)
        everything = np.arange(len(table))
        whole = holdout_plan(table, everything, everything[:0], self.seed, in_time=table.timeline is not None)
        outputs, fitted = {SOURCE: table.features()}, {}
        for step in self.steps:
            plan = plan_folds(table, step.folds, self.seed)[0] if step.folds > 1 and not table.timeline else whole
            features = Features.side_by_side([outputs[name] for name in step.reads])
            part = StepInPlan(plan, partial(Examples, features, table.target, table.learning_weights))
            with unchecked_and_quiet():
                (result,) = fit_step(step.operator, step.node, [part], table.problem, self.seed, settled=step.settled)
            fitted[step.name], outputs[step.name] = result.models, Features.of_numbers(step.name, result.output)
        self.encoder_ = table.encoder
        self.pipeline_ = FittedPipeline(tuple(step.node for step in self.steps), fitted, table.problem)
        return self

    def predict(self, X: Any) -> np.ndarray:
        predictions = self._predictions(X)
        return self.pipeline_.problem.answers(predictions, self.decision)

    def _predictions(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.pipeline_.predict(self.encoder_.features_of(as_frame(self._named(X))))

    def _named(self, X: Any) -> Any:
        if hasattr(X, "columns") and not isinstance(self.positions, range):
            return X
        if any(column.kind == "entries" for column in self.columns):
            return with_columns(csr_array(X), [column.name for column in self.columns])
        frame = as_frame(X.toarray() if hasattr(X, "toarray") else X)
        return frame.set_axis([str(name) for name in self.positions], axis="columns")

    def _table(self, X: pd.DataFrame, y: Any, sample_weight: Any, groups: Any) -> Table:
        day_first = next((each.spelling.is_european for each in self.columns if each.name == self.time), None)
        inputs = Inputs(X, y, lambda given: (self.problem, self.problem.truth_of(given)), sample_weight, groups)
        inputs.provenance = replace(inputs.provenance, conventions=Conventions(day_first=day_first))
        inputs.order_by(self.time, has_own_splits=False)
        inputs.provenance = replace(inputs.provenance, conventions=Conventions())
        return inputs.prepared(None, Encoder(tuple(self.columns), {}).fitted_to(inputs.frame.iloc[inputs.available]))


class ExportedClassifier(ClassifierMixin, ExportedModel):
    @property
    def classes_(self) -> np.ndarray:
        return self.problem.classes

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._predictions(X)


class ExportedRegressor(RegressorMixin, ExportedModel):
    pass
