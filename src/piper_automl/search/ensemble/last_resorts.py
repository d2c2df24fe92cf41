"""The models for a search that found nothing of use: the baseline, and the fallback."""

import numpy as np

from piper_automl.engine.engine import Engine
from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.graph import SOURCE, Node, Role
from piper_automl.errors import Halted, PiperError, warn
from piper_automl.grammar import Structure
from piper_automl.model.fallback import FALLBACK
from piper_automl.operators.learners.baseline import BASELINE, Constant
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.problems.decision import PLAIN_DECISION
from piper_automl.search.ensemble.chosen_model import ChosenModel
from piper_automl.validation.folds import holdout_plan
from piper_automl.validation.samples import stratified_sample

# The fallback is fitted in the user's process, where nothing can stop it, so it gets only this many rows.
_FALLBACK_ROWS = 1000
# Fitting and scoring it then takes about this long.
SECONDS_FOR_FALLBACK = 0.15


def baseline_model(engine: Engine) -> ChosenModel:
    """Return the model that predicts the same for every row, for when no trial beat that."""
    table = engine.table
    what = "the same" if table.problem.exposure is None else "the same rate"
    warn(f"No pipeline beat the baseline in validation, so the model predicts {what} for every row")
    step = Step(BASELINE.name)
    predictions = engine.validation.baseline
    trial = engine.record(Pipeline(Structure.parse("N>e"), (step,)), predictions, 0)
    node = Node("baseline", Role.FINAL_LEARNER, step, (SOURCE,))
    fitted = {node.key: [Constant(engine.validation.constant_for(np.arange(len(table))))]}
    return ChosenModel.of(engine, trial, FittedPipeline((node,), fitted, table.problem), predictions, PLAIN_DECISION)


def fallback_model(engine: Engine) -> ChosenModel:
    """Fit a small forest on a few rows, for when no trial succeeded."""
    table = engine.table
    seed = engine.seed
    fold_plan = engine.largest_fold_plan()

    def few_of(positions: np.ndarray) -> np.ndarray:
        rows = fold_plan.rows[positions]
        return rows[stratified_sample(table.strata[rows], _FALLBACK_ROWS, seed)]

    train, valid = map(few_of, fold_plan.final[0])
    small = holdout_plan(table, train, valid, seed)
    warn(
        f"No trial succeeded, so the model is a fallback: a small forest on {len(train)} rows. "
        "Unless the trials failed with an error, a longer time budget will help"
    )
    try:
        return ChosenModel(engine.run_fallback(FALLBACK, small), engine.fitted(FALLBACK, small))
    except Halted:
        raise
    except (RuntimeError, ValueError) as error:
        raise PiperError(f"No trial succeeded, and neither did the fallback: {error}") from error
