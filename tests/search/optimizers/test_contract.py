"""What every optimizer has to do, whatever its algorithm."""

import math
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import CHEAP, PAPER, credit_table, quick
from synthetic import drive, numbered_space, paper_space, wrong_nodes

from piper_automl import ADMM, BLDS, CMAB, DAUB
from piper_automl.grammar import Grammar
from piper_automl.search.optimizers.by_name import OPTIMIZERS

FACTORIES = OPTIMIZERS | {
    "cmab by rank": CMAB(reward="rank"),
    "admm in short steps": ADMM(BLDS(2, warm_start=True), evaluations=1, growth=2),
    "daub from one": DAUB(candidates=1),
}
each_optimizer = pytest.mark.parametrize("new", FACTORIES.values(), ids=FACTORIES)


def arbitrary(proposal):
    return Random(str(proposal)).random() / 2


def sometimes_fails(proposal):
    return math.inf if arbitrary(proposal) < 0.15 else arbitrary(proposal)


@each_optimizer
@settings(max_examples=8)
@given(st.integers(0, 2**32 - 1), st.integers(2, 5000), st.integers(1, 40))
def test_proposals_suit_any_structure_and_table_with_answers_in_any_order(new, seed, rows, at_once):
    space = paper_space(str(Grammar().sample(3, Random(seed))[-1]), rows)
    proposals = drive(new(space, seed), sometimes_fails, 35, at_once, seed)
    assert len(proposals) >= 8
    for proposal in proposals:
        assert proposal.pipeline.structure == space.structure and proposal.rows in (*space.sizes[:-1], None)
        for step, offered in zip(proposal.pipeline.steps, space.operators, strict=True):
            ranges = PAPER[step.operator].ranges
            assert step.operator in offered and dict(step.parameters).keys() == ranges.keys()
            assert all(0 <= ranges[name].position_of(value) <= 1 for name, value in step.parameters)


@each_optimizer
def test_a_seed_repeats_and_another_differs(new):
    first, again, other = (drive(new(paper_space("(t&e)>e"), seed), arbitrary, 40, 4) for seed in (0, 0, 1))
    assert first == again != other


@each_optimizer
@pytest.mark.parametrize("workers", [2, 16])
def test_it_never_leaves_a_worker_waiting(new, workers):
    optimizer, outstanding = new(paper_space("(t&t&e)>e"), 0), []
    real_ask = optimizer.ask

    def ask():
        outstanding.append(real_ask())
        return outstanding[-1]

    optimizer.ask = ask
    assert len(drive(optimizer, arbitrary, 90, workers)) == 90 and None not in outstanding


@each_optimizer
def test_it_keeps_finding_new_pipelines_after_it_has_found_the_best(new):
    assert len(drive(new(numbered_space(), 0), wrong_nodes, 400)) == 400


@each_optimizer
def test_failures_do_not_stop_it(new):
    assert len(drive(new(paper_space("(t&e)>e"), 0), lambda proposal: math.inf, 70, 3)) == 70


@each_optimizer
def test_it_ends_on_a_small_space_and_has_tried_the_best_on_all_rows(new):
    def loss(proposal):
        return 0.1 + 0.2 * (proposal.operators != ("t1", "e2"))

    proposals = drive(new(numbered_space("t>e", choices=3), 0), loss, 1000, 3)
    assert len(proposals) < 1000 and (("t1", "e2"), None) in [(each.operators, each.rows) for each in proposals]


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_it_fits_a_stack_by_name(credit, name):
    model = quick(structure="(t&e)>e", optimizer=name, operators=CHEAP, cv=2, max_trials=10).fit(*credit)
    assert list(model.leaderboard_["status"]) == ["ok"] * 10 and model.score(*credit_table(seed=1)) > 0.8
