import pickle

import pytest
from hypothesis import given
from hypothesis import strategies as st

from piper_automl import PiperError, Structure

parse = Structure.parse
expressions = st.recursive(
    st.sampled_from("Nte"),
    lambda inner: st.builds("({}{}{})".format, inner, st.sampled_from(">&"), inner),
    max_leaves=10,
)


@pytest.mark.parametrize(
    ("text", "measures"),
    [
        ("((t>((t&e)&e))&(t>(t&e)))>e", (5, 3, 4, 4, 3, 4)),
        ("(((t>(t>t))>((t&t)>t))&e)>e", (8, 2, 6, 2, 5, 2)),
        ("(t>(t&e))>e", (4, 2, 2, 2, 2, 1)),
        ("(t&t)>e", (3, 2, 2, 1, 1, 1)),
        ("N>e", (2, 1, 0, 1, 1, 0)),
    ],
)
def test_measures_of_the_papers_structures(text, measures):
    shape = parse(text)
    assert (shape.length, shape.width, *map(shape.count, "te>&")) == measures


@pytest.mark.parametrize(
    ("text", "canonical"),
    [
        ("(e&(N&e))>e", "((N&e)&e)>e"),
        ("(N>t)>(N>e)", "t>e"),
        ("((N&N)&t)>e", "(N&t)>e"),
        ("((N&N)>N)>e", "N>e"),
        ("(t&(N>e))>e", "(t&e)>e"),
        (" t & e > e ", "(t&e)>e"),
        ("e>t", "e>t"),
    ],
)
def test_canonical_form(text, canonical):
    assert str(parse(text)) == canonical


@pytest.mark.parametrize(
    ("text", "column", "problem"),
    [
        ("", 1, "found the end"),
        ("t>", 3, "found the end"),
        ("(t&x)>e", 4, "found 'x'"),
        ("d>e", 1, "found 'd'"),
        ("t e", 3, "expected '>' or '&'"),
        ("t>(t&e", 3, "never closed"),
        ("t>e)", 4, "closes nothing"),
        ("()>e", 2, "found ')'"),
    ],
)
def test_an_error_points_at_the_place(text, column, problem):
    with pytest.raises(PiperError) as raised:
        parse(text)
    message, _, caret = str(raised.value).split("\n")
    assert f"column {column}:" in message and problem in message
    assert caret.index("^") == column + 1


def test_depth_is_no_limit():
    deep = parse("(" * 1200 + "t" + "&e)>t" * 1200)
    assert deep.length == 2401
    assert pickle.loads(pickle.dumps(deep)) == deep


@given(expressions)
def test_printing_and_parsing_round_trip(text):
    shape = parse(text)
    again = parse(str(shape))
    assert (again, again.length, again.width) == (shape, shape.length, shape.width)
    assert (shape.count("t"), shape.count("e")) == (text.count("t"), text.count("e"))


@given(expressions, expressions, expressions)
def test_the_laws_of_pipe_and_union(a, b, c):
    assert parse(f"({a}>{b})>{c}") == parse(f"{a}>({b}>{c})")
    assert parse(f"({a}&{b})&{c}") == parse(f"{c}&({b}&{a})") == parse(f"{b}&({a}&{c})")
    assert parse(f"{a}>N>{b}") == parse(f"{a}>{b}")


@given(st.text("Nte>&() x", max_size=12))
def test_any_text_parses_or_gets_a_clear_error(text):
    try:
        assert parse(text).length >= 1
    except PiperError as error:
        assert "^" in str(error)
