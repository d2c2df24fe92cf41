"""AdamW on parameters that are one array. It works in the gradient's own memory."""

import math

import numpy as np

_MOMENTUM, _MEMORY = 0.9, 0.98


class AdamW:
    """A step is `absorb` and then `move`. Between them, a larger divisor makes a parameter's step smaller."""

    def __init__(self, size: int) -> None:
        self._mean, self._square = np.zeros((2, size), np.float32)

    def absorb(self, gradient: np.ndarray) -> None:
        """It leaves each parameter's divisor in place of its gradient."""
        gradient += 1e-12  # Or the averages of an unused weight would fade into subnormal numbers.
        self._mean *= _MOMENTUM
        self._mean += gradient
        self._square *= _MEMORY
        self._square += np.square(gradient, out=gradient)
        np.sqrt(self._square, out=gradient)
        gradient += 1e-5

    def move(self, values: np.ndarray, divisors: np.ndarray, rate: float, decay: float, step: int) -> None:
        change = np.divide(self._mean, divisors, out=divisors)
        unbiasing = (1 - _MOMENTUM) / (1 - _MOMENTUM**step) * math.sqrt((1 - _MEMORY**step) / (1 - _MEMORY))
        change *= rate * unbiasing
        values *= 1 - rate * decay
        values -= change
