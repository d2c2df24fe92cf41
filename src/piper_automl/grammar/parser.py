"""Reading the paper's notation. As in Python, `&` binds tighter than `>`."""

from dataclasses import dataclass, field

from piper_automl import limits
from piper_automl.errors import PiperError
from piper_automl.grammar.terms import CHAIN, SYMBOLS, UNION, Term, chain, union

_CONTEXT = 40


@dataclass
class _Group:
    """What has been read since an opening parenthesis: a chain of unions."""

    opened_at: int
    steps: list[list[Term]] = field(default_factory=lambda: [[]])

    def close(self) -> Term:
        return chain(map(union, self.steps))


def parse_term(text: str, symbols: str) -> Term:
    limits.require_within(len(text), limits.STRUCTURE_CHARACTERS, "The structure", "characters")
    operand = f"expected {', '.join(symbols)} or '('"
    groups = [_Group(0)]
    wants_operand = True
    for place, character in enumerate(text):
        if character.isspace():
            continue
        if wants_operand and character == "(":
            groups.append(_Group(place))
        elif wants_operand and character in symbols:
            groups[-1].steps[-1].append(SYMBOLS[character])
            wants_operand = False
        elif wants_operand:
            raise _error(text, place, f"{operand}, found {character!r}")
        elif character in (CHAIN, UNION):
            if character == CHAIN:
                groups[-1].steps.append([])
            wants_operand = True
        elif character != ")":
            raise _error(text, place, f"expected '>' or '&', found {character!r}")
        elif len(groups) == 1:
            raise _error(text, place, "this ')' closes nothing")
        else:
            closed = groups.pop().close()
            groups[-1].steps[-1].append(closed)
    if wants_operand:
        raise _error(text, len(text), f"{operand}, found the end")
    if len(groups) > 1:
        raise _error(text, groups[-1].opened_at, "this '(' is never closed")
    return groups[0].close()


def _error(text: str, place: int, problem: str) -> PiperError:
    start = max(0, place - _CONTEXT)
    excerpt = "".join(c if c.isprintable() else " " for c in text[start : place + _CONTEXT])
    return PiperError(f"Bad structure at column {place + 1}: {problem}\n  {excerpt}\n  {' ' * (place - start)}^")
