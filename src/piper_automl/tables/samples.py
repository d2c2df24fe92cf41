"""Samples of rows that keep the classes in proportion."""

import numpy as np


def stratified_order(labels: np.ndarray, seed: int) -> np.ndarray:
    """All positions, of which any first part has the classes in proportion and drops none while there is room."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    sizes = np.bincount(labels)
    # In a small type, a stable sort takes linear time.
    by_class = shuffled[np.argsort(labels[shuffled].astype(np.min_scalar_type(len(sizes))), kind="stable")]
    rank_in_class = np.arange(len(labels)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return by_class[np.argsort(rank_in_class / np.repeat(sizes, sizes), kind="stable")]


def stratified_sample(labels: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Sorted positions of at most `size` rows."""
    return np.sort(stratified_order(labels, seed)[:size])
