"""The last choices on the validation rows: the calibration, the decision rule, and which model to keep."""

import math

import numpy as np

from piper_automl.engine.journal import Trial
from piper_automl.engine.validation_rows import Validation
from piper_automl.problems.decision import PLAIN_DECISION, Decision
from piper_automl.problems.problem import Calibrator

# The members are calibrated already, so a calibration of their mean is fitted with more caution than theirs.
_CAUTION = 2
# For the same reason, it is kept only if it gains this much evidence from all validation rows.
_LEAST_EVIDENCE = 3
# The best of many scores is flattered, so a single pipeline has to gain this share of what a perfect score would.
_MARGIN = 0.1


def blend_calibration(validation: Validation, mean: np.ndarray) -> Calibrator | None:
    """Learn a correction of the members' mean prediction, or return None if it would gain too little."""
    problem = validation.problem
    baselines = validation.baseline.sum(axis=0)
    in_time = validation.plans[0].in_time
    calibration = problem.learn_calibration(
        mean, validation.target, validation.learnable_weights, baselines, in_time, _CAUTION
    )
    if calibration is None:
        return None
    loss = validation.loss(mean)
    gain = loss - validation.loss(calibration(mean))
    return calibration if gain * len(mean) >= _LEAST_EVIDENCE * problem.unit_of_evidence(loss) else None


def best_decision(validation: Validation, predictions: np.ndarray) -> tuple[Decision, float]:
    """Return the decision rule that serves the user's score best, and that score. Among equals the plainest wins."""
    scored = [(each, _score_or_worst(validation, predictions, each)) for each in validation.scorer.decisions()]
    return max(scored, key=lambda each: each[1])


def beats_the_ensemble(validation: Validation, trial: Trial, ensemble_score: float) -> bool:
    """Say whether one trial should replace the ensemble. It never does under a score that the loss serves."""
    if validation.scorer.follows_the_loss:
        return False
    if ensemble_score == -math.inf:
        return True
    return (trial.score or 0) > ensemble_score + _MARGIN * abs(validation.perfect_score - ensemble_score)


def baseline_wins(validation: Validation, predictions: np.ndarray, score: float) -> bool:
    """Say whether predicting the same for every row does better. Where the loss serves the score, it has to agree."""
    baseline = validation.baseline
    baseline_score = _score_or_worst(validation, baseline)
    if validation.scorer.follows_the_loss:
        return baseline_score >= score and validation.loss(baseline) < validation.loss(predictions)
    return baseline_score > score


def _score_or_worst(validation: Validation, predictions: np.ndarray, decision: Decision = PLAIN_DECISION) -> float:
    score = validation.score_or_none(predictions, decision=decision)
    return -math.inf if score is None else score
