"""The record of a model that a reviewer asks for: its date, versions, seed, settings, constraints and data."""

import json
from dataclasses import asdict
from typing import Any

from piper_automl.model.constraints import constraints_in_words
from piper_automl.model.info import ModelInfo

# These change nothing in the model, or have an entry of their own.
_NOT_SETTINGS = ("verbose", "mlflow_experiment", "random_state", "monotone", "exposure")
_NOT_RECORDED = "Not recorded by the release that made this model"


def record_data(info: ModelInfo) -> dict[str, Any]:
    """Return the record as plain data. The keys are public."""
    parameters = info.settings.parameters
    return asdict(info.record) | {
        "rows": info.training.rows,
        "weights": info.training.weights,
        "groups": info.training.groups,
        "seed": int(info.history.seed),
        "settings": {name: value for name, value in parameters.items() if name not in _NOT_SETTINGS},
        "constraints": constraints_in_words(info),
    }


def record_in_words(info: ModelInfo) -> dict[str, list[str]]:
    """Return the phrases under each title."""
    record = info.record
    data = record_data(info)
    roles = [f"{role} from {data[role]!r}" for role in ("weights", "groups") if data[role]]
    if record.period:
        period = f"{record.period}, by {record.period_column!r}"
    else:
        period = "Unknown, since no column of dates tells the rows apart" if record.fitted_at else _NOT_RECORDED
    return {
        "Fitted": [record.fitted_at.replace("T", " ").replace("Z", " UTC") if record.fitted_at else _NOT_RECORDED],
        "Versions": [f"{name} {number}" for name, number in record.versions.items()],
        "Seed": [str(data["seed"])],
        "Settings": [*_settings_in_words(data["settings"]), *roles],
        "Constraints": [". ".join(data["constraints"]) or "None"],
        "Data hash": [record.data_hash or _NOT_RECORDED],
        "Period": [period],
    }


def _settings_in_words(settings: dict[str, Any]) -> list[str]:
    """A setting of None is left out, apart from the two whose default is something else."""
    return [
        f"{name}={json.dumps(value) if isinstance(value, dict) else repr(value)}"
        for name, value in settings.items()
        if value is not None or name in ("time_budget", "time")
    ]
