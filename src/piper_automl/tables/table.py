"""A checked table, ready for pipelines."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.frames import as_frame
from piper_automl.tables.labels import encode_labels


@dataclass(frozen=True)
class Table:
    """Every array has one entry for each row. `labels` are positions in `classes`.

    `given_X` and `given_groups` are the user's own objects, for the user's own splitter and scorer.
    """

    given_X: Any
    given_groups: Any
    columns: list[str]
    encoder: Encoder
    codes: np.ndarray
    classes: np.ndarray
    labels: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None

    @classmethod
    def prepare(
        cls, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, as_in_paper: bool = False
    ) -> "Table":
        frame = as_frame(X)
        if frame.empty:
            raise PiperError(f"The table has {len(frame)} rows and {frame.shape[1]} columns to learn from")
        classes, labels = encode_labels(y)
        for name, values in {"y": labels, "sample_weight": sample_weight, "groups": groups}.items():
            if values is not None and np.shape(values) != (len(frame),):
                raise PiperError(f"{name} needs one value for each of {len(frame)} rows; got shape {np.shape(values)}")
        encoder = Encoder.learn(frame, as_in_paper)
        codes, weights = encoder.codes(frame), _weights(sample_weight)
        return cls(X, groups, list(frame.columns), encoder, codes, classes, labels, weights, _groups(groups))


def _weights(sample_weight: Any) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = pd.to_numeric(pd.Series(np.asarray(sample_weight)), errors="coerce").to_numpy(float, na_value=np.nan)
    if bad := int((~np.isfinite(weights) | (weights < 0)).sum()):
        raise PiperError(f"sample_weight must hold finite numbers of at least 0; {bad} of them are not")
    if not weights.any():
        raise PiperError("sample_weight is zero for every row")
    # With a mean of 1, the unit of the weights does not change how strongly an operator is regularized.
    return weights / weights[weights > 0].mean()


def _groups(groups: Any) -> np.ndarray | None:
    if groups is None:
        return None
    codes, _ = pd.factorize(np.asarray(groups), sort=True)
    if gaps := int((codes < 0).sum()):
        raise PiperError(f"{gaps} rows have no group. Drop them or give each a group")
    return codes
