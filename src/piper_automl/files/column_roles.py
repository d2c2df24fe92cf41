"""Columns of a file that are no features, but say how to fit."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.files.sources import Source
from piper_automl.tables import cells
from piper_automl.tables.provenance import Provenance
from piper_automl.tables.value_reader import numbers_in


def features_of(
    source: Source, drop: Sequence[str], groups: str | None, weights: str | None
) -> tuple[pd.DataFrame, Provenance]:
    """Set aside the columns that the user has dropped or given a role, and return the others."""
    reasons = dict.fromkeys(source.columns(drop), "dropped")
    reasons |= {source.column(name): role for role, name in {"groups": groups, "weights": weights}.items() if name}
    provenance = Provenance(source.conventions, source.frame[list(reasons)], reasons)
    return source.frame.drop(columns=list(reasons)), provenance


def groups_in(source: Source, name: str | None) -> np.ndarray | None:
    return cells.as_text(source.frame[source.column(name)]).to_numpy(object) if name else None


def weights_in(source: Source, name: str | None) -> np.ndarray | None:
    if name is None:
        return source.weights
    column = source.frame[source.column(name)]
    weights = numbers_in(source.frame, column.name, source.conventions)
    bad = column[~(weights >= 0)]
    if len(bad):
        raise PiperError(
            f"Column {column.name!r} needs a weight of at least 0 in every row. {len(bad)} lack one, such as "
            f"{bad.iloc[0]!r}"
        )
    return weights
