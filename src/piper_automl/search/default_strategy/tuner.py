"""Bayesian optimization of one step of an ensemble member."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from piper_automl.engine.engine import Engine
from piper_automl.engine.journal import Trial
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.search.ensemble.pool import learner_of
from piper_automl.search.optimizers.bayesian import BayesianOptimizer

# A suggestion takes as long as a small trial, so one that waits on the frontier is kept for this many new results.
_RESULTS_A_SUGGESTION = 8
# With few results, an optimizer would only try the corners of the ranges. So a point's squared distance from the
# member, times this, is added to its loss, which is a rank from 0 to 1.
_PULL = 0.5
# With one result there is nothing to model, so the first suggestions are at about this squared distance.
_FIRST_SQUARED_DISTANCE = 1 / 8


@dataclass
class _Suggestion:
    """Points in the unit cube of an operator's ranges, the best first, and the number of results that they rest on.

    The first `used` points have been tried.
    """

    points: np.ndarray
    result_count: int
    used: int = 0

    def is_outdated(self, result_count: int) -> bool:
        return result_count >= self.result_count + (1 if self.used else _RESULTS_A_SUGGESTION)


class Tuner:
    """Each operator has an optimizer, which learns from all trials with that operator, last learner and sample size."""

    def __init__(self, engine: Engine, seed: int) -> None:
        self._engine = engine
        self._catalogue = engine.catalogue
        self._generator = np.random.default_rng(seed)
        self._centre = np.empty(0)
        self._optimizers: dict[str, BayesianOptimizer] = {}
        self._suggestions: dict[tuple[str, str, int | None], _Suggestion] = {}

    def tuned(self, places: Iterable[tuple[Trial, int]], begun: Collection[Pipeline]) -> Iterator[Pipeline]:
        """For each member and place, yield its pipeline with other parameters in the step at that place.

        Most suggestions are never taken. So a call renews only the first that is missing or outdated, and of use.
        """
        may_suggest = True
        for member, place in places:
            original = member.pipeline.with_last()
            step = original.steps[place]
            if not self._catalogue[step.operator].ranges:
                continue
            key = step.operator, learner_of(original), member.rows
            suggestion = self._suggestions.get(key)
            pipeline = self._first_untried(suggestion, original, place, begun) if suggestion else None
            if may_suggest:
                results = self._results(step.operator, member)
                if suggestion is None or suggestion.is_outdated(len(results)):
                    self._suggestions[key] = _Suggestion(self._suggest(step, results), len(results))
                    pipeline = self._first_untried(self._suggestions[key], original, place, begun)
                    may_suggest = pipeline is None
            if pipeline:
                yield pipeline

    def _first_untried(
        self, suggestion: _Suggestion, original: Pipeline, place: int, begun: Collection[Pipeline]
    ) -> Pipeline | None:
        steps = original.steps
        operator = self._catalogue[steps[place].operator]
        # Where the ranges have few values, hundreds of points give the same ones.
        seen = set()
        for point in suggestion.points[suggestion.used :]:
            values = tuple(each.at(x) for each, x in zip(operator.ranges.values(), point.tolist(), strict=True))
            if values not in seen:
                seen.add(values)
                step = Step.of(operator.name, dict(zip(operator.ranges, values, strict=True)))
                pipeline = replace(original, steps=(*steps[:place], step, *steps[place + 1 :]))
                if pipeline not in begun:
                    return pipeline
            suggestion.used += 1
        return None

    def _results(self, operator: str, member: Trial) -> list[tuple[Step, float]]:
        learner = learner_of(member.pipeline)
        return [
            (step, trial.loss)
            for trial in self._engine.journal.trials
            if trial.loss is not None and trial.rows == member.rows and learner_of(trial.pipeline) == learner
            for step in trial.pipeline.steps
            if step.operator == operator
        ]

    def _suggest(self, step: Step, results: list[tuple[Step, float]]) -> np.ndarray:
        self._centre = self._point_of(step)
        points = np.array([self._point_of(tried) for tried, _ in results])
        # It models ranks, since one wild result would hide the differences among the good ones.
        ranks = np.argsort(np.argsort([loss for _, loss in results], kind="stable")) / len(results)
        if step.operator not in self._optimizers:
            self._optimizers[step.operator] = BayesianOptimizer(self._pull, self._generator, random_points=0)
        found = self._optimizers[step.operator].candidates(points, ranks)
        if len(results) > 1:
            return found
        return found[np.argsort(abs(self._pull(found) - _PULL * _FIRST_SQUARED_DISTANCE))]

    def _point_of(self, step: Step) -> np.ndarray:
        operator = self._catalogue[step.operator]
        parameters = operator.defaults | step.arguments
        return np.array([values.position_of(parameters[name]) for name, values in operator.ranges.items()])

    def _pull(self, points: np.ndarray) -> np.ndarray:
        return _PULL * ((points - self._centre) ** 2).sum(axis=1)
