from statistics import fmean

import pytest
from synthetic import drive, numbered_space, numbers, wrong_nodes

from piper_automl import CMAB
from piper_automl.search.optimizers.protocol import Result


def late_share_of_best_estimator(settings, best, other):
    """Chance is one in six."""
    chosen = []
    for seed in range(4):
        bandit = settings(numbered_space("t>t>t>t>e"), seed)
        for pull in range(200):
            proposal = bandit.ask()
            is_best = numbers(proposal)[-1] == 3
            bandit.tell(proposal, Result(best if is_best else other))
            chosen += [is_best] * (pull >= 100)
    return fmean(chosen)


@pytest.mark.parametrize("reward", ["loss", "rank"])
def test_it_comes_to_prefer_the_best_arm(reward):
    assert late_share_of_best_estimator(CMAB(reward=reward), best=0.05, other=0.5) > 0.6


def test_only_the_rank_reward_tells_close_losses_apart():
    by_rank = late_share_of_best_estimator(CMAB(reward="rank"), best=0.35, other=0.351)
    assert by_rank > 0.6 > 0.4 > late_share_of_best_estimator(CMAB(), best=0.35, other=0.351)


def test_once_it_has_settled_it_goes_on_to_every_other_pipeline():
    assert len(drive(CMAB(reward="rank")(numbered_space("t>t>e"), 0), wrong_nodes, 1000)) == 6**3


def test_losses_above_the_published_ceiling_are_all_alike():
    assert late_share_of_best_estimator(CMAB(), best=0.7, other=5) == late_share_of_best_estimator(CMAB(), 9, 0.7)
