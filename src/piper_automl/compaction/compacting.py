"""The way from a model to a compact one."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.compaction.choosing import chosen
from piper_automl.compaction.condensing import CONDENSABLE, condensed
from piper_automl.compaction.costing import cost_in_validation, cost_on_rows
from piper_automl.compaction.departures import of_members, of_students
from piper_automl.compaction.distilling import multiplied, rows_to_teach_on, students
from piper_automl.compaction.members import Member, joined, members_of
from piper_automl.engine.recipe import with_known_names
from piper_automl.errors import PiperError, collected_warnings, quoted
from piper_automl.export.onnx.table import KINDS
from piper_automl.export.onnx.writing import obstacles_in
from piper_automl.model.deriving import derived
from piper_automl.model.lineage import Cost, Lineage
from piper_automl.model.model import Model
from piper_automl.model.recipe import positions_in
from piper_automl.operators.catalogues import row_keepers
from piper_automl.quiet import unchecked_and_quiet
from piper_automl.runtime.threads import one_thread
from piper_automl.tables.features import Features
from piper_automl.tables.frames import as_frame
from piper_automl.tables.made_up import made_up_codes

_ROWS_TO_COMPARE_ON, _FEWEST_GIVEN_ROWS = 1000, 20


@dataclass(frozen=True)
class _Outcome:
    """`sentences` say what was done."""

    model: Model
    sentences: list[str]
    cost: Cost | None = None


def compacted(model: Model, X: Any, y: Any, sample_weight: Any, for_onnx: bool) -> Model:
    """With `y`, the rows measure the cost, and half of them teach only if it has to distil."""
    frame = _checked_rows(model, X, y, sample_weight)
    small = _without_rare_levels(without_rows(model)) if for_onnx else without_rows(model)
    members = members_of(model, small.pipeline)
    able = {place: each for place, each in enumerate(members) if not _obstacles(small, each, for_onnx)}
    measured = np.arange(0 if y is None else len(frame))  # type: ignore[arg-type]
    with one_thread(), unchecked_and_quiet(), collected_warnings(passes_on=False):
        if able:
            outcome = _pruned(model, small, able, frame if y is None else None)
        else:
            if frame is not None and y is not None:
                teaching, measured = np.array_split(np.random.default_rng(0).permutation(measured), 2)
            else:
                teaching = np.arange(0 if frame is None else len(frame))
            reasons = dict.fromkeys(why for each in members for why in _obstacles(small, each, for_onnx))
            outcome = _distilled(model, _without_texts(small) if for_onnx else small, frame, teaching, list(reasons))
    compact, cost, sentences = outcome.model, outcome.cost, outcome.sentences
    if frame is not None and y is not None:
        compact, cost = cost_on_rows(model, compact, frame, y, sample_weight, measured)
    if for_onnx and (
        rare := [each.name for each in model.info.encoder.columns if each.kind == "category" and each.has_more_in_cells]
    ):
        sentences.append(f"It no longer tells the rare levels of {quoted(rare)} apart")
    earlier = model.info.lineage.sentences if model.info.lineage else ()
    told = str(cost) if cost else "What that cost is not known. To measure it, give compact labelled rows that are new"
    return replace(compact, info=replace(compact.info, lineage=Lineage((*earlier, *sentences, told), True, cost)))


def without_rows(model: Model) -> Model:
    """With its kernel machines condensed."""
    if CONDENSABLE not in model.info.row_keepers:
        return model
    others = tuple(name for name in model.info.row_keepers if name != CONDENSABLE)
    with one_thread(), unchecked_and_quiet():
        return replace(model, info=replace(model.info, row_keepers=others), pipeline=condensed(model.pipeline))


def _pruned(model: Model, small: Model, able: dict[int, Member], frame: pd.DataFrame | None) -> _Outcome:
    members, places = members_of(model, model.pipeline), list(able)
    given = None if frame is None else frame.iloc[:: 1 + len(frame) // (2 * _ROWS_TO_COMPARE_ON)]
    rows, own_rows = (_features(each, given, _ROWS_TO_COMPARE_ON) for each in (model, small))
    departures = of_members(model, able, rows, own_rows, are_made_up=frame is None)
    kept, _ = chosen(list(able.values()), departures, small.info.encoder)
    kept = {places[nth]: member for nth, member in kept.items()}
    models, before = sum(each.folds for each in kept.values()), sum(each.folds for each in members)
    sentences = [f"Compacted to {len(kept)} of {len(members)} pipelines, and {models} of their {before} fitted models"]
    if CONDENSABLE in model.info.row_keepers and any(CONDENSABLE in _operators(each) for each in kept.values()):
        sentences.append(f"{CONDENSABLE} holds means of at least five rows, in place of the rows")
    cost = cost_in_validation(model, {place: member.weight for place, member in kept.items()})
    return _Outcome(_made_of(small, list(kept.values()), is_calibrated=True), sentences, cost)


def _distilled(
    model: Model, small: Model, frame: pd.DataFrame | None, teaching: np.ndarray, reasons: list[str]
) -> _Outcome:
    if frame is None and model.summary is None:
        raise PiperError(
            f"To do without {'; '.join(reasons)}, this model has to be distilled, and its file is too old to say what "
            "its rows were like. Give compact some rows, which need no target"
        )
    count = rows_to_teach_on(model) + _ROWS_TO_COMPARE_ON
    given = None if frame is None else multiplied(frame.iloc[teaching], count)
    predictions = model.pipeline.predict(_features(model, given, count))
    if given is None:
        codes = made_up_codes(model.info.encoder, model.summary, count)
        features = small.info.encoder.features(codes[:, _codes_kept(model, small)])
    else:
        features = small.info.encoder.features_of(given)
    taught, tried = slice(-_ROWS_TO_COMPARE_ON), slice(-_ROWS_TO_COMPARE_ON, None)
    candidates = list(students(model.pipeline.problem, features.take(taught), predictions[taught]))
    departures = of_students(model, candidates, features.take(tried), predictions[tried])
    kept, _ = chosen(candidates, departures, small.info.encoder)
    rows = "made-up rows" if given is None else f"{len(teaching)} given rows"
    learners = " and ".join(each.pipeline.steps[-1].operator for each in kept.values())
    sentence = f"Distilled into {learners} on {rows}, to do without {'; '.join(reasons)}"
    # The teacher's errors and reasons are not the students'.
    small = replace(small, info=replace(small.info, intervals=None, importance={}, importance_rows=0))
    return _Outcome(_made_of(small, list(kept.values()), is_calibrated=False), [sentence])


def _made_of(small: Model, members: Sequence[Member], is_calibrated: bool) -> Model:
    whole, fitted, by_weight = joined(members, small.pipeline if is_calibrated else None)
    weighted = [(member.pipeline, member.weight) for member in by_weight]
    return derived(replace(small, info=replace(small.info, row_keepers=())), fitted, whole, weighted, Lineage((), True))


def _obstacles(small: Model, member: Member, for_onnx: bool) -> list[str]:
    keepers = [name for name in row_keepers(_operators(member), small.info.problem.name) if name != CONDENSABLE]
    if keepers or not for_onnx:
        return keepers
    return obstacles_in(replace(small, info=replace(small.info, row_keepers=()), pipeline=member.fitted))


def _operators(member: Member) -> list[str]:
    return [node.step.operator for node in member.fitted.nodes]


def _features(model: Model, frame: pd.DataFrame | None, count: int) -> Features:
    encoder = model.info.encoder
    return (
        encoder.features(made_up_codes(encoder, model.summary, count)) if frame is None else encoder.features_of(frame)
    )


def _without_rare_levels(model: Model) -> Model:
    columns = tuple(replace(each, tells_rare_levels_apart=False) for each in model.info.encoder.columns)
    return replace(model, info=replace(model.info, encoder=replace(model.info.encoder, columns=columns)))


def _without_texts(model: Model) -> Model:
    encoder = model.info.encoder
    if not (columns := tuple(each for each in encoder.columns if each.kind in KINDS)):
        raise PiperError("No column of this model can go into ONNX, which reads neither free text nor a sparse matrix")
    left_out = encoder.left_out | {each.name: "ONNX cannot read it" for each in encoder.columns if each not in columns}
    small = replace(model, info=replace(model.info, encoder=replace(encoder, columns=columns, left_out=left_out)))
    return replace(small, summary=None if model.summary is None else model.summary[:, _codes_kept(model, small)])


def _codes_kept(model: Model, small: Model) -> np.ndarray:
    names, columns = {each.name for each in small.info.encoder.columns}, model.info.encoder.columns
    return np.repeat([each.name in names for each in columns], [each.code_width for each in columns])


def _checked_rows(model: Model, X: Any, y: Any, sample_weight: Any) -> pd.DataFrame | None:
    if (X is None and y is not None) or (y is None and sample_weight is not None):
        raise PiperError("compact takes y only with X, and sample_weight only with y")
    if X is None:
        return None
    info = model.info
    frame = as_frame(with_known_names(X, info.encoder.columns, positions_in(info)))
    if len(frame) < _FEWEST_GIVEN_ROWS:
        raise PiperError(f"compact needs at least {_FEWEST_GIVEN_ROWS} rows, or none; got {len(frame)}")
    for name, values in {"y": y, "sample_weight": sample_weight}.items():
        if values is not None and np.shape(values) != (len(frame),):
            raise PiperError(f"{name} needs one value for each of {len(frame)} rows; got shape {np.shape(values)}")
    return frame
