"""The grammar whose structures name families, such as `(N&means&words)>boosting`.

    m -> c > LEARNER
    c -> d | c > REPLACING
    d -> N | indicators | d & GENERATING | d & (scale > rotate) | d & INNER

It derives a part of what the "stacking" rules do, with a family for every `t` and `e`. It leaves out structures that
only waste a trial, such as those that scale twice, or that generate features from columns which are scaled already.
A partial structure writes both `c` and `d` as `d`. That `d` is still a `c` until something stands beside it.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from random import Random

from piper_automl.grammar.families import GENERATING_FAMILIES
from piper_automl.grammar.parser import parse_term
from piper_automl.grammar.rules import Derivations
from piper_automl.grammar.structure import Structure, is_complete, leaves_of, term_of
from piper_automl.grammar.terms import CHAIN, PASS, SYMBOLS, Term, chain, combine, leaf

# What `d` may become, with the weight by which a random derivation chooses among the rules that apply. Small
# structures are the ones that a search can afford, so most of the weight goes to ending and little to stacking.
_WEIGHTS = {
    "N": 8,
    "indicators": 0.5,
    "d>scale": 7,
    "d>rotate": 1.5,
    **{f"d&{family}": 2 for family in GENERATING_FAMILIES if family != "indicators"},
    "d&(scale>rotate)": 0.7,
    "d&(words>linear)": 2,
    "d&(indicators>linear)": 0.4,
    **{f"d&(scale>{family})": 0.25 for family in ("kernel", "network", "linear", "neighbours")},
    "d&boosting": 0.25,
    "d&forest": 0.25,
}
# An estimator before the last one is cross-fitted, which multiplies its cost.
_MOST_ESTIMATORS = 2


@dataclass(frozen=True)
class FamilyGrammar(Derivations):
    """`families` are those that apply to the table, each with the symbol that it narrows down."""

    families: Mapping[str, str]
    max_length: int = 6
    max_width: int = 4
    max_operators: int = 8

    def expand(self, structure: Structure) -> list[Structure]:
        """The first step names the family of the last learner."""
        return list(self._weighted_children(structure))

    def complete(self, structure: Structure, random: Random) -> Structure:
        while not is_complete(structure):
            children = self._weighted_children(structure)
            (structure,) = random.choices(list(children), list(children.values()))
        return structure

    def _weighted_children(self, structure: Structure) -> dict[Structure, float]:
        if structure not in self._children:
            self._children[structure] = self._learners() if structure == self.start else self._rewrites(structure)
        return self._children[structure]

    def _learners(self) -> dict[Structure, float]:
        learners = (leaf("e", family) for family, symbol in self.families.items() if symbol == "e")
        return {Structure(chain([SYMBOLS["d"], learner])): 1 for learner in learners}

    def _rewrites(self, structure: Structure) -> dict[Structure, float]:
        term = term_of(structure)
        stands_alone = term.parts[0].kind == "d"
        rewritten = (
            (_with_rule(term, rule), weight)
            for rule, weight in self._rules.items()
            if stands_alone or rule.kind != CHAIN
        )
        return {Structure(child): weight for child, weight in rewritten if self._admits(_with_rule(child, PASS))}

    def _admits(self, term: Term) -> bool:
        """Whether a complete term is within the bounds, and uses no family of transformers twice in one path."""
        leaves = leaves_of(term)
        generators = Counter(each.family for each in leaves if each.family in GENERATING_FAMILIES)
        in_chain = Counter(part.family for part in term.parts if part.kind == "t")
        branches = Counter(part.spelling for part in term.parts[0].parts) if term.parts else Counter()
        return (
            all(count == 1 for counts in (generators, in_chain, branches) for count in counts.values())
            and sum(each.kind == "e" for each in leaves) <= _MOST_ESTIMATORS
            and term.length <= self.max_length
            and term.width <= self.max_width
            and term.size <= self.max_operators
        )

    @cached_property
    def _rules(self) -> dict[Term, float]:
        rules = {parse_term(rule, "Nd"): weight for rule, weight in _WEIGHTS.items()}
        return {
            rule: weight
            for rule, weight in rules.items()
            if all(each.family in self.families for each in leaves_of(rule))
        }

    @cached_property
    def _children(self) -> dict[Structure, dict[Structure, float]]:
        """The rollouts of one search pass through the same structures again and again."""
        return {}


def _with_rule(term: Term, rule: Term) -> Term:
    """The term with the rule's right side in the place of its `d`, of which these rules never make a second."""
    if term.kind == "d":
        return rule
    return combine(term.kind, [_with_rule(part, rule) for part in term.parts]) if "d" in term.text else term
