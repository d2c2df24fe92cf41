"""The rows on which a copy is compared with its original where there are no labels: given ones, or synthetic ones."""

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.model.model import Model
from piper_automl.problems.distillation_targets import expected_squared_error
from piper_automl.tables.features import Features
from piper_automl.tables.synthetic_rows import synthetic_codes

# So many rows show a mean squared difference to within a few percent.
ROWS_TO_COMPARE_ON = 1000
# A model may have no error at all, and errors are divided by.
_LEAST_ERROR = 1e-12


def features_for(model: Model, frame: pd.DataFrame | None, count: int) -> Features:
    """Return the rows of the frame, or else so many synthetic ones."""
    encoder = model.info.encoder
    return (
        encoder.features(synthetic_codes(encoder, model.summary, count))
        if frame is None
        else encoder.features_of(frame)
    )


def predictions_of_both(model: Model, copy: Model, frame: pd.DataFrame | None) -> tuple[np.ndarray, np.ndarray]:
    """Each reads the same rows in its own way, since the copy may fill in missing values differently."""
    frame = thinned(frame, ROWS_TO_COMPARE_ON)
    encoder = model.info.encoder
    codes = synthetic_codes(encoder, model.summary, ROWS_TO_COMPARE_ON) if frame is None else encoder.codes(frame)
    before, after = (each.pipeline.predict(each.info.encoder.features(codes, frame)) for each in (model, copy))
    return before, after


def thinned(frame: pd.DataFrame | None, count: int) -> pd.DataFrame | None:
    """Take evenly spaced rows, at least `count` and fewer than twice as many if the frame has them."""
    return None if frame is None else frame.iloc[:: 1 + len(frame) // (2 * count)]


def squared_error(model: Model, predictions: np.ndarray) -> float:
    """Estimate the model's own squared error on the rows with these predictions. It is the unit of any difference."""
    loss = min(trial.loss for trial in model.info.history.trials if trial.loss is not None)
    return max(expected_squared_error(model.pipeline.problem, predictions, loss), _LEAST_ERROR)


def require_closer_than_a_constant(model: Model, copy: Model, frame: pd.DataFrame | None, advice: str) -> None:
    """Without labels, the full model's predictions stand in for the truth."""
    if frame is None and model.summary is None:  # Its file is too old to say what its rows were like.
        return
    before, after = predictions_of_both(model, copy, frame)
    if np.ptp(before, axis=0).any() and ((after - before) ** 2).mean() > before.var(axis=0).mean():
        raise PiperError(
            f"The compact model would be further from the full model's predictions than a constant is. {advice}"
        )
