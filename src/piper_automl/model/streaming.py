"""Reading a table that comes in parts as a model would read the whole."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, collected_warnings, warn
from piper_automl.files.sources import Source
from piper_automl.model.batch import Batch
from piper_automl.model.info import ModelInfo
from piper_automl.model.model import Model
from piper_automl.tables import cells
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.dates import read_dates
from piper_automl.tables.frames import same_name
from piper_automl.tables.numbers import read_numbers

_OPEN_TO_DOUBT = ("number", "moment")


def batches_in_parts(model: Model, parts: Callable[[], Iterator[Source]]) -> Iterator[tuple[Batch, Source]]:
    """Each batch, with its rows as they were read. A warning is given once, for the first part that draws it."""
    evidence, done, said = _Evidence(model.info), 0, set[str]()
    for part, following in pairwise(chain(parts(), [None])):
        assert part
        heard: dict[str, str] = {}
        if not done:  # A missing column needs no look at other parts.
            next(model.batches(part.frame[:0]))
        yield from _batches_of(model, part, evidence, parts if done or following else None, heard)
        rows = f"In rows {done + 1:,} to {done + len(part.frame):,}: " if done or following else ""
        for message, detail in heard.items():
            if (but_for_the_count := re.sub(r"\d+ of its", "", message)) not in said:
                said.add(but_for_the_count)
                warn(rows + message, detail=detail)
        done += len(part.frame)
        if following:
            evidence.add(part)


@dataclass
class _Evidence:
    """The few rows of other parts that settle how 1,234 or 01/02/2020 is meant, or that show it to be in doubt."""

    info: ModelInfo
    rows: list[pd.DataFrame] = field(default_factory=list)
    typed_commas: dict[str, bool] = field(default_factory=dict)
    shown: set[tuple[str, int]] = field(default_factory=set)
    is_complete: bool = False

    def add(self, part: Source) -> None:
        self.typed_commas |= part.conventions.typed_commas
        places = set()
        for column in (each for each in self.info.encoder.columns if each.kind in _OPEN_TO_DOUBT):
            given = self._cells(part.frame, column.name)
            if column.kind == "moment":
                readings = read_dates(given, column.spelling)
            else:
                readings = read_numbers(given, column.spelling, part.conventions.has_semicolons)
            has_one, has_other = ~np.isnan(readings.american), ~np.isnan(readings.european)
            kinds = has_one & ~has_other, has_other & ~has_one, readings.is_doubtful, has_one | has_other
            for kind, mask in enumerate(kinds):
                if (column.name, kind) not in self.shown and mask.any():
                    self.shown.add((column.name, kind))
                    places.add(int(mask.argmax()))
        self.rows += [part.frame.iloc[sorted(places)].copy()] if places else []

    def before(self, part: Source) -> tuple[pd.DataFrame, Conventions]:
        """The part's rows come last. Columns that are numbers already are open to no doubt."""
        used = (self._cells(part.frame, each.name) for each in self.info.encoder.columns if each.kind in _OPEN_TO_DOUBT)
        rows = [] if all(map(cells.is_quantity, used)) else self.rows
        conventions = replace(part.conventions, typed_commas=self.typed_commas | dict(part.conventions.typed_commas))
        return pd.concat([*rows, part.frame], ignore_index=True) if rows else part.frame, conventions

    def _cells(self, frame: pd.DataFrame, name: str) -> pd.Series:
        if not self.info.schema.has_names:
            return frame.iloc[:, self.info.schema.columns.index(name)]
        others = frame.columns.difference(self.info.schema.columns) if name not in frame.columns else ()
        return frame[same_name(name, others) or name]


def _batches_of(
    model: Model, part: Source, evidence: _Evidence, parts: Callable[[], Iterator[Source]] | None, heard: dict[str, str]
) -> Iterator[tuple[Batch, Source]]:
    frame, conventions = evidence.before(part) if parts else (part.frame, part.conventions)
    batches, start = model.told(conventions).batches(frame), len(part.frame) - len(frame)
    while True:
        try:
            with collected_warnings(passes_on=False) as new:
                batch = next(batches, None)
        except PiperError:
            if not parts or evidence.is_complete or start > 0:
                raise
            evidence.is_complete = True  # Later rows may settle what is in doubt here.
            for each in parts():
                evidence.add(each)
            yield from _batches_of(model, part, evidence, parts, heard)
            return
        heard |= new
        if batch is None:
            return
        if (stop := start + len(batch)) > 0 or not len(frame):
            own = batch.take(slice(-start, None)) if start < 0 else batch
            yield own, replace(part, frame=part.frame.iloc[max(start, 0) : stop])
        start = stop
