"""The columns that `monotone` and `exposure` name. They are read as amounts, whatever else they might be taken for."""

from dataclasses import replace

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, quoted, suggestion, warn
from piper_automl.tables import cells
from piper_automl.tables.columns import Column
from piper_automl.tables.conventions import ColumnFormat, Conventions
from piper_automl.tables.features import Kind
from piper_automl.tables.frames import same_name
from piper_automl.tables.kind_detection import decide_column
from piper_automl.tables.numbers import DURATION, read_numbers, unit_of
from piper_automl.tables.value_reader import ValueReader


def column_named(name: str, frame: pd.DataFrame, parameter: str) -> str:
    """Return the frame's column that a parameter means."""
    found = name if name in frame.columns else same_name(name, frame.columns)
    if found is None:
        hint = suggestion(name, frame.columns)
        raise PiperError(f"{parameter} names {name!r}, which is not among the table's features.{hint}")
    return found


def monotone_column(column: pd.Series, direction: int, reader: ValueReader) -> Column:
    """Return a number or a date that reaches the learners in its own order."""
    name = str(column.name)
    decision = decide_column(name, column, reader, as_in_paper=False)
    if not (isinstance(decision, Column) and decision.kind in (Kind.NUMBER, Kind.DATE)):
        decision = Column(name, Kind.NUMBER, spelling=_spelling_of_numbers(column, reader, "monotone"))
    if decision.placeholders:
        warn(
            f"Column {name!r} has values far from all others, which may be codes for 'unknown'. Its constraint holds "
            "for them as for any number. If they are codes, replace them by missing values",
            decision.placeholders,
        )
    return replace(decision, direction=direction).fitted_to(column, reader)


def exposure_column(column: pd.Series, reader: ValueReader) -> Column:
    spelling = _spelling_of_numbers(column, reader, "exposure")
    return Column(str(column.name), Kind.NUMBER, spelling=spelling, is_exposure=True).fitted_to(column, reader)


def exposure_in(frame: pd.DataFrame, name: str, conventions: Conventions) -> np.ndarray:
    """Return each row's exposure. A model that was fitted without names knows the column by its position."""
    is_position = name.isdecimal() and name not in frame.columns and int(name) < frame.shape[1]
    column = frame.iloc[:, int(name)] if is_position else frame[column_named(name, frame, "exposure")]
    reader = ValueReader(frame, conventions)
    values, _ = reader.numbers(column, _spelling_of_numbers(column, reader, "exposure"))
    require_exposure(values, name)
    return values


def require_exposure(values: np.ndarray, name: str) -> None:
    """No usual value can stand in for an exposure, since the prediction is proportional to it."""
    if unusable := int((~(values >= 0)).sum()):
        raise PiperError(
            f"The exposure {name!r} must be a number of at least 0, and in {unusable} of {len(values)} rows it is "
            "missing, negative or infinite"
        )


def _spelling_of_numbers(column: pd.Series, reader: ValueReader, parameter: str) -> ColumnFormat:
    if cells.is_quantity(column):
        spelling = ColumnFormat(unit=DURATION if column.dtype.kind == "m" else None)
    else:
        texts = cells.sample_texts(column)
        spelling = ColumnFormat(unit=None if texts.empty else unit_of(texts))
    readings = read_numbers(column, spelling, reader.conventions.has_semicolons)
    if readings.is_stray.any():
        example = quoted(cells.DistinctTexts.of(column[readings.is_stray]).texts[:3])
        advice = ". Replace its categories by numbers in the order that you mean" if parameter == "monotone" else ""
        raise PiperError(f"{parameter} needs numbers in {column.name!r}, which holds text such as {example}{advice}")
    if np.isnan(readings.values()).all():
        raise PiperError(f"{parameter} needs numbers in {column.name!r}, which is empty")
    return reader.spelling_of_numbers(readings, spelling)
