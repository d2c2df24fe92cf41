"""A structure as a value."""

from typing import Any

from piper_automl.errors import PiperError
from piper_automl.grammar.parser import parse_term
from piper_automl.grammar.terms import Term


class Structure:
    """The shape of a pipeline: `t` is a transformer, `e` an estimator and `N` passes data through.

    `>` pipes, and `&` concatenates the outputs of branches that read the same input. A structure is immutable and
    always in canonical form, so two spellings of one shape are equal.

    >>> shape = Structure.parse("(t > (e & t)) > e")
    >>> print(shape, shape.length, shape.width)
    (t>(t&e))>e 4 2
    >>> shape == Structure.parse("N > t > t & e > e")
    True
    """

    __slots__ = ("_term", "_text")

    def __init__(self, term: Term) -> None:
        self._term = term
        # A chain drops its `N`, but the paper writes a lone estimator as N>e.
        self._text = "N>e" if term.kind == "e" else term.text[1:-1] if term.parts else term.text

    @classmethod
    def parse(cls, text: str) -> "Structure":
        """Read any well-formed expression. An error points at the place."""
        if not isinstance(text, str):
            raise PiperError(f"A structure is written as a string such as '(t&e)>e'; got {text!r}")
        return cls(parse_term(text, "Nte"))

    @property
    def length(self) -> int:
        """The edges on the longest path from source to sink. `N` and concatenations count."""
        return 2 if self._term.kind == "e" else self._term.length

    @property
    def width(self) -> int:
        """The most branches that one concatenation joins, or 1."""
        return self._term.width

    def count(self, symbol: str) -> int:
        """How often `t`, `e`, `N`, `>` or `&` occurs."""
        return self._text.count(symbol)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"Structure.parse({self._text!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Structure) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __reduce__(self) -> tuple[Any, ...]:
        return Structure.parse, (self._text,)


def term_of(structure: Structure) -> Term:
    """The tree behind a structure, which is no part of the public interface."""
    return structure._term


def slots(structure: Structure) -> str:
    """The symbols that need an operator, from left to right."""
    return "".join(symbol for symbol in str(structure) if symbol in "te")


def is_complete(structure: Structure) -> bool:
    return not structure.count("d")
