"""The family `history`, whose columns are generated from related tables.

They read no row of the main table but their own, so they are computed once, before any trial, and stand beside the
table in every pipeline. The search therefore works on structures without `history`, and the surrogate rates them as it
does for any table. The family is taken out of a structure that the user gives, and put into one that is shown.
"""

from piper_automl.errors import PiperError
from piper_automl.grammar.families import HISTORY
from piper_automl.grammar.structure import Structure, leaves_of, term_of
from piper_automl.grammar.terms import CHAIN, PASS, UNION, Term, chain, leaf, union


def with_history(structure: Structure) -> Structure:
    """
    >>> for text in ("N>boosting", "(N&words)>boosting", "scale>kernel"):
    ...     print(with_history(Structure.parse(text)))
    (N&history)>boosting
    (N&history&words)>boosting
    (N&history)>scale>kernel
    """
    first, *rest = _steps(term_of(structure))
    if _has_the_table(first):
        return Structure(chain([union([first, leaf("t", HISTORY)]), *rest]))
    return Structure(chain([union([PASS, leaf("t", HISTORY)]), first, *rest]))


def without_history(structure: Structure) -> Structure:
    """Undo `with_history`."""
    first, *rest = _steps(term_of(structure))
    if _has_the_table(first):
        first = union(branch for branch in first.parts if branch.family != HISTORY)
    plain = chain([first, *rest])
    if any(each.family == HISTORY for each in leaves_of(plain)):
        raise PiperError(
            f"In the structure {structure}, history has to stand beside the table in the first step, as in "
            "(N&history)>boosting or (N&history)>scale>kernel"
        )
    return Structure(plain)


def _steps(term: Term) -> tuple[Term, ...]:
    return term.parts if term.kind == CHAIN else (term,)


def _has_the_table(term: Term) -> bool:
    return term.kind == UNION and PASS in term.parts
