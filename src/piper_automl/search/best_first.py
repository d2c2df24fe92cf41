"""Greedy best-first search over partial structures: Algorithm 1 of the PIPER paper."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache
from random import Random
from statistics import fmean

from piper_automl.errors import require_integer, require_one_of
from piper_automl.grammar import Structure
from piper_automl.grammar.families import FAMILIES
from piper_automl.grammar.structure import families_of, is_complete, slots
from piper_automl.search.grammar_choice import PAPER_RULES, derivations_of, is_family_grammar, require_derivable

VARIANTS = ("piper", "piper-x", "piper-z")
_AGGREGATES: dict[str, Callable[[list[float]], float]] = {"mean": fmean, "max": max}
# Bounds a search that has no clock. Only a wide plateau of estimates comes near it.
_MOST_EXPANSIONS = 300

_Priority = tuple[float, int, int, str]


@dataclass(frozen=True)
class BestFirst:
    """The settings of the best-first search over structures, to pass as `search=`.

    Parameters
    ----------
    variant : str, default="piper"
        "piper" optimizes the first complete structure that it finds. "piper-x" tries one pipeline of each
        structure, and optimizes the best structure. "piper-z" optimizes each structure briefly.
    completions : int, optional
        The number of random completions by which a partial structure is rated. The default is 50 for the grammar
        "families", and otherwise the paper's 10.
    aggregate : str, optional
        Whether a partial structure gets the "mean" or the "max" of its completions' ratings. The default is "max"
        for the grammar "families", and otherwise the paper's "mean".
    grammar : str or list of str, optional
        The rules that generate structures: "families", "paper", "stacking", or a list of what an open place `d` may
        become. The default is "families" with a surrogate that knows families or with random ratings, and otherwise
        "paper".
    max_length : int, default=6
        The largest number of steps on a path through a structure.
    max_width : int, default=4
        The largest number of branches that one concatenation may join.
    max_operators : int, default=8
        The largest number of transformers and estimators in a structure.

    Examples
    --------
    >>> BestFirst("piper", aggregate="max", max_length=4).max_width
    4
    """

    variant: str = "piper"
    _: KW_ONLY
    completions: int | None = None
    aggregate: str | None = None
    grammar: str | Sequence[str] | None = None
    max_length: int = 6
    max_width: int = 4
    max_operators: int = 8

    def __post_init__(self) -> None:
        require_one_of("variant", self.variant, VARIANTS)
        if self.aggregate is not None:
            require_one_of("aggregate", self.aggregate, _AGGREGATES)
        if self.completions is not None:
            require_integer("completions", self.completions, 1)
        require_derivable(self.grammar, self.max_length, self.max_width, self.max_operators)
        if isinstance(self.grammar, list):
            object.__setattr__(self, "grammar", tuple(self.grammar))


class OpenList:
    """The open list of the best-first search, which hands out complete structures one at a time.

    `weighed` holds the estimate of every structure that entered it, in order of entry. `families` are those that apply
    to the table, each with its symbol.
    """

    def __init__(
        self,
        settings: BestFirst,
        estimate: Callable[[Sequence[Structure]], list[float]],
        seed: int,
        families: Mapping[str, str] = FAMILIES,
    ) -> None:
        self.weighed: dict[Structure, float] = {}
        self.expanded: list[Structure] = []
        self.was_cut_short = False
        self.settings = with_default_settings(settings)
        self._estimate = estimate
        assert self.settings.grammar is not None
        bounds = settings.max_length, settings.max_width, settings.max_operators
        self._grammar = derivations_of(self.settings.grammar, families, *bounds)
        self._random = Random(seed)
        self._completed: dict[Structure, float] = {}
        self._handed_out: set[Structure] = set()
        self._open: dict[Structure, _Priority] = {}
        # Every step of the search asks this of every open structure.
        self._last_family = cache(lambda structure: families_of(structure)[-1])
        self._turns_of_family: Counter[str | None] = Counter()
        self._weigh([self._grammar.start])

    def next_structure(self, has_time: Callable[[], bool] = lambda: True) -> Structure | None:
        """The next complete structure to top the open list, or the best completion seen if the search is cut short.

        None once the grammar has no more, which is never so at the first call.
        """
        expansions = 0
        while self._open and expansions < _MOST_EXPANSIONS and has_time():
            top = min(self._open, key=lambda each: self._place_in_line(each, self._open[each]))
            del self._open[top]
            if not is_complete(top):
                expansions += 1
                self.expanded.append(top)
                self._weigh([child for child in self._grammar.expand(top) if child not in self.weighed])
            elif top not in self._handed_out:
                return self._hand_out(top)
        return self._best_completion()

    def _place_in_line(self, structure: Structure, priority: _Priority) -> tuple[int, _Priority]:
        """The families of the last learner take turns.

        The structures that rank next to the best are nearly always small changes to it, and trying them would not
        show that the surrogate chose the wrong learner.
        """
        return self._turns_of_family[self._last_family(structure)], priority

    def _hand_out(self, structure: Structure) -> Structure:
        self._handed_out.add(structure)
        if family := self._last_family(structure):
            self._turns_of_family[family] += 1
        return structure

    def _best_completion(self) -> Structure | None:
        unused = self._completed.keys() - self._handed_out
        priorities = {each: _priority(each, self._completed[each]) for each in unused}
        best = min(priorities, key=lambda each: self._place_in_line(each, priorities[each]), default=None)
        if best is None:
            return None
        self.was_cut_short = True
        self.weighed[best] = self._completed[best]
        return self._hand_out(best)

    def _weigh(self, structures: list[Structure]) -> None:
        assert self.settings.completions and self.settings.aggregate
        rollouts = range(self.settings.completions)
        aggregate = _AGGREGATES[self.settings.aggregate]
        completions = {s: [self._grammar.complete(s, self._random) for _ in rollouts] for s in structures}
        batch = list(dict.fromkeys(complete for each in completions.values() for complete in each))
        self._completed.update(zip(batch, self._estimate(batch), strict=True))
        for structure, each in completions.items():
            self.weighed[structure] = aggregate([self._completed[complete] for complete in each])
            self._open[structure] = _priority(structure, self.weighed[structure])


def _priority(structure: Structure, estimate: float) -> _Priority:
    """The highest estimate first, then the smaller structure. Rounding lets a mean of equal estimates tie."""
    open_places = structure.count("d")
    return -round(estimate, 12), len(slots(structure)) + open_places, open_places, str(structure)


def with_default_settings(settings: BestFirst) -> BestFirst:
    """Fill in the defaults that suit the grammar.

    Most random completions of a structure with families are poor. Their mean hides a good one, and the search would
    then stop at the first complete structure that it meets.
    """
    completions, aggregate = (50, "max") if is_family_grammar(settings.grammar) else (10, "mean")
    return replace(
        settings,
        grammar=PAPER_RULES if settings.grammar is None else settings.grammar,
        completions=settings.completions or completions,
        aggregate=settings.aggregate or aggregate,
    )
