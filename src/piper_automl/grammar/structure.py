"""A structure as a value."""

from collections.abc import Iterable, Mapping
from typing import Any

from piper_automl.errors import PiperError
from piper_automl.grammar.families import FAMILIES, HISTORY
from piper_automl.grammar.parser import parse_term
from piper_automl.grammar.terms import CHAIN, Term, combine


class Structure:
    """The shape of a pipeline. Make one with `Structure.parse`.

    `t` is a transformer, `e` is an estimator, and `N` passes its input on unchanged. `a>b` feeds the output of `a` into
    `b`. `a&b` gives both the same input, and puts their output columns side by side. A structure is immutable and
    always in a standard form, so two spellings of one shape are equal.

    Examples
    --------
    >>> shape = Structure.parse("(t > (e & t)) > e")
    >>> print(shape, shape.length, shape.width)
    (t>(t&e))>e 4 2
    >>> shape == Structure.parse("N > t > t & e > e")
    True

    The name of a family narrows a `t` or an `e` down to the operators of that family.

    >>> named = Structure.parse("words & N & means > boosting")
    >>> print(named, named.shape, named.count("t"))
    (N&means&words)>boosting ((N&t)&t)>e 2
    """

    __slots__ = ("_symbols", "_term", "_text")

    def __init__(self, term: Term) -> None:
        self._term = term
        self._text, self._symbols = (_as_whole(term, text) for text in (term.spelling, term.text))

    @classmethod
    def parse(cls, text: str, families: Mapping[str, str] | None = None) -> "Structure":
        """Read a structure from its text. If the text is malformed, the error points at the place.

        `families` names further families beyond PIPER's own, each with the symbol that it stands for, as in `{"SVC":
        "e"}`.
        """
        if not isinstance(text, str):
            raise PiperError(f"A structure is written as a string such as '(t&e)>e'; got {text!r}")
        return cls(parse_term(text, "Nte", {**FAMILIES, HISTORY: "t", **(families or {})}))

    @property
    def shape(self) -> "Structure":
        """The same structure with a plain `t` or `e` in the place of each family."""
        return Structure(parse_term(self._symbols, "Ndte")) if self._term.names_families else self

    @property
    def length(self) -> int:
        """The number of steps on the longest path through the structure, including `N` and concatenations."""
        return 2 if self._term.kind == "e" else self._term.length

    @property
    def width(self) -> int:
        """The largest number of branches that one concatenation joins, or 1 if there is none."""
        return self._term.width

    def count(self, symbol: str) -> int:
        """How often `t`, `e`, `N`, `>`, `&` or a family occurs. A family also counts as its `t` or `e`."""
        if symbol in ("t", "e", "N", "d", ">", "&"):
            return self._symbols.count(symbol)
        return families_of(self).count(symbol)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        return f"Structure.parse({self._text!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Structure) and self._text == other._text

    def __hash__(self) -> int:
        return hash(self._text)

    def __reduce__(self) -> tuple[Any, ...]:
        named = {each.family: each.kind for each in leaves_of(self._term) if each.family}
        return Structure.parse, (self._text, named)


def _as_whole(term: Term, text: str) -> str:
    """A chain drops its `N`, but the paper writes a lone estimator as N>e."""
    return f"N>{text}" if term.kind == "e" else text[1:-1] if term.parts else text


def term_of(structure: Structure) -> Term:
    """The tree behind a structure, which is no part of the public interface."""
    return structure._term


def slots(structure: Structure) -> str:
    """The symbols that need an operator, from left to right."""
    return "".join(symbol for symbol in structure._symbols if symbol in "te")


def leaves_of(term: Term) -> list[Term]:
    """Each `t` and `e`, from left to right."""
    leaves, waiting = [], [term]
    while waiting:
        part = waiting.pop()
        waiting.extend(reversed(part.parts))
        if part.kind in ("t", "e"):
            leaves.append(part)
    return leaves


def families_of(structure: Structure) -> list[str | None]:
    """The family of each `t` and `e` from left to right, or None where any operator will do."""
    return [each.family for each in leaves_of(structure._term)]


def names_families(structure: Structure) -> bool:
    return structure._term.names_families


def with_families(structure: Structure, families: Iterable[str | None]) -> Structure:
    """The structure with those families for its `t` and `e`, from left to right. Branches may change places."""
    upcoming, symbols = iter(families), structure._symbols
    named = [(next(upcoming) or symbol) if symbol in "te" else symbol for symbol in symbols]
    own = {name: symbol for name, symbol in zip(named, symbols, strict=True) if name != symbol}
    return Structure(parse_term("".join(named), "Ndte", own))


def without_other_families(structure: Structure, offered: Mapping[str, str]) -> Structure | None:
    """The structure without each branch that names a family which is not `offered`, or None if nothing is left."""
    kept = _kept(structure._term, offered)
    return Structure(kept) if kept else None


def _kept(term: Term, offered: Mapping[str, str]) -> Term | None:
    if not term.parts:
        return term if term.family is None or term.family in offered else None
    parts = [kept for part in term.parts if (kept := _kept(part, offered))]
    is_enough = len(parts) == len(term.parts) if term.kind == CHAIN else bool(parts)
    return combine(term.kind, parts) if is_enough else None


def is_complete(structure: Structure) -> bool:
    return not structure.count("d")
