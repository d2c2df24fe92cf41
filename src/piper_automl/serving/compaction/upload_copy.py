"""The copy of a model that may be uploaded: as close to it as it can be without any training row."""

from dataclasses import replace

import numpy as np
import pandas as pd

from piper_automl.errors import collected_warnings
from piper_automl.model.model import Model
from piper_automl.serving.compaction.comparison_rows import require_closer_than_a_constant
from piper_automl.serving.compaction.condensed_members import (
    condensed,
    condensers_for,
    lasting_row_keepers,
    seconds_to_condense,
)
from piper_automl.serving.compaction.distilled_model import distilled
from piper_automl.serving.compaction.members import Members, in_hundredths, members_of
from piper_automl.serving.compaction.new_rows import NewRows, measured_on, require_better_than_a_constant
from piper_automl.serving.compaction.pruned_model import with_members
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
    row_keepers = list(model.info.composition.row_keepers)
    if not row_keepers and not model.repeats:
        return without_traces(model)
    with one_thread(), unchecked_and_quiet(), collected_warnings(passes_on=False):
        kept = _members_in_time(model, deadline)
        if kept:
            draft = with_members(model, model, kept, deadline).anonymized()
        else:
            draft = distilled(model, examples, row_keepers, deadline.remaining).anonymized()
        if new_rows:
            copy, cost = measured_on(new_rows, model, draft.model)
            constant = new_rows.loss_of_a_constant(model)
            if cost.full_loss <= constant:
                require_better_than_a_constant(model, cost, constant, _ADVICE)
            draft = replace(draft, model=copy, cost=cost)
        elif not kept:
            require_closer_than_a_constant(model, draft.model, examples, _ADVICE)
    return draft.finished(model)


def _members_in_time(model: Model, deadline: Deadline) -> Members:
    """Return members without rows, whose weights sum to 1. The heaviest are condensed first."""
    condensers = condensers_for(model)
    members = members_of(model, model.pipeline)
    candidates = {place: each for place, each in enumerate(members) if not lasting_row_keepers(each, model)}
    kept = {place: each for place, each in candidates.items() if not condensers.keys() & each.operators}
    for place in sorted(candidates.keys() - kept.keys(), key=lambda place: -members[place].weight):
        seconds = deadline.remaining if kept else max(deadline.remaining, _LEAST_SECONDS_TO_DISTIL)
        for folds in range(members[place].folds, 0, -1):
            member = members[place].thinned_to(folds)
            if seconds_to_condense(member.fitted, condensers) <= seconds:
                kept[place] = replace(member, fitted=condensed(member.fitted, condensers))
                break
    kept = dict(sorted(kept.items()))
    if len(kept) in (0, len(members)):
        return kept
    weights = np.array([each.weight for each in kept.values()])
    pairs = zip(kept.items(), in_hundredths(weights / weights.sum()), strict=True)
    return {place: replace(member, weight=weight) for (place, member), weight in pairs}
