"""Target means of the combinations of columns that explain a quick model's errors. AllCombinations takes them all."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations, islice
from typing import Any

import numpy as np

from piper_automl.operators.generators.keys import Key, KeyKind, can_be_key, keys_of
from piper_automl.operators.generators.lookup import mixed
from piper_automl.operators.generators.pass_through import PassThrough
from piper_automl.operators.generators.screen import CANDIDATES_PER_FEATURE, LEAST_GAIN, MOST_STATISTICS, Screen
from piper_automl.operators.generators.target_means import SMOOTHING, TargetMeans, groupings_to_probe
from piper_automl.operators.operator import CostEstimate, Fits, Job, Operator
from piper_automl.operators.ranges import Integer
from piper_automl.tables.features import Block, Kind

# These bound the number of combinations that are screened, and so the time.
_MOST_KEYS = 26
_MOST_PAIRS = 200
_KEYS_TO_PROBE = 7
# A number takes part in so many bins, which leaves each of its combinations enough rows.
_BINS = 12
# So many of the best tuples of each length are tried with one key more. Long ones find the rows of one person or thing.
_BEAM = 3
_LONGEST = 7
# Longer tuples are tried as long as the best one gains at least this share of what a shorter one did.
_LEAST_SHARE_OF_GAIN = 0.9


def fit_combinations(job: Job) -> Fits:
    folds = list(job.folds)
    keys = keys_of(max((train for train, _ in folds), key=len).features, _BINS)
    job = replace(job, folds=folds)
    if len(keys) < 2 or not Screen.can_judge(folds):
        return job.fit_each(lambda _: PassThrough())
    tuples = _screened(keys, Screen(folds, job.problem), job.parameters["most"])
    return job.fit_each(lambda train: TargetMeans.of(tuples, train, job))


def _screened(keys: list[Key], screen: Screen, most: int) -> list[tuple[Key, ...]]:
    """Search for the best tuples of keys, from pairs upwards."""
    keys = _most_promising(keys, screen)
    hashes = [np.concatenate([key.hashes(part) for part in screen.parts]) for key in keys]
    for alone in hashes:  # What one column explains is the work of TargetMeans.
        if screen.gain(alone) > LEAST_GAIN:
            screen.take(alone)

    def grouping(places: tuple[int, ...]) -> np.ndarray:
        return reduce(mixed, (hashes[place] for place in places))

    gains: dict[tuple[int, ...], float] = {}
    tried: list[tuple[int, ...]] = [*sorted(combinations(range(len(keys)), 2), key=sum)[:_MOST_PAIRS]]
    while tried and len(tried[0]) <= _LONGEST:
        best_before = max(gains.values(), default=0)
        gains |= {each: screen.gain(grouping(each)) for each in tried}
        beam = sorted(tried, key=lambda each: -gains[each])[:_BEAM]
        if gains[beam[0]] < max(LEAST_GAIN, _LEAST_SHARE_OF_GAIN * best_before):
            break
        longer = (tuple(sorted({*each, place})) for each in beam for place in range(len(keys)) if place not in each)
        tried = list(dict.fromkeys(longer))
    ranked = sorted(gains, key=lambda each: -gains[each])[: CANDIDATES_PER_FEATURE * most]
    chosen = screen.best([grouping(each) for each in ranked], [gains[each] for each in ranked], most)
    return [tuple(keys[place] for place in ranked[nth]) for nth in chosen]


def _most_promising(keys: list[Key], screen: Screen) -> list[Key]:
    """Categories come first, but take at most two thirds of the places. Otherwise the quick model's use decides."""
    starts = screen.parts[0].places(Kind.NUMBER, Kind.DATE, Kind.CATEGORY, Kind.TEXT)
    widths = {block.name: block.width for block in screen.parts[0].blocks}

    def promise(key: Key) -> tuple[bool, float]:
        return key.kind == KeyKind.CATEGORY, screen.importance[starts[key.column] :][: widths[key.column]].sum()

    keys = sorted(keys, key=promise, reverse=True)
    open_to_all = _MOST_KEYS * 2 // 3
    return [*keys[:open_to_all], *(key for key in keys[open_to_all:] if key.kind != KeyKind.CATEGORY)][:_MOST_KEYS]


def _probe(job: Job, screen: Screen) -> float:
    pairs = combinations(islice(groupings_to_probe(screen), _KEYS_TO_PROBE), 2)
    return screen.probe_of_groupings(mixed(*pair) for pair in pairs)


def _cost(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    return CostEstimate(1.5e-5 * min(outputs - 1, MOST_STATISTICS), parameters["most"] * min(outputs, 7) // 2)


COMBINATIONS = Operator(
    "Combinations",
    "t",
    fit_combinations,
    SMOOTHING | {"most": Integer(2, 24, 8, log=True)},
    needs=(can_be_key,),
    family="means",
    cost=_cost,
    is_generator=True,
    probe=_probe,
    reads_target=True,
)
