"""Checking class labels and numbering them."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from piper_automl.errors import PiperError, quoted, warn
from piper_automl.tables import cells


def encode_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, in the type that they came in, and each row's position among them."""
    if y is None:
        raise PiperError("Fitting requires y to be passed, but the target y is None")
    y = y if isinstance(y, pd.Series | list) else np.asarray(y)
    if np.ndim(y) != 1:
        y = column_or_1d(y, warn=True)
    labels = pd.Series(y)
    if gaps := int(labels.isna().sum()):
        raise PiperError(f"{gaps} of the {len(labels)} labels are missing. Drop those rows or fill them in")
    values = labels.astype(object).infer_objects().to_numpy() if labels.dtype.kind == "O" else labels.to_numpy()
    if values.dtype.kind == "f" and not (np.isfinite(values) & (values == values.round())).all():
        raise _continuous_target()
    positions, distinct = pd.factorize(values)
    try:
        classes, ranks = np.unique(distinct, return_inverse=True)
    except TypeError:
        kinds = sorted({type(label).__name__ for label in distinct})
        raise PiperError(f"The labels mix types: {quoted(kinds)}. Convert them to one") from None
    codes = ranks[positions]
    _check_class_sizes(classes, np.bincount(codes))
    return classes, codes


def positions_among(classes: np.ndarray, labels: Any) -> np.ndarray:
    """Each label's position, or -1. A label may be spelt another way, such as "1" or 1.0 for 1."""
    exact = {str(each): place for place, each in enumerate(classes.tolist())}
    alike = {cells.level_meaning(name.strip()): place for name, place in reversed(exact.items())}
    positions, distinct = pd.factorize(np.asarray(labels, dtype=object))
    found = [exact.get(str(each), alike.get(cells.level_meaning(str(each).strip()), -1)) for each in distinct]
    return np.array([*found, -1])[positions]


def positive_position(classes: np.ndarray, positive_class: Any) -> int | None:
    if positive_class is None:
        return None
    if len(classes) > 2:
        raise PiperError(f"positive_class is for a target of two classes, and this one has {len(classes)}")
    if not np.isscalar(positive_class) or (position := int(positions_among(classes, [positive_class])[0])) < 0:
        raise PiperError(f"positive_class must be one of {quoted(classes.tolist())}; got {positive_class!r}")
    return position


def _continuous_target() -> PiperError:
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
        warn(f"These classes have fewer than 3 rows and will hardly be learned: {quoted(rare.tolist())}")


def labels_from_file(column: pd.Series) -> pd.Series:
    """Labels that were read as text become numbers or booleans only where they would print the same again."""
    if not isinstance(column.dtype, pd.StringDtype):
        return column
    labels = column.mask(column.str.strip() == "")
    spellings = pd.Series(labels.dropna().unique())
    numbers, unreadable = cells.as_numbers(spellings)
    if not unreadable.any() and not (is_gap := np.isnan(numbers)).all():
        # Among numbers, "NA" is a gap. Among words, it or "None" may well be a class.
        labels, spellings, numbers = labels.mask(labels.isin(spellings[is_gap])), spellings[~is_gap], numbers[~is_gap]
        if (numbers != numbers.round()).any():
            raise _continuous_target()
        for convert, dtype in ((int, "Int64"), (float, "Float64"), (bool, "boolean")):
            typed = {spelling: convert(number) for spelling, number in zip(spellings, numbers, strict=True)}
            if all(str(value) == spelling for spelling, value in typed.items()):
                return labels.astype(object).map(typed).astype(dtype)
    _warn_of_doubtful_classes(spellings)
    return labels


def _warn_of_doubtful_classes(spellings: pd.Series) -> None:
    gaps = cells.as_text(spellings).isna()
    alike = spellings.map(lambda text: str(cells.level_meaning(text.strip()))).duplicated(keep=False)
    for doubtful, doubt in ((gaps, "may mean a gap"), (alike, "may be spellings of one class")):
        if doubtful.any():
            message = f"Each of these labels counts as a class, though they {doubt}: {quoted(spellings[doubtful])}"
            warn(message)
