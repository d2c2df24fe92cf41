"""The last step of an ensemble, and whether one pipeline alone would serve the user's score better."""

import numpy as np

from piper_automl.evaluation.scoring import log_loss
from piper_automl.evaluation.task import Task
from piper_automl.operators.blend import Blend
from piper_automl.operators.calibration import Calibration
from piper_automl.operators.examples import Examples

_CAUTION = 2
# The members are calibrated already, so calibrating their mean has to gain this many nats over all validation rows.
_LEAST_NATS = 3
# The best of many scores is flattered, so it has to close this share of the gap to a perfect one.
_MARGIN = 0.1


def learn_blend(task: Task, scores: list[np.ndarray], weights: list[float]) -> Blend:
    rows, plain = task.validation_rows, Blend(np.array(weights), None)
    mean, truth = plain.of(scores), (task.labels[rows], None if task.weights is None else task.weights[rows])
    teaching = task.has_known_class * (1.0 if task.weights is None else task.weights[rows])
    mix, in_time = task.baseline_scores.sum(axis=0), task.layouts[0].in_time
    calibration = Calibration.learn(Examples(mean, truth[0], teaching), mix, _CAUTION, in_time)
    is_worthwhile = (log_loss(mean, *truth) - log_loss(calibration(mean), *truth)) * len(rows) >= _LEAST_NATS
    return Blend(plain.weights, calibration) if is_worthwhile else plain


def beats_the_ensemble(task: Task, alone: float, blended: float) -> bool:
    """Log loss, which weighed the ensemble, is the steadier guide wherever honest probabilities give the best score."""
    if task.scorer.follows_probabilities:
        return False
    return blended == -np.inf or alone > blended + _MARGIN * abs(task.perfect_score - blended)
