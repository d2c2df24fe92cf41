"""A checked table, ready for pipelines."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from piper_automl.errors import PiperError
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.frames import as_frame
from piper_automl.tables.labels import encode_labels
from piper_automl.tables.sparse import by_rows, densest_columns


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
        X = by_rows(X) if issparse(X) else X
        frame = densest_columns(X) if issparse(X) else as_frame(X)
        columns = [str(place) for place in range(X.shape[1])] if issparse(X) else list(frame.columns)
        if not len(frame):
            raise PiperError("The table has 0 rows to learn from")
        if not columns:  # In the words that scikit-learn's checks look for.
            raise PiperError(f"The table has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required.")
        classes, labels = encode_labels(y)
        for name, values in {"y": labels, "sample_weight": sample_weight, "groups": groups}.items():
            if values is not None and (shape := np.asarray(values).shape) != (len(frame),):
                raise PiperError(f"{name} needs one value for each of {len(frame)} rows; got shape {shape}")
        encoder = Encoder.learn(frame, as_in_paper)
        codes, weights = encoder.codes(frame), checked_weights(sample_weight)
        return cls(X, groups, columns, encoder, codes, classes, labels, weights, _groups(groups))


def checked_weights(sample_weight: Any) -> np.ndarray | None:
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
