"""Matching the keys of a table's series with those that a forecaster has."""

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.related.keys import matched_codes
from piper_automl.tables import cells
from piper_automl.validation.series import codes_of


def numbered(stored: dict[str, np.ndarray], given: pd.DataFrame) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the number of each given row's series, and the stored keys followed by those of the new series.

    A store is the same whether a file writes it as 7, as 7.0 or as text. A column of numbers has lost its leading
    zeros, so the number 7 is also the store "007".
    """
    count = len(next(iter(stored.values())))
    codes, values = {}, {}
    for name, earlier in stored.items():
        both = np.concatenate(matched_codes(pd.DataFrame({name: earlier}), given[[name]]))
        if (both < 0).any():
            raise PiperError(f"Column {name!r} tells the series apart, so it needs a value in every row")
        codes[name] = pd.factorize(both)[0]
        firsts = _first_rows(codes[name])
        values[name] = _joined(earlier[firsts[firsts < count]], given[name].iloc[firsts[firsts >= count] - count])
    numbers = codes_of(pd.DataFrame(codes), list(stored))
    firsts = _first_rows(numbers)
    return numbers[count:], {name: values[name][codes[name][firsts]] for name in stored}


def _first_rows(codes: np.ndarray) -> np.ndarray:
    return np.unique(codes, return_index=True)[1]


def _joined(earlier: np.ndarray, new: pd.Series) -> np.ndarray:
    """Return distinct keys as numbers or as text, which a model file can hold. None is rounded or merged."""
    if not len(new):
        return earlier
    texts = cells.as_written(new)
    digits = texts.str.strip().str.removesuffix(".0")
    stay_whole = earlier.dtype.kind in "iu" and cells.matches(digits, r"-?\d+").all()
    both = [*earlier.tolist(), *(map(int, digits) if stay_whole else new.tolist())]
    values = np.array(both)
    if values.dtype.kind in "biufU" and values.tolist() == both and len(set(both)) == len(both):
        return values
    return np.array([*map(str, earlier.tolist()), *texts])
