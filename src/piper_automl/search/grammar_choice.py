"""Which grammar the search over structures derives from, given the `grammar` setting of `BestFirst`."""

from collections.abc import Mapping, Sequence

from piper_automl.grammar import Grammar
from piper_automl.grammar.families import FAMILIES
from piper_automl.grammar.family_rules import FamilyGrammar
from piper_automl.grammar.parser import parse_term
from piper_automl.grammar.rules import FAMILY_RULES, RULES, Derivations
from piper_automl.grammar.structure import leaves_of
from piper_automl.operators.operator import Catalogue
from piper_automl.surrogate.by_name import AnySurrogate
from piper_automl.surrogate.family_surrogate import FamilySurrogate, RandomRatings

# The name of a grammar, or a list of what `d` may become.
GrammarSetting = str | Sequence[str]
PAPER_RULES = "paper"


def is_family_grammar(grammar: GrammarSetting | None) -> bool:
    return grammar == FAMILY_RULES


def grammar_names_families(grammar: GrammarSetting | None) -> bool:
    """Say whether its structures name families. The user's own rules may do so too."""
    if grammar is None or isinstance(grammar, str):
        return is_family_grammar(grammar)
    return any(parse_term(rule, "Ndte").names_families for rule in grammar)


def grammar_for(given: GrammarSetting | None, surrogate: AnySurrogate, catalogue: Catalogue) -> GrammarSetting:
    """Return the grammar that the user gave, or else the one that the surrogate knows, as the operators allow it."""
    # No surrogate knows the family of a user's own operator, so a search over families would never choose it.
    has_own_families = not catalogue.families.keys() <= FAMILIES.keys()
    knows_families = isinstance(surrogate, FamilySurrogate | RandomRatings) and not has_own_families
    grammar = given or (FAMILY_RULES if knows_families else PAPER_RULES)
    if is_family_grammar(grammar) or catalogue.for_symbol("t"):
        return grammar
    # With no `t` to close them, rules that open more places than they fill make a rollout all but endless.
    rules = RULES[grammar] if isinstance(grammar, str) else grammar
    shapes = {rule: parse_term(rule, "Ndte").text for rule in rules}
    kept = (rule for rule, shape in shapes.items() if "t" not in shape and shape.count("d") < 2)
    return tuple(dict.fromkeys(["N", *kept]))


def require_derivable(grammar: GrammarSetting | None, *bounds: int) -> None:
    """Refuse rules that derive nothing within the bounds. Bounds that the paper's cannot meet are wrong for any."""
    Grammar(PAPER_RULES if grammar is None or is_family_grammar(grammar) else grammar, *bounds)


def derivations_of(grammar: GrammarSetting, families: Mapping[str, str], *bounds: int) -> Derivations:
    """Build the grammar for a table. A rule that names a family applies only if that is among the `families`."""
    if is_family_grammar(grammar):
        return FamilyGrammar(families, *bounds)
    if isinstance(grammar, str):
        return Grammar(grammar, *bounds)
    return Grammar([rule for rule in grammar if _families_in(rule) <= families.keys()], *bounds)


def _families_in(rule: str) -> set[str]:
    return {leaf.family for leaf in leaves_of(parse_term(rule, "Ndte")) if leaf.family}
