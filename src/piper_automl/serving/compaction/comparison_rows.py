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


def features_for_both(model: Model, copy: Model, frame: pd.DataFrame | None, count: int) -> tuple[Features, Features]:
    """Return the same rows as each of the two reads them: those of the frame, or else so many synthetic ones."""
    if frame is not None:
        return model.info.encoder.features_of(frame), copy.info.encoder.features_of(frame)
    codes = synthetic_codes(model.info.encoder, model.summary, count)
    return model.info.encoder.features(codes), copy.info.encoder.features(codes[:, codes_kept(model, copy)])


def predictions_of_both(model: Model, copy: Model, frame: pd.DataFrame | None) -> tuple[np.ndarray, np.ndarray]:
    rows, copys_rows = features_for_both(model, copy, thinned(frame, ROWS_TO_COMPARE_ON), ROWS_TO_COMPARE_ON)
    return model.pipeline.predict(rows), copy.pipeline.predict(copys_rows)


def thinned(frame: pd.DataFrame | None, count: int) -> pd.DataFrame | None:
    """Take evenly spaced rows, at least `count` and fewer than twice as many if the frame has them."""
    return None if frame is None else frame.iloc[:: 1 + len(frame) // (2 * count)]


def codes_kept(model: Model, copy: Model) -> np.ndarray:
    """Return a mask of the model's codes, which is true for the columns that the copy still has."""
    names = {each.name for each in copy.info.encoder.columns}
    columns = model.info.encoder.columns
    return np.repeat([each.name in names for each in columns], [each.code_width for each in columns])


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
