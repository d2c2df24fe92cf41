"""Remembering the rows that a model was trained on, and finding them among other rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from piper_automl.errors import collected_warnings, warn
from piper_automl.model.last_values import LastValues, find_columns, hash_series
from piper_automl.model.model import Model
from piper_automl.model.repeats import RepeatMemory, Repeats
from piper_automl.model.row_hashes import RowHashes, hash_features, with_truth
from piper_automl.model.training_data import TrainingData
from piper_automl.tables.durations import length_of
from piper_automl.tables.frames import as_frame, has_names, same_name
from piper_automl.tables.provenance import Provenance
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.table import Table
from piper_automl.validation.time_columns import columns_of, read_times
from piper_automl.validation.timeline import Timeline


@dataclass(frozen=True)
class TrainingMemory:
    """All that a model remembers of its training rows. The `repeats` become a memory once the model is fitted."""

    data: TrainingData
    hashes: RowHashes
    last_values: LastValues | None
    repeats: Repeats | None

    @classmethod
    def of(cls, table: Table, provenance: Provenance, parameters: dict[str, Any]) -> "TrainingMemory":
        """`parameters` are the estimator's."""
        data = TrainingData.from_roles(len(table), provenance.reasons)
        if isinstance(name := getattr(table.given_groups, "name", None), str):
            data = replace(data, groups=name)
        last_values = None
        if timeline := table.timeline:
            rows = np.arange(len(table)) if table.weights is None else np.flatnonzero(table.weights)
            times = timeline.times[rows]
            period = float(times.min()), float(times.max())
            data = replace(data, time=timeline.column, period=period, series=timeline.series_columns)
            candidates = _all_columns(table, provenance) if data.series else pd.DataFrame(index=range(len(table)))
            if (columns := find_columns(candidates, data.series)) is not None:
                last_values = LastValues.of(table.problem, table.truth[rows], times, hash_series(columns)[rows])
        hashes = hash_features(table.encoder, table.codes, table.features())
        # A model of the paper's operators is what the paper describes, and no more.
        is_as_in_paper = isinstance(parameters.get("operators"), str) and parameters["operators"] == "paper"
        return cls(
            data, RowHashes.of(table, hashes), last_values, None if is_as_in_paper else Repeats.of(table, hashes)
        )


def _all_columns(table: Table, provenance: Provenance) -> pd.DataFrame:
    """Include the columns that are not features, since one of them may name the series."""
    frame = table.cells(slice(None))
    if provenance.set_aside is None:
        return frame
    return pd.concat([frame, provenance.set_aside.iloc[table.positions].reset_index(drop=True)], axis="columns")


def with_training_rows(model: Model, table: Table, provenance: Provenance) -> Model:
    """Return the model, remembering the rows of the table in place of any earlier ones."""
    memory = TrainingMemory.of(table, provenance, model.info.settings.parameters)
    model = replace(model, row_hashes=memory.hashes, last_values=memory.last_values).with_info(training=memory.data)
    return with_repeats(model, memory.repeats.memory_for(model.pipeline, Deadline(None)) if memory.repeats else None)


def with_repeats(model: Model, repeats: RepeatMemory | None) -> Model:
    training = replace(model.info.training, remembered_rows=len(repeats or ()))
    return replace(model, repeats=repeats).with_info(training=training)


def without_row_hashes(model: Model) -> Model:
    """Return the model without all that could show whether someone was in its training data. It keeps the period."""
    return with_repeats(replace(model, row_hashes=None, last_values=None), None)


@dataclass(frozen=True)
class SeenRows:
    """Masks of the rows that match a training row, and of the others that lie in the training period.

    A row matches by its features and its target. If the model has a memory of repeats, its features are enough, or the
    rows that the memory gets wrong would count as new, and those that it gets right would not.
    """

    matching: np.ndarray
    in_period: np.ndarray
    timeline: Timeline | None

    @property
    def is_new(self) -> np.ndarray:
        return ~(self.matching | self.in_period)


def seen_rows(model: Model, X: Any, y: Any) -> SeenRows:
    """Find which of these labelled rows are not new to the model, as far as it can tell."""
    matching = _matching(model, X, y)
    timeline = _timeline(model, X)
    in_period = np.zeros(len(matching), bool)
    if timeline and (period := model.info.training.period):
        # Within the gap after the period, a row's outcome overlaps those of the last training rows.
        is_early = (timeline.times <= period[1]) | (timeline.times < period[1] + timeline.gap)
        in_period = (timeline.times >= period[0]) & is_early & ~matching
    return SeenRows(matching, in_period, timeline)


def _matching(model: Model, X: Any, y: Any) -> np.ndarray:
    truth = model.info.problem.truth_of_any(y)
    if model.row_hashes is None or not len(truth):
        return np.zeros(len(truth), bool)
    with collected_warnings(passes_on=False):  # Predicting the rows warns of their cells.
        hashes = np.concatenate(
            [hash_features(model.info.encoder, each.codes, each.features) for each in model.batches(X)]
        )
    matching = model.row_hashes.find(with_truth(hashes, truth))
    return matching | (model.repeats.places_of(hashes) >= 0) if model.repeats else matching


def _timeline(model: Model, X: Any) -> Timeline | None:
    info = model.info
    time = info.training.time
    if time is None or issparse(X):
        return None
    frame = as_frame(X)
    if not (info.schema.has_names and has_names(X)) and frame.shape[1] == len(info.schema.columns):
        frame = frame.set_axis(info.schema.columns, axis="columns")
    if time not in frame and isinstance(getattr(X, "index", None), pd.DatetimeIndex | pd.PeriodIndex):
        frame = frame.assign(**{time: X.index})
    conventions = info.encoder.at_hand
    if conventions.day_first is None:
        at_fit = next((each.spelling.is_european for each in info.encoder.columns if each.name == time), None)
        conventions = replace(conventions, day_first=at_fit)
    name = time if set(columns_of(time, frame)) <= set(frame.columns) else same_name(time, frame.columns)
    times = read_times(frame, name, conventions) if name else None
    if times is None or np.isnan(times.values).all():
        warn(f"The table has no times in {time!r}, so rows of the training period cannot be told from new ones")
        return None
    gap = length_of("gap", info.settings.parameters.get("gap") or 0, times.is_dated)
    # A row without a time counts as one of the latest.
    return Timeline(time, np.nan_to_num(times.values, nan=np.nanmax(times.values)), times.is_dated, gap=gap)
