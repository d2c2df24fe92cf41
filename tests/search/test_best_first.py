from types import SimpleNamespace

import pytest

from piper_automl import BestFirst, PiperError, Structure
from piper_automl.search.best_first import OpenList


def by(value):
    return lambda structures: [value(structure) for structure in structures]


def search_structure(settings, estimate, seed, **clock):
    frontier = OpenList(settings, estimate, seed)
    return SimpleNamespace(structure=frontier.next_structure(**clock), **vars(frontier))


@pytest.mark.parametrize("aggregate", ["mean", "max"])
@pytest.mark.parametrize("seed", range(3))
def test_it_climbs_to_the_highest_estimate(aggregate, seed):
    settings = BestFirst("piper", aggregate=aggregate, completions=30, max_length=3)
    found = search_structure(settings, by(lambda shape: shape.count("e") - shape.count("t")), seed)
    assert found.structure == Structure.parse("(N&e&e&e)>e") and not found.was_cut_short
    assert found.weighed[found.structure] == 4


def test_ties_go_to_the_smaller_structure():
    found = search_structure(BestFirst(), by(lambda shape: 0.1), 0)
    assert str(found.structure) == "N>e" and list(map(str, found.expanded)) == ["d>e"]


def test_one_expansion_is_one_batch_of_complete_structures_within_the_bounds():
    batches = []

    def estimate(structures):
        batches.append(structures)
        return [shape.length + shape.width for shape in structures]

    found = search_structure(BestFirst(max_length=4, max_width=2), estimate, 0)
    assert len(batches) == len(found.expanded) + 1
    assert all(s.length <= 4 and s.width <= 2 and not s.count("d") for batch in batches for s in batch)
    assert (found.structure.length, found.structure.width) == (4, 2)


def test_a_partial_structure_is_the_mean_or_the_maximum_of_its_completions():
    def root_estimate(aggregate):
        settings = BestFirst(aggregate=aggregate, completions=200, max_length=2)
        return next(iter(search_structure(settings, by(lambda shape: shape.count("t")), 0).weighed.values()))

    assert (root_estimate("mean"), root_estimate("max")) == (pytest.approx(0.5, abs=0.1), 1)


def test_it_goes_on_to_every_structure_once_the_better_ones_first():
    frontier = OpenList(
        BestFirst(aggregate="max", completions=100, max_length=4, max_width=2), by(lambda s: s.length), 0
    )
    structures = list(iter(frontier.next_structure, None))
    assert len(set(structures)) == len(structures) == 20 and not frontier.was_cut_short
    assert [shape.length for shape in structures] == sorted((shape.length for shape in structures), reverse=True)


def test_out_of_time_it_returns_the_best_completion_seen():
    found = search_structure(BestFirst(completions=50), by(lambda shape: shape.width), 0, has_time=lambda: False)
    assert found.was_cut_short and not found.expanded
    assert found.structure.width == 4 and not found.structure.count("d")


@pytest.mark.parametrize(
    "settings", [{"variant": "fast"}, {"aggregate": "sum"}, {"completions": 0}, {"grammar": "x"}, {"max_length": 1}]
)
def test_a_bad_setting_is_named(settings):
    with pytest.raises(PiperError, match=f"{next(iter(settings))} must be"):
        BestFirst(**settings)
