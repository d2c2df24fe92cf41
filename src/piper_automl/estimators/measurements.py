"""What a fit measures on its model after the search, and the time that it sets aside for that."""

from dataclasses import replace

from piper_automl.engine.processes.workers import worker_count
from piper_automl.estimators.forward_check import SHARE_OF_THE_BUDGET, ForwardChecker
from piper_automl.insights.importance import with_importance_of_fit
from piper_automl.model.last_values import KnownValues
from piper_automl.model.model import Model
from piper_automl.model.test_scores import assess_held_rows
from piper_automl.model.validated import repeated_in_folds, with_errors, with_scores
from piper_automl.search.ensemble.search_result import ChosenModel
from piper_automl.search.plan import Plan
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.inputs import Inputs
from piper_automl.validation.table import Table

# Predicting a row that was held out takes up to this share of the time that the search spends on each of its own.
_SHARE_TO_PREDICT = 0.25
# For the intervals and the columns' importance.
_SHARE_TO_DESCRIBE, _MOST_SECONDS_TO_DESCRIBE = 0.015, 2
# A model's first prediction parses its trees, and cannot be interrupted.
_BYTES_READIED_PER_SECOND = 5e7


class Measurements:
    """It is made before the search, and does then all that needs no model."""

    def __init__(self, inputs: Inputs, table: Table, plan: Plan, deadline: Deadline, n_jobs: int | None) -> None:
        self._inputs, self._table, self._plan, self._deadline, self._n_jobs = inputs, table, plan, deadline, n_jobs
        self._splitting, timeline = inputs.splitting(table), inputs.timeline
        self._known = KnownValues(table.problem, inputs.truth, timeline.times, timeline.series) if timeline else None
        is_shuffled = self._splitting.validation in ("shuffled", "groups") and not self._splitting.no_honest_score
        unordered = inputs.unordered_timeline() if is_shuffled else None
        checker = ForwardChecker(table, unordered.take(table.positions), plan.setup, deadline) if unordered else None
        self._checker = checker if checker and checker.is_possible else None
        self._share_to_check = SHARE_OF_THE_BUDGET if self._checker else 0
        self._share_to_describe = min(_SHARE_TO_DESCRIBE, _MOST_SECONDS_TO_DESCRIBE / deadline.budget)

    @property
    def share_of_budget(self) -> float:
        return _SHARE_TO_PREDICT * self._plan.holdout + self._share_to_describe + self._share_to_check

    def added_to(self, model: Model, found: ChosenModel) -> Model:
        """What is needed most has the first claim on the time."""
        table, deadline, validated = self._table, self._deadline, found.validated
        history = replace(model.info.history, splitting=self._splitting, folds=len(found.fold_sizes))
        model = replace(model, info=replace(model.info, history=history))
        if validated:
            model = with_errors(model, table, *validated, deadline)
        if len(self._inputs.held) and not self._splitting.no_honest_score:
            with deadline.setting_aside(self._share_to_check):
                holdout = assess_held_rows(model, self._inputs, self._known, deadline, self._n_jobs)
            model = replace(model, info=replace(model.info, holdout=holdout))
        if validated:
            known = self._known if self._splitting.validation.startswith("forwards") else None
            repeated = repeated_in_folds(known, table, validated[0], found.fold_sizes) if known else None
            model = with_scores(model, table, *validated, repeated, deadline)
        if validated and self._checker:
            with deadline.setting_aside(self._share_to_describe):
                history = replace(model.info.history, forward_check=self._checker.check(model, validated))
            model = replace(model, info=replace(model.info, history=history))
        if deadline.remaining < found.size / _BYTES_READIED_PER_SECOND:
            return model
        return with_importance_of_fit(model, table, deadline, worker_count(self._n_jobs))
