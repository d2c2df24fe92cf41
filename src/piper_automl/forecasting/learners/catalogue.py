"""The learners as operators of the engine, and the order in which a search tries them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from piper_automl.forecasting.backtests import Model, fit_backtests
from piper_automl.forecasting.learners.boosting import fit_boosting
from piper_automl.forecasting.learners.known_effects import KnownEffects, WithKnownEffects
from piper_automl.forecasting.learners.lag_table import training_sample
from piper_automl.forecasting.learners.network import fit_network
from piper_automl.forecasting.learners.regression import fit_regression
from piper_automl.forecasting.learners.simple import IntermittentDemand, LastValue, SeasonalNaive
from piper_automl.forecasting.learners.smoothing import ExponentialSmoothing, Theta
from piper_automl.forecasting.panel import Panel
from piper_automl.grammar import Structure
from piper_automl.operators.operator import REGRESSION, Catalogue, Fits, Job, Operator
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.utils.deadline import Deadline

# A pooled learner draws so many rows for each second that it has. Building them takes about a quarter of that time.
_ROWS_A_SECOND, _FEWEST_ROWS = 50_000, 2000


@dataclass(frozen=True)
class _Learner:
    """A pooled learner trains on a sample of all series. Any other fits each series when it forecasts it.

    `microseconds` is what a forecast takes for each value that it reads.
    """

    make: Callable[..., Model]
    microseconds: float
    is_pooled: bool = False
    is_baseline: bool = False

    def fit(self, seed: int, parameters: dict[str, Any], panel: Panel, deadline: Deadline) -> Model:
        if len(panel.known) and panel.floor == 0 and not self.is_baseline:
            effects = KnownEffects.learn(panel)
            return WithKnownEffects(self._fit(effects.removed_from(panel), deadline, seed, **parameters), effects)
        return self._fit(panel, deadline, seed, **parameters)

    def _fit(self, panel: Panel, deadline: Deadline, seed: int, **parameters: Any) -> Model:
        if not self.is_pooled:
            return self.make(**parameters)
        count = int(np.clip(deadline.remaining * _ROWS_A_SECOND, _FEWEST_ROWS, parameters.pop("rows")))
        sample = training_sample(panel, count, parameters.pop("memory"), np.random.default_rng(seed))
        return self.make(sample, deadline, seed, **parameters) if sample else LastValue()


_LEARNERS = {
    "SeasonalNaive": _Learner(SeasonalNaive, 0.03, is_baseline=True),
    "LastValue": _Learner(LastValue, 0.02, is_baseline=True),
    "IntermittentDemand": _Learner(IntermittentDemand, 0.05),
    "Theta": _Learner(Theta, 0.1),
    "ExponentialSmoothing": _Learner(ExponentialSmoothing, 0.2),
    "PooledRegression": _Learner(fit_regression, 0.6, is_pooled=True),
    "PooledBoosting": _Learner(fit_boosting, 0.8, is_pooled=True),
    "PooledNetwork": _Learner(fit_network, 0.7, is_pooled=True),
}


def _fit(name: str, job: Job) -> Fits:
    """A worker imports this module to call it, and so learns the tags of the models."""
    return fit_backtests(job, partial(_LEARNERS[name].fit, job.seed, dict(job.parameters)))


def _pipeline(operator: str, seed_offset: int = 0, **parameters: Any) -> Pipeline:
    return Pipeline(Structure.parse("N>e"), (Step.of(operator, parameters),)).with_seed_offset(seed_offset)


def seconds_to_forecast(pipeline: Pipeline, values: int) -> float:
    """Estimate how long a pipeline takes to read so many values. That is the least that its trial can take."""
    return _LEARNERS[pipeline.steps[-1].operator].microseconds * values / 1e6


CATALOGUE = Catalogue(
    tuple(
        Operator(name, "e", partial(_fit, name), problems=REGRESSION, has_rounds=learner.is_pooled)
        for name, learner in _LEARNERS.items()
    )
)
SEASONAL_NAIVE = _pipeline("SeasonalNaive")
_boosting = partial(_pipeline, "PooledBoosting", linear=True, learning_rate=0.07, num_leaves=31)
_network = partial(_pipeline, "PooledNetwork", units=96)

# Every search tries these, as far as its time allows. The first few already make a varied ensemble.
OPENING = (
    SEASONAL_NAIVE,
    _pipeline("ExponentialSmoothing", multiplies=True, memory=2),
    _pipeline("PooledRegression", rows=40_000, memory=0.2, penalty=100),
    _pipeline("Theta", multiplies=True, memory=4),
    _pipeline("IntermittentDemand", half_life=10),
    _boosting(1, rows=60_000, memory=0.3, rounds=120),
    _network(2, rows=60_000, memory=0.3, epochs=6, dropout=0.25, weight_decay=1),
    _pipeline("ExponentialSmoothing", multiplies=False, memory=5),
    _pipeline("LastValue"),
)
# These are tried only if their learner has earned some weight.
FOLLOW_UPS = (
    _pipeline("IntermittentDemand", half_life=4),
    _pipeline("IntermittentDemand", half_life=25),
    _pipeline("Theta", multiplies=False, memory=1.5),
    _pipeline("ExponentialSmoothing", multiplies=True, memory=8),
    _pipeline("PooledRegression", 3, rows=40_000, memory=0.5, penalty=1500),
    _network(4, rows=100_000, memory=0.6, epochs=12, dropout=0.1, weight_decay=0.2),
    _boosting(5, rows=60_000, memory=0.6, rounds=200, linear=False, learning_rate=0.1),
    _network(6, rows=100_000, memory=0.2, epochs=8, dropout=0.2, weight_decay=0.5, units=128),
    _boosting(7, rows=100_000, memory=0.3, rounds=180, extra_trees=True, learning_rate=0.1),
)
