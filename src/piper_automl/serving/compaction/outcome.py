"""What pruning and distilling both start from and end with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from piper_automl.model.derived import derived
from piper_automl.model.lineage import Cost, Lineage
from piper_automl.model.model import Model
from piper_automl.serving.compaction.members import EnsembleMember, joined
from piper_automl.tables.features import Features
from piper_automl.tables.synthetic_rows import made_up_codes

ROWS_TO_COMPARE_ON = 1000


@dataclass(frozen=True)
class CompactedPipeline:
    """`sentences` say what was done. It has a `cost` only if all that was done has been measured.

    Otherwise `partial_costs` tell of those changes that have.
    """

    model: Model
    sentences: list[str]
    cost: Cost | None = None
    partial_costs: Sequence[str] = ()
    predicts_as_before: bool = False


def made_of(small: Model, members: Sequence[EnsembleMember], is_calibrated: bool) -> Model:
    whole, fitted, by_weight = joined(members, small.pipeline if is_calibrated else None)
    weighted = [(member.pipeline, member.weight) for member in by_weight]
    return derived(
        replace(
            small,
            info=replace(
                small.info, composition=small.info.composition.without_rows_of(small.info.composition.row_keepers)
            ),
        ),
        fitted,
        whole,
        weighted,
        Lineage((), True),
    )


def features_for(model: Model, frame: pd.DataFrame | None, count: int) -> Features:
    """Of the frame, or else of so many made-up rows."""
    encoder = model.info.encoder
    return (
        encoder.features(made_up_codes(encoder, model.summary, count)) if frame is None else encoder.features_of(frame)
    )
