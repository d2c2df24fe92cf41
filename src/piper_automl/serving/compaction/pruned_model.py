"""A compact model that keeps some of the original's own members."""

from collections.abc import Container, Iterable

import numpy as np
import pandas as pd

from piper_automl.model.model import Model
from piper_automl.serving.compaction.comparison_rows import ROWS_TO_COMPARE_ON, features_for, thinned
from piper_automl.serving.compaction.condensed_members import (
    CondensingTests,
    condensers_for,
    condensing_tests,
    with_condensed_nodes,
)
from piper_automl.serving.compaction.draft import Draft
from piper_automl.serving.compaction.member_choice import chosen
from piper_automl.serving.compaction.members import EnsembleMember, Members, made_of, members_of
from piper_automl.serving.compaction.stored_errors import cost_in_validation, cost_of_condensing, intervals_for
from piper_automl.tables.features import Features
from piper_automl.utils.deadline import Deadline

# Every fold model's predictions are held at once. With many outputs, fewer rows are compared, but no fewer than these.
_MOST_PREDICTED_VALUES = 50_000
_FEWEST_ROWS = 20


def pruned(model: Model, candidates: Members, frame: pd.DataFrame | None) -> Draft:
    """The `candidates` are the members that may stay."""
    count = int(np.clip(_MOST_PREDICTED_VALUES // model.info.problem.outputs, _FEWEST_ROWS, ROWS_TO_COMPARE_ON))
    rows = features_for(model, thinned(frame, count), count)
    condensers = condensers_for(model).keys()
    if condensers and len(candidates) > 1:
        # Condensing is slow, so it is spared a member that would go even if that cost nothing and made it instant.
        hopeful = _chosen_among(candidates, model, rows, condensers)
        candidates = {
            place: each
            for place, each in candidates.items()
            if place in hopeful or not condensers & set(each.operators)
        }
    small = with_condensed_nodes(model, (node for each in candidates.values() for node in each.fitted.nodes))
    members = members_of(model, small.pipeline)
    candidates = {place: members[place] for place in candidates}
    kept = _chosen_among(candidates, model, rows)
    if _fold_models_in(kept.values()) == _fold_models_in(members_of(model, model.pipeline)):
        kept = candidates  # If all stay, so do their weights.
    return with_members(model, small, kept, Deadline(None))


def _chosen_among(candidates: Members, model: Model, rows: Features, instant: Container[str] = ()) -> Members:
    picked = chosen(list(candidates.values()), model, rows, instant)
    return {list(candidates)[nth]: member for nth, member in picked.items()}


def with_members(model: Model, small: Model, kept: Members, deadline: Deadline) -> Draft:
    """Blend the members that are `kept`, and give the cost and the intervals that need no new rows."""
    members = members_of(model, model.pipeline)
    weights = {place: member.weight for place, member in kept.items()}
    tests = condensing_tests(model, kept, deadline)
    before, after = _fold_models_in(members), _fold_models_in(kept.values())
    sentences = [f"Compacted to {len(kept)} of {len(members)} pipelines, and {after} of their {before} fitted models"]
    if tests:
        names = " and ".join(condensers_for(model))
        sentences.append(f"{names} is condensed: it holds one fitted point in place of every five rows")
    is_unchanged = after == before and not tests
    cost = cost_in_validation(model, weights, tests) if len(members) > 1 else cost_of_condensing(model, tests.get(0))
    if cost:
        partial_costs = [f"Apart from keeping fewer fold models, the loss went {cost.change_in_words}"]
    else:
        partial_costs = _partial_costs(model, weights, tests)
    # Validation predicted each row with one fold's model, so it cannot show what the mean of several is worth.
    if is_unchanged or any(member.folds < members[place].folds for place, member in kept.items()):
        cost = None
    small = small.with_info(intervals=intervals_for(model, weights, tests))
    compact = made_of(small, list(kept.values()), keeps_calibration=True)
    return Draft(compact, sentences, cost, partial_costs, predicts_as_before=is_unchanged)


def _partial_costs(model: Model, weights: dict[int, float], tests: CondensingTests) -> list[str]:
    """Tell the cost of each change by itself, where no rows measure them together."""
    sentences = [
        f"Condensing alone took the loss of a member with weight {weights[place]:.2f} {cost.change_in_words}"
        for place, test in tests.items()
        if (cost := cost_of_condensing(model, test))
    ]
    if len(weights) < len(model.info.composition.members) and (cost := cost_in_validation(model, weights, {})):
        sentences.append(f"Leaving out pipelines alone took the loss {cost.change_in_words}")
    return sentences


def _fold_models_in(members: Iterable[EnsembleMember]) -> int:
    return sum(member.folds for member in members)
