"""Keeping some of a model's own members."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from piper_automl.model.model import Model
from piper_automl.serving.compaction.choosing import chosen
from piper_automl.serving.compaction.condensing import CONDENSABLE, Rehearsal, rehearsed
from piper_automl.serving.compaction.departures import of_members
from piper_automl.serving.compaction.members import EnsembleMember, blend_of, members_of
from piper_automl.serving.compaction.outcome import ROWS_TO_COMPARE_ON, CompactedPipeline, features_for, made_of
from piper_automl.serving.compaction.stored_errors import cost_in_validation, cost_of_condensing, intervals_for
from piper_automl.utils.deadline import Deadline

_MOST_CELLS, _FEWEST_ROWS = 50_000, 20


def pruned(
    model: Model, small: Model, able: Mapping[int, EnsembleMember], frame: pd.DataFrame | None
) -> CompactedPipeline:
    """`able` has the members that may stay, by their places, as they are in the `small` model."""
    problem, rehearsals = model.info.problem, rehearsals_of(model, able, Deadline(None))
    count = int(np.clip(_MOST_CELLS // problem.outputs, _FEWEST_ROWS, ROWS_TO_COMPARE_ON))
    given = None if frame is None else frame.iloc[:: 1 + len(frame) // (2 * count)]
    rows, own_rows = (features_for(each, given, count) for each in (model, small))
    added = {place: each.share_added(problem) for place, each in rehearsals.items() if each}
    departures = of_members(model, able, rows, own_rows, are_made_up=frame is None)
    departures += block_diag(*(np.full((each.folds,) * 2, added.get(place, 0.0)) for place, each in able.items()))
    picked = chosen(list(able.values()), departures, small.info.encoder)
    kept = {list(able)[nth]: member for nth, member in picked.items()}
    keeps_all = _count_of_models(kept) == _count_of_models(dict(enumerate(members_of(model, model.pipeline))))
    return with_members(model, small, able if keeps_all else kept, rehearsals)


def rehearsals_of(model: Model, kept: Mapping[int, EnsembleMember], deadline: Deadline) -> dict[int, Rehearsal | None]:
    """An entry for each of those members that has been condensed. It is None if the effect cannot be measured."""
    if CONDENSABLE not in model.info.composition.row_keepers:
        return {}
    members, blend, rows = members_of(model, model.pipeline), blend_of(model.pipeline), model.info.training.rows
    return {
        place: rehearsed(members[place].fitted, blend, rows, deadline)
        for place in kept
        if CONDENSABLE in kept[place].operators
    }


def with_members(
    model: Model, small: Model, kept: Mapping[int, EnsembleMember], rehearsals: Mapping[int, Rehearsal | None]
) -> CompactedPipeline:
    """The blend of the members that are `kept`, with the cost and the intervals that need no new rows."""
    members = dict(enumerate(members_of(model, model.pipeline)))
    weights = {place: each.weight for place, each in kept.items()}
    condensed = {place: each for place, each in rehearsals.items() if place in kept}
    after, before = _count_of_models(kept), _count_of_models(members)
    sentences = [f"Compacted to {len(kept)} of {len(members)} pipelines, and {after} of their {before} fitted models"]
    if condensed:
        sentences.append(f"{CONDENSABLE} is condensed: it holds means of five rows in place of the rows")
    is_unchanged = after == before and not condensed
    measured = (
        cost_of_condensing(model, condensed.get(0))
        if len(members) == 1
        else cost_in_validation(model, weights, condensed)
    )
    # Validation predicted each row with one fold's model, so it cannot show what the mean of several is worth.
    has_all_folds = all(each.folds == members[place].folds for place, each in kept.items())
    cost = measured if has_all_folds and not is_unchanged else None
    if measured:
        partial_costs = [f"Apart from keeping fewer fold models, the loss went {measured.change_in_words}"]
    else:
        partial_costs = _partial_costs(model, weights, condensed)
    small = replace(small, info=replace(small.info, intervals=intervals_for(model, weights, condensed)))
    compact = made_of(small, list(kept.values()), is_calibrated=True)
    return CompactedPipeline(compact, sentences, cost, partial_costs, predicts_as_before=is_unchanged)


def _partial_costs(model: Model, weights: Mapping[int, float], condensed: Mapping[int, Rehearsal | None]) -> list[str]:
    """Of each change by itself, where no rows measure them together."""
    sentences = [
        f"Condensing alone took the loss of a member with weight {weights[place]:.2f} {cost.change_in_words}"
        for place, each in condensed.items()
        if (cost := cost_of_condensing(model, each))
    ]
    if len(weights) < len(model.info.composition.members) and (cost := cost_in_validation(model, weights, {})):
        sentences.append(f"Leaving out pipelines alone took the loss {cost.change_in_words}")
    return sentences


def _count_of_models(members: Mapping[int, EnsembleMember]) -> int:
    return sum(member.folds for member in members.values())
