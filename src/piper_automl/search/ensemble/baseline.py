"""The baseline as a model. It is a candidate in every search, and costs no trial.

It wins if it scores better in validation. Under a score that the loss serves, it must also have the lower loss.
"""

import numpy as np

from piper_automl.engine.engine import Engine
from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.graph import SOURCE, Node
from piper_automl.engine.validation_rows import Validation
from piper_automl.errors import warn
from piper_automl.grammar import Structure
from piper_automl.operators.learners.baseline import BASELINE, Constant
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.problems.decision import PLAIN_DECISION
from piper_automl.search.ensemble.best_decision import score_or_worst
from piper_automl.search.ensemble.search_result import ChosenModel


def baseline_wins(validation: Validation, predictions: np.ndarray, score: float) -> bool:
    """Where the score follows the loss, the loss is the steadier of the two, and has to agree."""
    own = score_or_worst(validation, validation.baseline)
    if validation.scorer.follows_the_loss:
        return own >= score and validation.loss(validation.baseline) < validation.loss(predictions)
    return own > score


def baseline_as_model(engine: Engine) -> ChosenModel:
    table, step, predictions = engine.table, Step(BASELINE.name), engine.validation.baseline
    warn("No pipeline beat the baseline in validation, so the model predicts the same for every row")
    trial = engine.record(Pipeline(Structure.parse("N>e"), (step,)), predictions, 0)
    node = Node("baseline", "final", step, (SOURCE,))
    fitted = {node.key: [Constant(table.problem.baseline(table.target, table.learning_weights))]}
    return ChosenModel.of(engine, trial, FittedPipeline((node,), fitted, table.problem), predictions, PLAIN_DECISION)
