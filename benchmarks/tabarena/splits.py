"""TabArena's first split of a table, rebuilt without OpenML.

It is the first of three folds that OpenML cut with Weka, after TabArena had shuffled the rows once or twice. So it is
the published split only for a copy that keeps the source's order of rows.

In tables.csv, `autogluon_extreme` is AutoGluon 1.5's extreme preset after four hours, and `tabpfn3` is TabPFN-3. Both
are the losses on that split from TabArena's public results (tabarena.ai). TabArena rebuilt anneal from UCI's files, so
ours differs in how missing values are written.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.panel.tables import Split, as_target

TABLES = pd.read_csv(Path(__file__).with_name("tables.csv"), index_col="table")
_FOLDS = 3
_SEED_OF_SHUFFLES = 42
# The constants of java.util.Random.
_MULTIPLIER, _INCREMENT, _MODULUS = 0x5DEECE66D, 11, 2**48


def first_split(folder: Path, name: str) -> Split:
    listed = TABLES.loc[name]
    X = pd.read_parquet(folder / f"{name}.parquet").drop(columns=listed.dropped if pd.notna(listed.dropped) else [])
    for _ in range(listed.shuffles):
        X = X.iloc[np.random.RandomState(_SEED_OF_SHUFFLES).permutation(len(X))]
    y, classes = as_target(X.pop(listed.target), listed.problem)
    if listed.logarithm:
        y = np.log(y)
    order = _shuffled_as_in_weka(len(y))
    test = _grouped_as_in_weka(order, y)[::_FOLDS] if classes else np.array_split(order, _FOLDS)[0]
    is_test = np.isin(np.arange(len(y)), test)
    X_train, X_test = (X[rows].reset_index(drop=True) for rows in (~is_test, is_test))
    return Split(X_train, y[~is_test], X_test, y[is_test], classes, seed=0)


def _java_draws() -> Iterator[int]:
    """Yield 31 random bits at a time, from the seed 0."""
    state = _MULTIPLIER
    while True:
        state = (state * _MULTIPLIER + _INCREMENT) % _MODULUS
        yield state >> 17


def _shuffled_as_in_weka(count: int) -> np.ndarray:
    draws, order = _java_draws(), np.arange(count)
    for bound in range(count, 1, -1):
        if bound.bit_count() == 1:
            other = bound * next(draws) >> 31
        else:  # Java rejects the draws in the last, incomplete multiple of the bound.
            other = next(draw for draw in draws if draw < 2**31 // bound * bound) % bound
        order[[bound - 1, other]] = order[[other, bound - 1]]
    return order


def _grouped_as_in_weka(order: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Weka gathers each class in turn by swapping its rows forward, which also reorders the rows of later classes."""
    order, gathered = order.copy(), 0
    while gathered < len(order):
        for place in np.flatnonzero(labels[order] == labels[order[gathered]]):
            order[[gathered, place]] = order[[place, gathered]]
            gathered += 1
    return order
