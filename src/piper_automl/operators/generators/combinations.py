"""Target means of the combinations of columns that explain a quick model's errors. Unscreened, they do harm."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations
from typing import Any

import numpy as np

from piper_automl.operators.generators.keys import Key, can_be_key, keys_of
from piper_automl.operators.generators.lookup import mixed
from piper_automl.operators.generators.nothing import NothingMade
from piper_automl.operators.generators.screen import LEAST_GAIN, Screen
from piper_automl.operators.generators.target_means import SMOOTHING, TargetMeans
from piper_automl.operators.operator import CostEstimate, Fits, Job, Operator
from piper_automl.operators.ranges import Integer
from piper_automl.tables.features import Block

_MOST_KEYS, _MOST_PAIRS, _BINS = 26, 200, 12
# So many of the best tuples of each length are tried with one key more. Long ones find the rows of one person or thing.
_BEAM, _LONGEST = 3, 7


def fit_combinations(job: Job) -> Fits:
    folds = list(job.folds)
    keys = keys_of(max((train for train, _ in folds), key=len).features, _BINS)
    can_screen = len(keys) > 1 and Screen.can_judge(folds)
    tuples = _screened(keys, Screen(folds, job.problem), int(job.parameters["most"])) if can_screen else []
    return replace(job, folds=folds).fit_each(
        lambda train: TargetMeans.of(tuples, train, job) if tuples else NothingMade()
    )


def _screened(keys: list[Key], screen: Screen, most: int) -> list[tuple[Key, ...]]:
    starts = screen.parts[0].places("number", "moment", "category", "text")
    widths = {block.name: block.width for block in screen.parts[0].blocks}

    def promise(key: Key) -> tuple[bool, float]:
        return key.kind == "level", screen.importance[starts[key.column] :][: widths[key.column]].sum()

    keys = sorted(keys, key=promise, reverse=True)
    keys = [*keys[: _MOST_KEYS * 2 // 3], *(key for key in keys[_MOST_KEYS * 2 // 3 :] if key.kind != "level")]
    keys = keys[:_MOST_KEYS]
    hashes = [np.concatenate([key.hashes(part) for part in screen.parts]) for key in keys]
    for alone in hashes:  # What one column explains is the work of TargetMeans.
        if screen.gain(alone) > LEAST_GAIN:
            screen.take(alone)

    def cells(places: tuple[int, ...]) -> np.ndarray:
        return reduce(mixed, (hashes[place] for place in places))

    gains: dict[tuple[int, ...], float] = {}
    tried: list[tuple[int, ...]] = [*sorted(combinations(range(len(keys)), 2), key=sum)[:_MOST_PAIRS]]
    while tried and len(tried[0]) <= _LONGEST:
        best_before = max(gains.values(), default=0)
        gains |= {each: screen.gain(cells(each)) for each in tried}
        beam = sorted(tried, key=lambda each: -gains[each])[:_BEAM]
        if gains[beam[0]] < max(LEAST_GAIN, 0.9 * best_before):
            break
        longer = (tuple(sorted({*each, place})) for each in beam for place in range(len(keys)) if place not in each)
        tried = list(dict.fromkeys(longer))
    ranked = sorted(gains, key=lambda each: -gains[each])[: 8 * most]
    chosen = screen.best([cells(each) for each in ranked], [gains[each] for each in ranked], most)
    return [tuple(keys[place] for place in ranked[nth]) for nth in chosen]


def _forecast(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    statistics = min(outputs - 1, 3)
    return CostEstimate(1.5e-5 * statistics, parameters["most"] * min(outputs, 7) // 2)


COMBINATIONS = Operator(
    "Combinations",
    "t",
    fit_combinations,
    SMOOTHING | {"most": Integer(2, 24, 8, log=True)},
    needs=(can_be_key,),
    makes=True,
    family="means",
    reads_target=True,
    forecast=_forecast,
)
