"""Keeping some of a model's own members."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from piper_automl.compaction.choosing import chosen
from piper_automl.compaction.condensing import CONDENSABLE, share_added
from piper_automl.compaction.costing import cost_in_validation
from piper_automl.compaction.departures import of_members
from piper_automl.compaction.members import Member, members_of
from piper_automl.compaction.outcome import HOW_TO_MEASURE, ROWS_TO_COMPARE_ON, Outcome, features_for, made_of
from piper_automl.model.model import Model
from piper_automl.problems.imitation import growth_of_loss

_MOST_CELLS, _FEWEST_ROWS = 50_000, 20


def pruned(model: Model, small: Model, able: Mapping[int, Member], frame: pd.DataFrame | None) -> Outcome:
    """`able` has the members that may stay, by their places, as they are in the `small` model."""
    members, problem, holds_rows = (
        members_of(model, model.pipeline),
        model.info.problem,
        CONDENSABLE in model.info.row_keepers,
    )
    count = int(np.clip(_MOST_CELLS // problem.outputs, _FEWEST_ROWS, ROWS_TO_COMPARE_ON))
    given = None if frame is None else frame.iloc[:: 1 + len(frame) // (2 * count)]
    rows, own_rows = (features_for(each, given, count) for each in (model, small))
    condensing = {place: share_added(members[place].fitted) if holds_rows else 0.0 for place in able}
    departures = of_members(model, able, rows, own_rows, are_made_up=frame is None)
    departures += block_diag(*(np.full((each.folds, each.folds), condensing[place]) for place, each in able.items()))
    picked, excess = chosen(list(able.values()), departures, small.info.encoder)
    kept = {list(able)[nth]: member for nth, member in picked.items()}
    after, before = (sum(member.folds for member in each) for each in (kept.values(), members))
    kept = dict(able) if after == before else kept

    sentences = [f"Compacted to {len(kept)} of {len(members)} pipelines, and {after} of their {before} fitted models"]
    measured = cost_in_validation(model, {place: each.weight for place, each in kept.items()})
    if is_condensed := holds_rows and any(CONDENSABLE in each.operators for each in kept.values()):
        growth = growth_of_loss(problem, sum(condensing[place] * each.weight**2 for place, each in kept.items()))
        beyond = f", which adds about {growth:.1%} to the loss that follows" if measured else ""
        sentences.append(f"{CONDENSABLE} holds means of five rows in place of the rows{beyond}")
    if after == before and not is_condensed and small.info.encoder.columns == model.info.encoder.columns:
        in_words = "Nothing had to go, so it predicts as before"
    else:
        growth = growth_of_loss(problem, excess)
        in_words = f"By how far its predictions have moved, the loss grows by about {growth:.1%}. {HOW_TO_MEASURE}"
    return Outcome(made_of(small, list(kept.values()), is_calibrated=True), sentences, measured or in_words)
