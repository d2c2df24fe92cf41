"""What a model has to do without to go into ONNX: free text, sparse matrices, and its rarest categories."""

from dataclasses import replace

import numpy as np

from piper_automl.errors import PiperError, quoted
from piper_automl.model.model import Model
from piper_automl.serving.compaction.comparison_rows import codes_kept, features_for_both
from piper_automl.serving.onnx.table import PORTABLE_KINDS
from piper_automl.tables.features import DenseFeatures, View

# If less than this share of a model's importance is left, the rest may be no more than noise that it has fitted.
# Merging rare categories is the gentler loss: their rows are predicted as those of a new category are.
_LEAST_LEFT_OF_COLUMNS = 0.5
_LEAST_LEFT_OF_CATEGORIES = 0.05


def without_rare_categories(model: Model) -> Model:
    encoder = model.info.encoder
    columns = tuple(replace(each, tells_rare_levels_apart=not each.has_rare_levels) for each in encoder.columns)
    return model.with_info(encoder=replace(encoder, columns=columns))


def without_texts(model: Model) -> Model:
    encoder = model.info.encoder
    columns = tuple(each for each in encoder.columns if each.kind in PORTABLE_KINDS)
    if not columns:
        raise PiperError("No column of this model can go into ONNX, which reads neither free text nor a sparse matrix")
    left_out = encoder.left_out | {each.name: "ONNX cannot read it" for each in encoder.columns if each not in columns}
    small = model.with_info(encoder=replace(encoder, columns=columns, left_out=left_out))
    return replace(small, summary=None if model.summary is None else model.summary[:, codes_kept(model, small)])


def merged_columns(model: Model, compact: Model) -> list[str]:
    """Name the columns whose rare categories the model told apart, and the compact one does not.

    One prediction shows which columns the model's steps read by more than their indicators.
    """
    features, _ = features_for_both(model, model, None, 1)
    names = set()

    def read(name: str, view: View) -> np.ndarray:
        names.add(name)
        assert features.read
        return features.read(name, view)

    model.pipeline.predict(DenseFeatures(features.dense, features.blocks, read))
    told_apart = {each.name for each in model.info.encoder.columns if each.has_more_in_cells} & names
    return [
        each.name for each in compact.info.encoder.columns if each.name in told_apart and not each.has_more_in_cells
    ]


def require_enough_left(model: Model, compact: Model, merged: list[str]) -> None:
    """Synthetic rows have no real text and no rare category, so only the importance from the fit shows their worth."""
    encoder = model.info.encoder
    importance = model.info.importance.by_column if model.info.importance else {}
    kept = {each.name for each in compact.info.encoder.columns}
    dropped = [each.name for each in encoder.columns if each.name not in kept]
    lost = dict.fromkeys(dropped, 1.0)
    for column, start in zip(encoder.columns, encoder.code_edges, strict=False):
        if column.name in merged and model.summary is not None:
            lost[column.name] = float(np.mean(model.summary[:, start] == len(column.levels)))
    share = sum(importance.get(name, 0) * each for name, each in lost.items()) / (sum(importance.values()) or np.inf)
    if 1 - share < (_LEAST_LEFT_OF_COLUMNS if dropped else _LEAST_LEFT_OF_CATEGORIES):
        raise PiperError(
            f"{share:.0%} of what moves this model's predictions lies in the text or the rare categories of "
            f"{quoted(lost)}, which cannot go into ONNX. The rest may be worse than a constant. To measure it, give "
            "compact labelled rows that are new to the model"
        )
