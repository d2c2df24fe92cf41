"""A memory of all the categories that a column had at fit, which names none of them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.tables import cells

# With so few bits, over a quarter of all other names also find their bit set. A match therefore does not show that a
# person was in the data, while the share of many rows that match can still be measured.
_BITS_FOR_A_CATEGORY = 3


@dataclass(frozen=True)
class SeenCategories:
    """Each category that several rows had sets one of the `bits`, which are written in hexadecimal.

    `expected_new` is the share of fresh rows of the same kind that will have none of these categories.
    """

    bits: str
    expected_new: float

    @classmethod
    def of(cls, counts: Mapping[str, int], rows: int) -> "SeenCategories | None":
        repeated = [text for text, count in counts.items() if count > 1]
        if not repeated:
            return None
        bits = np.zeros(8 * (1 + _BITS_FOR_A_CATEGORY * len(repeated) // 8), bool)
        bits[_hashes(repeated) % len(bits)] = True
        # Good and Turing's estimate: had one of these rows been left out, its category would not have been repeated.
        expected_new = sum(count for count in counts.values() if count <= 2) / rows
        return cls(np.packbits(bits).tobytes().hex(), expected_new)

    @classmethod
    def from_data(cls, data: dict[str, Any] | None) -> "SeenCategories | None":
        return cls(**data) if data else None

    @property
    def chance_to_notice(self) -> float:
        """The probability that a new category finds its bit unset."""
        return 1 - float(self._bits.mean())

    def is_surely_new(self, column: pd.Series) -> np.ndarray:
        distinct = cells.DistinctTexts.of(column)
        return distinct.spread(~self._bits[_hashes(distinct.texts.tolist()) % len(self._bits)], False)

    @cached_property
    def _bits(self) -> np.ndarray:
        return np.unpackbits(np.frombuffer(bytes.fromhex(self.bits), np.uint8)).astype(bool)


def _hashes(texts: Collection[str]) -> np.ndarray:
    """All spellings of a category have one hash."""
    return pd.util.hash_array(np.array([str(cells.category_key(text)) for text in texts], object), categorize=False)
