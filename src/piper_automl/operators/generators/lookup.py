"""Tables that are looked up by hash, which holds neither a level nor a word as it was written."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.utils.stored_types import stored

_ODD_NUMBER = np.uint64(0x9E3779B97F4A7C15)
_FEW_HASHES = 500


@stored("lookup")
@dataclass(frozen=True)
class Lookup:
    hashes: np.ndarray

    @classmethod
    def of_commonest(cls, hashes: np.ndarray, most: int, least_count: int = 2) -> "Lookup":
        """What occurs once teaches nothing, and would give its row away."""
        positions, distinct = pd.factorize(hashes.ravel())
        counts = np.bincount(positions, minlength=len(distinct))
        commonest = np.argsort(-counts, kind="stable")[:most]
        return cls(distinct[commonest[counts[commonest] >= least_count]])

    def __len__(self) -> int:
        return len(self.hashes)

    def positions(self, hashes: np.ndarray) -> np.ndarray:
        """-1 for one that it does not know."""
        if hashes.size > _FEW_HASHES or not len(self):
            return self._index.get_indexer(hashes.ravel()).reshape(hashes.shape)
        order, ordered = self._sorted
        places = np.minimum(ordered.searchsorted(hashes), len(order) - 1)
        return np.where(ordered[places] == hashes, order[places], -1)

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        """For a few hashes, a search is over before pandas has begun."""
        return (order := np.argsort(self.hashes)), self.hashes[order]

    @cached_property
    def _index(self) -> pd.Index:
        index = pd.Index(self.hashes)
        index.get_indexer(self.hashes[:1])  # It builds its table now, and not in two threads at once.
        return index

    def __getstate__(self) -> dict[str, Any]:
        return {"hashes": self.hashes}


def hashed(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's last step, which is also pandas' hash of 64 bits."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def mixed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One hash for each pair of hashes."""
    return (first ^ (first >> np.uint64(29))) * _ODD_NUMBER + second
