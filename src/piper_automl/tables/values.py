"""Reading one column that is no feature, such as the times or the weights, as a feature would be read."""

import numpy as np
import pandas as pd

from piper_automl.tables import cells
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.kinds import are_dates
from piper_automl.tables.spelling import Respelling


def numbers_in(frame: pd.DataFrame, name: str, conventions: Conventions) -> np.ndarray:
    """NaN for each cell that holds no number."""
    respelling = Respelling(frame, conventions.decimal_comma, conventions.day_first)
    return cells.as_numbers(respelling.numbers(frame[name])[0])[0]


def moments_in(frame: pd.DataFrame, name: str, conventions: Conventions) -> np.ndarray | None:
    """Seconds since 1970, with NaN for each cell that holds no date. None if it is no column of dates."""
    dates = Respelling(frame, conventions.decimal_comma, conventions.day_first).dates(frame[name])[0]
    return cells.as_seconds(dates)[0] if cells.is_moment(frame[name]) or are_dates(dates) else None
