"""Finding each column's rare values, which a small sample of rows would miss however much they matter."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np
import pandas as pd

from piper_automl.tables.columns import Column
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Kind
from piper_automl.tables.summaries import rows_like

# A value is rare if the sample of rows is expected to hold it fewer times than this.
_ENOUGH_IN_A_SAMPLE = 6
# A number with more values than this has ranges in their place: its middle, and tails of these shares of the rows.
_MOST_VALUES = 50
_TAILS = np.array([0.001, 0.01])
# A value that one synthetic row has then counts as much as one that the summary's 2,000 rows would just have missed.
_SYNTHETIC_ROWS = 2000
# This bounds the memory for a wide table.
_MOST_SYNTHETIC_CELLS = 4_000_000


@dataclass(frozen=True)
class RareValues:
    """`kinds` has an entry for each row and column: -1 for a usual value, and otherwise a number for each rare one."""

    kinds: np.ndarray

    @classmethod
    def among(cls, encoder: Encoder, codes: np.ndarray, cells: pd.DataFrame | None, sample_size: int) -> "RareValues":
        kinds = np.full((len(codes), len(encoder.columns)), -1, np.int32, order="F")
        for place, column in enumerate(encoder.columns):
            values = pd.factorize(_values_of(place, encoder, codes, cells), use_na_sentinel=False)[0]
            is_rare = np.bincount(values) * sample_size < _ENOUGH_IN_A_SAMPLE * len(values)
            # Where all rows are in the sample, nothing can be missed. Texts differ even if their common words do not.
            is_rare = (is_rare | (column.kind == Kind.TEXT)) & (len(codes) > sample_size)
            kinds[:, place] = np.where(is_rare[values], values, -1)
        return cls(kinds)

    def sample(self, most: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the rows and columns of up to `most` rare cells, and the share of the rows that each stands for.

        Every column gets its first cell before any gets a second, and so does every value within a column.
        """
        by_column = [self._in_turns(place, most) for place in range(self.kinds.shape[1])]
        turns = np.concatenate([np.arange(len(each)) for each in by_column])
        columns = np.repeat(np.arange(len(by_column)), list(map(len, by_column)))
        counts = np.bincount(columns[np.argsort(turns, kind="stable")[:most]], minlength=len(by_column))
        rows = [each[:count] for each, count in zip(by_column, counts, strict=True)]
        shares = [self._shares(place, each) for place, each in enumerate(rows)]
        return np.concatenate(rows), np.repeat(np.arange(len(rows)), counts), np.concatenate(shares)

    def orders_of(self, rows: np.ndarray, others: np.ndarray, places: np.ndarray) -> np.ndarray:
        """For pairs of a rare cell and another of its column, return how many orders of the two each stands for.

        A pair occurs both ways round. It is counted from its rarer value, which is the one that is sure to be drawn.
        """
        orders = np.empty(len(rows))
        for place in np.unique(places):
            kinds = self.kinds[:, place]
            is_own = places == place
            sizes = np.append(np.bincount(kinds[kinds >= 0]), len(kinds))
            orders[is_own] = 1 + np.sign(sizes[kinds[others[is_own]]] - sizes[kinds[rows[is_own]]])
        return orders

    def _in_turns(self, place: int, most: int) -> np.ndarray:
        """Order the rows with a rare value: one of each value, the commonest first, and then a second of each."""
        rows = np.random.default_rng(place).permutation(np.flatnonzero(self.kinds[:, place] >= 0))
        if not len(rows):
            return rows
        kinds = self.kinds[rows, place]
        turns = pd.Series(kinds).groupby(kinds).cumcount().to_numpy()
        return rows[np.lexsort((-np.bincount(kinds)[kinds], turns))[:most]]

    def _shares(self, place: int, rows: np.ndarray) -> np.ndarray:
        """The values that were drawn also stand for any that were not."""
        if not len(rows):
            return np.empty(0)
        kinds = self.kinds[:, place]
        sizes = np.bincount(kinds[kinds >= 0])
        drawn = kinds[rows]
        shares = sizes[drawn] / np.bincount(drawn)[drawn]
        return shares / shares.sum() * sizes.sum() / len(kinds)


def _values_of(place: int, encoder: Encoder, codes: np.ndarray, cells: pd.DataFrame | None) -> np.ndarray:
    """Return a number for each row, which rows that are alike in that column share."""
    column = encoder.columns[place]
    own = codes[:, slice(*encoder.code_edges[place : place + 2])]
    if column.kind == Kind.CATEGORY:
        return encoder.features(codes, cells).values(column.name)
    if column.kind == Kind.TEXT:  # Its rarest word, since the words are in order of frequency.
        return np.where(np.isnan(own[:, 0]), -1, ((own > 0) * np.arange(own.shape[1])).max(axis=1))
    numbers = own[:, 0]
    if len(pd.unique(numbers)) <= _MOST_VALUES:
        return numbers
    lows, highs = np.nanquantile(numbers, [_TAILS, 1 - _TAILS])
    ranges = (numbers[:, None] > highs).sum(axis=1) - (numbers[:, None] < lows).sum(axis=1)
    return np.where(np.isnan(numbers), np.nan, ranges)


def codes_with_rare_values(encoder: Encoder, summary: np.ndarray, most: int = _SYNTHETIC_ROWS) -> np.ndarray:
    """Draw rows like the summary's, among them one with each known value that the summary is too coarse to show."""
    count = int(np.clip(_MOST_SYNTHETIC_CELLS // summary.shape[1], len(summary), most))
    codes = rows_like(summary, count)
    random = np.random.default_rng(0)
    for column, start in zip(encoder.columns, encoder.code_edges, strict=False):
        own = summary[:, start : start + column.code_width]
        for row, (offset, value) in zip(cycle(random.permutation(count)), _unseen(column, own)):
            codes[row, start + offset] = value
    return codes


def _unseen(column: Column, summary: np.ndarray) -> Iterator[tuple[int, float]]:
    """Yield each value that the summary lacks, after the place of its code within the column."""
    first = summary[:, 0]
    if column.marks_gaps and not np.isnan(first).any():
        yield 0, np.nan
    if column.kind == Kind.CATEGORY:
        yield from ((0, float(code)) for code in np.setdiff1d(np.arange(len(column.levels)), first))
    elif column.kind == Kind.TEXT:
        yield from ((1 + int(word), 1.0) for word in np.flatnonzero(~summary[:, 1:].any(axis=0)))
    elif column.kind == Kind.NUMBER and len(present := np.unique(first[~np.isnan(first)])) <= 1:
        # It varied at fit, or it would have been left out. Most often it is a flag.
        ends = (column.range.low, column.range.high) if column.range else (column.fill + 1,)
        yield 0, max(ends, key=lambda end: abs(end - (present[0] if len(present) else column.fill)))
