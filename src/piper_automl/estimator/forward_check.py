"""Checking on its latest rows a model that was validated on shuffled rows.

Where rows have a date but are in no order, shuffling may be right. If the table changes with time, though, it
flatters the model. So the model's pipelines are fitted again on the earlier rows alone, and predict the latest ones.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from piper_automl.compaction.members import members_of
from piper_automl.engine.recipe import RecipeStep, fit_recipe
from piper_automl.engine.setup import Setup
from piper_automl.model.history import ForwardCheck
from piper_automl.model.model import Model
from piper_automl.model.recipe import recipe_for
from piper_automl.problems.resampling import Dependence, with_intervals
from piper_automl.runtime.deadline import Deadline
from piper_automl.runtime.workers import Workers
from piper_automl.validation.samples import stratified_sample
from piper_automl.validation.table import Table
from piper_automl.validation.timeline import Timeline, cuts_in_time

# Of the time budget. A pipeline is fitted once here, and in several folds during the search.
SHARE_OF_THE_BUDGET = 0.1
_SHARE_OF_EARLIER_ROWS = 0.8
# Fewer latest rows show nothing clearly, and more add nothing.
_FEWEST_ROWS, _MOST_ROWS = 30, 10_000
# The loss is clearly worse if it is greater by this share, and by so many standard errors. Fitting on a fifth fewer
# rows, with no bagging, costs less than that.
_CLEAR_RISE, _STANDARD_ERRORS = 0.15, 3
# The share of the remaining time that is planned for fitting. Workers have to start, and the rows to be scored.
_SHARE_FOR_FITTING = 0.5


@dataclass(frozen=True)
class _Job:
    steps: list[RecipeStep]
    train: np.ndarray
    test: np.ndarray


def with_forward_check(
    model: Model,
    table: Table,
    timeline: Timeline,
    validated: tuple[np.ndarray, np.ndarray],
    setup: Setup,
    deadline: Deadline,
) -> Model:
    """`timeline` has the times of the table's rows, and `validated` the validation rows with their predictions."""
    earlier, latest = _split(table, timeline)
    if min(len(earlier), len(latest)) < _FEWEST_ROWS:
        return model
    history, members = model.info.history, sorted(members_of(model, model.pipeline), key=lambda each: -each.weight)
    heaviest = history.weighted_members[0][0]
    # A trial in three or more folds trained on at least twice the table's rows.
    seconds = max(heaviest.seconds, heaviest.cost or 0) / (2 if len(validated[0]) == len(table) else 1)
    affordable = int(min(_SHARE_FOR_FITTING * deadline.remaining / max(seconds, 1e-3), 1) * len(earlier))
    if is_sampled := affordable < len(earlier):
        # A sample scores worse whatever its dates. So it is compared with a sample of the same size from all dates.
        size, others = max(affordable // 2, _FEWEST_ROWS), _apart_from(latest[::2], np.arange(len(table)), table)
        earlier, shuffled = (
            rows[stratified_sample(table.strata[rows], size, setup.seed)] for rows in (earlier, others)
        )
        steps = _steps(recipe_for(members[0].fitted, size))
        jobs = [_Job(steps, earlier, latest), _Job(steps, shuffled, latest[::2])]
    else:
        jobs = [_Job(_steps(recipe_for(each.fitted, len(earlier))), earlier, latest) for each in members]
    results = _predictions(jobs, table, setup, deadline)
    check = ForwardCheck(timeline.column)
    if all(each is not None for each in results[: 1 + is_sampled]):
        done = [(each, member.weight) for each, member in zip(results, members, strict=False) if each is not None]
        done = done[:1] if is_sampled else done
        predictions = np.average([each for each, _ in done], axis=0, weights=[weight for _, weight in done])
        reference = (latest[::2], results[1]) if is_sampled else validated
        scorer, decision = table.scorer(setup.scoring), model.info.decision
        assessment = replace(scorer.assess(predictions, latest, decision), period=timeline.period(latest))
        dependence = Dependence(table.groups, timeline.times)
        assessment = with_intervals(assessment, scorer, predictions, latest, decision, dependence, deadline)
        is_worse = _is_clearly_worse(table, (latest, predictions), reference)  # type: ignore[arg-type]
        check = ForwardCheck(timeline.column, assessment, len(earlier), is_worse)
    return replace(model, info=replace(model.info, history=replace(history, forward_check=check)))


def _split(table: Table, timeline: Timeline) -> tuple[np.ndarray, np.ndarray]:
    """The earlier rows, and some of the latest ones that are no copies of them."""
    order = np.argsort(timeline.times, kind="stable")
    order = order if table.weights is None else order[table.weights[order] > 0]
    cut = int(cuts_in_time(timeline.times[order], np.array([_SHARE_OF_EARLIER_ROWS])).max(initial=0))
    earlier, latest = np.sort(order[:cut]), order[cut:]
    if table.originals is not None:
        latest = latest[~np.isin(table.originals[latest], table.originals[earlier])]
    return earlier, latest[:: 1 + len(latest) // _MOST_ROWS]


def _apart_from(scored: np.ndarray, rows: np.ndarray, table: Table) -> np.ndarray:
    """Those of the rows that share no group and no original with a scored row."""
    for units in (np.arange(len(table)), table.groups, table.originals):
        rows = rows if units is None else rows[~np.isin(units[rows], units[scored])]
    return rows


def _steps(recipe: Sequence[RecipeStep]) -> list[RecipeStep]:
    return [replace(step, folds=1) for step in recipe]


def _predictions(jobs: Sequence[_Job], table: Table, setup: Setup, deadline: Deadline) -> list[np.ndarray | None]:
    """None for a job that failed or ran out of time. Workers do the jobs, since a fit can be stopped only there."""
    used = np.unique(np.concatenate([rows for job in jobs for rows in (job.train, job.test)]))
    work = partial(_fit_and_predict, _rows_of(table, used), setup.seed)
    allowance = Deadline(0.9 * deadline.remaining)  # The rest is for scoring.
    with closing(Workers(work, 1 if setup.cluster else setup.worker_count, lambda: setup.memory_bytes)) as workers:
        futures = [
            workers.submit(
                _Job(job.steps, used.searchsorted(job.train), used.searchsorted(job.test)),
                is_wanted=lambda: allowance.remaining > 0 and not deadline.cut_by,
            )
            for job in jobs
        ]
        return [
            future.result().value if min(allowance.remaining, deadline.remaining) > 0 or future.done() else None
            for future in futures
        ]


def _fit_and_predict(table: Table, seed: int, job: _Job) -> np.ndarray:
    return fit_recipe(job.steps, _rows_of(table, job.train), seed).predict(_rows_of(table, job.test).features())


def _rows_of(table: Table, rows: np.ndarray) -> Table:
    """Without the user's own objects, which a worker does not need."""
    names = ("positions", "codes", "truth", "strata", "weights", "groups", "originals")
    arrays = {name: array[rows] for name in names if (array := getattr(table, name)) is not None}
    if table.originals is not None:
        _, firsts, units = np.unique(arrays["originals"], return_index=True, return_inverse=True)
        arrays["originals"] = firsts[units]
    frame = table.frame.iloc[rows].reset_index(drop=True)
    return replace(
        table, given_X=None, given_y=table.given_y[:0], given_groups=None, sample=None, frame=frame, **arrays
    )


def _is_clearly_worse(table: Table, *compared: tuple[np.ndarray, np.ndarray]) -> bool:
    """Whether the first rows with their predictions have a clearly greater loss than the second."""
    means, variance, problem = [], 0.0, table.problem
    for rows, predictions in compared:
        losses = problem.losses(problem.loss_inputs(predictions, table.target[rows]))
        weights = np.ones(len(rows)) if table.learning_weights is None else table.learning_weights[rows]
        means.append(np.average(losses, weights=weights))
        variance += ((weights * (losses - means[-1]) / weights.sum()) ** 2).sum()
    rise = means[0] - means[1]
    return bool(rise > max(_CLEAR_RISE * (means[1] + problem.small_loss), _STANDARD_ERRORS * variance**0.5))
