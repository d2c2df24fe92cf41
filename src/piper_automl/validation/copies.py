"""Finding rows that are copies of each other, which must not be on both sides of a split.

Equal rows are not always copies. With few columns of few values, rows agree by nature, and new rows will agree with
them too: keeping those together would validate on cells that the model is never asked about. Such rows are told by
their neighbours, which differ in one column alone, and by their targets, which often disagree.
"""

import numpy as np
import pandas as pd

from piper_automl.tables.cells import is_binary

# Fewer distinct rows than this are the cells of a small grid.
_FEWEST_DISTINCT_ROWS = 50
# Up to these shares, keeping equal rows together hardly changes a score even if they are no copies.
_MOST_AGREEING_BY_NATURE, _MOST_WITH_MIXED_TRUTHS = 0.25, 0.1
_COLUMNS_TO_FIND_NEIGHBOURS = 12
_ROWS_AT_A_GLANCE = 2000
_ODD_NUMBER = np.uint64(0x9E3779B97F4A7C15)


def originals_of(frame: pd.DataFrame, truth: np.ndarray, strata: np.ndarray) -> np.ndarray | None:
    """For each row, the position of the first row that it is a copy of, or its own. None if no row is a copy.

    Each of the `strata` is judged by itself, since oversampling copies one of them and leaves the others.
    """
    columns = _telling_columns(frame)
    if not columns:
        return None
    cells = sum(_hashed(column, place) for place, column in enumerate(columns))
    cell_of_row = pd.factorize(cells)[0]
    first = _first_equal(cell_of_row * (len(truth) + 1) + pd.factorize(truth)[0])
    is_first = first == np.arange(len(first))
    sizes, truths_in_cell = np.bincount(cell_of_row), np.bincount(cell_of_row[is_first])
    if len(sizes) < _FEWEST_DISTINCT_ROWS or (truths_in_cell > 1).sum() > _MOST_WITH_MIXED_TRUTHS * (sizes > 1).sum():
        return None
    by_nature = _agreeing_by_nature(columns, np.asarray(cells), np.flatnonzero(is_first), strata)
    is_copy = ~is_first & (by_nature[strata] <= _MOST_AGREEING_BY_NATURE)
    return np.where(is_copy, first, np.arange(len(first))) if is_copy.any() else None


def _telling_columns(frame: pd.DataFrame) -> list[pd.Series]:
    """Those that are no identifiers, or none if they tell every row apart, which most tables show at once."""
    columns, rows, cells = [], np.arange(len(frame)), np.zeros(len(frame), np.uint64)
    for place, (_, column) in enumerate(frame.items()):
        if column.dtype == object or isinstance(column.dtype, pd.ArrowDtype | pd.PeriodDtype):
            column = column.map(repr) if is_binary(column) else column.astype(str)
        if _is_identifier(column):
            continue
        columns.append(column)
        cells += _hashed(column.iloc[rows] if len(rows) < len(frame) else column, place)
        if len(columns).bit_count() == 1 or column.dtype.kind == "f":
            has_twin = pd.Series(cells).duplicated(keep=False).to_numpy()
            rows, cells = rows[has_twin], cells[has_twin]
        if not len(rows):
            return []
    return columns


def _is_identifier(column: pd.Series) -> bool:
    """A copy may have been given a number or a time of its own. Fractions are measurements."""
    glance = column.iloc[:_ROWS_AT_A_GLANCE]
    return bool(glance.is_unique and not (pd.to_numeric(glance, errors="coerce") % 1 > 0).any() and column.is_unique)


def _hashed(column: pd.Series, place: int) -> np.ndarray:
    """Sums of these over several columns are equal where the cells are."""
    codes = column.to_numpy(float, na_value=np.nan) + 0.0 if column.dtype.kind == "f" else pd.factorize(column)[0]
    return pd.util.hash_array(pd.util.hash_array(codes) + np.full(1, place, np.uint64) * _ODD_NUMBER)


def _first_equal(values: np.ndarray) -> np.ndarray:
    codes = pd.factorize(values)[0]
    return np.flatnonzero(~pd.Series(codes).duplicated())[codes]


def _agreeing_by_nature(
    columns: list[pd.Series], cells: np.ndarray, rows: np.ndarray, strata: np.ndarray
) -> np.ndarray:
    """For each stratum, the share of its distinct `rows` that chance would give a twin.

    Where a row has neighbours that differ in one column alone, it is about as likely to have one that does not differ,
    in proportion to how common its value is.
    """
    count, strata = strata.max() + 1, strata[rows]
    shares, sizes = np.zeros(count), np.bincount(strata, minlength=count)

    def alike(values: np.ndarray) -> np.ndarray:
        codes = pd.factorize(values + strata.astype(np.uint64) * _ODD_NUMBER)[0]
        return np.bincount(codes)[codes]

    variety = [column.iloc[:_ROWS_AT_A_GLANCE].nunique(dropna=False) for column in columns]
    varying = [place for place in np.argsort(variety, kind="stable") if variety[place] > 1]
    for place in varying[:_COLUMNS_TO_FIND_NEIGHBOURS]:
        values = _hashed(columns[place], place)[rows]
        same_value, neighbours = alike(values), alike(cells[rows] - values) - 1
        twins = np.minimum(neighbours * same_value / np.maximum(sizes[strata] - same_value, 1), 1)
        shares = np.maximum(shares, np.bincount(strata, twins, count) / np.maximum(sizes, 1))
    return shares
