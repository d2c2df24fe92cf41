"""Rating the default strategy's next steps with a surrogate of structures, by what each would add to those before it.

A rating is a product. The portfolio's order says what usually pays, the surrogate what suits this table, and the
trials so far what the ensemble already has. The powers were chosen in replays of the record.
"""

import math
from collections.abc import Sequence

import numpy as np

from piper_automl.operators.pipeline import Pipeline
from piper_automl.problems.problem import Problem
from piper_automl.surrogate.similarity import OPERATORS, group_of, likeness, traits_of
from piper_automl.surrogate.steps import StartedTrial

# At the first power, a step whose structure is expected to have 5% more loss has to be at half the place. The trials'
# own results then take over, so with each trial the power keeps only a share of its lead over the second.
_FIRST_TRUST_IN_QUALITY = 14
_LAST_TRUST_IN_QUALITY = 4
_SHARE_OF_TRUST_KEPT = 0.8
# A rating is multiplied by this to the power of the step's likeness to an earlier trial, whose errors it would repeat.
_FACTOR_FOR_LIKENESS = 0.15
# A likeness counts up to this. Variations of a member are meant to be like it, and would otherwise never get a turn.
_MOST_LIKENESS = 0.7
# After so many trials the leading group of learners is known, and features that it has not read yet are worth most.
_TRIALS_BEFORE_NEW_FEATURES = 6
# At this power, a group of learners whose best trial has a fifth more loss than the leader keeps half of its rating.
_TRUST_IN_RESULTS = 4
# One poor trial does not rule out its whole group, so a loss counts as at most this many times the leader's.
_MOST_TIMES_THE_LEADER = math.e
# A step that would take this share of the time budget keeps half of its rating.
_SHARE_OF_A_COSTLY_STEP = 0.25
# The portfolio puts cheap steps early, which is no merit if only so few trials are allowed and there is time to spare.
_FEW_TRIALS = 5
# A rating then grows by this power of a step's cost over the median step's, which counts within these bounds.
_GAIN_FROM_COST = 1.5
_RELATIVE_COSTS_THAT_COUNT = (0.4, math.e)


def rated_by_quality(
    pipelines: Sequence[Pipeline],
    places: Sequence[int],
    qualities: np.ndarray,
    tried: Sequence[StartedTrial],
    problem: Problem,
) -> np.ndarray:
    """Rate each pipeline, given its place in the portfolio and the quality that is expected of its structure."""
    lead = (_FIRST_TRUST_IN_QUALITY - _LAST_TRUST_IN_QUALITY) * _SHARE_OF_TRUST_KEPT ** len(tried)
    ratings = np.maximum(qualities, 0) ** (_LAST_TRUST_IN_QUALITY + lead) / (np.array(places) + 2)
    if not tried:
        return ratings
    earlier = [each.pipeline for each in tried]
    is_same_group = _groups(pipelines)[:, None] == _groups(earlier)
    nearest = likeness(_traits(pipelines), _traits(earlier)).max(axis=1).clip(max=_MOST_LIKENESS)
    times_the_leader = _times_the_leader(is_same_group, tried, problem)
    if len(tried) >= _TRIALS_BEFORE_NEW_FEATURES:
        nearest[(times_the_leader == 1) & _has_untried_generator(pipelines, earlier)] = 0
    ratings *= _FACTOR_FOR_LIKENESS**nearest / np.sqrt(1 + is_same_group.sum(axis=1))
    return ratings / times_the_leader**_TRUST_IN_RESULTS


def weights_of_costs(seconds: np.ndarray, time_budget: float, max_trials: int | None) -> np.ndarray:
    """Return the factor by which its expected seconds change each step's rating. With no budget, that is infinite."""
    weights = 1 / (1 + seconds / (_SHARE_OF_A_COSTLY_STEP * time_budget))
    usual = np.median(seconds)
    if max_trials is None or max_trials > _FEW_TRIALS or max_trials * usual > _SHARE_OF_A_COSTLY_STEP * time_budget:
        return weights
    least, most = _RELATIVE_COSTS_THAT_COUNT
    return weights * np.minimum(least + seconds / usual, most) ** _GAIN_FROM_COST


def _times_the_leader(is_same_group: np.ndarray, tried: Sequence[StartedTrial], problem: Problem) -> np.ndarray:
    """For each pipeline, return the least loss of its group over that of all trials, or 1 if its group has none yet."""
    losses = np.array([np.nan if each.loss is None else each.loss for each in tried])
    losses = np.array([problem.in_users_unit(each) for each in np.maximum(losses + problem.small_loss, 1e-300)])
    of_group = np.fmin.reduce(np.where(is_same_group, losses, np.nan), axis=1)
    return np.nan_to_num(of_group / np.fmin.reduce(losses), nan=1).clip(max=_MOST_TIMES_THE_LEADER)


def _has_untried_generator(pipelines: Sequence[Pipeline], earlier: Sequence[Pipeline]) -> np.ndarray:
    untried = {name for name, each in OPERATORS.items() if each.is_generator}
    untried -= {step.operator for pipeline in earlier for step in pipeline.steps}
    return np.array([any(step.operator in untried for step in pipeline.steps) for pipeline in pipelines])


def _groups(pipelines: Sequence[Pipeline]) -> np.ndarray:
    return np.array([group_of(each.steps[-1].operator) for each in pipelines])


def _traits(pipelines: Sequence[Pipeline]) -> np.ndarray:
    return np.array(list(map(traits_of, pipelines)))
