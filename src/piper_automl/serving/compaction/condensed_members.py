"""Condensing the learners that keep training rows and declare a `Condenser`, and testing what that costs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.graph import Node
from piper_automl.engine.step_fit import Calibrated, uncalibrated
from piper_automl.model.model import Model
from piper_automl.operators.catalogues import built_in, row_keepers
from piper_automl.operators.condenser import Condenser, HeldOutRows
from piper_automl.problems.distillation_targets import target_behind
from piper_automl.serving.compaction.members import EnsembleMember, Members, blend_of, members_of, with_changed_models
from piper_automl.utils.deadline import Deadline

# A test stops after so many held-out rows, since each further fold takes as long as the first.
_ENOUGH_HELD_OUT_ROWS = 500


def condensers_for(model: Model) -> dict[str, Condenser]:
    """Return the condensers of the model's operators that still hold training rows, by the operators' names."""
    return {
        name: operator.condenser
        for name, operator in built_in(model.info.problem.name).items()
        if operator.condenser and name in model.info.composition.row_keepers
    }


def lasting_row_keepers(member: EnsembleMember, model: Model) -> list[str]:
    """Return the member's operators that hold training rows and cannot be condensed."""
    ours = built_in(model.info.problem.name)
    keepers = row_keepers(member.operators, model.info.problem.name)
    return [name for name in keepers if not (name in ours and ours[name].condenser)]


def condensed(pipeline: FittedPipeline, condensers: dict[str, Condenser]) -> FittedPipeline:
    for name, condenser in condensers.items():
        pipeline = with_changed_models(pipeline, condenser.condensed, [name])
    return pipeline


def with_condensed_nodes(model: Model, nodes: Iterable[Node]) -> Model:
    """Condense those of these nodes that can be, and merge any fold models that allow it.

    The model then says that it holds no rows of such operators, so the caller has to leave out the other nodes.
    """
    condensers = condensers_for(model)
    distinct = tuple({node.key: node for node in nodes}.values())
    fitted = condensed(replace(model.pipeline, nodes=distinct), condensers).fitted
    fitted = {key: uncalibrated(models[0]).merged(models) for key, models in fitted.items()}
    composition = model.info.composition.without_rows_of(condensers)
    return replace(model, pipeline=replace(model.pipeline, fitted=fitted)).with_info(composition=composition)


def seconds_to_condense(pipeline: FittedPipeline, condensers: dict[str, Condenser]) -> float:
    return sum(
        condensers[node.step.operator].seconds(uncalibrated(model))
        for node in pipeline.nodes
        if node.step.operator in condensers
        for model in pipeline.fitted[node.key]
    )


@dataclass(frozen=True)
class CondensingTest:
    """A member's predictions `before` and `after` condensing, for held-out rows with that `target`.

    `places` are the rows' positions among those whose errors the ensemble's blend stores, or -1.
    """

    places: np.ndarray
    before: np.ndarray
    after: np.ndarray
    target: np.ndarray
    weights: np.ndarray


# It has an entry for each member that is condensed, under its position. That is None if it cannot be tested.
CondensingTests = dict[int, CondensingTest | None]


def condensing_tests(model: Model, kept: Members, deadline: Deadline) -> CondensingTests:
    condensers = condensers_for(model)
    originals = members_of(model, model.pipeline)
    return {
        place: _tested(model, originals[place], condensers, deadline)
        for place, member in kept.items()
        if condensers.keys() & member.operators
    }


def _tested(
    model: Model, member: EnsembleMember, condensers: dict[str, Condenser], deadline: Deadline
) -> CondensingTest | None:
    """Only a member's last step can be tested, since the steps after any other would have to be fitted again."""
    *earlier, last = member.operators
    if condensers.keys() & earlier:
        return None
    first = member.fold_models[0]
    parts: list[HeldOutRows] = []
    for part in condensers[last].held_out(uncalibrated(first), partial(_places_among_stored_errors, model)):
        parts.append(part)
        if sum(len(each.places) for each in parts) >= _ENOUGH_HELD_OUT_ROWS or deadline.remaining <= 0:
            break
    if not parts:
        return None
    places, before, after, perfect, weights = map(np.concatenate, zip(*parts, strict=True))
    if isinstance(first, Calibrated):
        before, after = first.calibration(before), first.calibration(after)
    problem = model.pipeline.problem
    target = target_behind(problem, problem.repaired(perfect))
    return CondensingTest(places, problem.repaired(before), problem.repaired(after), target, weights)


def _places_among_stored_errors(model: Model, count: int) -> np.ndarray:
    """Find the `count` rows that a member's first model was trained on, so that all members are tested on the same."""
    blend = blend_of(model.pipeline)
    table_rows = model.info.training.rows
    positions = blend.rows_trained_on(count, table_rows) if blend else None
    if blend is None or blend.rows_of_errors is None or positions is None:
        return np.full(count, -1)
    places = np.full(table_rows, -1)
    places[blend.rows_of_errors] = np.arange(len(blend.rows_of_errors))
    return places[positions]
