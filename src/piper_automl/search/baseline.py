"""The classes' shares as a model. It is a candidate in every search, and costs no trial."""

import numpy as np
from sklearn.dummy import DummyClassifier

from piper_automl.errors import warn
from piper_automl.evaluation.decision import MOST_LIKELY
from piper_automl.evaluation.engine import Engine
from piper_automl.evaluation.fitted import FittedPipeline
from piper_automl.evaluation.graph import SOURCE, Node
from piper_automl.evaluation.scoring import log_loss
from piper_automl.evaluation.task import Task
from piper_automl.grammar import Structure
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.search.deciding import score_or_worst
from piper_automl.search.found import Found

_STEP = Step("Baseline")


def baseline_wins(task: Task, scores: np.ndarray, score: float) -> bool:
    """On skewed classes, a model may lose a little accuracy to it and still have probabilities that are worth more."""
    rows = task.validation_rows
    truth = task.labels[rows], None if task.weights is None else task.weights[rows]
    own = score_or_worst(task, task.baseline_scores)
    if task.scorer.follows_probabilities:
        return own >= score and log_loss(task.baseline_scores, *truth) < log_loss(scores, *truth)
    return own > score


def baseline_as_model(engine: Engine) -> Found:
    task = engine.task
    warn("No pipeline beat the classes' shares alone in validation, so the model predicts those for every row")
    trial = engine.record(Pipeline(Structure.parse("N>e"), (_STEP,)), task.baseline_scores, 0)
    shares = DummyClassifier().fit(task.labels[:, None], task.labels, sample_weight=task.weights)
    node = Node("baseline", "final", _STEP, (SOURCE,))
    fitted = FittedPipeline((node,), {node.key: [shares]}, len(task.scorer.classes))
    return Found.of(engine, trial, fitted, task.baseline_scores, MOST_LIKELY)
