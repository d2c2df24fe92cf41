import pickle
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from piper_automl import PiperError, Structure
from piper_automl.grammar.families import FAMILIES
from piper_automl.grammar.family_rules import FamilyGrammar
from piper_automl.grammar.structure import families_of, slots, with_families, without_other_families
from piper_automl.operators.catalogues import CATALOGUES

parse = Structure.parse
expressions = st.recursive(
    st.sampled_from(["N", "t", "e", *FAMILIES]),
    lambda inner: st.builds("({}{}{})".format, inner, st.sampled_from(">&"), inner),
    max_leaves=8,
)
WITHOUT_TEXT = {family: symbol for family, symbol in FAMILIES.items() if family not in ("words", "dates")}


@pytest.mark.parametrize(
    ("text", "canonical", "shape"),
    [
        ("(words & N & means) > boosting", "(N&means&words)>boosting", "((N&t)&t)>e"),
        ("boosting", "N>boosting", "N>e"),
        ("((words>linear)&N)>t>kernel", "(N&(words>linear))>t>kernel", "((N&(t>e))>t)>e"),
    ],
)
def test_a_structure_with_families_has_a_canonical_form_and_a_shape(text, canonical, shape):
    assert (str(parse(text)), str(parse(text).shape)) == (canonical, shape)


def test_a_family_counts_as_itself_and_as_its_symbol():
    structure = parse("(N&dates&(words>linear))>linear")
    assert [structure.count(each) for each in ("t", "e", "d", "linear", "words", "kernel")] == [2, 2, 0, 2, 1, 0]


def test_a_misspelt_family_gets_a_suggestion():
    with pytest.raises(PiperError, match=r"column 7.*Did you mean 'boosting'"):
        parse("scale>bosting")


@given(expressions)
def test_families_change_neither_the_measures_nor_the_order_of_the_nodes(text):
    structure = parse(text)
    shape, families = structure.shape, families_of(structure)
    assert parse(str(structure)) == pickle.loads(pickle.dumps(structure)) == with_families(shape, families) == structure
    assert (shape.length, shape.width) == (structure.length, structure.width)
    assert all(FAMILIES.get(family, symbol) == symbol for family, symbol in zip(families, slots(shape), strict=True))


def test_a_branch_goes_where_its_family_does_not_apply():
    assert without_other_families(parse("(N&dates&means&(words>linear))>forest"), WITHOUT_TEXT) == parse(
        "(N&means)>forest"
    )
    assert without_other_families(parse("words>linear"), WITHOUT_TEXT) is None


@pytest.mark.parametrize("offered", [FAMILIES, WITHOUT_TEXT, {"scale": "t", "linear": "e"}])
def test_a_derivation_names_only_families_that_apply_and_keeps_to_the_bounds(offered):
    grammar = FamilyGrammar(offered, max_length=5, max_width=3, max_operators=4)
    structures = {grammar.complete(grammar.start, Random(seed)) for seed in range(500)}
    assert {family for each in structures for family in families_of(each)} == offered.keys()
    assert all(each.length <= 5 and each.width <= 3 and len(slots(each)) <= 4 for each in structures)
    assert all(each.count("means") <= 1 and "scale>scale" not in str(each) for each in structures)


@pytest.mark.parametrize("problem", CATALOGUES)
def test_the_default_operators_fill_exactly_the_families_of_the_grammar(problem):
    assert CATALOGUES[problem]["default"].families == FAMILIES
    assert CATALOGUES[problem]["paper"].families.items() <= FAMILIES.items()
