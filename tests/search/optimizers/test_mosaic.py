from statistics import fmean

from support import PAPER
from synthetic import drive, numbered_space, paper_space, wrong_nodes

from piper_automl.search.optimizers.mosaic import Mosaic
from piper_automl.search.optimizers.random import RandomSearch


def test_it_starts_with_each_estimator_at_its_defaults_and_then_three_random_pipelines_of_each():
    space = paper_space("t>e")
    estimators = space.operators[-1]
    lasts = [each.pipeline.steps[-1] for each in drive(Mosaic(space, 0), lambda each: 0.5, 4 * len(estimators))]
    assert [step.operator for step in lasts] == estimators * 4
    assert all(step.arguments == PAPER[step.operator].defaults for step in lasts[: len(estimators)])


def test_its_tree_search_finds_the_right_operators_sooner_than_chance():
    def mean_loss(new):
        return fmean(fmean(map(wrong_nodes, drive(new(numbered_space(), s), wrong_nodes, 100)[50:])) for s in range(3))

    assert mean_loss(Mosaic) < 0.8 * mean_loss(RandomSearch)


def test_it_tunes_the_parameters_at_a_leaf():
    def loss(proposal):
        last = proposal.pipeline.steps[-1]
        if last.operator != "LogisticRegression":
            return 0.9
        return abs(PAPER[last.operator].ranges["C"].position_of(last.arguments["C"]) - 0.8)

    late = [loss(each) for each in drive(Mosaic(paper_space("t>e"), 0), loss, 90)[60:]]
    tuned = [each for each in late if each < 0.9]
    assert len(tuned) > len(late) / 2 and sorted(tuned)[len(tuned) // 2] < 0.1
