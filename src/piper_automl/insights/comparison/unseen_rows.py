"""The rows that neither the champion nor the challenger was trained on."""

from dataclasses import dataclass

import numpy as np

from piper_automl.errors import PiperError, collected_warnings, warn
from piper_automl.insights.labelled_rows import LabelledRows
from piper_automl.model.fit_record import hash_of_data
from piper_automl.model.model import Model
from piper_automl.model.row_hashes import hash_features, with_truth
from piper_automl.model.training_rows import seen_rows


@dataclass(frozen=True)
class KnownRows:
    """`mask` has the rows that are not new to a model, or is None if it cannot tell. `times` are the rows' own."""

    mask: np.ndarray | None
    times: np.ndarray | None

    @classmethod
    def of(cls, model: Model, given: LabelledRows) -> "KnownRows":
        seen = seen_rows(model, given.X, given.y)
        times = seen.timeline.times if seen.timeline else None
        if model.row_hashes is not None or (seen.timeline and model.info.training.period):
            return cls(~seen.is_new, times)
        return cls(_training_table_within(model, given), times)

    @property
    def count(self) -> int | None:
        return None if self.mask is None else int(self.mask.sum())


def unseen_rows(
    old: KnownRows, new: KnownRows, name: str, is_counted: np.ndarray, have_same_data: bool, assume_new: bool
) -> np.ndarray:
    """Return the rows to judge on. Only the challenger's own rows could lead to a promotion that it has not earned."""
    if new.mask is None and old.count and not have_same_data:
        raise PiperError(
            f"{old.count:,} rows of {name} are not new to the champion, and the challenger keeps no hashes to "
            "tell which it was trained on. Give only rows that are new to both, or compare before you compact it"
        )
    one_tells_for_both = have_same_data and (old.mask is not None or new.mask is not None)
    if not (assume_new or one_tells_for_both):
        if new.mask is None:
            raise PiperError(
                f"The challenger keeps no hashes of its training rows, and any of them in {name} would get it "
                "promoted. Compare before you compact it, or if you are sure that it was trained on none of these "
                "rows, give assume_new=True (--assume-new)"
            )
        if old.mask is None:
            warn(f"The champion keeps no hashes of its training rows, so any of them in {name} would flatter it")
    is_left = is_counted.copy()
    for known in (old, new):
        if known.mask is not None:
            is_left &= ~known.mask
    if not is_left.any():
        raise PiperError(
            f"None of the {len(is_left):,} rows of {name} is left to judge on: {old.count or 0:,} are not new to "
            f"the champion, and {new.count or 0:,} not to the challenger. Give labelled rows that came after both fits"
        )
    return np.flatnonzero(is_left)


def _training_table_within(model: Model, given: LabelledRows) -> np.ndarray | None:
    """A model without hashes of single rows still knows its whole table, if the rows begin or end with that."""
    info = model.info
    count = info.training.rows
    if info.record.data_hash is None or len(given.y) < count:
        return None
    with collected_warnings(passes_on=False):  # Predicting the rows warns of their cells.
        parts = [hash_features(info.encoder, batch.codes, batch.features) for batch in model.batches(given.X)]
    hashes = with_truth(np.concatenate(parts), info.problem.truth_of_any(given.y))
    places = np.arange(len(hashes))
    for mask in (places < count, places >= len(hashes) - count):
        if hash_of_data(info.encoder, info.problem, hashes[mask]) == info.record.data_hash:
            return mask
    return None
