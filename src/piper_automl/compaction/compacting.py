"""The way from a model to a compact one."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.compaction.condensing import CONDENSABLE, condensed
from piper_automl.compaction.costing import cost_on_rows
from piper_automl.compaction.distilling import codes_kept, distilled
from piper_automl.compaction.members import Member, members_of, with_joined_tables
from piper_automl.compaction.pruning import pruned
from piper_automl.engine.recipe import with_known_names
from piper_automl.errors import PiperError, collected_warnings, quoted
from piper_automl.export.onnx.table import KINDS
from piper_automl.export.onnx.writing import obstacles_in
from piper_automl.model.lineage import Cost, Lineage
from piper_automl.model.model import Model
from piper_automl.model.recipe import positions_in
from piper_automl.operators.catalogues import row_keepers
from piper_automl.quiet import unchecked_and_quiet
from piper_automl.runtime.threads import one_thread
from piper_automl.tables.frames import as_frame

_FEWEST_GIVEN_ROWS = 20


def compacted(model: Model, X: Any, y: Any, sample_weight: Any, for_onnx: bool) -> Model:
    """With `y`, the rows measure the cost, and half of them teach only if it has to distil."""
    frame = _checked_rows(model, X, y, sample_weight)
    small = _without_rare_levels(tightened(model)) if for_onnx else tightened(model)
    members = members_of(model, small.pipeline)
    obstacles = [_obstacles(small, each, for_onnx) for each in members]
    able = {place: each for place, each in enumerate(members) if not obstacles[place]}
    teaching, measured = frame, np.arange(0 if frame is None else len(frame))
    if frame is not None and y is not None:
        shuffled, half = np.random.default_rng(0).permutation(measured), len(frame) // 2
        teaching, measured = (None, measured) if able else (frame.iloc[shuffled[:half]], shuffled[half:])
    with one_thread(), unchecked_and_quiet(), collected_warnings(passes_on=False):
        if able:
            outcome = pruned(model, small, able, teaching)
        else:
            reasons = list(dict.fromkeys(reason for own in obstacles for reason in own))
            outcome = distilled(model, _without_texts(small) if for_onnx else small, teaching, reasons)
    compact, cost = outcome.model, outcome.cost
    if frame is not None and y is not None:
        compact, cost = cost_on_rows(model, compact, frame, y, sample_weight, measured)
    sentences = [*(model.info.lineage.sentences if model.info.lineage else ()), *outcome.sentences]
    pairs = zip(model.info.encoder.columns, small.info.encoder.columns, strict=True)
    if blurred := [old.name for old, new in pairs if old.has_more_in_cells != new.has_more_in_cells]:
        sentences.append(
            f"It no longer tells the rare levels of {quoted(blurred)} apart"
            + ", which may cost more than follows" * (y is None)
        )
    lineage = Lineage((*sentences, str(cost)), True, cost if isinstance(cost, Cost) else None)
    return replace(compact, info=replace(compact.info, lineage=lineage))


def tightened(model: Model) -> Model:
    """With its kernel machines condensed, and its makers' tables joined."""
    info, pipeline = model.info, with_joined_tables(model.pipeline)
    if CONDENSABLE in info.row_keepers:
        info = replace(info, row_keepers=tuple(name for name in info.row_keepers if name != CONDENSABLE))
        with one_thread(), unchecked_and_quiet():
            pipeline = condensed(pipeline)
    return replace(model, info=info, pipeline=pipeline)


def _obstacles(small: Model, member: Member, for_onnx: bool) -> list[str]:
    keepers = [name for name in row_keepers(member.operators, small.info.problem.name) if name != CONDENSABLE]
    if keepers or not for_onnx:
        return keepers
    return obstacles_in(replace(small, info=replace(small.info, row_keepers=()), pipeline=member.fitted))


def _without_rare_levels(model: Model) -> Model:
    columns = tuple(
        replace(each, tells_rare_levels_apart=not each.has_rare_levels) for each in model.info.encoder.columns
    )
    return replace(model, info=replace(model.info, encoder=replace(model.info.encoder, columns=columns)))


def _without_texts(model: Model) -> Model:
    encoder = model.info.encoder
    if not (columns := tuple(each for each in encoder.columns if each.kind in KINDS)):
        raise PiperError("No column of this model can go into ONNX, which reads neither free text nor a sparse matrix")
    left_out = encoder.left_out | {each.name: "ONNX cannot read it" for each in encoder.columns if each not in columns}
    small = replace(model, info=replace(model.info, encoder=replace(encoder, columns=columns, left_out=left_out)))
    return replace(small, summary=None if model.summary is None else model.summary[:, codes_kept(model, small)])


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
