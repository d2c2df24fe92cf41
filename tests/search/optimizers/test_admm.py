from itertools import groupby
from statistics import median

import numpy as np
import pytest
from support import DEFAULT, PAPER
from synthetic import ROWS, drive, last_parameters, numbered_space, numbers, rows_until, wrong_nodes

from piper_automl import ADMM, BLDS, CMAB
from piper_automl.operators.ranges import Choice, Integer, Real
from piper_automl.search.optimizers.admm_variables import Relaxation
from piper_automl.search.optimizers.bayesian import BayesianOptimizer
from piper_automl.search.optimizers.protocol import Result
from piper_automl.search.optimizers.random import RandomSearch

REALS = {name: Real(0.1, 0.99, 0.9) for name in "xyz"}


def bowl(proposal):
    return sum((last_parameters(proposal)[name] - 0.3) ** 2 for name in "xyz") / 4


def test_bayesian_optimization_gets_far_closer_than_random_points():
    def distance(points):
        return np.linalg.norm(points - [0.2, 0.7, 0.4], axis=1)

    optimizer, points = BayesianOptimizer(lambda x: np.zeros(len(x)), np.random.default_rng(0)), np.empty((0, 3))
    for _ in range(25):
        points = np.vstack([points, optimizer.candidates(points, distance(points) ** 2)[0]])
    assert distance(points).min() < 0.04 < distance(np.random.default_rng(0).random((25, 3))).min() / 2


def test_bayesian_optimization_minimizes_the_loss_and_the_penalty_together():
    def penalty(points):
        return (points[:, 0] - 0.8) ** 2

    optimizer, points = BayesianOptimizer(penalty, np.random.default_rng(0)), np.empty((0, 1))
    for _ in range(15):
        points = np.vstack([points, optimizer.candidates(points, (points[:, 0] - 0.2) ** 2)[0]])
    assert np.median(points[8:]) == pytest.approx(0.5, abs=0.03)


def test_one_round_updates_the_variables_as_published():
    space = numbered_space("N>e", choices=2, ranges={"x": Real(0, 1, 0.5), "n": Integer(0, 9, 4)})
    variables = Relaxation(space, rho=2)
    assert variables.penalty((0,), np.array([[0.9, 0.75]])) == pytest.approx([2 / 2 * 0.3**2])
    variables.settle((0,), np.array([0.9, 0.68]))
    variables.update_multipliers()
    assert variables.copies[1] == pytest.approx(0.65)
    assert variables.multipliers == pytest.approx([0, 2 * 0.03, 0, 0])

    # Now inactive, the integer goes to b = 0.65 - 0.06 / 2 at no cost, and the real number stays.
    assert variables.penalty((0,), np.array([[0.1, 0.62]])) == pytest.approx([0])
    variables.settle((1,), np.array([0.5, 0.45]))
    variables.update_multipliers()
    assert variables.positions[:2] == pytest.approx([0.9, 0.62]) and variables.multipliers[1] == pytest.approx(0)


def test_it_starts_from_every_operators_defaults():
    for operator in (*PAPER.operators, *DEFAULT.operators):
        assert {n: each.at(each.position_of(each.default)) for n, each in operator.ranges.items()} == operator.defaults


def test_it_takes_turns_and_holds_the_other_half_still():
    optimizer, proposals = ADMM(evaluations=10, growth=4)(numbered_space(ranges=REALS), 0), []
    for _ in range(58):
        proposals.append(optimizer.ask())
        optimizer.tell(proposals[-1], Result(wrong_nodes(proposals[-1]) + bowl(proposals[-1])))
    choosing, tuning, choosing_again = proposals[:10], proposals[10:20], proposals[20:30]
    assert all(last_parameters(each) == dict.fromkeys("xyz", 0.9) for each in choosing)
    chosen, tuned = min(choosing, key=wrong_nodes), min(tuning, key=bowl)
    assert {each.operators for each in tuning} == {chosen.operators} and len(set(tuning)) == 10
    for each in choosing_again:
        assert last_parameters(each) == last_parameters(tuned if numbers(each)[-1] == numbers(tuned)[-1] else chosen)
    assert len(list(next(groupby(proposals[30:], numbers))[1])) == 14


def test_it_beats_random_search_on_operators_and_parameters_together():
    def loss(proposal):
        return wrong_nodes(proposal) + bowl(proposal) / 4

    def best(new):
        runs = (drive(new(numbered_space("t>e", 4, ranges=REALS), seed), loss, 80, at_once=3) for seed in range(3))
        return median(min(map(loss, proposals)) for proposals in runs) - 10 / ROWS

    assert best(ADMM(CMAB(reward="rank"))) < best(RandomSearch) / 10


def test_integers_and_choices_travel_far_from_their_defaults():
    def loss(proposal):
        values = last_parameters(proposal)
        return abs(values["n"] - 800) / 2000 + 0.2 * (values["kind"] != "b")

    space = numbered_space("N>e", choices=1, ranges={"n": Integer(1, 1000, 10), "kind": Choice(("a", "b"))})
    assert loss(min(drive(ADMM()(space, 0), loss, 100), key=loss)) < 0.01


def test_with_blds_it_chooses_on_samples_tunes_on_all_rows_and_needs_fewer():
    def loss(proposal):
        return wrong_nodes(proposal) + bowl(proposal) / 10

    with_blds, with_cmab = (drive(ADMM(step)(numbered_space(ranges=REALS), 0), loss, 500) for step in (BLDS(), CMAB()))
    first_tuned = next(each for each in with_blds if last_parameters(each)["x"] != 0.9)
    assert (with_blds[0].rows, first_tuned.rows, numbers(first_tuned)) == (100, None, (3, 3, 3, 3))
    needed = [rows_until(each, lambda best: numbers(best) == (3, 3, 3, 3)) for each in (with_blds, with_cmab)]
    assert needed[0] < needed[1] / 3


def test_when_no_operator_is_left_to_try_the_others_get_new_parameters():
    """e1 is poor at its defaults, so the published loop would never tune it."""

    def loss(proposal):
        return 0.2 if numbers(proposal) == (0,) else last_parameters(proposal)["x"] / 3

    space = numbered_space("N>e", choices=2, ranges={"x": REALS["x"]})
    assert min(map(loss, drive(ADMM(evaluations=6)(space, 0), loss, 60))) < 0.05
