"""Fitting a generalized linear model whose weights may each be held to a sign, which scikit-learn's solvers cannot."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, minimize

from piper_automl.operators.examples import Examples
from piper_automl.operators.learners.reshaping import Reshaping
from piper_automl.operators.operator import Job
from piper_automl.problems.exposure import Deviance
from piper_automl.problems.regression import Regression

# The solver stops early. Its last steps take as long as the first, and hardly change a regularized model.
_OPTIONS = {"maxiter": 150, "ftol": 1e-7, "gtol": 1e-2}
# A regressor's errors are taken to have this share of the target's variance, so that one penalty suits every problem.
_VARIANCE_OF_ERRORS = 1 / 3
# A rate is at most e to this power times the mean rate, which keeps every step of the solver finite.
_LARGEST_LOGARITHM = 20.0
# A class that the rows lack begins with this probability.
_LEAST_SHARE = 1e-9


@dataclass(frozen=True)
class LinearFit:
    """`weights` has a column for each output. The scores become predictions by the `reshaping`, or else by softmax."""

    weights: np.ndarray
    intercepts: np.ndarray
    reshaping: Reshaping | None


@dataclass(frozen=True)
class _Likelihood:
    """`loss` takes a row of scores for each of the `intercepts`, and returns each row's loss and its slopes.

    `curvature` is the usual second derivative of a row's loss.
    """

    loss: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    intercepts: np.ndarray
    curvature: float
    reshaping: Reshaping | None = None


def fit_linear(job: Job, train: Examples, matrix: Any, penalty: Any, directions: np.ndarray) -> LinearFit:
    """Minimize the negative log-likelihood plus half of `w @ penalty @ w`.

    The `matrix` may be sparse. The weight of each of its columns has the sign of its direction, unless that is 0.
    """
    likelihood = _likelihood_of(job, train)
    row_weights = train.weights_or_ones
    total = row_weights.sum()
    shares = (row_weights / total).astype(matrix.dtype)
    means = (shares @ matrix).astype(float)
    squares = shares @ matrix.power(2) if sparse.issparse(matrix) else np.einsum("r,rc,rc->c", shares, matrix, matrix)
    # The solver works on centred columns of equal curvature, where it needs far fewer steps.
    curvatures = likelihood.curvature * total * np.append((squares - means**2).clip(0), 1)
    units = (curvatures + np.append(penalty.diagonal(), 0)) ** -0.5
    count = len(likelihood.intercepts)

    def model_at(point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = point.reshape(count, -1) * units
        weights = values[:, :-1]
        return weights, likelihood.intercepts + values[:, -1] - weights @ means

    def loss_and_slopes(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, intercepts = model_at(point)
        losses, slopes = likelihood.loss((matrix @ weights.T.astype(matrix.dtype)).T + intercepts[:, None])
        slopes *= row_weights
        pulls = (penalty @ weights.T).T
        of_intercepts = slopes.sum(axis=1, keepdims=True)
        of_weights = slopes.astype(matrix.dtype) @ matrix - of_intercepts * means + pulls
        loss = row_weights @ losses + (weights * pulls).sum() / 2
        return float(loss), (np.hstack([of_weights, of_intercepts]) * units).ravel()

    signs = np.tile(np.append(directions, 0), count)
    bounds = Bounds(np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)) if signs.any() else None
    found = minimize(
        loss_and_slopes, np.zeros(len(signs)), jac=True, method="L-BFGS-B", bounds=bounds, options=_OPTIONS
    )
    weights, intercepts = model_at(found.x.clip(bounds.lb, bounds.ub) if bounds else found.x)
    if likelihood.reshaping is None:  # The first class has a score of 0.
        weights, intercepts = np.vstack([np.zeros(weights.shape[1]), weights]), np.append(0, intercepts)
    return LinearFit(np.ascontiguousarray(weights.T), intercepts, likelihood.reshaping)


def _likelihood_of(job: Job, train: Examples) -> _Likelihood:
    if isinstance(job.problem, Deviance):
        return _of_rates(job.problem, train)
    if isinstance(job.problem, Regression):
        return _of_numbers(Reshaping.of(job.parameters["target"], train.target, job.problem), train)
    return _of_classes(job.problem.baseline(train.target, train.weights).clip(_LEAST_SHARE), train)


def _of_rates(problem: Deviance, train: Examples) -> _Likelihood:
    factors = problem.loss_factors(train.target) / (2 * problem.dispersion)

    def loss(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rates = np.exp(scores.clip(-_LARGEST_LOGARITHM, _LARGEST_LOGARITHM))
        losses = problem.losses(problem.ratios(rates[0], train.target))
        return factors * losses, (rates - train.target) * rates ** (1 - problem.power) / problem.dispersion

    mean = problem.baseline(train.target, train.weights)
    return _Likelihood(loss, np.log(mean), 1 / problem.dispersion, Reshaping(largest_log=_LARGEST_LOGARITHM))


def _of_numbers(reshaping: Reshaping, train: Examples) -> _Likelihood:
    target = reshaping.forward(train.target)

    def loss(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        errors = scores - target
        return errors[0] ** 2 / (2 * _VARIANCE_OF_ERRORS), errors / _VARIANCE_OF_ERRORS

    return _Likelihood(loss, np.array([np.average(target, weights=train.weights)]), 1 / _VARIANCE_OF_ERRORS, reshaping)


def _of_classes(shares: np.ndarray, train: Examples) -> _Likelihood:
    is_of_class = train.target == np.arange(1, len(shares))[:, None]

    def loss(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        top = scores.max(axis=0).clip(0)
        odds = np.exp(scores - top)
        totals = np.exp(-top) + odds.sum(axis=0)
        return np.log(totals) + top - (scores * is_of_class).sum(axis=0), odds / totals - is_of_class

    return _Likelihood(loss, np.log(shares[1:] / shares[0]), float((shares * (1 - shares)).mean()))
