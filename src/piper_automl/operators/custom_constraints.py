"""Monotonic constraints in a user's own estimator: where it takes them, and whether it then obeys them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from piper_automl.errors import PiperError
from piper_automl.operators.examples import Examples
from piper_automl.operators.fitted import FittedOperator
from piper_automl.operators.operator import Fits, Job
from piper_automl.tables.features import DenseFeatures, Features

# scikit-learn's name for the parameter, and that of LightGBM, XGBoost and CatBoost.
_PARAMETERS = ("monotonic_cst", "monotone_constraints")
_OTHER_NAMES_IN_LIGHTGBM = ("monotone_constraint", "mc")
# A setting that breaks a constraint does so for many rows, so a small grid shows it.
_ROWS_TO_TRY = 60
_VALUES_TO_TRY = 16
_ROUNDING = 1e-9


def constraint_parameter(estimator: Any) -> str | None:
    """Return the parameter in which an estimator takes a direction for each column, if it has one."""
    # LightGBM takes any keyword, and lists only those that it was given.
    if any(kind.__module__.startswith("lightgbm") for kind in type(estimator).__mro__):
        given = estimator.get_params(deep=False)
        return next((name for name in (*_PARAMETERS, *_OTHER_NAMES_IN_LIGHTGBM) if name in given), _PARAMETERS[1])
    return next((name for name in _PARAMETERS if name in estimator.get_params(deep=False)), None)


def constraints_set_in(estimator: Any) -> Any:
    """Return the constraints that the user has set in an estimator, as a mapping or a list, or else None."""
    settings = estimator.get_params()
    own = constraint_parameter(estimator)
    for parameter, value in settings.items():
        if parameter != own and parameter.rpartition("__")[2] in _PARAMETERS and _listed(value):
            raise PiperError(
                f"{type(estimator).__name__} has monotonic constraints in {parameter!r}, and PIPER cannot tell which "
                "of the table's columns they are for. Give that estimator by itself, and name the columns in monotone"
            )
    return _listed(settings.get(own))


@dataclass(frozen=True)
class CheckedForMonotony:
    """Fits as `fit` does, and tries each model on some rows. Settings such as linear leaves ignore the constraints."""

    fit: Callable[[Job], Fits]

    def __call__(self, job: Job) -> Fits:
        samples = []

        def folds() -> Iterator[tuple[Examples, Examples]]:
            for train, held_out in job.folds:
                samples.append(train.features.thinned_to(_ROWS_TO_TRY))
                yield train, held_out

        fits = self.fit(replace(job, folds=folds()))
        for model, sample in zip(fits.models, samples, strict=True):
            _require_monotone(model, sample)
        return fits


def _require_monotone(model: FittedOperator, sample: Features) -> None:
    directions = sample.directions
    owners = [block.name for block in sample.blocks for _ in range(block.width)]
    for place in np.flatnonzero(directions):
        values = np.quantile(sample.dense[:, place], np.linspace(0, 1, _VALUES_TO_TRY))
        rows = np.repeat(sample.dense, len(values), axis=0)
        rows[:, place] = np.tile(values, len(sample))
        outputs = model.output(DenseFeatures(rows, sample.blocks))[:, -1].reshape(len(sample), -1)
        if (directions[place] * np.diff(outputs) < -_ROUNDING * (1 + np.abs(outputs).max())).any():
            raise ValueError(f"with these settings it does not obey the monotonic constraint on {owners[place]!r}")


def _listed(constraints: Any) -> Any:
    """Return them as a mapping or a list, or None if they constrain nothing. Boosting libraries also take a text."""
    if isinstance(constraints, str):
        constraints = [float(each) for each in constraints.strip("()[] ").split(",") if each.strip()]
    if isinstance(constraints, Mapping):
        return constraints if any(constraints.values()) else None
    return np.ravel(constraints).tolist() if np.any(constraints) else None
