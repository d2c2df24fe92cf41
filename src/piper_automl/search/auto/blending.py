"""The last step of an ensemble, and whether one pipeline alone would serve the user's score better."""

from dataclasses import replace

import numpy as np

from piper_automl.evaluation.scoring import log_loss
from piper_automl.evaluation.task import Task, unchecked_and_quiet
from piper_automl.operators.blend import Blend
from piper_automl.operators.calibration import Calibration
from piper_automl.operators.examples import Examples
from piper_automl.search.auto.pool import Member, Pool
from piper_automl.tables.folds import trained_mix

_CAUTION = 2
# The members are calibrated already, so calibrating their mean has to gain this many nats over all validation rows.
_LEAST_NATS = 3
# Scores such as balanced accuracy and F1 want rare classes predicted more often than they are likely.
_TILTS = (0, -0.25, -0.5, -0.75, -1, 0.25, 0.5)
# The best of many scores is flattered, so it has to close this share of the gap to a perfect one.
_MARGIN = 0.1


def scorer_calls(task: Task) -> int:
    """How often the ensemble is scored at the end."""
    return 1 if task.scorer.follows_probabilities else len(_TILTS) + 2


def learn_blend(task: Task, scores: list[np.ndarray], weights: list[float]) -> Blend:
    rows, mean = task.validation_rows, Blend(np.array(weights), None).of(scores)
    truth = task.labels[rows], None if task.weights is None else task.weights[rows]
    folds = [(each.rows[train], each.rows[valid]) for each in task.layouts for train, valid in each.final]
    mix = trained_mix(task.labels, task.weights, folds, mean.shape[1])
    teaching = task.has_known_class * (1.0 if task.weights is None else task.weights[rows])
    calibration = Calibration.learn(Examples(mean, task.labels[rows], teaching), mix, _CAUTION)
    if (log_loss(mean, *truth) - log_loss(calibration(mean), *truth)) * len(rows) < _LEAST_NATS:
        calibration = replace(calibration, power=1.0, tilt=0.0)
    if not task.scorer.follows_probabilities:
        tilted = [replace(calibration, tilt=calibration.tilt + tilt) for tilt in _TILTS]
        calibration = max(tilted, key=lambda each: _score(task, each(mean)))
    return Blend(np.array(weights), calibration)


def sole_winner(task: Task, pool: Pool, blend: Blend | None, scores: list[np.ndarray]) -> Member | None:
    """Log loss is the steadier guide wherever honest probabilities give the best score."""
    if task.scorer.follows_probabilities:
        return next(iter(pool.weights)) if blend is None or len(pool.weights) == 1 else None
    best = pool.top_scorer
    if blend is None:
        return best
    blended = _score(task, blend.of(scores))
    return best if (best.trial.score or 0) > blended + _MARGIN * abs(task.perfect_score - blended) else None


def _score(task: Task, scores: np.ndarray) -> float:
    try:
        with unchecked_and_quiet():
            return task.score_all(scores)[0]
    except Exception:  # The scorer may be the user's, and the trials that it did score are still good.
        return -np.finfo(float).max / 4
