"""Finding the columns that tell a table's series apart, such as the store in a table of sales by store and week."""

from itertools import islice

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_scalar

from piper_automl.tables.kinds import is_named_as_id

# Keys come early in a table, and trying one takes a pass over the rows.
_MOST_KEYS, _MOST_COLUMNS_TO_TRY, _ROWS_TO_TELL_A_KEY = 30, 300, 200
_MOST_COLUMNS_OF_A_SERIES, _ROWS_TO_TELL_SERIES, _FEWEST_TIMES = 3, 20_000, 3
# A series has one row for each time, but for a few slips, and goes on for more than one.
_LEAST_SHARE_TOLD_APART, _FEWEST_TIMES_OF_A_SERIES = 0.98, 1.5
# Any few categories tell a few rows apart by chance. Series are seen to come back at most times.
_LEAST_SHARE_PRESENT = 0.6


def possible_keys(frame: pd.DataFrame, without: list[str]) -> list[str]:
    """The columns whose values may name things, ids and categories before whole numbers."""

    def may_be_key(column: pd.Series) -> bool:
        if column.dtype.kind == "f":
            return not (np.floor(values := column.to_numpy(float, na_value=np.nan)) < values).any()
        return column.dtype.kind in "biuOU" and all(map(is_scalar, column))

    first, dtypes = frame.iloc[:_ROWS_TO_TELL_A_KEY], frame.dtypes.drop(without)
    names = sorted(dtypes.index, key=lambda name: (not is_named_as_id(name), dtypes[name].kind not in "OU"))
    return list(islice((name for name in names[:_MOST_COLUMNS_TO_TRY] if may_be_key(first[name])), _MOST_KEYS))


def key_codes(column: pd.Series) -> np.ndarray:
    """Equal for equal cells, of whatever type they are. Missing values have a code of their own."""
    is_mixed = column.dtype == object and infer_dtype(column) != "string"
    return pd.factorize(column.map(repr) if is_mixed else column, use_na_sentinel=False)[0]


def codes_of(frame: pd.DataFrame, columns: list[str]) -> np.ndarray:
    codes = np.zeros(len(frame), np.int64)
    for name in columns:
        codes = _paired(codes, key_codes(frame[name]))
    return codes


def series_columns(frame: pd.DataFrame, times: np.ndarray, keys: list[str]) -> list[str]:
    """The fewest of the `keys` that leave one row for each series and time. There are none if no such columns exist."""
    distinct = np.sort(pd.unique(times))
    count = max(len(distinct) * _ROWS_TO_TELL_SERIES // len(times), _FEWEST_TIMES)
    rows = np.flatnonzero(times >= distinct[-count:][0])
    periods, chosen = pd.factorize(times[rows])[0], list[str]()
    series = np.zeros(len(rows), np.int64)
    if (told_apart := periods.max() + 1) >= _LEAST_SHARE_TOLD_APART * len(rows):
        return []
    codes = {name: key_codes(frame[name].iloc[rows]) for name in keys}
    for _ in range(_MOST_COLUMNS_OF_A_SERIES):
        merits = {}
        for name, own in codes.items():
            finer = _paired(series, own)
            filled, size = _paired(finer, periods).max() + 1, finer.max() + 1
            present = filled / size / (periods.max() + 1)
            comes_back = present >= _LEAST_SHARE_PRESENT or is_named_as_id(name)
            if filled > told_apart and filled >= _FEWEST_TIMES_OF_A_SERIES * size and comes_back:
                merits[name] = filled * present**2, filled
        if not merits:
            break
        chosen.append(best := max(merits, key=merits.__getitem__))
        series, told_apart = _paired(series, codes[best]), merits[best][1]
        if told_apart >= _LEAST_SHARE_TOLD_APART * len(rows):
            return chosen
    return []


def _paired(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return pd.factorize(first * (second.max() + 1) + second)[0]
