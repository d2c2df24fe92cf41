"""Kernels as functions of the squared distance, for arrays and for ONNX's tensors."""

from typing import Any

import numpy as np

# This cap keeps out subnormal numbers, which are very slow.
_LARGEST_EXPONENT = 18
# The Laplace kernel is infinitely steep at a distance of 0, so its slope is taken as if rows were this much further.
_LEAST_DISTANCE = 1e-3


def with_norms(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points, np.ones(len(points), points.dtype), (points**2).sum(axis=1)])


def squared_distances(these: Any, those_with_norms: np.ndarray) -> Any:
    """With two more columns on each side, one matrix product gives the whole distances."""
    norms = (these * these).sum(axis=1)
    ones = norms * 0 + 1
    return (np.column_stack([-2 * these, norms, ones]) @ those_with_norms.T).clip(0, np.inf)


def similarity(shape: str, squared: Any) -> Any:
    """The shape is "gaussian", "matern" (of order 3/2) or "laplace". This may overwrite the squared distances."""
    exponent = (squared if shape == "gaussian" else np.sqrt(squared, out=squared)).clip(0, _LARGEST_EXPONENT)
    factor = exponent + 1 if shape == "matern" else None
    decay = np.exp(np.negative(exponent, out=exponent), out=exponent)
    return decay if factor is None else np.multiply(decay, factor, out=decay)


def similarity_and_fall(shape: str, squared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Also return how steeply the similarity falls as the squared distance grows."""
    if shape == "gaussian":
        similarities = similarity(shape, squared)
        return similarities, similarities
    divisors = np.sqrt(squared)
    divisors += 1 if shape == "matern" else _LEAST_DISTANCE
    divisors *= 2
    similarities = similarity(shape, squared)
    return similarities, np.divide(similarities, divisors, out=divisors)
