"""The features of the steps that a search could take next, which are what a heuristic reads.

The features' names are part of the interface for users' own heuristics, and docs/heuristics.md defines each. Among
them, `dearness` is a step's cost relative to the median one, a `maker` is a feature generator, a `family` is one
of the `LEARNER_GROUPS`, and a `lag` is the logarithm of a loss over the best loss so far.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from piper_automl.operators.generators.target_means import TARGET_MEANS
from piper_automl.operators.pipeline import Pipeline
from piper_automl.problems.problem import Problem
from piper_automl.surrogate import probes
from piper_automl.surrogate.paper_surrogate import SHAPE_FEATURES, shape_features
from piper_automl.surrogate.similarity import LEARNER_GROUPS, OPERATORS, group_of, likeness, traits_of
from piper_automl.tables.features import Block, Kind

_LEARNERS = [name for name, each in OPERATORS.items() if each.symbol == "e"]
_GENERATORS = [name for name, each in OPERATORS.items() if each.is_generator]
_PARAMETERS = ("learning_rate", "num_leaves", "min_samples_leaf", "layers", "epochs", "ridge", "refinements")
# The probe of target means also speaks for the operators that give each category a weight of its own.
_WEIGH_CATEGORIES = {name for name, each in OPERATORS.items() if each.weighs_each_category}
_PROBES_OF_TABLE = ("probe_error", "probe_columns", "probe_linear_lag", "probe_smooth_lag")
# A rating takes some milliseconds, and each new result changes it less. So quick trials are taken several at a time.
_SECONDS_A_TRIAL_BETWEEN_RATINGS = 0.02

SEARCH_FEATURES = ("place", "seconds", "dearness")
OPERATOR_FEATURES = (
    *(f"learner_{name}" for name in _LEARNERS),
    *(f"family_{name}" for name in LEARNER_GROUPS),
    *(f"maker_{name}" for name in _GENERATORS),
    *(*_PARAMETERS, "log_target"),
)
# These are the shares of a quick model's errors that a step's feature generators explain, and that those explain which
# it lacks; what a small model of its learner's group explains, and how far that is behind; and the target's skew, if
# the step takes its logarithm.
PROBE_FEATURES = ("probe_makers", "probe_missed", "probe_family", "probe_lag", "probe_log_target", *_PROBES_OF_TABLE)
TRIAL_FEATURES = (
    *("trials", "learner_trials", "learner_lag", "learner_weight", "family_lag", "family_weight"),
    *("likeness", "alike_lag", "alike_weight"),
)
KIND_FEATURES = ("outputs", "texts", "dates", "most_levels")
# Every other feature is one of the table's meta-features.
OWN_FEATURES = (*SEARCH_FEATURES, *SHAPE_FEATURES, *OPERATOR_FEATURES, *PROBE_FEATURES, *TRIAL_FEATURES, *KIND_FEATURES)


class StartedTrial(NamedTuple):
    """A trial that has begun, with its `weight` in the ensemble. It has no `loss` while it runs or if it failed."""

    pipeline: Pipeline
    loss: float | None = None
    weight: float = 0


class StepFeatures:
    """Computes the features of steps on one table.

    `described` has the table's meta-features and probes, and `usual_seconds` is what the median pipeline costs on it.
    """

    def __init__(
        self, problem: Problem, blocks: Sequence[Block], described: Mapping[str, float | None], usual_seconds: float
    ) -> None:
        self._small_loss = problem.small_loss
        self._usual_seconds = usual_seconds
        self._probed = pd.Series(described, probes.PROBES, float).to_dict()
        meta_features = {name: value for name, value in described.items() if name not in probes.PROBES}
        texts = sum(each.has_texts for each in blocks)
        dates = sum(each.kind == Kind.DATE for each in blocks)
        table = [problem.outputs, texts, dates, max((each.indicators for each in blocks), default=0)]
        self._table = np.array([*table, *meta_features.values()], float)
        self._columns = pd.Index([*OWN_FEATURES, *meta_features], object)
        self._of_pipeline = cache(self._name_and_features)

    def frame(
        self, pipelines: Sequence[Pipeline], places: Sequence[int], seconds: np.ndarray, tried: Sequence[StartedTrial]
    ) -> pd.DataFrame:
        """Return a row for each pipeline, given its place in the portfolio and its expected seconds."""
        names, own, traits = zip(*map(self._of_pipeline, pipelines), strict=True)
        parts = [
            np.column_stack([places, seconds, seconds / self._usual_seconds]),
            np.array(own),
            self._of_trials(pipelines, np.array(traits), tried),
            np.tile(self._table, (len(places), 1)),
        ]
        return pd.DataFrame(np.hstack(parts), pd.Index(names, object, name="pipeline"), self._columns)

    def _name_and_features(self, pipeline: Pipeline) -> tuple[str, np.ndarray, np.ndarray]:
        last = pipeline.steps[-1]
        operators = {step.operator for step in pipeline.steps}
        probed = self._probed
        # An operator of the user's own may have anything under these names.
        parameters = last.arguments if last.operator in OPERATORS else {}
        group = group_of(last.operator)
        takes_log = parameters.get("target") == "log"
        used = operators | {TARGET_MEANS.name} if operators & _WEIGH_CATEGORIES else operators
        shares = {name: max(0, probed[f"probe_{name}"]) ** 2 for name in probes.PROBED_GENERATORS}
        probed_group = "smooth" if group == "embedding" else group
        features = (
            *shape_features(pipeline.structure),
            *(name == last.operator for name in _LEARNERS),
            *(name == group for name in LEARNER_GROUPS),
            *(name in operators for name in _GENERATORS),
            *(parameters.get(name, math.nan) for name in _PARAMETERS),
            takes_log,
            sum(share for name, share in shares.items() if name in used),
            sum(share for name, share in shares.items() if name not in used),
            probed.get(f"probe_{probed_group}", math.nan),
            probed.get(f"probe_{probed_group}_lag", 0),
            takes_log * probed["probe_skew"],
            *(probed[name] for name in _PROBES_OF_TABLE),
        )
        return str(pipeline), np.array(features, float), traits_of(pipeline)

    def _of_trials(
        self, pipelines: Sequence[Pipeline], traits: np.ndarray, tried: Sequence[StartedTrial]
    ) -> np.ndarray:
        """Compute how the trials so far speak of each pipeline. A feature that no trial tells is NaN."""
        if not tried:
            return np.tile([math.nan if name.endswith("lag") else 0 for name in TRIAL_FEATURES], (len(pipelines), 1))
        learners = [each.steps[-1].operator for each in pipelines]
        theirs = [each.pipeline.steps[-1].operator for each in tried]
        weights = np.array([each.weight for each in tried])
        losses = np.array([each.loss for each in tried], float)
        logarithms = np.log(np.maximum(losses + self._small_loss, 1e-300))
        lags = logarithms - np.fmin.reduce(logarithms)
        has_ended = ~np.isnan(losses)
        same_learner = np.array(learners)[:, None] == np.array(theirs)
        same_group = np.array(list(map(group_of, learners)))[:, None] == np.array(list(map(group_of, theirs)))
        alike = likeness(traits, np.array([traits_of(each.pipeline) for each in tried]))
        closeness = alike[:, has_ended] ** 3 + 1e-9
        columns = [np.full(len(pipelines), len(tried)), same_learner.sum(axis=1)]
        for same in (same_learner, same_group):
            columns += [np.fmin.reduce(np.where(same, lags, np.nan), axis=1), (same * weights).sum(axis=1)]
        total_closeness = closeness.sum(axis=1) if closeness.size else np.nan
        alike_lag = (closeness * lags[has_ended].clip(max=1)).sum(axis=1) / total_closeness
        return np.column_stack([*columns, alike.max(axis=1), alike_lag, (alike * weights).sum(axis=1)])


def best_first(ratings: np.ndarray) -> np.ndarray:
    """Return the positions of the ratings, the greatest first. Ties keep the portfolio's order, and NaN comes last."""
    return np.argsort(-ratings, kind="stable")


def is_time_to_rate(seconds_since: float, trials: int) -> bool:
    """Decide from the seconds of the trials that began since the last rating, and from the number of all trials."""
    return seconds_since >= _SECONDS_A_TRIAL_BETWEEN_RATINGS * trials
