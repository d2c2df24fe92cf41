"""Greedy best-first search over partial structures: Algorithm 1 of the PIPER paper."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from random import Random
from statistics import fmean

from piper_automl.errors import require_integer, require_one_of
from piper_automl.grammar import Grammar, Structure
from piper_automl.grammar.structure import is_complete, slots

VARIANTS = ("piper",)
_AGGREGATES: dict[str, Callable[[list[float]], float]] = {"mean": fmean, "max": max}
# Bounds a search that has no clock. Only a wide plateau of estimates comes near it.
_MOST_EXPANSIONS = 300


@dataclass(frozen=True)
class BestFirst:
    """The settings of the search over structures, to pass as `search=`.

    A partial structure is estimated by the `aggregate` ("mean" or "max") of the surrogate's predictions for
    `completions` random completions. `grammar` is "paper" or "stacking", and the other settings bound what it derives.

    >>> BestFirst("piper", aggregate="max", max_length=4).max_width
    4
    """

    variant: str = "piper"
    _: KW_ONLY
    completions: int = 10
    aggregate: str = "mean"
    grammar: str = "paper"
    max_length: int = 6
    max_width: int = 4
    max_operators: int = 8

    def __post_init__(self) -> None:
        require_one_of("variant", self.variant, VARIANTS)
        require_one_of("aggregate", self.aggregate, _AGGREGATES)
        require_integer("completions", self.completions, 1)
        _grammar_of(self)


@dataclass(frozen=True)
class Found:
    """`weighed` holds the estimate of every structure that entered the open list, in order of entry."""

    structure: Structure
    weighed: dict[Structure, float]
    expanded: list[Structure]
    cut_short: bool


def search_structure(
    settings: BestFirst,
    estimate: Callable[[Sequence[Structure]], list[float]],
    seed: int,
    has_time: Callable[[], bool] = lambda: True,
) -> Found:
    """The first complete structure to top the open list, or the best completion seen if the search is cut short."""
    grammar, random, aggregate = _grammar_of(settings), Random(seed), _AGGREGATES[settings.aggregate]
    weighed: dict[Structure, float] = {}
    completed: dict[Structure, float] = {}
    expanded: list[Structure] = []
    open_list: list[tuple[tuple[float, int, int, str], Structure]] = []

    def weigh(structures: list[Structure]) -> None:
        completions = {s: [grammar.complete(s, random) for _ in range(settings.completions)] for s in structures}
        batch = list(dict.fromkeys(complete for each in completions.values() for complete in each))
        completed.update(zip(batch, estimate(batch), strict=True))
        for structure, each in completions.items():
            weighed[structure] = aggregate([completed[complete] for complete in each])
            heapq.heappush(open_list, (_priority(structure, weighed[structure]), structure))

    weigh([grammar.start])
    while open_list and len(expanded) < _MOST_EXPANSIONS and has_time():
        _, top = heapq.heappop(open_list)
        if is_complete(top):
            return Found(top, weighed, expanded, cut_short=False)
        expanded.append(top)
        weigh([child for child in grammar.expand(top) if child not in weighed])
    best = min(completed, key=lambda structure: _priority(structure, completed[structure]))
    return Found(best, weighed | {best: completed[best]}, expanded, cut_short=True)


def _priority(structure: Structure, estimate: float) -> tuple[float, int, int, str]:
    """The highest estimate first, then the smaller structure. Rounding lets a mean of equal estimates tie."""
    open_places = structure.count("d")
    return -round(estimate, 12), len(slots(structure)) + open_places, open_places, str(structure)


def _grammar_of(settings: BestFirst) -> Grammar:
    return Grammar(settings.grammar, settings.max_length, settings.max_width, settings.max_operators)
