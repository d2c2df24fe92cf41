"""Finding rows that are copies of each other, which must not be on both sides of a split.

Equal rows are not always copies. With few columns of few values, rows agree by nature, and new rows will agree with
them too: keeping those together would validate on combinations that the model never has to predict. Such rows are
known by their neighbours, which differ in one column alone, and by their targets, which often disagree.

A copy may also differ from its original in one column, such as the name of a batch, or slightly in its numbers.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from piper_automl.tables.cells import is_binary
from piper_automl.validation.near_copies import near_pairs
from piper_automl.validation.oversampling import originals_by_counts

# Fewer distinct rows than this are the cells of a small grid.
_FEWEST_DISTINCT_ROWS = 50
# Up to these shares, keeping equal rows together hardly changes a score even if they are no copies.
_MOST_AGREEING_BY_NATURE, _MOST_WITH_MIXED_TRUTHS = 0.25, 0.1
# Each column takes a pass over the table, and those with the fewest values are the likeliest to show neighbours.
_COLUMNS_TO_FIND_NEIGHBOURS = 12
# So many rows show how varied a column is.
_ROWS_AT_A_GLANCE = 2000
# A column in which copies differ joins at least this share of the rows when it is ignored, and far more than any other.
_LEAST_SHARE_JOINED, _FEWEST_JOINED, _TIMES_ANY_OTHER = 0.05, 10, 3
# Every column is left out in turn, so that is done on a sample.
_ROWS_TO_TRY_COLUMNS = 4000
# Rows that differ only in a column of many values, such as an age, are more often alike by nature.
_MOST_BATCHES, _LEAST_SHARE_JOINED_BY_A_MEASUREMENT = 10, 0.2
# A stratum whose rows would all be copies of fewer rows than this is a cluster that lies apart, as an easy class does.
_FEWEST_ORIGINALS = 5
# The odds that a row is repeated differed by up to 2.2 times between the strata of real tables. Oversampling one
# by half multiplies them by more than this.
_MOST_NATURAL_ODDS_RATIO = 3
# Where equal rows disagree by chance, a good share of their targets occur only once.
_LEAST_SHARE_OF_LONE_TARGETS = 0.15
# Multiplying by it spreads small numbers over all 64 bits.
_ODD_NUMBER = np.uint64(0x9E3779B97F4A7C15)


def originals_of(
    frame: pd.DataFrame, truth: np.ndarray, strata: np.ndarray, is_discrete: bool, times: np.ndarray | None = None
) -> np.ndarray | None:
    """Return for each row the position of the first row that it is a copy of, or its own. None means no copies."""
    columns = _telling_columns(frame)
    originals = _equal_in_features(columns, truth, strata)
    if originals is None and columns and is_discrete:
        fewest_values = sorted(columns, key=lambda column: column.iloc[:_ROWS_AT_A_GLANCE].nunique())
        codes = [pd.factorize(each, use_na_sentinel=False)[0] for each in fewest_values[:_COLUMNS_TO_FIND_NEIGHBOURS]]
        originals = originals_by_counts(pd.factorize(_cells(columns))[0], codes, strata)
    places = np.arange(len(frame))
    originals = places if originals is None else originals
    for pairs, least_share in _near_copies(frame, truth, strata, is_discrete):
        if times is not None and _are_snapshots(frame, truth, times, pairs):
            pairs = pairs[:, times[pairs[0]] == times[pairs[1]]]
        links = np.hstack([pairs, [places, originals]])
        graph = coo_array((np.ones(links.shape[1], bool), tuple(links)), shape=(len(frame), len(frame)))
        joined = _first_equal(connected_components(graph, directed=False)[1])
        is_cluster = np.bincount(strata, joined == places) < _FEWEST_ORIGINALS
        joined = np.where(is_cluster[strata], originals, joined)
        added = np.bincount(strata, (joined != places) & (originals == places))
        if (added >= np.maximum(least_share * np.bincount(strata), _FEWEST_JOINED)).any():
            originals = joined
    return originals if (originals != places).any() else None


def exact_originals_of(frame: pd.DataFrame, truth: np.ndarray, strata: np.ndarray) -> np.ndarray | None:
    """Do as earlier releases did, which joined only rows with equal features and targets, and not by nature."""
    return _equal_rows(_telling_columns(frame), truth, strata)


def resampled_sources(distinct: np.ndarray, truth: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Return for each row the position of the row that resampling seems to have copied it from, or its own.

    Rows with the same features have the same number in `distinct`. Rows that recur by nature will recur among new rows,
    and copies from resampling will not. A stratum is taken for resampled if far more of its rows are repeated than in
    the stratum with the most distinct rows. The whole table is if even the rows that disagree come with copies.
    """
    places = np.arange(len(truth))
    first = _first_equal(distinct * len(truth) + pd.factorize(truth)[0])
    firsts = places[first == places]
    is_repeated = np.bincount(first)[firsts] > 1
    disagrees = np.bincount(distinct[firsts])[distinct[firsts]] > 1
    if disagrees.any() and (~is_repeated[disagrees]).mean() < _LEAST_SHARE_OF_LONE_TARGETS:
        return first
    repeated, lone = (np.bincount(strata[firsts], each) + 0.5 for each in (is_repeated, ~is_repeated))
    odds = repeated / lone
    is_resampled = odds > _MOST_NATURAL_ODDS_RATIO * odds[np.argmax(repeated + lone)]
    return np.where(is_resampled[strata], first, places)


def _near_copies(
    frame: pd.DataFrame, truth: np.ndarray, strata: np.ndarray, is_discrete: bool
) -> Iterator[tuple[np.ndarray, float]]:
    """Yield each kind of pairs of rows, with the share of a stratum that they must join to be more than chance."""
    label = _label_of_copies(frame)
    first = None if label is None else _equal_in_features(_telling_columns(frame.drop(columns=label)), truth, strata)
    if first is not None:
        copies = np.flatnonzero(first != np.arange(len(first)))
        is_batch = _comparable(frame[label]).nunique() <= _MOST_BATCHES
        least_share = _LEAST_SHARE_JOINED if is_batch else _LEAST_SHARE_JOINED_BY_A_MEASUREMENT
        yield np.array([copies, first[copies]]), least_share
    pairs = near_pairs(frame, truth, is_discrete)
    if pairs.size:
        yield pairs, _LEAST_SHARE_JOINED_BY_A_MEASUREMENT


def _are_snapshots(frame: pd.DataFrame, truth: np.ndarray, times: np.ndarray, pairs: np.ndarray) -> bool:
    """Whether rows that come back at a later time are of things whose target may change, and so are no copies.

    Leaving out those whose target stayed would score a model on the changes alone.
    """
    if (times[pairs[0]] == times[pairs[1]]).all():
        return False
    steady = [column for _, column in frame.items() if _is_equal_in(column, pairs)]
    if not steady:
        return False
    cells = pd.factorize(_cells([_comparable(column) for column in steady]))[0]
    return bool((truth != truth[_first_equal(cells)]).any())


def _is_equal_in(column: pd.Series, pairs: np.ndarray) -> bool:
    first, second = (_comparable(column.iloc[rows[:_ROWS_AT_A_GLANCE]]).reset_index(drop=True) for rows in pairs)
    return bool(first.equals(second))


def _label_of_copies(frame: pd.DataFrame) -> str | None:
    """Find the one column, if there is one, that alone tells many rows from a twin.

    Twins that differ in one column are equal in the even columns or in the odd ones, which rules out most tables.
    """
    for half in (frame.iloc[:, ::2], frame.iloc[:, 1::2]):
        columns = _telling_columns(half, _LEAST_SHARE_JOINED)
        if not columns:
            continue
        # A sample of the half's cells keeps twins together.
        cells = _cells(columns)
        some = frame.iloc[np.argsort(cells, kind="stable")[:_ROWS_TO_TRY_COLUMNS]]
        hashed = {}
        for place, (name, given) in enumerate(some.items()):
            column = _comparable(given)
            if not (_is_identifier(column) and _is_identifier(_comparable(frame[name]))):
                hashed[name] = _hashed(column, place)
        whole = np.sum(list(hashed.values()), axis=0)
        distinct = len(pd.unique(whole))
        joined = {name: distinct - len(pd.unique(whole - own)) for name, own in hashed.items()}
        most, *others = sorted(joined.values(), reverse=True)
        if others and most >= max(_FEWEST_JOINED, _LEAST_SHARE_JOINED * len(some) / 2, _TIMES_ANY_OTHER * others[0]):
            return str(max(joined, key=joined.__getitem__))
    return None


def _equal_in_features(columns: list[pd.Series], truth: np.ndarray, strata: np.ndarray) -> np.ndarray | None:
    """Where equal rows are copies, the few among them that have another target stay with them.

    Otherwise a row's twins across a split would all have another target than its own, and learners would learn that.
    If the rows of the most varied stratum agree by nature, they do meet across splits, and only copies are joined.
    """
    originals = _equal_rows(columns, truth, strata)
    if originals is None:
        return None
    is_copy = originals != np.arange(len(originals))
    most_varied = np.bincount(strata[~is_copy]).argmax()
    return _first_equal(_cells(columns)) if is_copy[strata == most_varied].any() else originals


def _equal_rows(columns: list[pd.Series], truth: np.ndarray, strata: np.ndarray) -> np.ndarray | None:
    """Each of the `strata` is judged by itself, since oversampling copies one of them and leaves the others."""
    if not columns:
        return None
    cells = _cells(columns)
    cell_of_row = pd.factorize(cells)[0]
    first = _first_equal(cell_of_row * (len(truth) + 1) + pd.factorize(truth)[0])
    is_first = first == np.arange(len(first))
    sizes = np.bincount(cell_of_row)
    truths_in_cell = np.bincount(cell_of_row[is_first])
    if len(sizes) < _FEWEST_DISTINCT_ROWS or (truths_in_cell > 1).sum() > _MOST_WITH_MIXED_TRUTHS * (sizes > 1).sum():
        return None
    by_nature = _agreeing_by_nature(columns, cells, np.flatnonzero(is_first), strata)
    is_copy = ~is_first & (by_nature[strata] <= _MOST_AGREEING_BY_NATURE)
    return np.where(is_copy, first, np.arange(len(first))) if is_copy.any() else None


def _telling_columns(frame: pd.DataFrame, share: float = 0) -> list[pd.Series]:
    """Return those that are no identifiers, or none as soon as at most that share of the rows can have a twin."""
    columns = []
    rows = np.arange(len(frame))
    cells = np.zeros(len(frame), np.uint64)
    for place, (_, given) in enumerate(frame.items()):
        column = _comparable(given)
        if _is_identifier(column):
            continue
        columns.append(column)
        cells += _hashed(column.iloc[rows] if len(rows) < len(frame) else column, place)
        # Looking for twins is slow, so it is done after 1, 2, 4, ... columns, and after any column of floats.
        if len(columns).bit_count() == 1 or column.dtype.kind == "f":
            has_twin = pd.Series(cells).duplicated(keep=False).to_numpy()
            rows, cells = rows[has_twin], cells[has_twin]
        if len(rows) <= share * len(frame):
            return []
    return columns


def _comparable(column: pd.Series) -> pd.Series:
    if column.dtype == object or isinstance(column.dtype, pd.ArrowDtype | pd.PeriodDtype):
        return column.map(repr) if is_binary(column) else column.astype(str)
    return column


def _cells(columns: list[pd.Series]) -> np.ndarray:
    """Return a number for each row, which is the same for rows that are equal in these columns."""
    return np.asarray(sum(_hashed(column, place) for place, column in enumerate(columns)))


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
    """Return for each stratum the share of its distinct `rows` that chance would give a twin.

    Where a row has neighbours that differ in one column alone, it is about as likely to have one that does not differ,
    in proportion to how common its value is.
    """
    count = strata.max() + 1
    strata = strata[rows]
    shares = np.zeros(count)
    sizes = np.bincount(strata, minlength=count)

    def alike(values: np.ndarray) -> np.ndarray:
        codes = pd.factorize(values + strata.astype(np.uint64) * _ODD_NUMBER)[0]
        return np.bincount(codes)[codes]

    variety = [column.iloc[:_ROWS_AT_A_GLANCE].nunique(dropna=False) for column in columns]
    varying = [place for place in np.argsort(variety, kind="stable") if variety[place] > 1]
    for place in varying[:_COLUMNS_TO_FIND_NEIGHBOURS]:
        values = _hashed(columns[place], place)[rows]
        same_value = alike(values)
        neighbours = alike(cells[rows] - values) - 1
        twins = np.minimum(neighbours * same_value / np.maximum(sizes[strata] - same_value, 1), 1)
        shares = np.maximum(shares, np.bincount(strata, twins, count) / np.maximum(sizes, 1))
    return shares
