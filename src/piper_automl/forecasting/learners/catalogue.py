"""The learners as operators of the engine, and the order in which a search tries them."""

from collections.abc import Callable
from functools import partial
from typing import Any

from piper_automl.forecasting.backtests import Model, fit_backtests
from piper_automl.forecasting.learners.networks import fit_pooled_network, fit_window_network
from piper_automl.forecasting.learners.pooled import fit_boosting, fit_regression
from piper_automl.forecasting.learners.simple import IntermittentDemand, LastValue, SeasonalNaive
from piper_automl.forecasting.learners.smoothing import ExponentialSmoothing, Theta
from piper_automl.grammar import Structure
from piper_automl.operators.operator import REGRESSION, Catalogue, Fits, Job, Operator
from piper_automl.operators.pipeline import Pipeline, Step

# A classical learner fits each series when it forecasts it, so its model holds only its parameters. A pooled learner
# trains on all series together, for as long as it may. The number is the microseconds that a forecast takes for each
# value that it reads.
_CLASSICAL: dict[str, tuple[Callable[..., Model], float]] = {
    "SeasonalNaive": (SeasonalNaive, 0.03),
    "LastValue": (LastValue, 0.02),
    "IntermittentDemand": (IntermittentDemand, 0.05),
    "Theta": (Theta, 0.1),
    "ExponentialSmoothing": (ExponentialSmoothing, 0.2),
}
_POOLED: dict[str, tuple[Callable[..., Model], float]] = {
    "PooledRegression": (fit_regression, 0.7),
    "PooledBoosting": (fit_boosting, 0.9),
    "PooledNetwork": (fit_pooled_network, 0.8),
    "WindowNetwork": (fit_window_network, 0.1),
}


def _fit(name: str, job: Job) -> Fits:
    """A worker imports this module to call it, and so learns the tags of the models."""
    if name in _POOLED:
        return fit_backtests(job, partial(_POOLED[name][0], seed=job.seed, **job.parameters))
    return fit_backtests(job, lambda panel, seconds: _CLASSICAL[name][0](**job.parameters))


def seconds_to_forecast(pipeline: Pipeline, values: int) -> float:
    """Estimate how long a pipeline takes to read so many values. That is the least that its trial can take."""
    return (_CLASSICAL | _POOLED)[pipeline.steps[-1].operator][1] * values / 1e6


def _pipeline(operator: str, **parameters: Any) -> Pipeline:
    return Pipeline(Structure.parse("N>e"), (Step.of(operator, parameters),))


CATALOGUE = Catalogue(
    tuple(
        Operator(name, "e", partial(_fit, name), problems=REGRESSION, has_rounds=name in _POOLED)
        for name in _CLASSICAL | _POOLED
    )
)
SEASONAL_NAIVE = _pipeline("SeasonalNaive")

# Every search tries these, as far as its time allows. The first few already make a varied ensemble.
OPENING = (
    SEASONAL_NAIVE,
    _pipeline("ExponentialSmoothing", multiplies=True, memory=2),
    _pipeline("PooledRegression", memory=0.2, penalty=100),
    _pipeline("Theta", multiplies=True, memory=4),
    _pipeline("IntermittentDemand", half_life=10),
    _pipeline("PooledBoosting", rows=60_000, rounds=120),
    _pipeline("PooledNetwork", rows=60_000, steps=1000),
    _pipeline("WindowNetwork", steps=800),
    _pipeline("ExponentialSmoothing", multiplies=False, memory=5),
    _pipeline("LastValue"),
)
# These are tried only if their learner has done well so far.
FOLLOW_UPS = (_pipeline("PooledBoosting", rows=100_000, rounds=200).with_seed_offset(1),)
