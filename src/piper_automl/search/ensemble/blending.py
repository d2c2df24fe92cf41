"""The last step of an ensemble, and whether one pipeline alone would serve the user's score better."""

import numpy as np

from piper_automl.engine.validation_rows import Validation
from piper_automl.problems.problem import Calibrator

_CAUTION = 2
# The members are calibrated already, so calibrating their mean needs this much evidence from all validation rows.
_LEAST_EVIDENCE = 3
# The best of many scores is flattered, so it has to close this share of the gap to a perfect one.
_MARGIN = 0.1


def calibration_of_blend(validation: Validation, mean: np.ndarray) -> Calibrator | None:
    problem, baselines, in_time = validation.problem, validation.baseline.sum(axis=0), validation.plans[0].in_time
    calibration = problem.learn_calibration(
        mean, validation.target, validation.teaching_weights, baselines, in_time, _CAUTION
    )
    gain = (loss := validation.loss(mean)) - validation.loss(calibration(mean) if calibration else mean)
    return calibration if gain * len(mean) >= _LEAST_EVIDENCE * problem.unit_of_evidence(loss) else None


def beats_the_ensemble(validation: Validation, alone: float, blended: float) -> bool:
    """The loss, which weighed the ensemble, is the steadier guide wherever the score follows it."""
    if validation.scorer.follows_the_loss:
        return False
    return blended == -np.inf or alone > blended + _MARGIN * abs(validation.perfect_score - blended)
