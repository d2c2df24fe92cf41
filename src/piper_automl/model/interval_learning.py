"""Learning a regressor's quantiles and intervals from a table's rows, for a fit, a refit and an exported script."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.errors import collected_warnings, warn
from piper_automl.model.recipe import RecipeStep, fit_recipe
from piper_automl.problems.prediction_intervals import MOST_ROWS, Intervals, learn_intervals
from piper_automl.validation.folds import plan_folds
from piper_automl.validation.inputs import Inputs
from piper_automl.validation.table import Table

# A wide table keeps fewer errors, to bound the memory, but enough for a coverage of 0.999.
_MOST_CELLS = 5_000_000
_FEWEST_ROWS = 1000
# A model of four fifths of the rows errs much as the final one does.
_FOLDS = 5
# In time, each period needs enough earlier rows to learn from, so there are fewer.
_PERIODS = 3
# So many errors settle the coverage of a 90% interval to within about a percentage point.
_ENOUGH_ERRORS = 1500


def intervals_from_predictions(
    table: Table, summary: np.ndarray | None, rows: np.ndarray, predictions: np.ndarray
) -> Intervals | None:
    """The `predictions` for those `rows` of the table have to come from models that had not seen them."""
    counted = np.arange(len(rows)) if table.weights is None else np.flatnonzero(table.weights[rows])
    most = int(np.clip(_MOST_CELLS // table.codes.shape[1], _FEWEST_ROWS, MOST_ROWS))
    some = np.random.default_rng(0).choice(counted, min(len(counted), most), replace=False)
    rows = rows[some]
    known = table.truth[rows], None if table.weights is None else table.weights[rows]
    return learn_intervals(table.problem, table.encoder, summary, table.codes[rows], predictions[some], *known)


def cross_validated_intervals(
    recipe: Sequence[RecipeStep],
    inputs: Inputs,
    table: Table,
    summary: np.ndarray | None,
    seed: int,
    threads: int = 1,
    finish: Callable[[FittedPipeline], FittedPipeline] = lambda pipeline: pipeline,
) -> Intervals | None:
    """The folds keep groups whole and go forwards in time. `finish` is applied to the pipeline of each fold."""
    # As in the search's validation, one model of each ensemble member predicts the rows that are held out.
    steps = [replace(step, folds=1) for step in recipe]
    rows: list[np.ndarray] = []
    predictions = []
    # Rows of one group or period err alike, so many of them do not stand for the others.
    are_independent = table.groups is None and not table.is_in_time
    try:
        with collected_warnings(passes_on=False):
            plans = plan_folds(table, _PERIODS if table.is_in_time else _FOLDS, seed)
            folds = ((plan.rows[train], plan.rows[held]) for plan in plans for train, held in plan.final)
            for train, held in folds:
                pipeline = finish(fit_recipe(steps, inputs.prepared(np.sort(train), table.encoder), seed, threads))
                predictions.append(pipeline.predict(table.features().take(held), threads))
                rows.append(held)
                if are_independent and sum(map(len, rows)) >= _ENOUGH_ERRORS:
                    break
    except Exception as error:  # An operator may be the user's, and need more rows than a fold has.
        warn("The new model has no intervals, since it cannot be cross-validated on these rows", detail=str(error))
        return None
    return intervals_from_predictions(table, summary, np.concatenate(rows), np.vstack(predictions))
