"""The terms that structures are made of. `chain` and `union` only ever build canonical ones."""

from collections.abc import Iterable
from operator import attrgetter

CHAIN = ">"
UNION = "&"


class Term:
    """A symbol, a chain or a union.

    Text and measures are computed once, from those of the parts, so that no depth of nesting recurses.
    """

    __slots__ = ("kind", "length", "order", "parts", "size", "text", "width")

    def __init__(self, kind: str, parts: tuple["Term", ...] = ()) -> None:
        self.kind = kind
        self.parts = parts
        self.text: str = kind
        self.length: int = 1
        self.width: int = 1
        # The fewest operators of a completion in which no `d` vanishes.
        self.size: int = int(kind != "N")
        if parts:
            texts, lengths, widths, sizes = zip(*map(_MEASURES, parts), strict=True)
            self.text = "(" * (len(parts) - 1) + texts[0] + kind + f"){kind}".join(texts[1:]) + ")"
            if kind == CHAIN:
                self.length, self.width, self.size = sum(lengths), max(widths), sum(sizes)
            else:
                one_may_pass_through = "d" in texts and "N" not in texts
                self.length, self.width = max(lengths) + 1, max(len(parts), *widths)
                self.size = sum(sizes) - one_may_pass_through
        # The paper writes estimators last, and larger branches before smaller ones.
        self.order = (_UNION_ORDER.index(kind), -len(self.text), self.text)


_MEASURES = attrgetter("text", "length", "width", "size")
_UNION_ORDER = "Ndt>&e"
SYMBOLS = {symbol: Term(symbol) for symbol in "Ndte"}
PASS = SYMBOLS["N"]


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
