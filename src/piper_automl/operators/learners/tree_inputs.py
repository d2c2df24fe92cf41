"""The columns that boosted trees split on: numbers with their missing values, and a code for every category."""

from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Self

import numpy as np

from piper_automl.operators.generators.lookup import Lookup
from piper_automl.operators.graph_features import GraphFeatures
from piper_automl.tables.features import Block, Features, Kind
from piper_automl.utils.stored_types import stored

# LightGBM gives no split to a category of fewer rows than its `cat_smooth`, so rarer ones can share one code.
FEWEST_ROWS_OF_A_CATEGORY = 20
# Every split sorts the categories, and stores a bit for each.
_MOST_RARE_CATEGORIES = 10_000
# From fewer rows than this, trees cannot learn where a missing value belongs, and the median is the better guess.
_FEWEST_MISSING = 10


@stored("tree inputs")
@dataclass(frozen=True)
class TreeInputs:
    """Takes the `kept` columns of the coded form, and puts into them what that form shows only in part.

    - Where one of the coded form's `marks` is set, the column at the same place in `marked` gets its `replacement`.
      That is NaN for a number, and a code of its own for a category.
    - The columns at `categories` hold codes. Those of `rare` come after the frequent categories and the missing one.
      For each such column it has the name, the place, the first code, and the hashes of its categories.
    """

    kept: np.ndarray
    marks: np.ndarray
    marked: np.ndarray
    replacements: np.ndarray
    categories: list[int]
    rare: list[tuple[str, int, int, Lookup]]

    @classmethod
    def of(cls, features: Features, sample: Features) -> Self:
        """The `sample` is the rows that the trees' bins are learned from."""
        kept: list[int] = []
        marks = []
        marked = []
        replacements = []
        categories = []
        rare = []
        for block, start in zip(features.blocks, _coded_starts(features.blocks), strict=False):
            place = len(kept)
            kept += range(start, start + block.coded_width)
            is_category = block.kind == Kind.CATEGORY
            if block.marks_missing and (is_category or sample.coded[:, kept[-1]].sum() >= _FEWEST_MISSING):
                marks.append(kept.pop())
                marked.append(place)
                replacements.append(block.indicators + 1 if is_category else np.nan)
            if is_category:
                categories.append(place)
                lookup = _rare_categories(features, block)
                if len(lookup):
                    rare.append((block.name, place, block.indicators + 2, lookup))
        return cls(
            np.array(kept), np.array(marks, int), np.array(marked, int), np.array(replacements), categories, rare
        )

    def matrix(self, features: Features) -> np.ndarray:
        coded = features.coded
        if not len(self.marks) and not self.rare:
            return coded
        matrix = coded[:, self.kept]
        matrix[:, self.marked] = np.where(coded[:, self.marks], self.replacements, matrix[:, self.marked])
        for name, place, first_code, lookup in self.rare:
            positions = lookup.positions(features.values(name).view(np.uint64))
            matrix[:, place] = np.where(positions < 0, matrix[:, place], first_code + positions)
        return matrix

    def directions(self, features: Features) -> np.ndarray:
        """Return the direction of each column of the `matrix`. A constrained block is the same in the coded form."""
        coded = (block.directions if block.direction else [0] * block.coded_width for block in features.blocks)
        return np.concatenate(list(coded))[self.kept]

    def onnx(self, features: GraphFeatures) -> Any:
        """Return the tensor of the `matrix`."""
        dense = features.dense
        parts = []
        for block, stop in zip(features.blocks, accumulate(block.width for block in features.blocks), strict=True):
            indicators, others = np.split(np.arange(stop - block.width, stop), [block.indicators])
            if block.kind == Kind.CATEGORY:
                parts.append(dense[:, indicators] @ np.arange(1.0, block.indicators + 1))
            if len(others):
                parts.append(dense[:, others])
        coded = np.hstack(parts) if self.categories else dense
        if not len(self.marks) and not self.rare:
            return coded
        # A graph cannot assign to columns, so the replaced ones are appended, and then chosen in their place.
        width = _coded_starts(features.blocks)[-1]
        chosen = self.kept.copy()
        if len(self.marks):
            replaced = np.where(coded[:, self.marks] > 0, self.replacements, coded[:, chosen[self.marked]])
            coded = np.hstack([coded, replaced])
            chosen[self.marked] = width + np.arange(len(self.marked))
        with_rare = []
        for nth, (name, place, first_code, lookup) in enumerate(self.rare):
            positions = lookup.positions(features.values(name))
            with_rare.append(np.where(positions < 0, coded[:, chosen[place]], (first_code + positions).cast(float)))
            chosen[place] = width + len(self.marked) + nth
        return np.hstack([coded, *with_rare])[:, chosen]


def _coded_starts(blocks: tuple[Block, ...]) -> list[int]:
    return list(accumulate((block.coded_width for block in blocks), initial=0))


def _rare_categories(features: Features, block: Block) -> Lookup:
    """Find those that have no indicator of their own, and yet enough rows for a split."""
    values = features.values(block.name)
    # The values of the others are their positions, or -1 for a missing one.
    hashes = values[(values < -1) | (values > block.indicators)].view(np.uint64)
    return Lookup.of_commonest(hashes, _MOST_RARE_CATEGORIES, FEWEST_ROWS_OF_A_CATEGORY)
