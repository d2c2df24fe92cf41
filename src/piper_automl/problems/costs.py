"""Checking the costs and the threshold that a user gives."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

from piper_automl.errors import PiperError
from piper_automl.problems.classification import Classification

_FORM = "costs must map pairs of a true and a predicted class to numbers, as in {('yes', 'no'): 5}"


def checked_costs(problem: Classification, costs: Any) -> tuple[tuple[int, int, float], ...]:
    """Check the user's costs, and return them as a `Decision` holds them."""
    if costs is None:
        return ()
    if not isinstance(costs, Mapping):
        raise PiperError(f"{_FORM}; got {costs!r}")
    found: dict[tuple[int, int], float] = {}
    for pair, cost in costs.items():
        if not (isinstance(pair, tuple) and len(pair) == 2 and _is_finite(cost)):
            raise PiperError(f"{_FORM}; got {pair!r}: {cost!r}")
        true, predicted = (problem.position_of(label, "A class in the costs") for label in pair)
        if found.setdefault((true, predicted), float(cost)) != float(cost):
            raise PiperError(f"Two costs are given for {pair!r}")
    _require_costly_mistakes(problem, found)
    return tuple((true, predicted, cost) for (true, predicted), cost in found.items())


def checked_threshold(problem: Classification, threshold: Any) -> float | None:
    if threshold is None:
        return None
    if not (_is_finite(threshold) and 0 <= threshold <= 1):
        raise PiperError(f"threshold must be a probability from 0 to 1; got {threshold!r}")
    if problem.outputs > 2:
        raise PiperError(f"A threshold is for two classes, and this target has {problem.outputs}. Give costs")
    return float(threshold)


def _require_costly_mistakes(problem: Classification, costs: dict[tuple[int, int], float]) -> None:
    """Costs that favour a mistake were probably meant as gains, and the model would aim to be wrong."""
    margins = []
    for true in sorted({true for true, _ in costs}):
        of_mistakes = [costs.get((true, predicted), 1) for predicted in range(problem.outputs) if predicted != true]
        margins.append(max(of_mistakes) - costs.get((true, true), 0))
        if min(of_mistakes) < costs.get((true, true), 0):
            raise PiperError(
                f"By these costs, a row of class {problem.signature[true]!r} is cheaper to get wrong than right. "
                "A gain is a negative cost, and a mistake that is not listed costs 1"
            )
    if len(margins) == problem.outputs and not any(margins):
        raise PiperError("By these costs it makes no difference what is predicted")


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
