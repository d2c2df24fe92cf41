"""Checking on its latest rows a model that was validated on shuffled rows.

Where rows have a date but are in no order, shuffling may be right. If the table changes with time, though, it
flatters the model. So the model's pipelines are fitted again on the earlier rows alone, and predict the latest ones.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from piper_automl.engine.processes.workers import Workers
from piper_automl.engine.setup import Setup
from piper_automl.model.model import Model
from piper_automl.model.recipe import RecipeStep, fit_recipe, recipe_for
from piper_automl.model.stored_scores import ForwardCheck
from piper_automl.problems.score_intervals import Dependence, with_intervals
from piper_automl.search.budget import TimeBudget
from piper_automl.serving.compaction.members import EnsembleMember, members_of
from piper_automl.validation.samples import stratified_sample
from piper_automl.validation.splits import shuffled_folds
from piper_automl.validation.table import Table
from piper_automl.validation.timeline import Timeline, cuts_in_time

# The last of this many parts is predicted, as in one of five folds.
_PARTS = 5
# Fewer latest rows than the first number show nothing clearly, and more than the second add nothing.
_FEWEST_ROWS = 30
_MOST_ROWS = 10_000
# A model of fewer rows than this learns too little to be misled by their dates.
_SMALLEST_SAMPLE = 500
# The loss is clearly worse if it is greater by this share, and by this many standard errors. Fitting on a fifth fewer
# rows, with no bagging, costs less than that.
_CLEAR_RISE = 0.15
_STANDARD_ERRORS = 3


@dataclass(frozen=True)
class _Job:
    steps: list[RecipeStep]
    train: np.ndarray
    test: np.ndarray


# Some of the table's rows, and the predictions for them.
Predicted = tuple[np.ndarray, np.ndarray]


class ForwardChecker:
    """`timeline` has the times of the table's rows."""

    def __init__(self, table: Table, timeline: Timeline, setup: Setup, budget: TimeBudget) -> None:
        self._table = table
        self._timeline = timeline
        self._setup = setup
        self._budget = budget
        self._deadline = budget.deadline
        self._earlier, self._latest = _split(table, timeline)
        # A cluster's workers run only trials, and this machine may be small.
        self._worker_count = 1 if setup.cluster else setup.worker_count

    @property
    def is_possible(self) -> bool:
        return min(len(self._earlier), len(self._latest)) >= _FEWEST_ROWS

    def check(self, model: Model, validated: Predicted) -> ForwardCheck:
        table = self._table
        latest = self._latest
        decision = model.info.decision
        members = sorted(members_of(model, model.pipeline), key=lambda member: -member.weight)
        size = min(self._affordable_rows(model, validated), len(self._earlier))
        if size < len(self._earlier):
            predictions, reference = self._on_samples(members[0], size)
        else:
            predictions = self._on_all_rows(members)
            reference = validated
        if predictions is None or reference is None:
            return ForwardCheck(self._timeline.column)
        scorer = table.scorer(self._setup.scoring)
        dependence = Dependence(table.groups, self._timeline.times)
        assessment = replace(scorer.assess(predictions, latest, decision), period=self._timeline.period(latest))
        assessment = with_intervals(assessment, scorer, predictions, latest, decision, dependence, self._deadline)
        scores_worse = assessment.scores.get(scorer.name, -np.inf) < (model.info.history.best.score or 0)
        is_worse = scores_worse and _is_clearly_worse(table, (latest, predictions), reference)
        return ForwardCheck(self._timeline.column, assessment, size, is_worse)

    def _affordable_rows(self, model: Model, validated: Predicted) -> int:
        heaviest = model.info.history.trial(next(iter(model.info.composition.weights_by_trial)))
        # A trial that validated every row, in three folds or more, trained on at least twice the table's rows.
        seconds = max(heaviest.seconds, heaviest.cost or 0) / (2 if len(validated[0]) == len(self._table) else 1)
        allowed = self._budget.seconds_for_forward_fits
        if allowed >= seconds:
            return len(self._earlier)
        # A sample takes two fits, which one worker has to do in turn.
        share = max(allowed, 0) / (seconds or np.inf) / (2 if self._worker_count == 1 else 1)
        return max(int(share * len(self._earlier)), _SMALLEST_SAMPLE)

    def _on_all_rows(self, members: Sequence[EnsembleMember]) -> np.ndarray | None:
        """Blend the members that there is time for, or return None if the heaviest is not among them."""
        results = self._run([_Job(_steps(each, len(self._earlier)), self._earlier, self._latest) for each in members])
        if results[0] is None:
            return None
        done = [(each, member.weight) for each, member in zip(results, members, strict=True) if each is not None]
        return np.asarray(np.average([each for each, _ in done], axis=0, weights=[weight for _, weight in done]))

    def _on_samples(self, member: EnsembleMember, size: int) -> tuple[np.ndarray | None, Predicted | None]:
        """A sample scores worse whatever its dates, so it is compared with shuffled validation at the same size."""
        table = self._table
        seed = self._setup.seed
        steps = _steps(member, size)
        of_all_dates, compared = next(shuffled_folds(table.strata, table.groups, table.originals, _PARTS, seed))
        compared = compared[:: 1 + len(compared) // _MOST_ROWS]
        earlier, shuffled = (
            rows[stratified_sample(table.strata[rows], size, seed)] for rows in (self._earlier, of_all_dates)
        )
        forwards, control = self._run([_Job(steps, earlier, self._latest), _Job(steps, shuffled, compared)])
        return forwards, None if control is None else (compared, control)

    def _run(self, jobs: Sequence[_Job]) -> list[np.ndarray | None]:
        """Run the jobs in workers, where a fit can be stopped. A job that fails or runs out of time gives None."""
        limit = self._deadline.within(self._budget.seconds_to_kill_forward_fits)

        def has_time() -> bool:
            return limit.remaining > 0 and not self._deadline.cut_by

        if not has_time():
            return [None] * len(jobs)
        used = np.unique(np.concatenate([rows for job in jobs for rows in (job.train, job.test)]))
        jobs = [_Job(job.steps, used.searchsorted(job.train), used.searchsorted(job.test)) for job in jobs]
        work = partial(_fit_and_predict, self._table.take(used), self._setup.seed)
        with closing(Workers(work, self._worker_count, lambda: self._setup.memory_bytes)) as workers:
            futures = [workers.submit(job, is_wanted=has_time) for job in jobs]
            return [future.result().value if has_time() or future.done() else None for future in futures]


def _split(table: Table, timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """Return the earlier rows, and some of the latest ones that are no copies of them."""
    order = np.argsort(timeline.times, kind="stable")
    order = order if table.weights is None else order[table.weights[order] > 0]
    cut = int(cuts_in_time(timeline.times[order], np.array([1 - 1 / _PARTS])).max(initial=0))
    earlier = np.sort(order[:cut])
    latest = order[cut:]
    if table.only_trains is not None:
        latest = latest[~table.only_trains[latest]]
    if table.originals is not None:
        latest = latest[~np.isin(table.originals[latest], table.originals[earlier])]
    return earlier, latest[:: 1 + len(latest) // _MOST_ROWS]


def _steps(member: EnsembleMember, rows: int) -> list[RecipeStep]:
    return [replace(step, folds=1) for step in recipe_for(member.fitted, rows)]


def _fit_and_predict(table: Table, seed: int, job: _Job) -> np.ndarray:
    return fit_recipe(job.steps, table.take(job.train), seed).predict(table.take(job.test).features())


def _is_clearly_worse(table: Table, *compared: Predicted) -> bool:
    """Say whether the first rows, with their predictions, have a clearly greater loss than the second."""
    problem = table.problem
    means = []
    variance = 0.0
    for rows, predictions in compared:
        target = table.target[rows]
        losses = problem.losses(problem.loss_inputs(predictions, target)) * problem.loss_factors(target)
        weights = np.ones(len(rows)) if table.learning_weights is None else table.learning_weights[rows]
        means.append(np.average(losses, weights=weights))
        variance += ((weights * (losses - means[-1]) / weights.sum()) ** 2).sum()
    rise = means[0] - means[1]
    return bool(rise > max(_CLEAR_RISE * (means[1] + problem.small_loss), _STANDARD_ERRORS * variance**0.5))
