"""Target means and counts of all pairs and triples of columns, without a screen.

Among many-valued categories, signal is often spread over so many combinations that a screen would pass none of them.
The learner after it should see only part of the columns at a time, as LightGBM does with a low `colsample_bytree`.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.operators.generators.keys import Key, KeyKind, can_be_key, keys_of
from piper_automl.operators.generators.lookup import mixed
from piper_automl.operators.generators.pass_through import PassThrough
from piper_automl.operators.generators.target_means import TargetMeans
from piper_automl.operators.operator import CostEstimate, Fits, Job, Operator
from piper_automl.operators.ranges import Choice, Integer, Real
from piper_automl.tables.features import Block, Features, Kind

# A long table gets fewer combinations, so that the output takes at most 120 MB.
_MOST_CELLS = 30_000_000
# These two bound the time of choosing the combinations.
_MOST_KEYS = 20
_SAMPLE_ROWS = 30_000
# A combination with less than this many times the groups of one of its parts says nearly the same as that part.
_LEAST_GROWTH = 1.02
# With more groups than this share of the rows, hardly any rows meet.
_MOST_DISTINCT = 0.97
# Trees combine columns of so few categories by themselves.
_FEW_CATEGORIES = 20


def fit_all_combinations(job: Job) -> Fits:
    assert job.all_training
    features = job.all_training()
    columns_of_each = 1 + job.problem.statistics(np.zeros(1, int)).shape[1]
    width = min(job.parameters["columns"], _MOST_CELLS // len(features))
    tuples = sorted(islice(_tuples(features, job.parameters["longest"]), max(width // columns_of_each, 1)), key=len)
    return job.fit_each(lambda train: TargetMeans.of(tuples, train, job) if tuples else PassThrough())


def _tuples(features: Features, longest: int) -> Iterator[tuple[Key, ...]]:
    """Take one key after another, and yield its combinations with the earlier ones. No target is read."""
    keys = sorted(keys_of(features), key=lambda key: key.kind != KeyKind.CATEGORY or key.groups <= _FEW_CATEGORIES)
    sample = features.thinned_to(_SAMPLE_ROWS)
    # For each tuple that is worth extending, the hashes of the sample's rows and the number of their groups.
    found: dict[tuple[Key, ...], tuple[np.ndarray, int]] = {(): (np.zeros(1, np.uint64), 0)}
    for key in keys[:_MOST_KEYS]:
        own = key.hashes(sample)
        for earlier in sorted((each for each in found if len(each) < longest), key=len):
            whole = (*earlier, key)
            parts = [found.get(part) for part in combinations(whole, len(earlier))]
            if not all(parts):
                continue
            hashes = mixed(found[earlier][0], own)
            groups = len(pd.unique(hashes))
            if _LEAST_GROWTH * max(part[1] for part in parts if part) <= groups <= _MOST_DISTINCT * len(sample):
                found[whole] = hashes, groups
                yield whole


def _has_many_categories(block: Block) -> bool:
    return block.kind == Kind.TEXT or block.indicators > _FEW_CATEGORIES


def _cost(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    keys = min(sum(map(can_be_key, blocks)), _MOST_KEYS)
    columns_of_each = int(np.clip(outputs, 2, 7))
    possible = sum(math.comb(keys, length) for length in range(1, parameters["longest"] + 1))
    tuples = max(min(possible, parameters["columns"] // columns_of_each), 1)
    return CostEstimate(1.5e-7 * tuples, tuples * columns_of_each)


# `columns` bounds the width of the output, and `longest` the columns in one combination.
ALL_COMBINATIONS = Operator(
    "AllCombinations",
    "t",
    fit_all_combinations,
    {"smoothing": Real(0.5, 20, 1, log=True), "columns": Integer(40, 400, 260, log=True), "longest": Choice((3, 2))},
    needs=(_has_many_categories,),
    family="means",
    cost=_cost,
    is_generator=True,
    reads_target=True,
)
