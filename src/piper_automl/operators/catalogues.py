"""The list of PIPER's own operators, and the catalogue that `operators=` describes.

CatBoost is left out: it takes 270 MB, and adds next to nothing to an ensemble of these.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pkgutil import resolve_name
from typing import Any

from piper_automl.errors import PiperError, quoted, suggestion
from piper_automl.grammar.structure import Structure, with_families
from piper_automl.operators.custom import CustomOperator, operator_of, require_picklable
from piper_automl.operators.operator import Catalogue, Operator, own_family
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.problems.by_name import PROBLEMS

# Each line names a module of this package, and in it an operator or a tuple of operators. A search starts with the
# first transformer and the first learner, and the stored labels depend on the order, so add a new line at the end.
_DEFAULT = (
    "scalers.rounded:TRANSFORMERS",
    "scalers.robust:QUANTILE_SCALER",
    "scalers.robust:SQUASHING_SCALER",
    "generators.crosses:CROSSES",
    "generators.target_means:TARGET_MEANS",
    "generators.combinations:COMBINATIONS",
    "generators.aggregates:AGGREGATES",
    "generators.arithmetic:ARITHMETIC",
    "generators.dates:DATES",
    "generators.words:WORDS",
    "generators.indicators:INDICATORS",
    "generators.entries:ENTRIES",
    "generators.projection:PROJECTION",
    "learners.boosting:LIGHTGBM",
    "learners.paper:LINEAR",
    "learners.forests:EXTRA_TREES",
    "learners.forests:RANDOM_FOREST",
    "learners.kernels:KERNEL_RIDGE",
    "learners.network:NETWORK",
    "learners.embedding_network:EMBEDDING_NETWORK",
    "learners.sparse_linear:SPARSE_LINEAR",
    "learners.discriminant:DISCRIMINANT",
    "learners.quadratic:QUADRATIC",
    "learners.paper:NEIGHBOURS",
    "learners.paper:SUPPORT_VECTORS",
    "learners.paper:BAYES",
    "learners.paper:OF_COUNTS",
    "learners.gaussian_process:GAUSSIAN_PROCESS",
    "learners.additive:ADDITIVE",
    "generators.all_combinations:ALL_COMBINATIONS",
)
_PAPER = ("scalers.paper:TRANSFORMERS", "learners.paper:LEARNERS")
# No search proposes these. They end an ensemble, or stand in where nothing can be learned.
_LAST_STEPS = ("learners.blend:BLEND", "learners.baseline:BASELINE")

# A small forest is quick and needs no scaling, so a fit falls back on it when no trial has ended in time.
FALLBACK_STEP = Step.of("ExtraTrees", {"n_estimators": 16, "columns_exponent": 0.5, "min_samples_leaf": 2})


def _operators_in(lines: Iterable[str]) -> Iterator[Operator]:
    for line in lines:
        named = resolve_name(f"{__package__}.{line}")
        yield from named if isinstance(named, tuple) else [named]


_BY_CATALOGUE = {
    "default": [replace(each, is_calibrated=each.symbol == "e") for each in _operators_in(_DEFAULT)],
    "paper": list(_operators_in(_PAPER)),
}
# By problem, and then by the name that `operators=` takes.
CATALOGUES = {
    problem: {name: Catalogue.serving(problem, operators) for name, operators in _BY_CATALOGUE.items()}
    for problem in PROBLEMS
}
LAST_STEPS = {each.name: each for each in _operators_in(_LAST_STEPS)}
_FAMILY_BY_NAME = {each.name: each.family for each in _operators_in((*_PAPER, *_DEFAULT, *_LAST_STEPS))}


def built_in(problem: str) -> dict[str, Operator]:
    """PIPER's operators by name. Where both catalogues have a name, the default one's operator is returned."""
    return {each.name: each for name in ("paper", "default") for each in CATALOGUES[problem][name].operators}


def catalogue_from(operators: Any, problem: str) -> Catalogue:
    """Take a catalogue's name, or a list of such names, operators' names and the user's own operators."""
    if isinstance(operators, str) and operators in CATALOGUES[problem]:
        return CATALOGUES[problem][operators]
    chosen: dict[str, Operator] = {}
    for entry in operators if isinstance(operators, list | tuple) else [operators]:
        for operator in _named(entry, problem) if isinstance(entry, str) else [_own(entry, problem)]:
            if chosen.setdefault(operator.name, operator) is not operator and operator.name not in built_in(problem):
                raise PiperError(f"Two operators are called {operator.name}. Give one a name with CustomOperator")
    catalogue = Catalogue(tuple(chosen.values()), spare=(built_in(problem)[FALLBACK_STEP.operator],))
    if not catalogue.for_symbol("e"):
        raise PiperError(f"operators must include an estimator; got {quoted(chosen) or 'none at all'}")
    return catalogue


def name_of(entry: Any, problem: str) -> str:
    """Name one of the user's own operators. The portfolio and the cost model go by names, so it gets none of ours."""
    custom = entry if isinstance(entry, CustomOperator) else CustomOperator(entry)
    name = str(custom.name or type(custom.estimator).__name__)
    return f"My{name}" if name in (*built_in(problem), *LAST_STEPS) else name


def row_keepers(names: Iterable[str], problem: str) -> tuple[str, ...]:
    """Return those of the operators that hold training rows once fitted. Any of the user's own may do so."""
    ours = built_in(problem) | LAST_STEPS
    return tuple(sorted(name for name in set(names) if name not in ours or ours[name].keeps_rows))


def family_of(operator: str) -> str:
    """An operator whose name PIPER does not know is the user's own, and has a family to itself."""
    return _FAMILY_BY_NAME.get(operator) or own_family(operator)


def structure_in_families(pipeline: Pipeline) -> Structure:
    """The pipeline's structure with the family of each step, such as `(N&means&words)>boosting`."""
    return with_families(pipeline.structure, [family_of(step.operator) for step in pipeline.steps])


def _named(name: str, problem: str) -> tuple[Operator, ...]:
    catalogues = CATALOGUES[problem]
    ours = built_in(problem)
    known = [*catalogues, *ours]
    if name not in known:
        raise PiperError(f"operators must be one of {quoted(known, 30)}; got {name!r}.{suggestion(name, known)}")
    return catalogues[name].operators if name in catalogues else (ours[name],)


def _own(entry: Any, problem: str) -> Operator:
    custom = entry if isinstance(entry, CustomOperator) else CustomOperator(entry)
    operator = operator_of(custom, name_of(custom, problem))
    require_picklable(custom, operator.name)
    if problem not in operator.problems:
        raise PiperError(f"{operator.name} is for {operator.problems[0]}, and this is {problem}")
    return operator
