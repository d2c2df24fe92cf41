"""Reading the target of a file, and telling which problem it poses."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, collected_warnings
from piper_automl.problems.classification import Classification
from piper_automl.problems.labels import MOST_AMBIGUOUS_NUMBERS, NotClasses, encode_labels, labels_from_file
from piper_automl.problems.problem import Problem
from piper_automl.problems.regression import Regression
from piper_automl.problems.whole_number_targets import order_is_arbitrary
from piper_automl.tables import cells
from piper_automl.tables.conventions import ColumnFormat
from piper_automl.tables.numbers import read_numbers, unit_of
from piper_automl.tables.value_reader import ValueReader

# A column of numbers may have up to this many words, such as "unknown", for each number.
_MOST_STRAYS = 0.1


@dataclass(frozen=True)
class FileTarget:
    """`values` is missing where a row has no target. `spelling` is the numbers', and `remark` explains the problem."""

    problem: str
    values: pd.Series
    spelling: ColumnFormat | None = None
    remark: str | None = None


def target_to_fit(column: pd.Series, reader: ValueReader, problem: str | None, X: pd.DataFrame) -> FileTarget:
    """With no `problem`, the target tells which it is. If it has many whole numbers, the features `X` help."""
    if problem == Regression.name:
        return _as_numbers(column, reader)
    try:
        labels = labels_from_file(column)
        if problem:
            return FileTarget(problem, labels)
        with collected_warnings(passes_on=False):
            count = len(encode_labels(labels.dropna())[0])
    except NotClasses:
        if problem or not _holds_numbers(column):
            raise
        remark = f"{column.name!r} holds fractions or many distinct numbers, so this is regression"
        return replace(_as_numbers(column, reader), remark=remark)
    except PiperError:  # The fit tells of it, after what is wrong with the table.
        return FileTarget(Classification.name, labels)
    as_classes = FileTarget(Classification.name, labels)
    if count == 2 or not _holds_numbers(column) or _holds_codes(column):
        return replace(as_classes, remark=f"{column.name!r} has {count} classes, so this is classification")
    remark = f"The {count} distinct numbers in {column.name!r} are taken as classes"
    if count > MOST_AMBIGUOUS_NUMBERS and (numbers := _numbers_if_readable(column, reader)):
        values = numbers.values.to_numpy()
        if (values % 1 > 0).any() or not order_is_arbitrary(values, X, reader.conventions):
            remark = f"{column.name!r} has {count} distinct numbers, so this is regression"
            return replace(numbers, remark=f"{remark}. If they name classes, give --problem classification")
        remark += ", since rows with neighbouring numbers are no more alike than any others"
    return replace(as_classes, remark=f"{remark}. To predict a number, give --problem regression")


def target_to_score(
    column: pd.Series, reader: ValueReader, problem: Problem, spelling: ColumnFormat | None
) -> FileTarget:
    """Read the target for a fitted model, which finds its classes among the spellings by itself."""
    if isinstance(problem, Regression):
        return _as_numbers(column, reader, spelling)
    return FileTarget(problem.name, labels_from_file(column, joins_spellings=False))


def _holds_numbers(column: pd.Series) -> bool:
    with suppress(PiperError):
        readings = read_numbers(column, _plain_spelling(column))
        return bool(readings.is_stray.sum() <= _MOST_STRAYS * np.isfinite(readings.values()).sum())
    return False


def _holds_codes(column: pd.Series) -> bool:
    """Say whether the file declares the column's categories, as ARFF does, or pads its numbers, as in 007."""
    return isinstance(column.dtype, pd.CategoricalDtype) or bool(
        cells.matches(cells.sample_texts(column), r"0\d+").any()
    )


def _numbers_if_readable(column: pd.Series, reader: ValueReader) -> FileTarget | None:
    """Return None if some cells are codes, such as V27 among diagnoses."""
    with suppress(PiperError):
        return _as_numbers(column, reader)
    return None


def _as_numbers(column: pd.Series, reader: ValueReader, spelling: ColumnFormat | None = None) -> FileTarget:
    """Read the column as a feature is read, but never clip it."""
    if spelling is None:
        spelling = _plain_spelling(column)
        spelling = reader.spelling_of_numbers(
            read_numbers(column, spelling, reader.conventions.has_semicolons), spelling
        )
    values, is_stray = reader.numbers(column, spelling)
    strays = column[is_stray].astype(str)
    # A few words stand for missing values. A cell such as 90-100 does not, and dropping it would flatter the score.
    if len(strays) <= _MOST_STRAYS * np.isfinite(values).sum():
        strays = strays[strays.str.contains(r"\d")]
    if len(strays):
        raise PiperError(
            f"{len(strays)} cells of the target {column.name!r} are no numbers, such as {strays.iloc[0]!r}"
        )
    numbers = pd.Series(values, column.index, name=column.name)
    if (is_clipped := numbers.abs() >= cells.LARGEST).any():
        numbers[is_clipped] = column[is_clipped].astype(str).str.replace(",", ".").astype(float)
    return FileTarget(Regression.name, numbers, spelling)


def _plain_spelling(column: pd.Series) -> ColumnFormat:
    texts = cells.sample_texts(column)
    return ColumnFormat(unit=None if cells.is_quantity(column) or texts.empty else unit_of(texts))
