"""Weighing the members of an ensemble."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from piper_automl.search.ensemble.pool import thinned
from piper_automl.search.ensemble.selection import Objective, select_weights


def log_loss_of(of_true_class, **penalties):
    of_true_class = np.array(of_true_class, np.float32)
    rows = of_true_class.shape[1]
    return Objective(of_true_class, lambda each: -np.log(each), np.full(rows, 1 / rows), **penalties)


def test_selection_on_many_rows_keeps_a_rare_class_whole_and_each_class_at_its_weight():
    strata = np.random.default_rng(0).choice(3, 200_000, p=[0.8, 0.1995, 0.0005])
    kept, stands_for = thinned(np.arange(len(strata)), strata)
    assert len(kept) < 25_000 and set(np.flatnonzero(strata == 2)) <= set(kept)
    assert np.bincount(strata[kept], stands_for) == pytest.approx(np.bincount(strata))


def test_selection_mixes_candidates_that_err_on_different_rows_and_drops_a_useless_one():
    objective = log_loss_of([[0.9, 0.1] * 5, [0.1, 0.9] * 5, [0.35] * 10])
    assert select_weights(objective)[:2] == pytest.approx([0.5, 0.5], abs=0.051)
    assert select_weights(objective, max_members=1).tolist() == [0, 0, 1]


@pytest.mark.parametrize(("penalty", "weight"), [(0.08, 1), (0.11, 0)])
def test_a_candidate_has_to_gain_more_than_its_penalty(penalty, weight):
    assert select_weights(log_loss_of([[0.5] * 10, [0.55] * 10], penalties=np.array([0, penalty])))[1] == weight


def test_equals_share_the_weight():
    assert select_weights(log_loss_of([[0.5] * 10] * 2, penalty_for_heavy_weights=0.01)).tolist() == [0.5, 0.5]


@pytest.mark.parametrize("max_members", [None, 1, 2])
def test_a_newcomer_that_is_better_on_every_row_takes_all_the_weight(max_members):
    objective = log_loss_of([[0.6, 0.4] * 5, [0.4, 0.6] * 5, [0.9] * 10])
    earlier = np.array([1, 0, 0] if max_members == 1 else [0.5, 0.5, 0])
    assert select_weights(objective, max_members=max_members, earlier=earlier).tolist() == [0, 0, 1]


@given(st.integers(0, 10_000), st.integers(2, 25), st.sampled_from([20, 50]), st.none() | st.integers(1, 5))
def test_weights_that_follow_each_newcomer_are_as_good_as_those_chosen_afresh(seed, count, votes, max_members):
    random = np.random.default_rng(seed)
    errors = (random.normal(size=200) + random.normal(size=(count, 200)) * random.uniform(0.3, 1, (count, 1))) / 2
    penalties = random.uniform(0, 0.01, count)

    def objective(first):
        return Objective(errors[:first].astype(np.float32), np.square, np.full(200, 1 / 200), penalties[:first], 0.01)

    def value(weights):
        return np.mean((weights @ errors) ** 2) + weights @ penalties + 0.01 * weights @ weights

    weights = np.zeros(0)
    for first in range(1, count + 1):
        weights = select_weights(objective(first), votes, max_members, np.append(weights, 0))
    assert weights.sum() == pytest.approx(1) and np.count_nonzero(weights) <= (max_members or count)
    assert value(weights) <= 1.005 * value(select_weights(objective(count), votes, max_members))
