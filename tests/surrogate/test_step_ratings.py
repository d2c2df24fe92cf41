"""How a surrogate of structures rates the default strategy's next steps."""

import math

import numpy as np
import pytest

from piper_automl.problems.regression import Regression
from piper_automl.surrogate.portfolio.notation import read_pipelines
from piper_automl.surrogate.step_ratings import rated_by_quality, weights_of_costs
from piper_automl.surrogate.steps import StartedTrial

BOOSTING, MORE_LEAVES, WITH_MEANS, KERNEL, WIDER_KERNEL, FOREST = read_pipelines(
    """
LightGBM(num_leaves=24)
LightGBM(num_leaves=40)
(N & TargetMeans) > LightGBM(num_leaves=24)
StandardScaler > KernelRidge
StandardScaler > KernelRidge(width=2)
ExtraTrees
"""
)


def choice(pipelines, tried=(), qualities=None):
    qualities = np.array(qualities or [0.9] * len(pipelines))
    return pipelines[rated_by_quality(pipelines, range(1, 1 + len(pipelines)), qualities, tried, Regression()).argmax()]


def test_with_nothing_tried_the_portfolio_decides_unless_a_structure_is_clearly_better():
    assert choice([BOOSTING, KERNEL]) == BOOSTING
    assert choice([BOOSTING, KERNEL], qualities=[0.9, 0.91]) == BOOSTING
    assert choice([BOOSTING, KERNEL], qualities=[0.9, 0.96]) == KERNEL


def test_a_step_unlike_a_running_trial_goes_before_a_like_one():
    assert choice([MORE_LEAVES, KERNEL], [StartedTrial(BOOSTING)]) == KERNEL
    assert choice([WIDER_KERNEL, BOOSTING], [StartedTrial(KERNEL)]) == BOOSTING


@pytest.mark.parametrize(("kernels_loss", "expected"), [(0.1, WIDER_KERNEL), (0.3, MORE_LEAVES), (None, MORE_LEAVES)])
def test_the_group_that_is_far_ahead_gets_the_next_trial(kernels_loss, expected):
    tried = [StartedTrial(BOOSTING, 0.3), StartedTrial(KERNEL, kernels_loss)]
    assert choice([MORE_LEAVES, WIDER_KERNEL], tried) == expected


@pytest.mark.parametrize(("trials", "expected"), [(5, FOREST), (6, WITH_MEANS)])
def test_after_some_trials_the_leading_group_gets_features_that_it_has_not_read(trials, expected):
    tried = [StartedTrial(BOOSTING, 0.3), *[StartedTrial(KERNEL, 0.4)] * (trials - 1)]
    assert choice([WITH_MEANS, FOREST], tried) == expected


def test_a_perfect_trial_leaves_every_rating_finite_and_positive():
    tried = [StartedTrial(BOOSTING, 0.0), StartedTrial(KERNEL, 0.5)]
    ratings = rated_by_quality([MORE_LEAVES, WIDER_KERNEL, FOREST], [0, 1, 2], np.ones(3), tried, Regression())
    assert np.isfinite(ratings).all() and (ratings > 0).all()


@pytest.mark.parametrize(
    ("time_budget", "max_trials", "sign"),
    [(10, None, -1), (4, 3, -1), (math.inf, 3, 1), (3600, 3, 1), (math.inf, 50, 0)],
)
def test_a_costly_step_is_put_off_only_if_time_is_scarcer_than_trials(time_budget, max_trials, sign):
    weights = weights_of_costs(np.array([0.1, 1, 2]), time_budget, max_trials)
    assert np.sign(np.diff(weights)).tolist() == [sign, sign]
