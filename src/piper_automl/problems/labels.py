"""Checking class labels and numbering them."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import column_or_1d

from piper_automl.errors import PiperError, quoted, warn
from piper_automl.tables import cells

# Among numbers these are missing values. Among words they may well be classes.
_MAY_BE_CLASSES = frozenset({"NA", "None", "NULL", "null"})
# Every prediction has a column for each class, so more would not fit into memory.
MOST_CLASSES = 10_000
# Up to this many whole numbers may be classes or amounts, as a rating or a rare count is.
MOST_AMBIGUOUS_NUMBERS = 10
# With more classes than this, and fewer than two rows for each, the target is more likely an amount or an identifier.
_MANY_CLASSES = 20
_USE_REGRESSION = "To predict a number, use PiperRegressor or --problem regression"


class NotClasses(PiperError):
    """A target that has fractions, or too many values, to be classes."""


def encode_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted classes, in the type that they came in, and each row's position among them."""
    if y is None:
        raise PiperError("Fitting requires y to be passed, but the target y is None")
    y = y if isinstance(y, pd.Series | list) else np.asarray(y)
    if np.ndim(y) != 1:
        y = column_or_1d(y, warn=True)
    labels = pd.Series(y)
    if missing := int(labels.isna().sum()):
        raise PiperError(f"{missing} of the {len(labels)} labels are missing. Drop those rows or fill them in")
    positions, found = pd.factorize(labels)
    distinct = (found.to_series().astype(object).infer_objects() if labels.dtype.kind == "O" else found).to_numpy()
    if distinct.dtype.kind == "f" and not (np.isfinite(distinct) & (distinct == distinct.round())).all():
        raise _continuous_target()
    try:
        classes, ranks = np.unique(distinct, return_inverse=True)
    except TypeError:
        kinds = sorted({type(label).__name__ for label in distinct})
        raise PiperError(f"The labels mix types: {quoted(kinds)}. Convert them to one") from None
    codes = ranks[positions]
    _check_class_sizes(classes, np.bincount(codes))
    return classes, codes


def positions_among(classes: np.ndarray, labels: Any) -> np.ndarray:
    """Return each label's position, or -1. A label may be spelt another way, such as "1" or 1.0 for 1."""
    exact = {str(each): place for place, each in enumerate(classes.tolist())}
    alike = {cells.category_key(name.strip()): place for name, place in reversed(exact.items())}
    positions, distinct = pd.factorize(np.asarray(labels, dtype=object))
    found = [exact.get(str(each), alike.get(cells.category_key(str(each).strip()), -1)) for each in distinct]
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
    return NotClasses(f"The target is continuous: it holds fractions. {_USE_REGRESSION}")


def _check_class_sizes(classes: np.ndarray, sizes: np.ndarray) -> None:
    if len(classes) == 1:
        raise PiperError(f"The target has only one class, {quoted(classes.tolist())}; at least two are needed")
    if len(classes) > _MANY_CLASSES and len(classes) > sizes.sum() / 2:
        raise NotClasses(
            f"The target has {len(classes)} distinct values in {sizes.sum()} rows, so it looks continuous or like an "
            f"identifier. {_USE_REGRESSION}"
        )
    if len(classes) > MOST_CLASSES:
        raise NotClasses(f"The target has more than {MOST_CLASSES:,} classes, which is the most that PIPER takes")
    if (rare := classes[sizes < 3]).size:
        warn(f"{rare.size} of the classes have fewer than 3 rows and will hardly be learned", rare.tolist())


def labels_from_file(column: pd.Series, joins_spellings: bool = True) -> pd.Series:
    """Labels that were read as text become numbers or booleans only where they would print the same again."""
    if not isinstance(column.dtype, pd.StringDtype):
        return column
    distinct = cells.DistinctTexts.of(column, cells.MISSING_TEXTS - _MAY_BE_CLASSES)
    texts = distinct.texts.tolist()
    labels = distinct.texts
    numbers, unreadable = cells.as_numbers(labels)
    if not unreadable.any() and not (is_missing := np.isnan(numbers)).all():
        labels = labels.mask(is_missing)
        if (numbers % 1 > 0).any():
            raise _continuous_target()
        for convert, dtype in ((int, "Int64"), (float, "Float64"), (bool, "boolean")):
            if [str(convert(number)) for number in numbers[~is_missing]] == labels.dropna().tolist():
                labels = pd.Series(numbers).astype(dtype)
                break
    elif doubtful := _MAY_BE_CLASSES.intersection(texts) - {"None"}:
        warn(
            "Labels that may mean a missing value count as a class. Leave the cell empty if a label is missing",
            sorted(doubtful),
        )
    if joins_spellings and isinstance(labels.dtype, pd.StringDtype):
        labels = labels.where(labels.isna(), cells.commonest_spellings(texts, distinct.counts))
    return pd.Series(labels.array.take(distinct.positions, allow_fill=True), column.index, name=column.name)
