"""From a model's file to its estimator."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

from piper_automl.errors import DAMAGE, PiperError
from piper_automl.estimators.classifier import PiperClassifier
from piper_automl.estimators.forecaster import PiperForecaster
from piper_automl.estimators.regressor import PiperRegressor
from piper_automl.forecasting.file import read_forecaster
from piper_automl.model.decision_rule import costs_from
from piper_automl.model.file import holds_forecaster, read_model
from piper_automl.model.model import Model
from piper_automl.search.best_first import BestFirst
from piper_automl.search.optimizers.by_name import settings_from_data

ESTIMATORS: dict[str, Any] = {each._problem: each for each in (PiperClassifier, PiperRegressor)}


def load(path: str | os.PathLike[str], trusted: Collection[str] = ()) -> Any:
    """Read a `PiperClassifier`, `PiperRegressor` or `PiperForecaster` that `save` or `piper fit` wrote.

    Parameters
    ----------
    path : str or path
        The model's file.
    trusted : list of str, optional
        The names of classes that the model may use although they are not PIPER's own. If it needs any other such
        class, the error names it.
    """
    trusted = [trusted] if isinstance(trusted, str) else trusted
    model = (read_forecaster if holds_forecaster(Path(path)) else read_model)(Path(path), trusted)
    try:
        return (
            estimator_of(model) if isinstance(model, Model) else PiperForecaster(**model.info.parameters)._adopt(model)
        )
    except DAMAGE as error:
        raise PiperError(f"{path} is damaged: its parameters are not PIPER's") from error


def estimator_of(model: Model) -> Any:
    settings = model.info.settings
    parameters = settings.parameters | {"scoring": model.scoring if settings.scoring_was_named else None}
    if isinstance(parameters["search"], dict):
        parameters["search"] = BestFirst(**parameters["search"])
    if "costs" in parameters:
        parameters["costs"] = costs_from(parameters)
    parameters["optimizer"] = settings_from_data(parameters["optimizer"])
    return ESTIMATORS[model.info.problem.name](**parameters)._adopt(model)
