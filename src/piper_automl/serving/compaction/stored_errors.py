"""The cost and the intervals of a compact model, as far as the errors that the full model stores can show them."""

from collections.abc import Mapping

import numpy as np
from scipy.stats import rankdata

from piper_automl.model.lineage import CompactionCost
from piper_automl.model.model import Model
from piper_automl.problems.prediction_intervals import Intervals, intervals_after
from piper_automl.serving.compaction.condensed_members import CondensingTest, CondensingTests
from piper_automl.serving.compaction.members import blend_of

# Fewer rows would say little of the cost.
_FEWEST_ROWS = 50


def cost_in_validation(model: Model, weights: Mapping[int, float], tests: CondensingTests) -> CompactionCost | None:
    """Return the cost of giving the members at those places these weights, and of condensing some.

    A condensed member is measured on the validation rows that its test held out too.
    """
    problem = model.pipeline.problem
    blend = blend_of(model.pipeline)
    if not blend or blend.errors is None:
        return None
    before, after = blend.errors.astype(float), blend.errors.astype(float)
    is_measured = np.ones(before.shape[1], bool)
    for place, each in tests.items():
        if each is None:
            return None
        is_known = each.places >= 0
        for errors, predictions in ((before, each.before), (after, each.after)):
            errors[place, each.places[is_known]] = problem.loss_inputs(predictions, each.target)[is_known]
        is_measured &= np.isin(np.arange(len(is_measured)), each.places)
    if tests and is_measured.sum() < _FEWEST_ROWS:
        return None
    means = blend.weights @ before, np.array(list(weights.values())) @ after[list(weights)]
    counts = is_measured if blend.weights_of_errors is None else is_measured * blend.weights_of_errors
    losses = (float(np.average(problem.losses(each), weights=counts)) for each in means)
    return CompactionCost("validation", int(is_measured.sum()), *map(problem.in_users_unit, losses))


def cost_of_condensing(model: Model, test: CondensingTest | None) -> CompactionCost | None:
    """Return the cost to the condensed member by itself."""
    if test is None:
        return None
    problem = model.pipeline.problem
    losses = (problem.loss(each, test.target, test.weights) for each in (test.before, test.after))
    return CompactionCost("held_out", len(test.target), *map(problem.in_users_unit, losses))


def intervals_for(model: Model, weights: Mapping[int, float], tests: CondensingTests) -> Intervals | None:
    """Return the intervals for the blend of the members at those places, of which some were condensed.

    Keeping fewer of a member's fold models needs no correction, since the errors are those of single fold models.
    """
    problem = model.pipeline.problem
    intervals = model.info.intervals
    blend = blend_of(model.pipeline)
    if not tests and (not blend or list(weights.values()) == blend.weights.tolist()):
        return intervals
    if intervals is None or None in tests.values() or (blend and blend.errors is None):
        return None
    held_out = {
        place: [problem.loss_inputs(predictions, each.target) for predictions in (each.before, each.after)]
        for place, each in tests.items()
        if each
    }
    if not blend:
        assert tests[0]
        before, after = held_out[0]
        return intervals_after(intervals, problem, before, after, tests[0].weights)
    assert blend.errors is not None
    errors = blend.errors.astype(float)
    for place, (before, after) in held_out.items():
        # The rows are others, so each validation row takes the change of the row whose error has the same rank.
        ranks = (rankdata(errors[place], "ordinal") - 1) * len(before) // errors.shape[1]
        errors[place] += (after - before)[np.argsort(before)][ranks]
    new = np.array(list(weights.values())) @ errors[list(weights)]
    return intervals_after(intervals, problem, blend.weights @ blend.errors, new, blend.weights_of_errors)
