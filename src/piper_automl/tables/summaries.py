"""How each column's values are spread, without any row."""

import numpy as np

from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Kind

_MOST_BLOCKS, _FEWEST_BLOCKS, _MOST_CELLS = 100, 30, 60_000
_FEWEST_ROWS_IN_A_BLOCK, _MOST_ROWS_IN_A_BLOCK = 5, 20


def summarize(codes: np.ndarray, encoder: Encoder) -> np.ndarray:
    """Each column of codes by itself, sorted and cut into equal blocks, with one value for each block.

    That is the block's middle value if it is a level, a gap or a number that several rows have, and else their mean.
    """
    blocks = int(np.clip(len(codes) // _FEWEST_ROWS_IN_A_BLOCK, 1, _most_blocks(encoder)))
    size = min(len(codes) // blocks, _MOST_ROWS_IN_A_BLOCK)
    rows = np.sort(np.random.default_rng(0).choice(len(codes), blocks * size, replace=False))
    ordered = np.sort(codes[rows], axis=0)
    is_level = np.ones(codes.shape[1], bool)
    for column, start, stop in zip(encoder.columns, encoder.code_edges, encoder.code_edges[1:], strict=False):
        is_level[start : start + 1 if column.kind == Kind.TEXT else stop] = column.kind == Kind.CATEGORY
    by_block = ordered.reshape(blocks, size, -1)
    middles, counts = by_block[:, size // 2], (~np.isnan(by_block)).sum(axis=1)
    is_common = (by_block == middles[:, None]).sum(axis=1) > size / 2
    means = np.nansum(by_block, axis=1) / np.maximum(counts, 1)
    return np.where(is_level | is_common | np.isnan(middles), middles, means)


def rows_like(summary: np.ndarray, count: int, seed: int = 0) -> np.ndarray:
    """Made-up rows of codes, whose columns are spread as the summary says and know nothing of each other."""
    middles = (2 * np.arange(count) + 1) * len(summary) // (2 * count)
    return np.random.default_rng(seed).permuted(summary[middles], axis=0)


def rows_behind(summary: np.ndarray, encoder: Encoder, fitted_rows: int) -> int:
    """About how many of the fit's rows the summary was made from."""
    size = _MOST_ROWS_IN_A_BLOCK if len(summary) == _most_blocks(encoder) else _FEWEST_ROWS_IN_A_BLOCK
    return min(fitted_rows, size * len(summary))


def _most_blocks(encoder: Encoder) -> int:
    return int(np.clip(_MOST_CELLS // len(encoder.columns), _FEWEST_BLOCKS, _MOST_BLOCKS))
