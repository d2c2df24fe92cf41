"""Deriving structures: expansion, random completion and sampling, all within bounds."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random

from piper_automl.errors import PiperError, quoted, require_integer
from piper_automl.grammar.parser import parse_term
from piper_automl.grammar.structure import Structure, is_complete, term_of
from piper_automl.grammar.terms import Term, combine

# Every derivation starts with m -> d > e. These are the right sides for d.
_PAPER = ("N", "t", "d>d", "d&e", "d&d")
RULES = {"paper": _PAPER, "stacking": (*_PAPER, "d&(d>e)")}
# The name of the rules in family_rules.py, which depend on the table.
FAMILY_RULES = "families"

# Sampling gives up after this many rollouts in a row that find nothing new.
_PATIENCE = 5000
_START = Structure(parse_term("d>e", "de"))


class Derivations(ABC):
    """What a search and a sample need of a grammar. Every derivation starts at `d>e`."""

    @property
    def start(self) -> Structure:
        return _START

    @abstractmethod
    def expand(self, structure: Structure) -> list[Structure]:
        """The distinct structures that one rule makes of a partial structure."""

    @abstractmethod
    def complete(self, structure: Structure, random: Random) -> Structure:
        """Apply random rules until no `d` is left, skipping each step that would leave the bounds."""

    def sample(self, count: int, random: Random, including: tuple[Structure, ...] = ()) -> list[Structure]:
        """`count` distinct complete structures, starting with those of `including`."""
        found = dict.fromkeys(including)
        start, misses = self.start, 0
        while len(found) < count:
            structure = self.complete(start, random)
            misses = misses + 1 if structure in found else 0
            if misses > _PATIENCE:
                raise PiperError(f"Asked for {count} distinct structures, but found only {len(found)} within {self}")
            found[structure] = None
        return list(found)


@dataclass(frozen=True)
class Grammar(Derivations):
    """The name of a set of rules, or right sides for `d`, and the bounds on what they may derive."""

    rules: str | Sequence[str] = "paper"
    max_length: int = 6
    max_width: int = 4
    max_operators: int = 8

    def __post_init__(self) -> None:
        require_integer("max_length", self.max_length, 2)
        require_integer("max_width", self.max_width, 1)
        require_integer("max_operators", self.max_operators, 1)
        if not self._can_finish(term_of(self.start)):
            raise PiperError(
                f"grammar needs a rule without a d that completes d>e within the bounds, such as 't'; got {self}"
            )

    def expand(self, structure: Structure) -> list[Structure]:
        places = range(structure.count("d"))
        return list(dict.fromkeys(child for nth in places for child in self.rewrites(structure, nth)))

    def rewrites(self, structure: Structure, nth: int) -> list[Structure]:
        """What each rule makes of the nth `d`, counted from 0, as far as that stays within the bounds."""
        children = (self._apply(term_of(structure), nth, rule) for rule in range(len(self._rules)))
        return [Structure(child) for child in children if child]

    def complete(self, structure: Structure, random: Random) -> Structure:
        if is_complete(structure):
            return structure
        term = term_of(structure)
        while open_places := term.text.count("d"):
            nth, rule = divmod(random.randrange(open_places * len(self._rules)), len(self._rules))
            term = self._apply(term, nth, rule) or term
        return Structure(term)

    @cached_property
    def _rules(self) -> list[Term]:
        if isinstance(self.rules, list | tuple) and all(isinstance(rule, str) for rule in self.rules):
            return [parse_term(rule, "Ndte") for rule in self.rules]
        if not isinstance(self.rules, str) or self.rules not in RULES:
            raise PiperError(
                f"grammar must be one of {quoted([FAMILY_RULES, *RULES])}, or a list of what d may become, such as "
                f"['t', 'd&e']; got {self.rules!r}"
            )
        return [parse_term(rule, "Ndte") for rule in RULES[self.rules]]

    @cached_property
    def _endings(self) -> list[str]:
        return [rule.text for rule in self._rules if "d" not in rule.text]

    @cached_property
    def _steps(self) -> dict[tuple[str, int, int], Term | None]:
        """The rewrites made so far. The rollouts of one search pass through the same terms again and again."""
        return {}

    def _admits(self, term: Term) -> bool:
        return term.length <= self.max_length and term.width <= self.max_width and term.size <= self.max_operators

    def _apply(self, term: Term, nth: int, rule: int) -> Term | None:
        """The term with a rule applied to its nth `d`, or None if that leaves the bounds."""
        rewritten = self._rewrite(term, nth, rule, self.max_operators - term.size)
        return rewritten if rewritten and self._can_finish(rewritten) else None

    def _can_finish(self, term: Term) -> bool:
        """Whether one rule can close every `d` within the bounds. No rollout then meets a dead end."""
        return "N" in self._endings or any(
            self._admits(parse_term(term.text.replace("d", ending), "Nte")) for ending in self._endings
        )

    def _rewrite(self, term: Term, nth: int, rule: int, room: int) -> Term | None:
        """Gives up at the innermost part that grows by more operators than there is `room` for."""
        if not term.parts:
            return self._rules[rule]
        step = (term.spelling, nth, rule)
        if step not in self._steps:
            place = 0
            while nth >= (inside := term.parts[place].text.count("d")):
                place, nth = place + 1, nth - inside
            new = self._rewrite(term.parts[place], nth, rule, room)
            if new is None:
                return None
            whole = combine(term.kind, (*term.parts[:place], new, *term.parts[place + 1 :]))
            self._steps[step] = whole if self._admits(whole) else None
        rewritten = self._steps[step]
        return rewritten if rewritten and rewritten.size - term.size <= room else None
