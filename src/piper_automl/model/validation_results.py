"""What a model keeps of its predictions for the validation rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from piper_automl.model.interval_learning import intervals_from_predictions
from piper_automl.model.last_values import KnownValues, LastValuePredictions
from piper_automl.model.model import Model
from piper_automl.problems.score_intervals import Dependence, with_intervals
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.table import Table

# With less time left, the intervals' width does not depend on the columns, since learning that could make the fit late.
_SECONDS_TO_TRY_COLUMNS = 0.1


def with_prediction_intervals(
    model: Model, table: Table, rows: np.ndarray, predictions: np.ndarray, deadline: Deadline
) -> Model:
    """Give the model prediction intervals, from the errors of `predictions` for those `rows` of the table."""
    summary = model.summary if deadline.remaining > _SECONDS_TO_TRY_COLUMNS else None
    return model.with_info(intervals=intervals_from_predictions(table, summary, rows, predictions))


def repeated_in_folds(
    known: KnownValues, table: Table, rows: np.ndarray, fold_sizes: Sequence[int]
) -> LastValuePredictions:
    """Return what repeating a value predicts for the validation rows. `known` has all the given rows."""
    assert table.timeline
    times = table.timeline.times[rows]
    given = table.positions[rows]
    starts = np.minimum.reduceat(times, np.cumsum(fold_sizes) - fold_sizes)
    return LastValuePredictions(known.before(given, times), known.before(given, np.repeat(starts, fold_sizes)))


def with_scores(
    model: Model,
    table: Table,
    rows: np.ndarray,
    predictions: np.ndarray,
    repeated: LastValuePredictions | None,
    deadline: Deadline,
) -> Model:
    """Complete the validation scores with the user's decision rule, their intervals and the baselines in time."""
    info = model.info
    scorer = table.scorer(model.scoring)
    history = info.history
    validation = info.scores.validation
    assert validation
    if info.decision.is_the_users:
        validation = replace(scorer.assess(predictions, rows, info.decision), period=validation.period)
        best = replace(history.best, score=validation.scores.get(scorer.name, history.best.score))
        trials = tuple(best if trial.number == best.number else trial for trial in history.trials)
        history = replace(history, trials=trials)
    if repeated:
        validation = repeated.added_to(validation, scorer, rows)
    # Copies of a row are right or wrong together, as the rows of a group are.
    groups = table.originals if table.groups is None else table.groups
    dependence = Dependence(groups, table.timeline.times if table.timeline else None)
    validation = with_intervals(validation, scorer, predictions, rows, info.decision, dependence, deadline)
    return model.with_info(history=history, scores=replace(info.scores, validation=validation))
