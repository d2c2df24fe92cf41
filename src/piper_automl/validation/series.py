"""The columns that tell a table's series apart, such as the store in a table of sales by store and week."""

from itertools import islice

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_scalar

from piper_automl.tables.kind_detection import is_named_as_id

# Keys come early in a table, and its first rows show whether a column may be one.
_MOST_COLUMNS_TO_TRY = 300
_ROWS_TO_TELL_A_KEY = 200
# Trying a key takes a pass over the rows, so among millions of rows only the likeliest few are tried.
_MOST_KEYS = 30
_FEWEST_KEYS = 4
_MOST_CELLS_OF_KEYS = 10_000_000
# With more columns than this, any rows can be told apart.
_MOST_COLUMNS_OF_A_SERIES = 3
# Only the latest times are looked at: enough for about so many rows, and for a series to be seen to come back.
_ROWS_TO_TELL_SERIES = 20_000
_FEWEST_TIMES = 3
# A series has one row for each time, but for a few slips, and goes on for more than one.
_LEAST_SHARE_TOLD_APART = 0.98
_FEWEST_TIMES_OF_A_SERIES = 1.5
# Any few categories tell a few rows apart by chance. Series are seen to come back at most times.
_LEAST_SHARE_PRESENT = 0.6


def possible_keys(frame: pd.DataFrame, without: list[str]) -> list[str]:
    """Return the columns whose values may name things, with ids and categories before whole numbers."""

    def may_be_key(column: pd.Series) -> bool:
        if column.dtype.kind == "f":
            values = column.to_numpy(float, na_value=np.nan)
            return not (np.floor(values) < values).any()
        return column.dtype.kind in "biuOU" and all(map(is_scalar, column))

    first = frame.iloc[:_ROWS_TO_TELL_A_KEY]
    dtypes = frame.dtypes.drop(without)
    names = sorted(dtypes.index, key=lambda name: (not is_named_as_id(name), dtypes[name].kind not in "OU"))
    return list(islice((name for name in names[:_MOST_COLUMNS_TO_TRY] if may_be_key(first[name])), _MOST_KEYS))


def key_codes(column: pd.Series) -> np.ndarray:
    """Return codes that are equal for equal cells of any type. Missing values have a code of their own."""
    is_mixed = column.dtype == object and infer_dtype(column) != "string"
    return pd.factorize(column.map(repr) if is_mixed else column, use_na_sentinel=False)[0]


def codes_of(frame: pd.DataFrame, columns: list[str]) -> np.ndarray:
    codes = np.zeros(len(frame), np.int64)
    for name in columns:
        codes = _paired(codes, key_codes(frame[name]))
    return codes


def series_columns(frame: pd.DataFrame, times: np.ndarray, keys: list[str]) -> list[str]:
    """Return the fewest of the `keys` that leave one row for each series and time, or none if there are no such."""
    distinct = np.sort(pd.unique(times))
    count = max(len(distinct) * _ROWS_TO_TELL_SERIES // len(times), _FEWEST_TIMES)
    rows = np.flatnonzero(times >= distinct[-count:][0])
    periods = pd.factorize(times[rows])[0]
    period_count = told_apart = periods.max() + 1
    if told_apart >= _LEAST_SHARE_TOLD_APART * len(rows):
        return []
    most_keys = max(_MOST_CELLS_OF_KEYS // len(rows), _FEWEST_KEYS)
    codes = {name: key_codes(frame[name].iloc[rows]) for name in keys[:most_keys]}
    series = np.zeros(len(rows), np.int64)
    chosen: list[str] = []
    for _ in range(_MOST_COLUMNS_OF_A_SERIES):
        merits = {}
        for name, own in codes.items():
            finer = _paired(series, own)
            size = finer.max() + 1
            filled = _paired(finer, periods).max() + 1
            present = filled / size / period_count
            comes_back = present >= _LEAST_SHARE_PRESENT or is_named_as_id(name)
            if filled > told_apart and filled >= _FEWEST_TIMES_OF_A_SERIES * size and comes_back:
                merits[name] = filled * present**2, filled
        if not merits:
            break
        best = max(merits, key=merits.__getitem__)
        chosen.append(best)
        series = _paired(series, codes[best])
        _, told_apart = merits[best]
        if told_apart >= _LEAST_SHARE_TOLD_APART * len(rows):
            return chosen
    return []


def _paired(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return pd.factorize(first * (second.max() + 1) + second)[0]
