"""What a fit measures on its model after the search."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from piper_automl.engine.processes.workers import worker_count
from piper_automl.estimators.forward_check import ForwardChecker
from piper_automl.insights.importance import with_importance_of_fit
from piper_automl.model.last_values import KnownValues
from piper_automl.model.model import Model
from piper_automl.model.repeats import Repeats
from piper_automl.model.scored_rows import assess_held_rows
from piper_automl.model.training_rows import with_repeats
from piper_automl.model.validation_results import repeated_in_folds, with_prediction_intervals, with_scores
from piper_automl.search.budget import TimeBudget
from piper_automl.search.ensemble.chosen_model import ChosenModel
from piper_automl.search.settings import SearchSettings
from piper_automl.validation.inputs import Inputs
from piper_automl.validation.table import Table

# A model's first prediction parses its trees at about this pace, and cannot be interrupted.
_BYTES_PARSED_PER_SECOND = 5e7
# The importance of the columns gets the rest of the time.
_SHARE_FOR_THE_MEMORY = 0.5


class Measurements:
    """It is made before the search, so that the work that needs no model is done while time is not yet short."""

    def __init__(
        self, inputs: Inputs, table: Table, settings: SearchSettings, budget: TimeBudget, n_jobs: int | None
    ) -> None:
        self._inputs = inputs
        self._table = table
        self._holdout = settings.holdout
        self._budget = budget
        self._n_jobs = n_jobs
        self._splitting = inputs.splitting(table)
        timeline = inputs.timeline
        self._known = (
            KnownValues(table.problem, inputs.truth, timeline.times, timeline.series, timeline.gap)
            if timeline
            else None
        )
        is_shuffled = self._splitting.validation in ("shuffled", "groups") and not self._splitting.no_honest_score
        unordered = inputs.unordered_timeline if is_shuffled else None
        checker = ForwardChecker(table, unordered.take(table.positions), settings.setup, budget) if unordered else None
        self._checker = checker if checker and checker.is_possible else None

    def time_set_aside(self) -> AbstractContextManager[None]:
        """Within the block, which is the search, the budget is less by what the measurements will need."""
        return self._budget.leaving_time_to_measure(self._holdout, self._checker is not None)

    def added_to(self, model: Model, chosen: ChosenModel, repeats: Repeats | None) -> Model:
        """Measure the model. What is needed most comes first, and so has the first claim on the time."""
        table = self._table
        deadline = self._budget.deadline
        validated = chosen.validated
        model = _recording(model, splitting=self._splitting, folds=len(chosen.fold_sizes))
        if validated:
            model = with_prediction_intervals(model, table, *validated, deadline)
        if len(self._inputs.held) and not self._splitting.no_honest_score:
            with self._budget.leaving_time_to_measure(checks_forwards=self._checker is not None):
                holdout = assess_held_rows(model, self._inputs, self._known, deadline, self._n_jobs)
            model = _recording(model, holdout=holdout)
        if validated:
            known = self._known if self._splitting.validation.startswith("forwards") else None
            repeated = repeated_in_folds(known, table, validated[0], chosen.fold_sizes) if known else None
            model = with_scores(model, table, *validated, repeated, deadline)
        if validated and self._checker:
            with self._budget.leaving_time_to_measure():
                model = _recording(model, forward_check=self._checker.check(model, validated))
        seconds_to_parse = chosen.size / _BYTES_PARSED_PER_SECOND
        if repeats:  # The memory comes after all scores, since copies from oversampling would flatter it.
            for_memory = deadline.within(_SHARE_FOR_THE_MEMORY * (deadline.remaining - seconds_to_parse))
            model = with_repeats(model, repeats.memory_for(model.pipeline, for_memory, validated))
        if deadline.remaining < seconds_to_parse:
            return model
        return with_importance_of_fit(model, table, deadline, worker_count(self._n_jobs))


def _recording(model: Model, **changes: Any) -> Model:
    return model.with_info(scores=replace(model.info.scores, **changes))
