"""How alike two pipelines are, so that one's result can speak for the other. It knows only the default operators."""

from functools import cache, lru_cache

import numpy as np

from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.operators.pipeline import Pipeline
from piper_automl.operators.ranges import Choice

OPERATORS = {each.name: each for of_problem in CATALOGUES.values() for each in of_problem["default"].operators}
# The learners of one group tend to do well on the same tables. Stored heuristics have a feature for each group.
LEARNER_GROUPS = ("boosting", "forest", "smooth", "embedding", "neighbours", "linear")
_TRAITS = (
    *LEARNER_GROUPS,
    "trees",
    "log",
    *OPERATORS,
    *(f"reads {name}" for name in OPERATORS),
    *(f"{name} {parameter}" for name, each in OPERATORS.items() for parameter in each.ranges),
)
_AXES = {name: axis for axis, name in enumerate(_TRAITS)}
# A difference in each of these sets two pipelines so far apart. The stored heuristics were learned with these values.
_OTHER_LEARNER = 0.7
_OTHER_INPUT = 0.45
_LOG_TARGET = 0.8
_OTHER_OPTION = 0.35
_WHOLE_RANGE = 0.6


@cache
def group_of(learner: str) -> str:
    """A group is a family, except that kernels and networks are parted by how they read categories."""
    operator = OPERATORS.get(learner)
    if operator and operator.family in ("kernel", "network"):
        return "embedding" if operator.weighs_each_category else "smooth"
    return operator.family if operator and operator.family in LEARNER_GROUPS else "linear"


@lru_cache(4096)
def traits_of(pipeline: Pipeline) -> np.ndarray:
    """Place the pipeline in a space in which like pipelines are near each other."""
    *inputs, last = pipeline.steps
    group = group_of(last.operator)
    traits = {last.operator: _OTHER_LEARNER, group: _OTHER_LEARNER}
    if group in ("boosting", "forest"):
        traits["trees"] = _OTHER_LEARNER
    traits |= {f"reads {step.operator}": _OTHER_INPUT for step in inputs}
    ranges = OPERATORS[last.operator].ranges if last.operator in OPERATORS else {}
    for name, value in last.arguments.items():
        values = ranges.get(name)
        if name == "target":
            traits["log"] = _LOG_TARGET * (value == "log")
        elif isinstance(values, Choice):
            traits[f"{last.operator} {name}"] = _OTHER_OPTION * (value != values.default)
        elif values:
            moved = values.position_of(value) - values.position_of(values.default)
            traits[f"{last.operator} {name}"] = _WHOLE_RANGE * moved
    point = np.zeros(len(_AXES))
    for name in traits.keys() & _AXES.keys():
        point[_AXES[name]] = traits[name]
    return point


def likeness(traits: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return a value from 0 to 1 for each row of the first with each row of the second."""
    # Rounding makes it the same on every machine, and einsum starts no threads beside the workers.
    is_used = others.any(axis=0)
    products = np.einsum("ik,jk->ij", traits[:, is_used], others[:, is_used])
    return np.exp(2 * products - (traits**2).sum(axis=1)[:, None] - (others**2).sum(axis=1)).round(6)
