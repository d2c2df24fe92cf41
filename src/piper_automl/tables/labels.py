"""Checking class labels and numbering them."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from piper_automl.errors import PiperError, PiperWarning, quoted


def encode_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, in the type that they came in, and each row's position among them."""
    if y is None:
        raise PiperError("Fitting requires y to be passed, but the target y is None")
    if np.ndim(y) != 1:
        y = column_or_1d(y, warn=True)
    labels = pd.Series(y if isinstance(y, pd.Series | list) else np.asarray(y))
    if gaps := int(labels.isna().sum()):
        raise PiperError(f"{gaps} of the {len(labels)} labels are missing. Drop those rows or fill them in")
    values = labels.astype(object).infer_objects().to_numpy() if labels.dtype.kind == "O" else labels.to_numpy()
    if values.dtype.kind == "f" and not (np.isfinite(values) & (values == values.round())).all():
        raise continuous_target()
    positions, distinct = pd.factorize(values)
    try:
        classes, ranks = np.unique(distinct, return_inverse=True)
    except TypeError:
        kinds = sorted({type(label).__name__ for label in distinct})
        raise PiperError(f"The labels mix types: {quoted(kinds)}. Convert them to one") from None
    codes = ranks[positions]
    _check_class_sizes(classes, np.bincount(codes))
    return classes, codes


def continuous_target() -> PiperError:
    return PiperError("The target is continuous: it holds fractions. PIPER predicts classes and has no regression")


def _check_class_sizes(classes: np.ndarray, sizes: np.ndarray) -> None:
    if len(classes) == 1:
        raise PiperError(f"The target has only one class, {quoted(classes.tolist())}; at least two are needed")
    if len(classes) > 20 and len(classes) > sizes.sum() / 2:
        raise PiperError(
            f"The target has {len(classes)} distinct values in {sizes.sum()} rows, so it looks continuous or like an "
            "identifier. PIPER predicts classes"
        )
    if (rare := classes[sizes < 3]).size:
        warnings.warn(
            f"These classes have fewer than 3 rows and will hardly be learned: {quoted(rare.tolist())}",
            PiperWarning,
            stacklevel=2,
        )
