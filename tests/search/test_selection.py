"""Weighing the members of an ensemble."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from piper_automl.problems.classification import Classification
from piper_automl.problems.regression import Regression
from piper_automl.search.ensemble.pool import thinned
from piper_automl.search.ensemble.selection import select_weights


def weights_of(of_true_class, numbers=None, **settings):
    """Each trial gives the true class its probabilities over and over, on 1,000 rows."""
    loss_inputs = np.array([np.resize(each, 1000) for each in of_true_class], np.float32)
    numbers = numbers or [1] * len(loss_inputs)
    return select_weights(Classification(np.arange(2)), loss_inputs, np.full(1000, 0.001), numbers, **settings).tolist()


def test_selection_on_many_rows_keeps_a_rare_class_whole_and_each_class_at_its_weight():
    strata = np.random.default_rng(0).choice(3, 200_000, p=[0.8, 0.1995, 0.0005])
    kept, stands_for = thinned(np.arange(len(strata)), strata)
    assert len(kept) < 25_000 and set(np.flatnonzero(strata == 2)) <= set(kept)
    assert np.bincount(strata[kept], stands_for) == pytest.approx(np.bincount(strata))


def test_selection_mixes_trials_that_err_on_different_rows_and_drops_a_useless_one():
    of_true_class = [0.9, 0.1], [0.1, 0.9], [0.35]
    assert weights_of(of_true_class)[:2] == pytest.approx([0.5, 0.5], abs=0.051)
    assert weights_of(of_true_class, max_members=1) == [0, 0, 1]


def test_a_late_trial_has_to_gain_more_than_an_early_one():
    assert weights_of([[0.5], [0.501]], [1, 2]) == [0, 1]
    assert weights_of([[0.5], [0.501]], [1, 200]) == [1, 0]
    assert weights_of([[0.5], [0.51]], [1, 200]) == [0, 1]


@pytest.mark.parametrize("max_members", [None, 1, 2])
def test_a_newcomer_that_is_better_on_every_row_takes_all_the_weight(max_members):
    earlier = np.array([1, 0, 0] if max_members == 1 else [0.5, 0.5, 0])
    assert weights_of([[0.6, 0.4], [0.4, 0.6], [0.9]], max_members=max_members, earlier=earlier) == [0, 0, 1]


@given(st.integers(0, 10_000), st.integers(2, 25), st.none() | st.integers(1, 5))
def test_weights_that_follow_each_newcomer_are_as_good_as_those_chosen_afresh(seed, count, max_members):
    random = np.random.default_rng(seed)
    errors = random.normal(size=200) + random.normal(size=(count, 200)) * random.uniform(0.3, 1, (count, 1))

    def weigh(first, earlier=None):
        return select_weights(Regression(), errors[:first], np.full(200, 1 / 200), [1] * first, max_members, earlier)

    weights = np.zeros(0)
    for first in range(1, count + 1):
        weights = weigh(first, np.append(weights, 0))
    assert weights.sum() == pytest.approx(1) and np.count_nonzero(weights) <= (max_members or count)
    assert np.mean((weights @ errors) ** 2) <= 1.005 * np.mean((weigh(count) @ errors) ** 2)
