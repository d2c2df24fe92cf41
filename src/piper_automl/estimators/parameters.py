"""An estimator's parameters as the plain data that a model file and MLflow record."""

from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import placeholder
from piper_automl.grammar import Structure
from piper_automl.operators.catalogues import name_of
from piper_automl.search.best_first import BestFirst
from piper_automl.search.optimizers.by_name import SETTINGS, settings_as_data
from piper_automl.search.settings import DefaultStrategySettings, SearchSettings
from piper_automl.validation.table import Table

# A model holds no path, no host, no trust and no consent to upload its rows, and may be fitted again elsewhere.
_OF_THE_MACHINE = ("memory_limit", "cluster", "run_dir", "trusted", "mlflow_whole_model")


def plain_parameters(given: dict[str, Any], problem: str) -> dict[str, Any]:
    return {name: _as_plain_data(name, value, problem) for name, value in given.items() if name not in _OF_THE_MACHINE}


def fingerprints(plan: SearchSettings, table: Table) -> dict[str, Any]:
    """Return what tells two fits with the same parameters apart."""
    known: dict[str, Any] = {"seed": plan.setup.seed, "rows": len(table), "columns": len(table.columns)}
    if search := plan.structure_search:
        known |= {"surrogate_version": str(search.origin), "surrogate_digest": search.surrogate.digest}
    if isinstance(plan.strategy, DefaultStrategySettings):
        known["portfolio_digest"] = plan.strategy.digest
    return known


def _as_plain_data(name: str, value: Any, problem: str) -> Any:
    """Return a parameter as a model file records it. Of a path or an object, only the name is kept."""
    if name in ("surrogate", "portfolio") and value is not None and not str(value).startswith("models:"):
        return Path(value).name
    if name == "monotone":
        return value
    if name in ("series", "known") and pd.api.types.is_list_like(value):
        return list(value)
    if name == "costs":
        return (
            [[str(true), str(predicted), float(cost)] for (true, predicted), cost in value.items()] if value else None
        )
    if name == "operators" and not isinstance(value, str):
        entries = value if isinstance(value, list | tuple) else [value]
        return [entry if isinstance(entry, str) else f"<{name_of(entry, problem)}>" for entry in entries]
    match value:
        case timedelta() | np.timedelta64():
            return str(pd.Timedelta(value))
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case BestFirst():
            return asdict(value)
        case _ if type(value) in SETTINGS:
            return settings_as_data(value)
        case Structure():
            return str(value)
    return placeholder(value)
