"""Labelled rows to judge a model on, as Python's arguments or a command's file give them."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from piper_automl.errors import PiperError, quoted, suggestion
from piper_automl.insights.segments import segments_of
from piper_automl.model.last_values import hash_series
from piper_automl.model.model import Model
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.features import Kind
from piper_automl.tables.frames import as_frame, has_names, same_name
from piper_automl.validation.inputs import checked_weights


@dataclass(frozen=True)
class LabelledRows:
    """`segments` has the rows of each value or band of the column `by`, and `groups` a number for each row's group."""

    name: str
    X: Any
    y: Any
    weights: np.ndarray | None = None
    groups: np.ndarray | None = None
    by: str | None = None
    segments: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def given(cls, model: Model, X: Any, y: Any, sample_weight: Any, groups: Any, by: Any) -> "LabelledRows":
        """Check a caller's arguments. `groups` and `by` are each a column's name, or have a value for each row."""
        frame = pd.DataFrame(index=range(X.shape[0])) if issparse(X) else as_frame(X)
        if np.shape(y)[1:] == (1,):
            y = np.ravel(y)
        for name, values in {"y": y, "sample_weight": sample_weight}.items():
            if values is not None or name == "y":
                _require_one_for_each_row(name, values, frame)
        if pd.isna(np.asarray(y)).any():
            raise PiperError(f"{pd.isna(np.asarray(y)).sum()} rows have no value in y. Leave them out")
        numbers = None if groups is None else group_numbers(_column("groups", groups, frame, has_names(X)))
        if by is None:
            return cls("X", X, y, checked_weights(sample_weight), numbers)
        column = _column("by", by, frame, has_names(X))
        segments = segments_by(model, column.to_frame(), str(column.name), Conventions())
        return cls("X", X, y, checked_weights(sample_weight), numbers, str(column.name), segments)


def segments_by(model: Model, frame: pd.DataFrame, name: str, conventions: Conventions) -> dict[str, np.ndarray]:
    """Numbers are not cut into bands if the model or the table takes them for categories."""
    categories = [column.name for column in model.info.encoder.columns if column.kind == Kind.CATEGORY]
    is_categorical = bool(same_name(name, categories)) or isinstance(frame[name].dtype, pd.CategoricalDtype)
    return segments_of(frame, name, conventions, is_categorical)


def group_numbers(column: pd.Series) -> np.ndarray:
    return hash_series(column.to_frame())


def _column(argument: str, given: Any, frame: pd.DataFrame, is_named: bool) -> pd.Series:
    if not isinstance(given, str):
        _require_one_for_each_row(argument, given, frame)
        name = getattr(given, "name", None)
        return pd.Series(given).reset_index(drop=True).rename("group" if name in (None, "") else str(name))
    if not is_named:
        raise PiperError(f"X has no names of columns, so {argument} needs a value for each row; got {given!r}")
    if name := given if given in frame.columns else same_name(given, frame.columns):
        return frame[name]
    hint = suggestion(given, frame.columns) or f" Its columns are {quoted(frame.columns)}"
    raise PiperError(f"{argument} must be a column, or a value for each row, and X has no column {given!r}.{hint}")


def _require_one_for_each_row(name: str, values: Any, frame: pd.DataFrame) -> None:
    if np.shape(values) != (len(frame),):
        raise PiperError(f"{name} needs one value for each of {len(frame)} rows; got shape {np.shape(values)}")
