"""The copy of a model that may be uploaded: as close to it as it can be without any training row."""

from dataclasses import replace

import numpy as np
import pandas as pd

from piper_automl.errors import collected_warnings
from piper_automl.model.model import Model
from piper_automl.serving.compaction.choosing import in_hundredths
from piper_automl.serving.compaction.compacting import labelled, private, rows_kept_by
from piper_automl.serving.compaction.condensing import CONDENSABLE, condensed, seconds_to_condense
from piper_automl.serving.compaction.costing import (
    NewRows,
    measured_on,
    require_better_than_a_constant,
    require_closer_than_a_constant,
)
from piper_automl.serving.compaction.distilling import distilled
from piper_automl.serving.compaction.members import EnsembleMember, members_of
from piper_automl.serving.compaction.pruning import rehearsals_of, with_members
from piper_automl.serving.compaction.students import rows_to_teach_on
from piper_automl.serving.compaction.traces import without_traces
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.quiet import unchecked_and_quiet
from piper_automl.utils.threads import one_thread

# Distilling takes about this long at the least, so condensing the only member is worth as much even when time is up.
_LEAST_SECONDS_TO_DISTIL = 2
_ADVICE = "To upload the model with its training rows, ask for the whole model"


def copy_for_upload(
    model: Model, deadline: Deadline, examples: pd.DataFrame | None = None, new_rows: NewRows | None = None
) -> Model:
    """Members that hold rows are condensed while time allows, or else left out. If none is left, it is distilled.

    `examples` show what rows are like, and `new_rows` measure the cost. A model without rows keeps its predictions.
    """
    if not model.info.composition.row_keepers:
        return without_traces(model)
    with one_thread(), unchecked_and_quiet(), collected_warnings(passes_on=False):
        if kept := _members_in_time(model, deadline):
            outcome = with_members(model, model, kept, rehearsals_of(model, kept, deadline))
        else:
            lessons = rows_to_teach_on(model, deadline.remaining)
            outcome = distilled(model, model, examples, list(model.info.composition.row_keepers), lessons)
        outcome = private(outcome)
        if new_rows:
            copy, cost = measured_on(new_rows, model, outcome.model)
            if cost.full_loss <= (constant := new_rows.loss_of_a_constant(model)):
                require_better_than_a_constant(model, cost, constant, _ADVICE)
            outcome = replace(outcome, model=copy, cost=cost)
        elif not kept:
            require_closer_than_a_constant(model, outcome.model, examples, _ADVICE)
    return labelled(model, outcome)


def _members_in_time(model: Model, deadline: Deadline) -> dict[int, EnsembleMember]:
    """By their places, without rows, and with weights that sum to 1. The heaviest are condensed first."""
    members = dict(enumerate(members_of(model, model.pipeline)))
    able = {place: each for place, each in members.items() if not rows_kept_by(each, model)}
    holds_rows = CONDENSABLE in model.info.composition.row_keepers
    kept = {place: each for place, each in able.items() if not (holds_rows and CONDENSABLE in each.operators)}
    for place in sorted(able.keys() - kept.keys(), key=lambda place: -able[place].weight):
        seconds = deadline.remaining if kept else max(deadline.remaining, _LEAST_SECONDS_TO_DISTIL)
        versions = (able[place].thinned_to(folds) for folds in range(able[place].folds, 0, -1))
        if member := next((each for each in versions if seconds_to_condense(each.fitted) <= seconds), None):
            kept[place] = replace(member, fitted=condensed(member.fitted))
    kept = dict(sorted(kept.items()))
    if len(kept) in (0, len(members)):
        return kept
    weights = np.array([each.weight for each in kept.values()])
    pairs = zip(kept.items(), in_hundredths(weights / weights.sum()), strict=True)
    return {place: replace(member, weight=weight) for (place, member), weight in pairs}
