"""Tables that are looked up by hash, so that a model holds neither a category nor a word as it was written."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.operators.fitted import OmitsCaches
from piper_automl.utils.onnx_graph.tensor import Tensor
from piper_automl.utils.stored_types import stored


@stored("lookup")
@dataclass(frozen=True)
class Lookup(OmitsCaches):
    hashes: np.ndarray

    @classmethod
    def of_commonest(cls, hashes: np.ndarray, most: int, least_count: int = 2) -> "Lookup":
        """A hash that occurs only once teaches nothing, and would give its row away."""
        return cls.with_positions(hashes, most, least_count)[0]

    @classmethod
    def with_positions(cls, hashes: np.ndarray, most: int, least_count: int = 2) -> tuple["Lookup", np.ndarray]:
        """Return the lookup of the commonest hashes, and the `positions` of all these hashes in it."""
        codes, distinct = pd.factorize(hashes.ravel())
        counts = np.bincount(codes, minlength=len(distinct))
        commonest = np.argsort(-counts, kind="stable")[:most]
        kept = commonest[counts[commonest] >= least_count]
        positions = np.full(len(distinct), -1)
        positions[kept] = np.arange(len(kept))
        return cls(distinct[kept]), positions[codes].reshape(hashes.shape)

    def __len__(self) -> int:
        return len(self.hashes)

    def positions(self, hashes: Any) -> Any:
        """Find an array or a tensor of hashes. An unknown one gets the position -1."""
        if isinstance(hashes, Tensor):
            # ONNX has no empty attribute, so an empty table gets one key, which stands for nothing.
            keys = self.hashes.view(np.int64).tolist() or [0]
            values = list(range(len(self))) or [-1]
            return hashes.apply("LabelEncoder", keys_int64s=keys, values_int64s=values, default_int64=-1)
        return self._index.get_indexer(hashes.ravel()).reshape(hashes.shape)

    @cached_property
    def _index(self) -> pd.Index:
        index = pd.Index(self.hashes)
        index.get_indexer(self.hashes[:1])  # It builds its table now, and not in two threads at once.
        return index


def hashed(bits: Any) -> Any:
    """The last step of SplitMix64, which is also pandas' hash of 64 bits."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def mixed(first: Any, second: Any) -> Any:
    """One hash for each pair of hashes. The factor is the usual odd one, from the golden ratio."""
    return (first ^ (first >> np.uint64(29))) * np.uint64(0x9E3779B97F4A7C15) + second
