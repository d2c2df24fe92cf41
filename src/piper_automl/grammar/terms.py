"""The terms that structures are made of. `chain` and `union` only ever build canonical ones."""

from collections.abc import Iterable
from operator import attrgetter

CHAIN = ">"
UNION = "&"


class Term:
    """A symbol, a chain or a union.

    A `t` or an `e` may name a `family`. `text` is the paper's notation, in which no family shows, and `spelling` has
    them. Both and the measures are computed once, from those of the parts, so that no depth of nesting recurses.
    """

    __slots__ = ("family", "kind", "length", "names_families", "order", "parts", "size", "spelling", "text", "width")

    def __init__(self, kind: str, parts: tuple["Term", ...] = (), family: str | None = None) -> None:
        self.kind = kind
        self.family = family
        self.parts = parts
        # `size` is the fewest operators of a completion in which no `d` vanishes.
        self.text, self.length, self.width, self.size = (
            _measure(kind, parts) if parts else (kind, 1, 1, int(kind != "N"))
        )
        self.names_families: bool = family is not None or any(part.names_families for part in parts)
        self.spelling: str = self.text
        if self.names_families:
            self.spelling = family or f"({kind.join(part.spelling for part in parts)})"
        # The paper writes estimators last, and larger branches before smaller ones. Families only break ties, so a
        # structure has its operators in the same order with them and without.
        self.order = (_UNION_ORDER.index(kind), -len(self.text), self.text, self.spelling)


def _measure(kind: str, parts: tuple[Term, ...]) -> tuple[str, int, int, int]:
    """Text, length, width and size in one pass, since a search spends most of its time here."""
    texts, total, longest, width, size = [], 0, 0, 1, 0
    for part in parts:
        texts.append(part.text)
        total += part.length
        size += part.size
        longest = part.length if part.length > longest else longest
        width = part.width if part.width > width else width
    text = "(" * (len(parts) - 1) + texts[0] + kind + f"){kind}".join(texts[1:]) + ")"
    if kind == CHAIN:
        return text, total, width, size
    one_may_pass_through = "d" in texts and "N" not in texts
    return text, longest + 1, max(width, len(parts)), size - one_may_pass_through


_UNION_ORDER = "Ndt>&e"
SYMBOLS = {symbol: Term(symbol) for symbol in "Ndte"}
PASS = SYMBOLS["N"]


def leaf(symbol: str, family: str | None) -> Term:
    return Term(symbol, family=family) if family else SYMBOLS[symbol]


def chain(parts: Iterable[Term]) -> Term:
    steps = [step for step in _flatten(CHAIN, parts) if step.kind != "N"]
    return _join(CHAIN, steps or [PASS])


def union(parts: Iterable[Term]) -> Term:
    branches = sorted(_flatten(UNION, parts), key=attrgetter("order"))
    while len(branches) > 1 and branches[1].kind == "N":
        del branches[0]
    return _join(UNION, branches)


def combine(kind: str, parts: Iterable[Term]) -> Term:
    return chain(parts) if kind == CHAIN else union(parts)


def _flatten(kind: str, parts: Iterable[Term]) -> list[Term]:
    return [inner for part in parts for inner in (part.parts if part.kind == kind else (part,))]


def _join(kind: str, parts: list[Term]) -> Term:
    return parts[0] if len(parts) == 1 else Term(kind, tuple(parts))
