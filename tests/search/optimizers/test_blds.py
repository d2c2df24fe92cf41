import math
from collections import Counter
from random import Random
from statistics import median

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DEFAULT, pipeline
from synthetic import ROWS, drive, numbered_space, numbers, paper_space, rows_of, rows_until, wrong_nodes

from benchmarks.papers.poster_space import poster_space
from piper_automl import BLDS, Structure
from piper_automl.search.optimizers.blds import radii
from piper_automl.search.optimizers.random import RandomSearch
from piper_automl.search.optimizers.space import Space
from piper_automl.search.optimizers.warm_start import selections_from_experience
from piper_automl.surrogate.portfolio.by_name import portfolio_for


def distance(first, second):
    return sum(a != b for a, b in zip(numbers(first), numbers(second), strict=True))


def test_the_posters_space_has_its_neighbours_and_radius():
    space = poster_space(1000)
    assert (space.selection_count, space.sizes) == (3072, (100, 200, 400, 800, 1000))
    near, far = (set(space.neighbours((1, 2, 3, 4), nodes)) for nodes in (1, 2))
    assert (len(near), len(near | far)) == (26, 278)
    assert radii(space.sizes, 3072) == pytest.approx([0.457, 0.278, 0.188, 0.132, 0], abs=0.001)


def test_it_finds_the_best_of_1296_on_a_small_part_of_the_rows_that_random_search_needs():
    def rows_needed(new):
        runs = (drive(new(numbered_space(), seed), wrong_nodes, 1296) for seed in range(3))
        return median(rows_until(proposals, lambda best: numbers(best) == (3, 3, 3, 3)) for proposals in runs)

    assert rows_needed(BLDS()) < 15 * ROWS < rows_needed(RandomSearch) / 5


def test_a_pipeline_gets_each_size_in_turn_and_a_clear_loser_only_the_first():
    proposals = drive(BLDS(radius_scale=0.01)(numbered_space(), 0), wrong_nodes, 100)
    sizes = {}
    for proposal in proposals:
        sizes.setdefault(numbers(proposal), []).append(rows_of(proposal))
    assert all(given == [100, 200, 400, 800, 1600, 3200][: len(given)] for given in sizes.values())
    assert len(sizes[3, 3, 3, 3]) == 6 and Counter(map(len, sizes.values()))[1] > len(sizes) / 2


def test_the_published_radius_rules_nothing_out_at_first():
    def sizes(scale):
        def loss(proposal):
            return 0.3 * (numbers(proposal) != numbers(start))

        start = BLDS()(numbered_space(), 0).ask()
        return [proposal.rows for proposal in drive(BLDS(radius_scale=scale)(numbered_space(), 0), loss, 5)]

    assert (sizes(1), sizes(0.1)) == ([100, 100, 200, 100, 200], [100] * 5)


def test_only_discrepancy_2_leaves_a_trap_without_restarting():
    start = BLDS()(numbered_space(), 0).ask()
    goal = ((numbers(start)[0] + 1) % 6, (numbers(start)[1] + 1) % 6, *numbers(start)[2:])

    def loss(proposal):
        return {goal: 0.1, numbers(start): 0.3}.get(numbers(proposal), 0.5)

    narrow, wide = (drive(BLDS(nodes)(numbered_space(), 0), loss, 400) for nodes in (1, 2))
    assert [distance(start, proposal) for proposal in narrow[:26]] == [0] + [1] * 20 + [0] * 5
    assert numbers(next(proposal for proposal in narrow if proposal.rows is None)) == numbers(start)
    assert numbers(next(proposal for proposal in wide if proposal.rows is None)) == goal


def test_it_ends_when_every_pipeline_is_finished_or_pruned():
    proposals = drive(BLDS(radius_scale=0.01)(numbered_space("t>e", choices=4), 0), wrong_nodes, 1000)
    assert len({numbers(proposal) for proposal in proposals}) == 16 and len(proposals) < 16 * 6 / 2


@settings(max_examples=25)
@given(st.integers(0, 1000), st.integers(1, 2), st.integers(2, 12))
def test_more_workers_run_everything_that_one_worker_would(seed, discrepancy, workers):
    def loss(proposal):
        luck = Random(f"{seed} {proposal}").random()
        return math.inf if luck < 0.05 else wrong_nodes(proposal) + luck / 10

    def proposals(at_once):
        return set(drive(BLDS(discrepancy)(numbered_space("t>t>e", choices=4), seed), loss, 1000, at_once, seed))

    assert proposals(1) <= proposals(workers)


def test_other_workers_mostly_run_what_the_search_goes_on_to_need():
    alone, together = (drive(BLDS()(numbered_space(), 0), wrong_nodes, 100, workers) for workers in (1, 3))
    assert len(set(alone) & set(together)) > 60


@pytest.mark.parametrize(
    ("structure", "first"),
    [
        ("t>e", ("PCA", "KNeighbors")),
        ("t>t>t>e", ("PCA", "Normalizer", "StandardScaler", "KNeighbors")),
        ("(t&e&e)>e", ("Nystroem", "ExtraTrees", "LogisticRegression", "LinearSVC")),
    ],
)
def test_a_warm_start_carries_the_first_like_pipeline_over(structure, first):
    space = paper_space(structure)
    space.experience = [
        pipeline("e>t>e", "ExtraTrees", "Nystroem", "LinearSVC"),
        pipeline("(t&t)>e", "PCA", "Normalizer", "KNeighbors"),
    ]
    assert BLDS(warm_start=True)(space, 0).ask().operators == first != BLDS()(space, 0).ask().operators


def test_a_warm_start_descends_from_each_known_pipeline_in_turn():
    starts = [(f"t{number}",) * 3 + (f"e{number}",) for number in (4, 1, 2)]
    space = numbered_space(experience=[pipeline("t>t>t>e", *start) for start in starts])
    proposals = drive(BLDS(warm_start=True)(space, 0), lambda each: 0.1 if each.operators in starts else 0.5, 3 * 26)
    assert [proposal.operators for proposal in proposals if proposal.rows is None] == starts


@pytest.mark.parametrize("structure", ["t>e", "(t&e)>e"])
def test_the_package_has_starts_for_stacks_and_for_the_rest(structure):
    space = Space(
        Structure.parse(structure), DEFAULT, experience=portfolio_for("classification").pipelines_for(1000, DEFAULT)
    )
    assert len(selections_from_experience(space)) >= 5
