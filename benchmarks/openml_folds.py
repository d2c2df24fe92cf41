"""The folds of OpenML's cross-validation, rebuilt without OpenML.

OpenML cut them with Weka, which shuffles the rows with Java's generator from the seed 0, gathers each class, and deals
the rows out. So they are OpenML's folds only for a copy of a dataset that keeps the source's order of rows.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.panel.tables import Split

# The constants of java.util.Random.
_MULTIPLIER, _INCREMENT, _MODULUS = 0x5DEECE66D, 11, 2**48


def openml_split(X: pd.DataFrame, y: np.ndarray, classes: int, fold: int, folds: int) -> Split:
    """Return the split that tests on one of so many folds. `classes` is 0 for regression, which is not stratified."""
    order = _shuffled_as_in_weka(len(y))
    test = _grouped_as_in_weka(order, y)[fold::folds] if classes else np.array_split(order, folds)[fold]
    is_test = np.isin(np.arange(len(y)), test)
    X_train, X_test = (X[rows].reset_index(drop=True) for rows in (~is_test, is_test))
    return Split(X_train, y[~is_test], X_test, y[is_test], classes, seed=fold)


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
