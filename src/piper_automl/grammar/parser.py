"""Reading the paper's notation. As in Python, `&` binds tighter than `>`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from piper_automl.errors import PiperError, suggestion
from piper_automl.grammar.families import FAMILIES
from piper_automl.grammar.terms import CHAIN, SYMBOLS, UNION, Term, chain, leaf, union
from piper_automl.utils import limits

# An error shows this many characters on each side of its place, which fits a terminal.
_CONTEXT = 40
_TOKEN = re.compile(r"\w+|\S")


@dataclass
class _Parenthesis:
    """What has been read since an opening parenthesis: a chain of unions."""

    opened_at: int
    steps: list[list[Term]] = field(default_factory=lambda: [[]])

    def close(self) -> Term:
        return chain(map(union, self.steps))


def parse_term(text: str, symbols: str, families: Mapping[str, str] = FAMILIES) -> Term:
    """`families` are the names that may stand for a `t` or an `e`, each with its symbol."""
    limits.require_within(len(text), limits.STRUCTURE_CHARACTERS, "The structure", "characters")
    expected = f"expected {', '.join(symbols)}, a family such as boosting, or '('"
    groups = [_Parenthesis(0)]
    wants_operand = True
    for match in _TOKEN.finditer(text):
        place, token = match.start(), match[0]
        if wants_operand and token == "(":
            groups.append(_Parenthesis(place))
        elif wants_operand and token in {*symbols, *families}:
            operand = leaf(families[token], token) if token in families else SYMBOLS[token]
            groups[-1].steps[-1].append(operand)
            wants_operand = False
        elif wants_operand:
            raise _error(text, place, f"{expected}, found {token!r}.{suggestion(token, families)}")
        elif token in (CHAIN, UNION):
            if token == CHAIN:
                groups[-1].steps.append([])
            wants_operand = True
        elif token != ")":
            raise _error(text, place, f"expected '>' or '&', found {token!r}")
        elif len(groups) == 1:
            raise _error(text, place, "this ')' closes nothing")
        else:
            closed = groups.pop().close()
            groups[-1].steps[-1].append(closed)
    if wants_operand:
        raise _error(text, len(text), f"{expected}, found the end")
    if len(groups) > 1:
        raise _error(text, groups[-1].opened_at, "this '(' is never closed")
    return groups[0].close()


def _error(text: str, place: int, problem: str) -> PiperError:
    start = max(0, place - _CONTEXT)
    excerpt = "".join(c if c.isprintable() else " " for c in text[start : place + _CONTEXT])
    return PiperError(f"Bad structure at column {place + 1}: {problem}\n  {excerpt}\n  {' ' * (place - start)}^")
