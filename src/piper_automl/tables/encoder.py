"""Turning a table into the features that pipelines read."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, quoted, warn
from piper_automl.tables import cells
from piper_automl.tables.columns import Column, in_single_precision
from piper_automl.tables.constrained_columns import exposure_column, monotone_column, require_exposure
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.features import Block, Kind
from piper_automl.tables.frames import require_distinct_names, same_name
from piper_automl.tables.kind_detection import ROW_NUMBER, decide_column, is_named_as_time, words_of_name
from piper_automl.tables.table_features import Cells, TableFeatures, TableLayout
from piper_automl.tables.typed_codes import TypedCodes
from piper_automl.tables.value_reader import ValueReader

# In fewer rows, a column may hold nothing known by chance.
_ROWS_TO_TELL_A_LOST_COLUMN = 20
_UNIT_OF_TIME = re.compile(r"\b(time|timestamp|date|period|(second|minute|hour|day|week|month|year)s?)\b")
# Cycles such as the hour of the day and the week of the year stay below this, and then begin again.
_HIGHEST_IN_A_CYCLE = 64


@dataclass(frozen=True)
class Encoder:
    """The columns in use, and the reason why each other one is left out.

    `at_hand` are the conventions of the table that is to be read. Those of the fit are in each column's spelling.
    """

    columns: tuple[Column, ...]
    left_out: dict[str, str]
    at_hand: Conventions = field(default_factory=Conventions)

    @classmethod
    def learn(
        cls,
        frame: pd.DataFrame,
        as_in_paper: bool = False,
        conventions: Conventions | None = None,
        time: str | None = None,
        monotone: Mapping[str, int] | None = None,
        exposure: str | None = None,
    ) -> "Encoder":
        """Decide each column's kind and learn from its cells. `time` is the column by which rows are validated."""
        reader = ValueReader(frame, conventions or Conventions())
        constrained = {name: monotone_column(frame[name], each, reader) for name, each in (monotone or {}).items()}
        decisions = {
            name: constrained.get(name) or decide_column(name, column, reader, as_in_paper)
            for name, column in frame.items()
            if name != exposure
        }
        # Numbers that count the rows were meant as a feature if they are the time, or if there is nothing else.
        has_features = any(isinstance(decision, Column) for decision in decisions.values())
        for name, decision in decisions.items():
            if decision == ROW_NUMBER and (name == time or not has_features):
                decisions[name] = Column(name, Kind.NUMBER, is_time=True).fitted_to(frame[name], reader)
        kept = (each.with_notation(frame[name]) for name, each in decisions.items() if isinstance(each, Column))
        # Later times will lie far from any centre, so they keep double precision.
        columns = tuple(
            replace(each, is_time=True, centre=None)
            if each.is_time or each.name == time or _counts_time(each, frame)
            else each
            for each in kept
        )
        left_out = {name: decision for name, decision in decisions.items() if isinstance(decision, str)}
        if not columns:
            reasons = ", ".join(sorted(set(left_out.values())))
            found = f"{quoted(left_out)} ({reasons})" if left_out else "the table has only the exposure"
            raise PiperError(f"No column can be learned from: {found}")
        if exposure is not None:
            by_name = {each.name: each for each in (*columns, exposure_column(frame[exposure], reader))}
            columns = tuple(by_name[name] for name in frame.columns if name in by_name)
        return cls(columns, left_out)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Encoder":
        return cls(tuple(map(Column.from_data, data["columns"])), data["left_out"])

    def with_conventions(self, conventions: Conventions) -> "Encoder":
        return replace(self, at_hand=conventions)

    def in_double_precision(self) -> "Encoder":
        return replace(self, columns=tuple(replace(column, centre=None) for column in self.columns))

    def fitted_to(self, frame: pd.DataFrame) -> "Encoder":
        """Keep the columns, kinds and spellings, and learn the fills, categories and words of these rows."""
        reader = ValueReader(frame, self.at_hand)
        columns = []
        for old, place in zip(self.columns, self._places_in(frame.columns), strict=True):
            new = old.fitted_to(frame.iloc[:, place], reader)
            if not new.value_width:  # A categorical column without a category would have no place in the features.
                new = old
            columns.append(replace(new, centre=None) if old.centre is None else new)
        return replace(self, columns=tuple(columns))

    def codes(self, frame: pd.DataFrame) -> np.ndarray:
        """Return one float for each column in use, and more for a text or a vector. A missing value is NaN."""
        (codes,) = self.batches_of_codes(frame, max(len(frame), 1))
        return codes

    def typed_codes(self, frame: pd.DataFrame) -> TypedCodes:
        """Return the same as `codes`, in far less memory."""
        return TypedCodes.collected(self.columns, len(frame), partial(self.batches_of_codes, frame))

    def batches_of_codes(self, frame: pd.DataFrame, rows: int) -> Iterator[np.ndarray]:
        places = self._places_in(frame.columns)
        edges = self.code_edges
        holds_numbers = np.array([isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes])
        # Taking plain numbers all at once is what makes a wide table quick to predict.
        is_plain = holds_numbers[places] & self._is_free_number
        reader = ValueReader(frame, self.at_hand)
        names = [] if is_plain.all() else frame.columns.tolist()
        others = {place: frame[names[places[place]]] for place in np.flatnonzero(~is_plain).tolist()}
        # Any cell of a column of numbers or dates may show that another is ambiguous, so it is read as a whole.
        whole = {
            place: self.columns[place].codes(column, reader)
            for place, column in others.items()
            if self.columns[place].kind != Kind.TEXT
        }
        are_lost = np.full(len(self.columns), len(frame) >= _ROWS_TO_TELL_A_LOST_COLUMN)
        for start in range(0, max(len(frame), 1), rows):
            part = slice(start, start + rows)
            batch = frame if len(frame) <= rows else frame.iloc[part]
            codes = np.empty((edges[-1], len(batch)))
            if is_plain.any():
                codes[edges[:-1][is_plain]] = cells.within_bounds(_numbers_at(batch, places[is_plain]))
            for place, column in others.items():
                own = whole[place][part] if place in whole else self.columns[place].codes(column.iloc[part], reader)
                codes[edges[place] : edges[place + 1]] = own.T
            self._round(codes)
            if self.exposure is not None:
                require_exposure(codes[edges[self.layout.places[self.exposure]]], self.exposure)
            for some in (codes[:, :1], codes):  # The first row clears most columns, and spares a copy of them.
                if are_lost.any():
                    are_lost[are_lost] = self._are_unknown(some, np.flatnonzero(are_lost))
            yield codes.T
        if are_lost.any():
            self._warn_of_lost_columns(are_lost)

    def features_of(self, frame: pd.DataFrame) -> TableFeatures:
        return self.features(self.codes(frame), frame)

    def features(self, codes: np.ndarray | TypedCodes, frame: pd.DataFrame | None = None) -> TableFeatures:
        """Return the features of a frame's rows from their codes. Synthetic rows have no frame."""
        own_cells = None if frame is None else Cells(self.columns, partial(self.cells_of, frame))
        return TableFeatures(self.layout, codes, own_cells)

    def cells_of(self, frame: pd.DataFrame, name: str) -> pd.Series:
        """Return the frame's column that stands for the one of that name at fit."""
        return frame[frame.columns[self._places_in(frame.columns)[self.layout.places[name]]]]

    @property
    def monotone(self) -> dict[str, int]:
        """The direction in which each constrained column moves the last output of the predictions."""
        return {column.name: column.direction for column in self.columns if column.direction}

    @cached_property
    def exposure(self) -> str | None:
        return next((column.name for column in self.columns if column.is_exposure), None)

    @property
    def is_constrained(self) -> bool:
        return bool(self.monotone) or self.exposure is not None

    @property
    def follows_time(self) -> bool:
        return any(column.follows_time for column in self.columns)

    @property
    def width(self) -> int:
        """The number of columns in the dense form."""
        return self.layout.dense.width

    @property
    def blocks(self) -> tuple[Block, ...]:
        return self.layout.blocks

    @property
    def code_edges(self) -> np.ndarray:
        return self.layout.code_edges

    @cached_property
    def layout(self) -> TableLayout:
        return TableLayout(self.columns)

    @cached_property
    def _centres(self) -> tuple[np.ndarray, np.ndarray]:
        """The places of the codes that are kept in single precision, and a column of their centres."""
        places = [place for place, column in enumerate(self.columns) if column.centre is not None]
        return self.code_edges[places], np.array([self.columns[place].centre for place in places], float)[:, None]

    @cached_property
    def _is_free_number(self) -> np.ndarray:
        return np.array([column.kind == Kind.NUMBER and not column.direction for column in self.columns])

    def _round(self, codes: np.ndarray) -> None:
        """New rows are rounded as the training rows were, so that equal values stay equal."""
        places, centres = self._centres
        if len(places):
            codes[places] = in_single_precision(codes[places], centres)

    def _are_unknown(self, codes: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Say for each of these columns whether all its values are missing or new."""
        unknown = [
            len(each.levels) if each.kind == Kind.CATEGORY and not each.has_rare_levels else np.nan
            for each in map(self.columns.__getitem__, places)
        ]
        first_codes = codes[self.code_edges[places]]
        return (np.isnan(first_codes) | (first_codes == np.array(unknown)[:, None])).all(axis=1)

    def _warn_of_lost_columns(self, are_lost: np.ndarray) -> None:
        """Fit saw a value or a known category in every row of these columns, and here they have none."""
        lost = [column.name for column in compress(self.columns, are_lost) if not column.marks_gaps]
        if lost:
            warn(f"These columns hold only missing values, or categories that fit never saw: {quoted(lost)}")

    def _places_in(self, index: pd.Index) -> np.ndarray:
        """Find each column among these names. A server gives the same ones every time, so the last answer is kept."""
        last_index, last_names, places = vars(self).get("_last_places", (None, None, None))
        if not index.is_(last_index):
            names = index.tolist()
            places = places if names == last_names else self._matched(list(map(str, names)))
            vars(self)["_last_places"] = index, names, places
        return places

    def _matched(self, names: list[str]) -> np.ndarray:
        place_of = {name: place for place, name in enumerate(names)}
        if len(place_of) < len(names):
            require_distinct_names(pd.DataFrame(columns=names))
        wanted = [column.name for column in self.columns]
        absent = [name for name in wanted if name not in place_of]
        if absent:
            others = place_of.keys() - {*wanted, *self.left_out}
            respelled = {name: same_name(name, others) for name in absent}
            missing = [name for name, other in respelled.items() if not other]
            if missing:
                raise PiperError(f"The table lacks columns that the model was fitted on: {quoted(missing)}")
            place_of |= {name: place_of[other] for name, other in respelled.items() if other}
        return np.array([place_of[name] for name in wanted])


def _numbers_at(frame: pd.DataFrame, places: np.ndarray) -> np.ndarray:
    """Return a row of floats for each of the frame's numeric columns at those places."""
    if len(frame) == 1:  # Selecting columns takes pandas longer than converting a whole row.
        return frame.iloc[0].to_numpy()[places, None].astype(float)
    return frame.take(places, axis="columns").to_numpy(float).T


def _counts_time(column: Column, frame: pd.DataFrame) -> bool:
    """Whether a number such as `day` or `weeks_since_launch` keeps rising, though nobody named it as the time."""
    if column.kind != Kind.NUMBER or not column.range:
        return False
    is_named_so = is_named_as_time(column.name)
    if is_named_so and column.range.high > _HIGHEST_IN_A_CYCLE:
        return True
    has_unit = is_named_so or _UNIT_OF_TIME.search(words_of_name(column.name))
    return bool(has_unit and frame[column.name].is_monotonic_increasing)
