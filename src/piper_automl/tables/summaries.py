"""How each column's values are spread, without any row."""

import numpy as np

from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Kind
from piper_automl.tables.typed_codes import TypedCodes

# A hundred values give every percentile. A wide table gets fewer, so that its model file stays small.
_MOST_BLOCKS, _FEWEST_BLOCKS = 100, 30
_MOST_CELLS = 60_000
# The mean of fewer rows could give one of them away, and more rows hardly improve it.
_FEWEST_ROWS_IN_A_BLOCK, _MOST_ROWS_IN_A_BLOCK = 5, 20


def summarize(codes: np.ndarray | TypedCodes, encoder: Encoder) -> np.ndarray:
    """Sort each column of codes by itself, cut it into equal blocks, and return one value for each block.

    That is the block's middle value if it is a category, missing, or common in the block, and else the block's mean.
    """
    blocks = int(np.clip(len(codes) // _FEWEST_ROWS_IN_A_BLOCK, 1, _most_blocks(encoder)))
    size = min(len(codes) // blocks, _MOST_ROWS_IN_A_BLOCK)
    rows = np.sort(np.random.default_rng(0).choice(len(codes), blocks * size, replace=False))
    ordered = np.sort(codes[rows], axis=0)
    is_category = np.ones(codes.shape[1], bool)
    for column, start, stop in zip(encoder.columns, encoder.code_edges, encoder.code_edges[1:], strict=False):
        is_category[start : start + 1 if column.kind == Kind.TEXT else stop] = column.kind == Kind.CATEGORY
    by_block = ordered.reshape(blocks, size, -1)
    middles = by_block[:, size // 2]
    counts = (~np.isnan(by_block)).sum(axis=1)
    is_common = (by_block == middles[:, None]).sum(axis=1) > size / 2
    means = np.nansum(by_block, axis=1) / np.maximum(counts, 1)
    return np.where(is_category | is_common | np.isnan(middles), middles, means)


def rows_like(summary: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """Return synthetic rows of codes, whose columns are independent and spread as the summary says."""
    middles = (2 * np.arange(count) + 1) * len(summary) // (2 * count)
    return np.random.default_rng(seed).permuted(summary[middles], axis=0)


def rows_behind(summary: np.ndarray, encoder: Encoder, fitted_rows: int) -> int:
    """Return about how many of the fit's rows the summary was made from."""
    size = _MOST_ROWS_IN_A_BLOCK if len(summary) == _most_blocks(encoder) else _FEWEST_ROWS_IN_A_BLOCK
    return min(fitted_rows, size * len(summary))


def _most_blocks(encoder: Encoder) -> int:
    return int(np.clip(_MOST_CELLS // len(encoder.columns), _FEWEST_BLOCKS, _MOST_BLOCKS))
