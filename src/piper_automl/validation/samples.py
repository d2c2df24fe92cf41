"""Samples of rows that keep the strata in proportion."""

import numpy as np


def stratified_order(strata: np.ndarray, seed: int) -> np.ndarray:
    """Order the positions so that any first part has the strata in proportion, and lacks none if it has room."""
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    sizes = np.bincount(strata)
    # In a small type, a stable sort takes linear time.
    by_stratum = shuffled[np.argsort(strata[shuffled].astype(np.min_scalar_type(len(sizes))), kind="stable")]
    rank_in_stratum = np.arange(len(strata)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return by_stratum[np.argsort(rank_in_stratum / np.repeat(sizes, sizes), kind="stable")]


def stratified_sample(strata: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Return the sorted positions of at most `size` rows."""
    return np.sort(stratified_order(strata, seed)[:size])
