"""Bayesian optimization of a member's last estimator, which learns from every trial of that estimator."""

from collections.abc import Collection

import numpy as np

from piper_automl.engine.engine import Engine
from piper_automl.ensemble.pool import family_of
from piper_automl.operators.pipeline import Pipeline
from piper_automl.optimizers.bayesian import BayesianOptimizer

# A suggestion takes as long as a small trial, so one that waits on the frontier is kept for so many new results.
_RESULTS_A_SUGGESTION = 6
_MOST_TO_LOOK_AT, _PULL = 20, 0.5


class Tuning:
    def __init__(self, engine: Engine, seed: int) -> None:
        self._engine, self._generator = engine, np.random.default_rng(seed)
        self._optimizers: dict[str, BayesianOptimizer] = {}
        self._suggested: dict[str, tuple[int, np.ndarray]] = {}
        self._centre = np.empty(0)

    def proposal_for(self, parent: Pipeline, begun: Collection[Pipeline]) -> Pipeline | None:
        ranges = self._engine.runner.catalogue[name := family_of(parent)].ranges
        own = [each for each in self._engine.journal.trials if family_of(each.pipeline) == name and each.loss]
        if not ranges or not own:
            return None

        def at(point: np.ndarray) -> Pipeline:
            return parent.with_last(**{key: ranges[key].at(float(x)) for key, x in zip(ranges, point, strict=True)})

        told, candidates = self._suggested.get(name, (0, np.empty(0)))
        if not told or len(own) >= told + _RESULTS_A_SUGGESTION or (len(own) > told and at(candidates[0]) in begun):
            given = (each.steps[-1].own_parameters for each in (parent, *(trial.pipeline for trial in own)))
            self._centre, *points = np.array([[ranges[key].position_of(each[key]) for key in ranges] for each in given])
            # Ranks, since one wild result would hide the differences among the good ones.
            ranks = np.argsort(np.argsort([each.loss or 0 for each in own])) / len(own)
            self._optimizers.setdefault(name, BayesianOptimizer(self._pull, self._generator, random_points=0))
            candidates = self._optimizers[name].candidates(np.array(points), ranks)[:_MOST_TO_LOOK_AT]
            self._suggested[name] = len(own), candidates
        return next((pipeline for pipeline in map(at, candidates) if pipeline not in begun), None)

    def _pull(self, points: np.ndarray) -> np.ndarray:
        """Towards the member. With few results, the optimizer would only try the corners of the ranges."""
        return _PULL * ((points - self._centre) ** 2).sum(axis=1)
