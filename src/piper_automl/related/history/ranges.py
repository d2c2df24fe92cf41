"""Sums, minima and maxima over many ranges of one array.

A difference of running sums would be quicker, but its rounding depends on all that comes before the range, and one
huge value would erase the small ones after it. Here a result depends only on the values in its range and on where the
range lies among the events of its key.
"""

import numpy as np

# A long range is split into its two ends and whole blocks of this size, whose results are reduced in the same way.
_BLOCK = 32
_LONGEST_DIRECT = 8 * _BLOCK


class Ranges:
    """The ranges from `starts` up to but without `stops`. They are quickest in ascending order.

    The array is divided into segments at `edges`, and each range lies within the segment that `segments` names.
    """

    def __init__(self, starts: np.ndarray, stops: np.ndarray, segments: np.ndarray, edges: np.ndarray) -> None:
        self.starts, self.stops = starts, stops
        self.counts = stops - starts
        self._long = long = np.flatnonzero(self.counts > _LONGEST_DIRECT)
        if not len(long):
            self._heads = _Slices(starts, stops)
            return
        origins = edges[segments[long]]
        first_blocks, end_blocks = -((origins - starts[long]) // _BLOCK), (stops[long] - origins) // _BLOCK
        head_stops = stops.copy()
        head_stops[long] = origins + first_blocks * _BLOCK
        self._heads = _Slices(starts, head_stops)
        self._tails = _Slices(origins + end_blocks * _BLOCK, stops[long])

        sizes = np.diff(edges) // _BLOCK * (np.bincount(segments[long], minlength=len(edges) - 1) > 0)
        block_edges = np.append(0, np.cumsum(sizes))
        block_starts = np.repeat(edges[:-1] - block_edges[:-1] * _BLOCK, sizes) + np.arange(block_edges[-1]) * _BLOCK
        self._blocks = _Slices(block_starts, block_starts + _BLOCK)
        offsets = block_edges[segments[long]]
        self._middles = Ranges(offsets + first_blocks, offsets + end_blocks, segments[long], block_edges)

    def sums(self, values: np.ndarray) -> np.ndarray:
        return self.reduced(np.add, values, 0)

    def reduced(self, operation: np.ufunc, values: np.ndarray, neutral: float) -> np.ndarray:
        """`neutral` is the result for an empty range, and must leave any other result as it is."""
        results = self._heads.reduced(operation, values, neutral)
        if len(self._long):
            middles = self._middles.reduced(operation, self._blocks.reduced(operation, values, neutral), neutral)
            tails = self._tails.reduced(operation, values, neutral)
            results[self._long] = operation(operation(results[self._long], middles), tails)
        return results


class _Slices:
    """Short ranges, in the form that `reduceat` takes."""

    def __init__(self, starts: np.ndarray, stops: np.ndarray) -> None:
        self._size = len(starts)
        self._filled = np.flatnonzero(stops > starts)
        self._bounds = np.column_stack([starts[self._filled], stops[self._filled]]).ravel()
        self._end = self._bounds.max(initial=0)
        # `reduceat` accepts no bound at the array's end, so the ranges that reach furthest are reduced apart.
        is_furthest = self._bounds[1::2] == self._end
        self._furthest = self._filled[is_furthest]
        self._tail_start = starts[self._furthest].min(initial=self._end)
        self._tail_bounds = self._bounds[np.repeat(is_furthest, 2)] - self._tail_start
        self._filled, self._bounds = self._filled[~is_furthest], self._bounds[np.repeat(~is_furthest, 2)]

    def reduced(self, operation: np.ufunc, values: np.ndarray, neutral: float) -> np.ndarray:
        results = np.full(self._size, neutral, float)
        if len(self._filled):
            results[self._filled] = operation.reduceat(values[: self._end], self._bounds)[::2]
        tail = np.append(values[self._tail_start : self._end], neutral)
        results[self._furthest] = operation.reduceat(tail, self._tail_bounds)[::2]
        return results
