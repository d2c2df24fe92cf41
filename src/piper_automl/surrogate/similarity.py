"""How alike two pipelines are, so that one's result can speak for the other. It knows only the built-in operators."""

from functools import cache, lru_cache

import numpy as np

from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.operators.pipeline import Pipeline
from piper_automl.operators.ranges import Choice

OPERATORS = {each.name: each for of_problem in CATALOGUES.values() for each in of_problem["default"].operators}
FAMILIES = {
    "boosting": ("LightGBM",),
    "forest": ("ExtraTrees", "RandomForest"),
    "smooth": ("KernelRidge", "Network"),
    "embedding": ("EmbeddingNetwork",),
    "neighbours": ("KNeighbors",),
    "linear": (),
}
_TRAITS = (
    *(*FAMILIES, "trees", "log", *OPERATORS),
    *(f"reads {name}" for name in OPERATORS),
    *(f"{name} {parameter}" for name, each in OPERATORS.items() for parameter in each.ranges),
)
_AXES = {name: axis for axis, name in enumerate(_TRAITS)}
# How far apart a difference in each sets two pipelines.
_KIND, _INPUT, _LOG_TARGET, _CHOICE, _WHOLE_RANGE = 0.7, 0.45, 0.8, 0.35, 0.6


@cache
def family_of(learner: str) -> str:
    return next((family for family, learners in FAMILIES.items() if learner in learners), "linear")


@lru_cache(4096)
def traits_of(pipeline: Pipeline) -> np.ndarray:
    *inputs, last = pipeline.steps
    family = family_of(last.operator)
    traits = {last.operator: _KIND, family: _KIND, "trees": _KIND * (family in ("boosting", "forest"))}
    traits |= {f"reads {step.operator}": _INPUT for step in inputs}
    ranges = OPERATORS[last.operator].ranges if last.operator in OPERATORS else {}
    for name, value in last.own_parameters.items():
        if name == "target":
            traits["log"] = _LOG_TARGET * (value == "log")
        elif isinstance(values := ranges.get(name), Choice):
            traits[f"{last.operator} {name}"] = _CHOICE * (value != values.default)
        elif values:
            moved = values.position_of(value) - values.position_of(values.default)
            traits[f"{last.operator} {name}"] = _WHOLE_RANGE * moved
    point = np.zeros(len(_AXES))
    for name in traits.keys() & _AXES.keys():
        point[_AXES[name]] = traits[name]
    return point


def likeness(traits: np.ndarray, others: np.ndarray) -> np.ndarray:
    """From 0 to 1, for each row of the first with each of the second."""
    # Rounding makes it the same on every machine, and einsum starts no threads beside the workers.
    products = np.einsum("ik,jk->ij", traits[:, (used := others.any(axis=0))], others[:, used])
    return np.exp(2 * products - (traits**2).sum(axis=1)[:, None] - (others**2).sum(axis=1)).round(6)
