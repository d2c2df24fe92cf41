"""Greedy best-first search over partial structures: Algorithm 1 of the PIPER paper."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from random import Random
from statistics import fmean

from piper_automl.errors import require_integer, require_one_of
from piper_automl.grammar import Grammar, Structure
from piper_automl.grammar.structure import is_complete, slots

VARIANTS = ("piper", "piper-x", "piper-z")
_AGGREGATES: dict[str, Callable[[list[float]], float]] = {"mean": fmean, "max": max}
# Bounds a search that has no clock. Only a wide plateau of estimates comes near it.
_MOST_EXPANSIONS = 300


@dataclass(frozen=True)
class BestFirst:
    """The settings of the search over structures, to pass as `search=`.

    "piper" optimizes the first complete structure that it finds. "piper-x" tries one random pipeline of each and
    optimizes the best, and "piper-z" optimizes each briefly. A partial structure is estimated by the `aggregate`
    ("mean" or "max") of the surrogate's predictions for `completions` random completions. `grammar` is "paper",
    "stacking" or a list of what `d` may become, and the other settings bound what it derives.

    >>> BestFirst("piper", aggregate="max", max_length=4).max_width
    4
    """

    variant: str = "piper"
    _: KW_ONLY
    completions: int = 10
    aggregate: str = "mean"
    grammar: str | Sequence[str] = "paper"
    max_length: int = 6
    max_width: int = 4
    max_operators: int = 8

    def __post_init__(self) -> None:
        require_one_of("variant", self.variant, VARIANTS)
        require_one_of("aggregate", self.aggregate, _AGGREGATES)
        require_integer("completions", self.completions, 1)
        _grammar_of(self)
        if isinstance(self.grammar, list):
            object.__setattr__(self, "grammar", tuple(self.grammar))


class OpenList:
    """It hands out complete structures one at a time.

    `weighed` holds the estimate of every structure that entered it, in order of entry. `expand` stands in for the
    grammar in naming a partial structure's children.
    """

    def __init__(
        self,
        settings: BestFirst,
        estimate: Callable[[Sequence[Structure]], list[float]],
        seed: int,
        expand: Callable[[Structure], list[Structure]] | None = None,
    ) -> None:
        self.weighed: dict[Structure, float] = {}
        self.expanded: list[Structure] = []
        self.was_cut_short = False
        self._settings = settings
        self._estimate = estimate
        self._grammar = _grammar_of(settings)
        self._expand = expand or self._grammar.expand
        self._random = Random(seed)
        self._completed: dict[Structure, float] = {}
        self._handed_out: set[Structure] = set()
        self._open: list[tuple[tuple[float, int, int, str], Structure]] = []
        self._weigh([self._grammar.start])

    def next_structure(self, has_time: Callable[[], bool] = lambda: True) -> Structure | None:
        """The next complete structure to top the open list, or the best completion seen if the search is cut short.

        None once the grammar has no more, which is never so at the first call.
        """
        expansions = 0
        while self._open and expansions < _MOST_EXPANSIONS and has_time():
            _, top = heapq.heappop(self._open)
            if not is_complete(top):
                expansions += 1
                self.expanded.append(top)
                self._weigh([child for child in self._expand(top) if child not in self.weighed])
            elif top not in self._handed_out:
                self._handed_out.add(top)
                return top
        return self._best_completion()

    def _best_completion(self) -> Structure | None:
        unused = self._completed.keys() - self._handed_out
        best = min(unused, key=lambda structure: _priority(structure, self._completed[structure]), default=None)
        if best is not None:
            self.was_cut_short = True
            self.weighed[best] = self._completed[best]
            self._handed_out.add(best)
        return best

    def _weigh(self, structures: list[Structure]) -> None:
        rollouts, aggregate = range(self._settings.completions), _AGGREGATES[self._settings.aggregate]
        completions = {s: [self._grammar.complete(s, self._random) for _ in rollouts] for s in structures}
        batch = list(dict.fromkeys(complete for each in completions.values() for complete in each))
        self._completed.update(zip(batch, self._estimate(batch), strict=True))
        for structure, each in completions.items():
            self.weighed[structure] = aggregate([self._completed[complete] for complete in each])
            heapq.heappush(self._open, (_priority(structure, self.weighed[structure]), structure))


def _priority(structure: Structure, estimate: float) -> tuple[float, int, int, str]:
    """The highest estimate first, then the smaller structure. Rounding lets a mean of equal estimates tie."""
    open_places = structure.count("d")
    return -round(estimate, 12), len(slots(structure)) + open_places, open_places, str(structure)


def _grammar_of(settings: BestFirst) -> Grammar:
    return Grammar(settings.grammar, settings.max_length, settings.max_width, settings.max_operators)
