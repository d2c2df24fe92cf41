"""A search's possible next steps as a heuristic sees them: a row of numbers for each pipeline."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.operators.pipeline import Pipeline
from piper_automl.problems.problem import Problem
from piper_automl.surrogate.surrogate import SHAPE_FEATURES, shape_features
from piper_automl.tables.features import Block

_OPERATORS = {each.name: each for of_problem in CATALOGUES.values() for each in of_problem["default"].operators}
_LEARNERS = [name for name, each in _OPERATORS.items() if each.symbol == "e"]
_MAKERS = [name for name, each in _OPERATORS.items() if each.makes]
_PARAMETERS = ("learning_rate", "num_leaves", "min_samples_leaf", "layers", "epochs", "ridge", "refinements")

SEARCH_FEATURES = ("place", "seconds", "dearness")
OPERATOR_FEATURES = (*(f"learner_{name}" for name in _LEARNERS), *(f"maker_{name}" for name in _MAKERS), *_PARAMETERS)
TRIAL_FEATURES = ("trials", "learner_trials", "learner_lag", "learner_weight", "makers_trials", "makers_weight")
KIND_FEATURES = ("outputs", "texts", "dates", "most_levels")
# Every other feature is one of the table's meta-features.
OWN_FEATURES = (*SEARCH_FEATURES, *SHAPE_FEATURES, *OPERATOR_FEATURES, *TRIAL_FEATURES, *KIND_FEATURES)


class Tried(NamedTuple):
    """A trial that has begun. It has no `loss` while it runs or if it failed, and `weight` is that in the ensemble."""

    pipeline: Pipeline
    loss: float | None = None
    weight: float = 0


class Steps:
    """`usual_seconds` is what a middling one of the pipelines costs on this table."""

    def __init__(
        self,
        pipelines: Sequence[Pipeline],
        problem: Problem,
        blocks: Sequence[Block],
        described: Mapping[str, float | None],
        usual_seconds: float,
    ) -> None:
        self.pipelines = pipelines
        self._small_loss, self._usual_seconds = problem.small_loss, usual_seconds
        texts, dates = sum(each.has_texts for each in blocks), sum(each.kind == "moment" for each in blocks)
        table = [problem.outputs, texts, dates, max((each.indicators for each in blocks), default=0)]
        self._table = np.array([*table, *described.values()], float)
        self._fixed = np.array([_fixed_features(each) for each in pipelines], float)
        self._names = pd.Index(map(str, pipelines), object, name="pipeline")
        self._columns = pd.Index([*OWN_FEATURES, *described])

    def frame(self, places: Sequence[int], seconds: np.ndarray, tried: Sequence[Tried]) -> pd.DataFrame:
        """Of the pipelines at those places, which are expected to take so many seconds."""
        so_far = _SoFar(tried, self._small_loss)
        parts = [
            np.column_stack([places, seconds, seconds / self._usual_seconds]),
            self._fixed[list(places)],
            np.array([so_far.features(self.pipelines[place]) for place in places]),
            np.tile(self._table, (len(places), 1)),
        ]
        return pd.DataFrame(np.hstack(parts), self._names[list(places)], self._columns)


class _SoFar:
    def __init__(self, tried: Sequence[Tried], small_loss: float) -> None:
        self._count, self._trials, self._weights = len(tried), Counter[str](), defaultdict[str, float](float)
        least: dict[str, float] = {}
        for pipeline, loss, weight in tried:
            for name in (learner := pipeline.steps[-1].operator, *_makers_in(pipeline)):
                self._trials[name] += 1
                self._weights[name] += weight
            if loss is not None:
                least[learner] = min(least.get(learner, math.inf), loss + small_loss)
        self._lags = {learner: math.log(own / min(least.values())) for learner, own in least.items()}

    def features(self, pipeline: Pipeline) -> tuple[float, ...]:
        learner, makers = pipeline.steps[-1].operator, _makers_in(pipeline)
        of_learner = self._trials[learner], self._lags.get(learner, math.nan), self._weights[learner]
        if not makers:
            return self._count, *of_learner, math.nan, math.nan
        return self._count, *of_learner, min(self._trials[m] for m in makers), min(self._weights[m] for m in makers)


def _makers_in(pipeline: Pipeline) -> set[str]:
    return {step.operator for step in pipeline.steps}.intersection(_MAKERS)


@lru_cache(2048)
def _fixed_features(pipeline: Pipeline) -> tuple[object, ...]:
    last, makers = pipeline.steps[-1], _makers_in(pipeline)
    # An operator of the user's own may have anything under these names.
    parameters = last.own_parameters if last.operator in _OPERATORS else {}
    return (
        *shape_features(pipeline.structure),
        *(name == last.operator for name in _LEARNERS),
        *(name in makers for name in _MAKERS),
        *(parameters.get(name, math.nan) for name in _PARAMETERS),
    )


def best_first(ratings: np.ndarray) -> np.ndarray:
    """Positions among the ratings. Ties keep the portfolio's order, and a gap comes last."""
    return np.argsort(-ratings, kind="stable")
