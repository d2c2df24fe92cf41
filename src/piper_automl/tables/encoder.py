"""Turning a table into the features that pipelines read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, quoted, warn
from piper_automl.tables import cells
from piper_automl.tables.columns import Column
from piper_automl.tables.conventions import Conventions, Spelling
from piper_automl.tables.dense import DenseView
from piper_automl.tables.features import Block, Features, View
from piper_automl.tables.few_rows import FEW_ROWS, NUMBER_TYPES, cells_in, first_cell, plain_texts
from piper_automl.tables.frames import as_frame, require_distinct_names, same_name
from piper_automl.tables.kinds import decide_column, is_named_as_time, words_of_name
from piper_automl.tables.seen_categories import SeenCategories
from piper_automl.tables.value_range import ValueRange
from piper_automl.tables.values import Reader

_ROWS_TO_TELL_A_LOST_COLUMN = 20
_UNIT_OF_TIME = re.compile(r"\b(time|timestamp|date|period|(second|minute|hour|day|week|month|year)s?)\b")
# The hour of the day, the week of the year and their like stay below this, and then begin again.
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
    ) -> "Encoder":
        """`time` names the column by which the rows are validated forwards."""
        reader = Reader(frame, conventions or Conventions())
        decisions = {name: decide_column(name, column, reader, as_in_paper) for name, column in frame.items()}
        # Numbers that count the rows were meant as a feature if they are the time, or if there is nothing else.
        has_features = any(isinstance(decision, Column) for decision in decisions.values())
        for name in [name for name, reason in decisions.items() if reason == "row number"]:
            if name == time or not has_features:
                decisions[name] = Column(name, "number", is_time=True).fitted_to(frame[name], reader)
        kept = (each.with_notation(frame[name]) for name, each in decisions.items() if isinstance(each, Column))
        columns = tuple(
            replace(each, is_time=True) if each.name == time or _counts_time(each, frame) else each for each in kept
        )
        left_out = {name: decision for name, decision in decisions.items() if isinstance(decision, str)}
        if not columns:
            reasons = ", ".join(sorted(set(left_out.values())))
            raise PiperError(f"No column can be learned from: {quoted(left_out)} ({reasons})")
        return cls(columns, left_out)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Encoder":
        return cls(tuple(map(_column_from, data["columns"])), data["left_out"])

    def told(self, conventions: Conventions) -> "Encoder":
        return replace(self, at_hand=conventions)

    def fitted_to(self, frame: pd.DataFrame) -> "Encoder":
        """The same columns, kinds and spellings, with the fills, levels and words of these rows."""
        reader, places = Reader(frame, self.at_hand), self._places_in(frame.columns)
        pairs = zip(self.columns, places, strict=True)
        columns = (column.fitted_to(frame.iloc[:, place], reader) for column, place in pairs)
        # A category without a level would have no place in the features.
        kept = (new if new.value_width else old for old, new in zip(self.columns, columns, strict=True))
        return replace(self, columns=tuple(kept))

    def codes(self, frame: pd.DataFrame) -> np.ndarray:
        """Floats with NaN for gaps: one for each column in use, and more for a text or a vector."""
        (codes,) = self.batches_of_codes(frame, max(len(frame), 1))
        return codes

    def batches_of_codes(self, frame: pd.DataFrame, rows: int) -> Iterator[np.ndarray]:
        if 0 < len(frame) <= min(rows, FEW_ROWS):
            yield self._codes_of_few_rows(frame)
            return
        names = frame.columns.tolist()
        places, edges = self._places_in(frame.columns), self.code_edges
        holds_numbers = np.array([isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes])
        # Taking plain numbers all at once is what makes a wide table quick to predict.
        is_plain = holds_numbers[places] & self._is_number
        plain = frame.take(places[is_plain], axis="columns") if is_plain.any() else None
        reader = Reader(frame, self.at_hand)
        others = {place: frame[names[places[place]]] for place in np.flatnonzero(~is_plain)}
        # Any cell of a column may show that another is in doubt. Only a text's codes are larger than its cells.
        whole = {
            place: self.columns[place].codes(column, reader)
            for place, column in others.items()
            if self.columns[place].kind != "text"
        }
        are_lost = np.full(len(self.columns), len(frame) >= _ROWS_TO_TELL_A_LOST_COLUMN)
        for start in range(0, max(len(frame), 1), rows):
            part = slice(start, start + rows)
            codes = np.empty((edges[-1], min(rows, len(frame) - start)))
            if plain is not None:
                codes[edges[:-1][is_plain]] = cells.within_bounds(plain.iloc[part].to_numpy(float).T)
            for place, column in others.items():
                own = whole[place][part] if place in whole else self.columns[place].codes(column.iloc[part], reader)
                codes[edges[place] : edges[place + 1]] = own.T
            for some in (codes[:, :1], codes):  # The first row clears most columns, and spares a copy of them.
                if are_lost.any():
                    are_lost[are_lost] = self._are_unknown(some, np.flatnonzero(are_lost))
            yield codes.T
        self._warn_of_lost_columns(are_lost)

    def _codes_of_few_rows(self, frame: pd.DataFrame) -> np.ndarray:
        places, edges = self._places_in(frame.columns), self.code_edges
        given, codes = cells_in(frame)[places], np.empty((edges[-1], len(frame)))
        is_done, reader = self._is_number, None
        if NUMBER_TYPES.issuperset(map(type, (numbers := given[is_done]).ravel().tolist())):
            codes[edges[:-1][is_done]] = cells.within_bounds(numbers.astype(float))
        else:
            is_done = np.zeros_like(is_done)
        for place in np.flatnonzero(~is_done).tolist():
            column = self.columns[place]
            if (own := column.plain_codes(given[place].tolist(), self.at_hand.decimal_comma)) is None:
                reader = reader or Reader(as_frame(frame), self.at_hand)
                own = column.codes(frame.iloc[:, places[place]], reader).T
            codes[edges[place] : edges[place + 1]] = own
        return codes.T

    def features_of(self, frame: pd.DataFrame) -> Features:
        return self.features(self.codes(frame), frame)

    def features(self, codes: np.ndarray, frame: pd.DataFrame | None = None) -> Features:
        """From the codes of a frame's rows, or of made-up ones."""
        return Features(self._dense(codes), self.blocks, cache(partial(self.read, codes, frame)))

    def read(self, codes: np.ndarray, frame: pd.DataFrame | None, name: str, view: View) -> np.ndarray:
        place, column, start, stop = self._by_name[name]
        wants_levels = column.kind == "category" and view == "values"
        if wants_levels and len(codes) == 1 and (code := codes.item(start)) < len(column.levels):
            return np.array([code], np.int64)
        own_codes = codes[:, start:stop]
        is_in_codes = wants_levels and len(column.levels) not in own_codes
        if frame is None or is_in_codes or not column.has_more_in_cells:
            return np.full(len(codes), b"", object) if column.kind == "entries" else column.read(own_codes, None, view)
        in_frame = self._places_in(frame.columns)[place]
        if column.kind == "entries":
            return frame.iloc[:, in_frame].to_numpy(object)
        if len(frame) == 1 and (texts := plain_texts([first_cell(frame, in_frame)])):
            return column.read(own_codes, (np.zeros(1, int), texts), view)
        return column.read(own_codes, cells.stripped(frame.iloc[:, in_frame]), view)

    def cells_of(self, frame: pd.DataFrame, name: str) -> pd.Series:
        """The frame's column that stands for the one of that name at fit."""
        return frame.iloc[:, self._places_in(frame.columns)[self._by_name[name][0]]]

    def has_far_values(self, codes: np.ndarray) -> np.ndarray:
        """For each row, whether one of its values lies so far outside the training range that it is clipped."""
        is_far = np.zeros(len(codes), bool)
        for _, column, start, stop in self._by_name.values():
            if column.bounds:
                is_far |= column.bounds.is_far(codes[:, start:stop]).any(axis=1)
        return is_far

    @property
    def follows_time(self) -> bool:
        return any(column.follows_time for column in self.columns)

    @property
    def width(self) -> int:
        return self._dense.width

    @cached_property
    def blocks(self) -> tuple[Block, ...]:
        return tuple(column.block for column in self.columns)

    @cached_property
    def code_edges(self) -> np.ndarray:
        """Where each column's codes start, and where the last one's stop."""
        return np.cumsum([0, *(column.code_width for column in self.columns)])

    @cached_property
    def _dense(self) -> DenseView:
        return DenseView(self.columns, self.code_edges)

    @cached_property
    def _by_name(self) -> dict[str, tuple[int, Column, int, int]]:
        """Each column after its place, and before the edges of its codes."""
        edges = self.code_edges.tolist()
        return {each.name: (place, each, edges[place], edges[place + 1]) for place, each in enumerate(self.columns)}

    @cached_property
    def _is_number(self) -> np.ndarray:
        return np.array([column.kind == "number" for column in self.columns])

    def _are_unknown(self, codes: np.ndarray, places: np.ndarray) -> np.ndarray:
        unknown = [
            len(each.levels) if each.kind == "category" and not each.has_rare_levels else np.nan
            for each in map(self.columns.__getitem__, places)
        ]
        first_codes = codes[self.code_edges[places]]
        return (np.isnan(first_codes) | (first_codes == np.array(unknown)[:, None])).all(axis=1)

    def _warn_of_lost_columns(self, are_lost: np.ndarray) -> None:
        """Fit saw a value or a known level in every row of these columns, and here they have none."""
        if lost := [
            each.name for each, is_lost in zip(self.columns, are_lost, strict=True) if is_lost and not each.marks_gaps
        ]:
            warn(f"These columns hold only gaps, or levels that fit never saw: {quoted(lost)}")

    def _places_in(self, index: pd.Index) -> np.ndarray:
        """A server asks with the same names every time, so the last answer is kept."""
        last_index, last_names, places = vars(self).get("_last_places", (None, None, None))
        if not index.is_(last_index):
            names = index.tolist()
            places = places if names == last_names else self._matched(list(map(str, names)))
            vars(self)["_last_places"] = index, names, places
        return places

    def _matched(self, names: list[str]) -> np.ndarray:
        if len(place_of := {name: place for place, name in enumerate(names)}) < len(names):
            require_distinct_names(pd.DataFrame(columns=names))
        wanted = [column.name for column in self.columns]
        if absent := [name for name in wanted if name not in place_of]:
            others = place_of.keys() - {*wanted, *self.left_out}
            found = {name: other for name in absent if (other := same_name(name, others))}
            if missing := [name for name in absent if name not in found]:
                raise PiperError(f"The table lacks columns that the model was fitted on: {quoted(missing)}")
            place_of |= {name: place_of[other] for name, other in found.items()}
        return np.array([place_of[name] for name in wanted])


def _counts_time(column: Column, frame: pd.DataFrame) -> bool:
    """Whether a number such as `day` or `weeks_since_launch` keeps rising, though nobody named it as the time."""
    if column.kind != "number" or not column.range:
        return False
    is_named_so = is_named_as_time(column.name)
    if is_named_so and column.range.high > _HIGHEST_IN_A_CYCLE:
        return True
    has_unit = is_named_so or _UNIT_OF_TIME.search(words_of_name(column.name))
    return bool(has_unit and frame[column.name].is_monotonic_increasing)


def _column_from(data: dict[str, Any]) -> Column:
    fields: Any = {name: tuple(value) if isinstance(value, list) else value for name, value in dict(data).items()}
    # Model format 4 has only `habit`. Up to it a bound or a serial number was a gap, and may have been learned as one.
    released = {"is_european": fields.pop("habit", None), "reads_stand_ins": not fields["marks_gaps"]}
    fields["spelling"] = Spelling(**fields.get("spelling", released))
    fields["range"] = ValueRange.from_data(fields.get("range"))
    fields["seen_categories"] = SeenCategories.from_data(fields.get("seen_categories"))
    return Column(**fields)
