"""PIPER's own operators, and the catalogue that `operators=` describes.

CatBoost is left out: it takes 270 MB, and adds next to nothing to an ensemble of these.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from piper_automl.errors import PiperError, quoted, suggestion
from piper_automl.grammar.structure import Structure, with_families
from piper_automl.operators.custom import CustomOperator, operator_of
from piper_automl.operators.generators import (
    aggregates,
    arithmetic,
    combinations,
    crosses,
    dates,
    entries,
    indicators,
    projection,
    target_means,
    words,
)
from piper_automl.operators.learners import (
    baseline,
    blend,
    boosting,
    discriminant,
    embedding_network,
    forests,
    kernels,
    network,
    paper,
    quadratic,
    sparse_linear,
)
from piper_automl.operators.operator import Catalogue, Operator, own_family
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.operators.scalers import robust
from piper_automl.operators.scalers.paper import PAPERS_TRANSFORMERS
from piper_automl.operators.scalers.rounded import with_rounding
from piper_automl.problems.by_name import PROBLEMS

_PAPER = (
    *PAPERS_TRANSFORMERS,
    *(*paper.LINEAR, *paper.BAYES, *paper.GRADIENT_BOOSTING, *paper.NEIGHBOURS, *paper.OF_COUNTS),
    *(*paper.SUPPORT_VECTORS, *paper.SMALL_FORESTS),
)
_DEFAULT = (
    *map(with_rounding, PAPERS_TRANSFORMERS),
    robust.QUANTILE_SCALER,
    robust.SQUASHING_SCALER,
    crosses.CROSSES,
    target_means.TARGET_MEANS,
    combinations.COMBINATIONS,
    aggregates.AGGREGATES,
    arithmetic.ARITHMETIC,
    dates.DATES,
    words.WORDS,
    indicators.INDICATORS,
    entries.ENTRIES,
    projection.PROJECTION,
    *boosting.LIGHTGBM,
    *paper.LINEAR,
    *forests.EXTRA_TREES,
    *forests.RANDOM_FOREST,
    *kernels.KERNEL_RIDGE,
    *network.NETWORK,
    *embedding_network.EMBEDDING_NETWORK,
    *sparse_linear.SPARSE_LINEAR,
    discriminant.DISCRIMINANT,
    quadratic.QUADRATIC,
    *paper.NEIGHBOURS,
    *paper.SUPPORT_VECTORS,
    *paper.BAYES,
    *paper.OF_COUNTS,
)
_CALIBRATED = tuple(replace(each, is_calibrated=each.symbol == "e") for each in _DEFAULT)
# By problem, and then by the name that `operators=` takes.
CATALOGUES = {
    problem: {"default": Catalogue.serving(problem, _CALIBRATED), "paper": Catalogue.serving(problem, _PAPER)}
    for problem in PROBLEMS
}
# A small forest is quick and needs no scaling, so a fit falls back on it when no trial has ended in time.
FALLBACK_STEP = Step.of("ExtraTrees", {"n_estimators": 16, "columns_exponent": 0.5, "min_samples_leaf": 2})
# Steps that no search proposes.
LAST_STEPS = {each.name: each for each in (blend.BLEND, baseline.BASELINE)}
_FAMILIES = {each.name: each.family for each in (*_PAPER, *_DEFAULT, *LAST_STEPS.values())}


def built_in(problem: str) -> dict[str, Operator]:
    """Where both catalogues have a name, it is the default one's operator."""
    return {each.name: each for name in ("paper", "default") for each in CATALOGUES[problem][name].operators}


def catalogue_from(operators: Any, problem: str) -> Catalogue:
    """From a catalogue's name, or a list of such names, operators' names and the user's own operators."""
    if isinstance(operators, str) and operators in CATALOGUES[problem]:
        return CATALOGUES[problem][operators]
    chosen: dict[str, Operator] = {}
    for entry in operators if isinstance(operators, list | tuple) else [operators]:
        for operator in _named(entry, problem) if isinstance(entry, str) else [_own(entry, problem)]:
            if chosen.setdefault(operator.name, operator) is not operator and operator.name not in built_in(problem):
                raise PiperError(f"Two operators are called {operator.name}. Give one a name with CustomOperator")
    catalogue = Catalogue(tuple(chosen.values()), spare=(built_in(problem)["ExtraTrees"],))
    if not catalogue.for_symbol("e"):
        raise PiperError(f"operators must include an estimator; got {quoted(chosen) or 'none at all'}")
    return catalogue


def name_of(entry: Any, problem: str) -> str:
    """Of one of the user's own. The portfolio and the cost model go by names, so it never has one of ours."""
    custom = entry if isinstance(entry, CustomOperator) else CustomOperator(entry)
    name = str(custom.name or type(custom.estimator).__name__)
    return f"My{name}" if name in (*built_in(problem), *LAST_STEPS) else name


def row_keepers(names: Iterable[str], problem: str) -> tuple[str, ...]:
    """Those operators that hold training rows once fitted. One of the user's own may."""
    ours = built_in(problem) | LAST_STEPS
    return tuple(sorted(name for name in set(names) if name not in ours or ours[name].keeps_rows))


def family_of(operator: str) -> str:
    """Of an operator's name. One that PIPER does not know is the user's own, and has a family to itself."""
    return _FAMILIES.get(operator) or own_family(operator)


def structure_in_families(pipeline: Pipeline) -> Structure:
    """The pipeline's structure with the family of each step, such as `(N&means&words)>boosting`."""
    return with_families(pipeline.structure, [family_of(step.operator) for step in pipeline.steps])


def _named(name: str, problem: str) -> tuple[Operator, ...]:
    catalogues, ours = CATALOGUES[problem], built_in(problem)
    if name not in (known := [*catalogues, *ours]):
        raise PiperError(f"operators must be one of {quoted(known, 30)}; got {name!r}.{suggestion(name, known)}")
    return catalogues[name].operators if name in catalogues else (ours[name],)


def _own(entry: Any, problem: str) -> Operator:
    operator = operator_of(
        entry if isinstance(entry, CustomOperator) else CustomOperator(entry), name_of(entry, problem)
    )
    if problem not in operator.problems:
        raise PiperError(f"{operator.name} is for {operator.problems[0]}, and this is {problem}")
    return operator
