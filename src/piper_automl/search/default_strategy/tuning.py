"""Bayesian optimization of a member's steps. Each operator's optimizer learns from all like trials that have it."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from piper_automl.engine.engine import Engine
from piper_automl.engine.journal import Trial
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.search.optimizers.bayesian import BayesianOptimizer

# A suggestion takes as long as a small trial, so one that waits on the frontier is kept for so many new results.
_RESULTS_A_SUGGESTION = 8
# Towards the member, in shares of the ranks. With few results, an optimizer would only try the ranges' corners.
_PULL = 0.5


class Tuning:
    def __init__(self, engine: Engine, seed: int) -> None:
        self._engine, self._catalogue = engine, engine.runner.catalogue
        self._generator, self._centre = np.random.default_rng(seed), np.empty(0)
        self._optimizers: dict[str, BayesianOptimizer] = {}
        # For an operator, how many results its optimizer had, and the points that it then liked best.
        self._suggested: dict[str, tuple[int, np.ndarray]] = {}

    def proposal_for(self, member: Trial, place: int, begun: Collection[Pipeline]) -> Pipeline | None:
        """The member with other parameters in the step at that place."""
        steps = (parent := member.pipeline.with_last()).steps
        if not (ranges := self._catalogue[name := steps[place].operator].ranges):
            return None

        def at(point: np.ndarray) -> Pipeline:
            step = Step.of(name, {key: ranges[key].at(float(x)) for key, x in zip(ranges, point, strict=True)})
            return replace(parent, steps=(*steps[:place], step, *steps[place + 1 :]))

        results, (told, points) = self._results(name, member), self._suggested.get(name, (0, np.empty(0)))
        is_answered = told and len(results) != told and at(points[0]) in begun
        if not told or is_answered or len(results) >= told + _RESULTS_A_SUGGESTION:
            self._suggested[name] = len(results), (points := self._suggest(steps[place], results))
        return next((pipeline for pipeline in map(at, points) if pipeline not in begun), None)

    def _results(self, operator: str, member: Trial) -> list[tuple[Step, float]]:
        return [
            (step, trial.loss)
            for trial in self._engine.journal.trials
            if trial.loss is not None and trial.rows == member.rows
            for step in trial.pipeline.steps
            if step.operator == operator and trial.pipeline.steps[-1].operator == member.pipeline.steps[-1].operator
        ]

    def _suggest(self, step: Step, results: list[tuple[Step, float]]) -> np.ndarray:
        operator = self._catalogue[step.operator]
        given = (operator.defaults | each.own_parameters for each in (step, *(own for own, _ in results)))
        points = np.array([[operator.ranges[key].position_of(each[key]) for key in operator.ranges] for each in given])
        self._centre = points[0]
        # Ranks, since one wild result would hide the differences among the good ones.
        ranks = np.argsort(np.argsort([loss for _, loss in results], kind="stable")) / len(results)
        self._optimizers.setdefault(operator.name, BayesianOptimizer(self._pull, self._generator, random_points=0))
        found = self._optimizers[operator.name].candidates(points[1:], ranks)
        return found if len(results) > 1 else found[np.argsort(abs(self._pull(found) - _PULL / 8))]

    def _pull(self, points: np.ndarray) -> np.ndarray:
        return _PULL * ((points - self._centre) ** 2).sum(axis=1)
