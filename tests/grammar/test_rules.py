from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from piper_automl import PiperError, Structure
from piper_automl.grammar import Grammar
from piper_automl.grammar.structure import is_complete, slots


def language(grammar, expand=Grammar.expand):
    seen, frontier = {grammar.start}, [grammar.start]
    while frontier:
        new = set(expand(grammar, frontier.pop())) - seen
        seen |= new
        frontier += new
    return set(filter(is_complete, seen))


@pytest.mark.parametrize(("length", "width", "count"), [(3, 2, 7), (4, 2, 20), (4, 3, 47), (5, 2, 138)])
def test_the_size_of_the_language(length, width, count):
    assert len(language(Grammar("paper", length, width, max_operators=99))) == count


def test_the_size_of_a_larger_language_by_leftmost_derivations():
    def leftmost(grammar, shape):
        return [] if is_complete(shape) else grammar.rewrites(shape, 0)

    assert len(language(Grammar("paper", 5, 3, max_operators=99), leftmost)) == 3403


def test_only_stacking_derives_a_branch_that_ends_in_an_estimator():
    paper, stacking = (language(Grammar(name, 4, 2)) for name in ("paper", "stacking"))
    assert paper < stacking
    assert Structure.parse("(N&(t>e))>e") in stacking - paper


@pytest.mark.parametrize("cap", [1, 2, 3, 4])
def test_the_cap_on_operators_loses_no_structure_within_it(cap):
    uncapped = language(Grammar("paper", 4, 3, 99))
    assert language(Grammar("paper", 4, 3, cap)) == {shape for shape in uncapped if len(slots(shape)) <= cap}


@given(st.sampled_from(["paper", "stacking"]), st.integers(2, 7), st.integers(1, 5), st.integers(1, 9), st.integers())
def test_completions_stay_within_the_bounds(name, length, width, operators, seed):
    grammar = Grammar(name, length, width, operators)
    shape = grammar.complete(grammar.start, Random(seed))
    assert shape == Structure.parse(str(shape)) and str(shape).endswith(">e")
    assert shape.length <= length and shape.width <= width and len(slots(shape)) <= operators


def test_samples_are_distinct_repeatable_and_start_with_what_is_given():
    shared = tuple(Grammar().sample(30, Random(0)))
    sample = Grammar().sample(100, Random(1), shared)
    assert len(set(sample)) == 100 and tuple(sample[:30]) == shared
    assert sample == Grammar().sample(100, Random(1), shared) != Grammar().sample(100, Random(2), shared)


def test_asking_for_more_structures_than_exist():
    with pytest.raises(PiperError, match="found only 7"):
        Grammar("paper", 3, 2).sample(8, Random(0))


ENDINGS, GROWTHS = ["t", "e", "t>t", "N&t", "t&e"], ["d", "d>d", "d&d", "d&N", "d>t", "d&(d>e)", "(d&e)>d"]


@given(st.sets(st.sampled_from(ENDINGS), min_size=1), st.sets(st.sampled_from(GROWTHS)), st.integers(0, 99))
def test_rollouts_of_any_grammar_end_within_the_bounds(endings, growths, seed):
    grammar = Grammar(sorted(endings | growths), max_length=5, max_width=3, max_operators=6)
    shape = grammar.complete(grammar.start, Random(seed))
    assert is_complete(shape) and shape.length <= 5 and shape.width <= 3 and len(slots(shape)) <= 6
