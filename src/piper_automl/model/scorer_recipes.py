"""A scorer of the user's own as plain data, so that a saved model can still be judged by it."""

import json
import sys
from collections.abc import Collection
from importlib import import_module
from typing import Any

import numpy as np
from sklearn import metrics

from piper_automl.errors import PiperError

_METRICS = metrics.__name__


def recipe_of(scoring: Any) -> dict[str, Any] | None:
    """Describe how to import the scorer. Return None for a name, and for code that could not be imported again."""
    is_made = hasattr(scoring, "_score_func")  # By make_scorer, which has no public way to ask.
    function = scoring._score_func if is_made else scoring
    name = getattr(function, "__name__", "")
    module = getattr(function, "__module__", "")
    module = _METRICS if getattr(metrics, name, None) is function else module
    if module == "__main__" or getattr(sys.modules.get(module), name, None) is not function:
        return None
    recipe = {"function": f"{module}.{name}", "settings": None}
    if is_made:
        settings = {"greater_is_better": scoring._sign > 0, "response_method": scoring._response_method}
        try:
            recipe["settings"] = json.loads(json.dumps(settings | scoring._kwargs, allow_nan=False, default=_as_plain))
        except (TypeError, ValueError):
            return None
    return recipe


def scorer_from(recipe: dict[str, Any] | None, trusted: Collection[str]) -> Any:
    """Import the scorer. Return None unless its function is one of scikit-learn's metrics, or is trusted by name."""
    if not recipe:
        return None
    module, _, name = recipe["function"].rpartition(".")
    if recipe["function"] not in trusted and not (module == _METRICS and name in metrics.__all__):
        return None
    try:
        function = getattr(import_module(module), name)
    except (AttributeError, ImportError) as error:
        raise PiperError(f"Cannot import the scorer {recipe['function']}: {error}") from error
    return function if recipe["settings"] is None else metrics.make_scorer(function, **recipe["settings"])


def _as_plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError("not plain data")
