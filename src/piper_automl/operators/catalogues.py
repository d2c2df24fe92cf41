"""The catalogue that `operators=` describes."""

from collections.abc import Iterable
from typing import Any

from piper_automl.errors import PiperError, quoted, suggestion
from piper_automl.operators.custom import CustomOperator, operator_of
from piper_automl.operators.default import DEFAULT
from piper_automl.operators.operator import Catalogue, Operator
from piper_automl.operators.paper import PAPER

CATALOGUES = {"default": DEFAULT, "paper": PAPER}
BUILT_IN = {operator.name: operator for catalogue in (PAPER, DEFAULT) for operator in catalogue.operators}
# Steps that no search proposes.
_LAST_STEPS = ("Blend", "Baseline")


def catalogue_from(operators: Any) -> Catalogue:
    """From a catalogue's name, or a list of such names, operators' names and the user's own operators."""
    if isinstance(operators, str) and operators in CATALOGUES:
        return CATALOGUES[operators]
    chosen: dict[str, Operator] = {}
    for entry in operators if isinstance(operators, list | tuple) else [operators]:
        for operator in _named(entry) if isinstance(entry, str) else [_own(entry)]:
            if chosen.setdefault(operator.name, operator) is not operator and operator.name not in BUILT_IN:
                raise PiperError(f"Two operators are called {operator.name}. Give one a name with CustomOperator")
    catalogue = Catalogue(tuple(chosen.values()), spare=(DEFAULT["ExtraTrees"],))
    if not catalogue.for_symbol("e"):
        raise PiperError(f"operators must include an estimator; got {quoted(chosen) or 'none at all'}")
    return catalogue


def name_of(entry: Any) -> str:
    """Of one of the user's own. The portfolio and the cost model go by names, so it never has one of ours."""
    custom = entry if isinstance(entry, CustomOperator) else CustomOperator(entry)
    name = str(custom.name or type(custom.estimator).__name__)
    return f"My{name}" if name in (*BUILT_IN, *_LAST_STEPS) else name


def row_keepers(names: Iterable[str]) -> tuple[str, ...]:
    """Those operators that hold training rows once fitted. One of the user's own may."""
    fitted = set(names) - set(_LAST_STEPS)
    return tuple(sorted(name for name in fitted if name not in BUILT_IN or BUILT_IN[name].keeps_rows))


def _named(name: str) -> tuple[Operator, ...]:
    if name not in (known := [*CATALOGUES, *BUILT_IN]):
        raise PiperError(f"operators must be one of {quoted(known, 30)}; got {name!r}.{suggestion(name, known)}")
    return CATALOGUES[name].operators if name in CATALOGUES else (BUILT_IN[name],)


def _own(entry: Any) -> Operator:
    return operator_of(entry if isinstance(entry, CustomOperator) else CustomOperator(entry), name_of(entry))
