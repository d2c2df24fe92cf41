"""A table that comes in parts, read and predicted as a model would the whole."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import chain, islice, pairwise

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, collected_warnings, warn
from piper_automl.files.sources import Source
from piper_automl.model.batch import Batch
from piper_automl.model.info import ModelInfo
from piper_automl.model.model import Model
from piper_automl.tables import cells
from piper_automl.tables.dates import read_dates
from piper_automl.tables.features import Kind
from piper_automl.tables.frames import same_name
from piper_automl.tables.numbers import read_numbers
from piper_automl.utils.threads import one_thread

# Each call reads the table's parts from the beginning.
Parts = Callable[[], Iterator[Source]]

# So many batches wait for each thread, which keeps the threads at work while the next part is read.
_BATCHES_FOR_A_THREAD = 3


def predictions_in_parts(model: Model, parts: Parts, threads: int) -> Iterator[tuple[Batch, Source, np.ndarray]]:
    """Yield each batch in order, with its rows as they were read and with its predictions.

    The threads predict the next few batches while this one reads the table and the caller writes the results.
    """
    batches = batches_in_parts(model, parts)
    first = list(islice(batches, threads))
    # A table with fewer batches than threads divides each batch among several.
    threads_for_a_batch = max(threads // max(len(first), 1), 1)
    pending: deque[tuple[Batch, Source, Future[np.ndarray]]] = deque()
    # OpenBLAS takes its limit only from the thread that first set one.
    with one_thread(), ThreadPoolExecutor(threads) as pool:
        for batch, source in chain(first, batches):
            pending.append((batch, source, pool.submit(model.predict_batch, batch, threads_for_a_batch)))
            if len(pending) > _BATCHES_FOR_A_THREAD * threads:
                yield _finished(*pending.popleft())
        while pending:
            yield _finished(*pending.popleft())


def _finished(batch: Batch, source: Source, predictions: Future[np.ndarray]) -> tuple[Batch, Source, np.ndarray]:
    return batch, source, predictions.result()


def batches_in_parts(model: Model, parts: Parts) -> Iterator[tuple[Batch, Source]]:
    """Yield each batch with its rows as they were read. A warning is given once, for the first part that draws it."""
    evidence = _Evidence(model.info)
    given_warnings: set[str] = set()
    done = 0
    for part, following in pairwise(chain(parts(), [None])):
        assert part
        is_whole_table = not (done or following)
        if following and not done:
            next(model.batches(part.frame[:0]))  # A missing column is an error that needs no look at other parts.
        new_warnings: dict[str, str] = {}
        batches = _batches_of(model, part, evidence, new_warnings)
        try:
            first = list(islice(batches, 1))
        except PiperError:
            if is_whole_table or evidence.is_complete:
                raise
            evidence.complete(parts())  # Later rows may settle what is ambiguous here.
            first = []
            batches = _batches_of(model, part, evidence, new_warnings)
        yield from chain(first, batches)
        rows = "" if is_whole_table else f"In rows {done + 1:,} to {done + len(part.frame):,}: "
        for message, detail in new_warnings.items():
            without_count = re.sub(r"\d+ of its", "", message)
            if without_count not in given_warnings:
                given_warnings.add(without_count)
                warn(rows + message, detail=detail)
        done += len(part.frame)
        if following and not evidence.is_complete:
            evidence.add(part)


class _Evidence:
    """The few rows of other parts that settle how 1,234 or 01/02/2020 is meant, or that show it to be ambiguous."""

    def __init__(self, info: ModelInfo) -> None:
        self.is_complete = False
        self._schema = info.schema
        self._columns = [column for column in info.encoder.columns if column.kind in (Kind.NUMBER, Kind.DATE)]
        self._rows: list[pd.DataFrame] = []
        self._typed_commas: dict[str, bool] = {}
        self._seen: set[tuple[str, str]] = set()

    def add(self, part: Source) -> None:
        """Keep the first row in which each column has a cell of each sort."""
        self._typed_commas |= part.conventions.typed_commas
        places = set()
        for column in self._columns:
            given = self._cells(part.frame, column.name)
            if column.kind == Kind.DATE:
                readings = read_dates(given, column.spelling)
            else:
                readings = read_numbers(given, column.spelling, part.conventions.has_semicolons)
            is_american, is_european = ~np.isnan(readings.american), ~np.isnan(readings.european)
            sorts = {
                "only American": is_american & ~is_european,
                "only European": is_european & ~is_american,
                "ambiguous": readings.is_ambiguous,
                "readable": is_american | is_european,
            }
            for sort, mask in sorts.items():
                if (column.name, sort) not in self._seen and mask.any():
                    self._seen.add((column.name, sort))
                    places.add(int(mask.argmax()))
        if places:
            self._rows.append(part.frame.iloc[sorted(places)].copy())

    def complete(self, parts: Iterable[Source]) -> None:
        for part in parts:
            self.add(part)
        self.is_complete = True

    def put_before(self, part: Source) -> Source:
        """Return the part with these rows before its own, unless its columns are numbers already."""
        typed_commas = self._typed_commas | dict(part.conventions.typed_commas)
        part = replace(part, conventions=replace(part.conventions, typed_commas=typed_commas))
        if not self._rows or all(cells.is_quantity(self._cells(part.frame, each.name)) for each in self._columns):
            return part
        return replace(part, frame=pd.concat([*self._rows, part.frame], ignore_index=True))

    def _cells(self, frame: pd.DataFrame, name: str) -> pd.Series:
        if not self._schema.has_names:
            return frame.iloc[:, self._schema.columns.index(name)]
        if name in frame.columns:
            return frame[name]
        return frame[same_name(name, frame.columns.difference(self._schema.columns))]


def _batches_of(
    model: Model, part: Source, evidence: _Evidence, warnings: dict[str, str]
) -> Iterator[tuple[Batch, Source]]:
    """Yield the batches of the part's own rows, and collect the warnings that reading them draws."""
    extended = evidence.put_before(part)
    batches = model.with_conventions(extended.conventions).batches(extended.frame)
    start = len(part.frame) - len(extended.frame)  # The rows of the evidence have negative positions.
    while True:
        with collected_warnings(passes_on=False) as collected:
            batch = next(batches, None)
        warnings |= collected
        if batch is None:
            return
        stop = start + len(batch)
        if stop > 0 or not len(extended.frame):
            own = batch.take(slice(-start, None)) if start < 0 else batch
            yield own, replace(part, frame=part.frame.iloc[max(start, 0) : stop])
        start = stop
