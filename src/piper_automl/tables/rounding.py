"""Rounding what a model learns, so that a quantile or an extreme is not the exact value of one training row."""

from typing import Any

import numpy as np

# Between two and three decimal digits: too few to recognize a value by, and enough to change a model very little.
_BITS = 8


def power_of_two_below(values: Any) -> Any:
    """Return the largest that is at most each value. Its multiples are exact in floating point, and include 0."""
    return np.exp2(np.frexp(values)[1] - 1.0)


def rounded(values: Any, step: Any) -> Any:
    """Round to multiples of the largest power of two that is at most `step`. A step of 0 leaves a value as it is.

    >>> rounded(np.array([987_654.32, 3.0]), np.array([5000, 0.1])).tolist()
    [987136.0, 3.0]
    """
    power = power_of_two_below(step)
    return np.where(np.asarray(step) > 0, np.round(values / power) * power, values)


def rounded_within(values: Any, spread: Any) -> Any:
    """Round to a small share of the `spread` of the numbers that they were taken from."""
    return rounded(values, np.asarray(spread) / 2**_BITS)


def rounded_up(values: Any) -> Any:
    """Round up to a few significant digits. Rounding again changes nothing."""
    fractions, exponents = np.frexp(values)
    return np.ldexp(np.ceil(fractions * 2**_BITS) / 2**_BITS, exponents)
