"""Choosing the decision rule that serves the user's score best on the validation rows."""

import math

import numpy as np

from piper_automl.evaluation.classification import class_shares
from piper_automl.evaluation.decision import MOST_LIKELY, Decision
from piper_automl.evaluation.task import Task, unchecked_and_quiet

# Scores such as balanced accuracy and F1 want a rare class predicted more often than it is likely. Missing a class
# costs its share raised to one of these.
_POWERS = (-0.25, -0.5, -0.75, -1, 0.25, 0.5)
# Two classes of equal shares may still want another threshold.
_LEAST_LOG_ODDS = 1.5


def decisions_to_try(task: Task) -> list[Decision]:
    if task.scorer.follows_probabilities:
        return [MOST_LIKELY]
    shares = class_shares(task.labels, task.weights, len(task.scorer.classes))
    logs = np.log(shares.clip(shares[shares > 0].min()))
    if len(logs) == 2 and np.ptp(logs) < _LEAST_LOG_ODDS:
        wanted = logs.argmin() if task.scorer.positive is None else task.scorer.positive
        logs = _LEAST_LOG_ODDS * (np.arange(2) != wanted)
    return [MOST_LIKELY, *(Decision(tuple(np.exp(power * (logs - logs.mean())).tolist())) for power in _POWERS)]


def best_decision(task: Task, scores: np.ndarray) -> tuple[Decision, float]:
    """With its score. Among equals it is the plainest."""
    scored = [(decision, score_or_worst(task, scores, decision)) for decision in decisions_to_try(task)]
    return max(scored, key=lambda each: each[1])


def score_or_worst(task: Task, scores: np.ndarray, decision: Decision = MOST_LIKELY) -> float:
    try:
        with unchecked_and_quiet():
            return task.score(scores, decision=decision)[0]
    except Exception:  # The scorer may be the user's, and the trials that it did score are still good.
        return -math.inf
