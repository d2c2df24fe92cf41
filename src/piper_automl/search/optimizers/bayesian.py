"""Bayesian optimization in the unit cube: a Gaussian process, and expected improvement."""

from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from threadpoolctl import ThreadpoolController

from piper_automl.utils.quiet import quietly

# The expected improvement is maximized over this many random points, which takes a few milliseconds.
_CANDIDATES = 1000
# A Gaussian process takes cubic time in its points, so it gets only this many, and its kernel is seldom fitted again.
_MOST_POINTS = 100
_SUGGESTIONS_FOR_ONE_KERNEL = 8


class BayesianOptimizer:
    """Minimizes a loss plus a penalty. The penalty is known everywhere, so only the loss is modelled."""

    def __init__(
        self, penalty: Callable[[np.ndarray], np.ndarray], generator: np.random.Generator, random_points: int = 5
    ) -> None:
        self._random_points = random_points
        self._penalty = penalty
        self._generator = generator
        self._kernel = ConstantKernel(1, (0.1, 10)) * Matern(0.5, (0.05, 10), nu=2.5) + WhiteKernel(0.01, (1e-6, 1))
        self._suggestions = 0

    def candidates(self, points: np.ndarray, losses: np.ndarray) -> np.ndarray:
        """Return points to try, the most promising first. A loss is NaN while its trial runs, and infinite if that
        failed.
        """
        measured = losses[np.isfinite(losses)]
        if len(points) < self._random_points or len(measured) < 2:
            return self._generator.random((_CANDIDATES, points.shape[1]))
        totals = np.where(np.isfinite(losses), losses, np.inf) + self._penalty(points)
        candidates = self._around(points[totals.argmin()])
        # A middling loss for running trials keeps the next suggestion away from them.
        filled = np.nan_to_num(losses, nan=np.median(measured), posinf=measured.max())
        kept = _best_and_latest(totals)
        mean, spread = self._predict(points[kept], filled[kept], candidates)
        gain = totals.min() - mean - self._penalty(candidates)
        expected = gain * norm.cdf(gain / spread) + spread * norm.pdf(gain / spread)
        return candidates[np.lexsort((-gain, -expected))]

    def _around(self, best: np.ndarray) -> np.ndarray:
        """Draw steps of every length from the best point, in some of the dimensions, and a few points from anywhere."""
        shape = (_CANDIDATES, len(best))
        lengths = np.geomspace(0.01, 1, _CANDIDATES)[:, None]
        moves = self._generator.random(shape) < max(0.3, 1 / len(best))
        candidates = (best + self._generator.normal(size=shape) * lengths * moves).clip(0, 1)
        candidates[::5] = self._generator.random(candidates[::5].shape)
        return candidates

    def _predict(self, points: np.ndarray, losses: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fits_kernel = self._suggestions % _SUGGESTIONS_FOR_ONE_KERNEL == 0
        self._suggestions += 1
        process = GaussianProcessRegressor(
            self._kernel, optimizer="fmin_l_bfgs_b" if fits_kernel else None, normalize_y=True
        )
        # The workers need the cores.
        with _threads().limit(limits=1), quietly():
            self._kernel = process.fit(points, losses).kernel_
            return process.predict(candidates, return_std=True)


def _best_and_latest(totals: np.ndarray) -> np.ndarray:
    half = _MOST_POINTS // 2
    return np.union1d(totals.argsort(kind="stable")[:half], np.arange(len(totals))[-half:])


@cache
def _threads() -> ThreadpoolController:
    return ThreadpoolController()
