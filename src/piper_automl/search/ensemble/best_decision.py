"""Choosing the decision rule that serves the user's score best on the validation rows."""

import math

import numpy as np

from piper_automl.engine.validation_rows import Validation
from piper_automl.problems.decision import PLAIN_DECISION, Decision


def best_decision(validation: Validation, predictions: np.ndarray) -> tuple[Decision, float]:
    """With its score. Among equals it is the plainest."""
    scored = [(each, score_or_worst(validation, predictions, each)) for each in validation.scorer.decisions()]
    return max(scored, key=lambda each: each[1])


def score_or_worst(validation: Validation, predictions: np.ndarray, decision: Decision = PLAIN_DECISION) -> float:
    score = validation.score_or_none(predictions, decision=decision)
    return -math.inf if score is None else score
