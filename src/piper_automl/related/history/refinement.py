"""Finding the best of many thousands of possible columns, while computing only some hundreds.

1. Every field of every source gets a few candidates, and a boosted model ranks them.
2. The fields that matter get many more. So do the values of categories that explain that model's errors.
3. A second model ranks the new candidates together with the best of the first.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest

import numpy as np

from piper_automl.related.history.candidates import Candidates
from piper_automl.related.history.features import ALL, Condition, Feature, Field, Source, Window
from piper_automl.related.history.pool import Pool
from piper_automl.related.history.ranking import Target, rank
from piper_automl.related.history.sources import narrower_sources
from piper_automl.related.history.value_screen import scored_values
from piper_automl.utils.deadline import Deadline

# Each step takes at most this share of the time that is left when it begins.
_SHARE_FOR_FIRST_CANDIDATES = 0.3
_SHARE_FOR_FIRST_RANKING = 0.3
_SHARE_FOR_VALUES = 0.3
_SHARE_FOR_MORE_CANDIDATES = 0.55
# Matching a log on one more column cannot be interrupted, and takes about this long for each of its events.
_SECONDS_TO_MATCH_AN_EVENT = 3e-7

_KEPT_FROM_FIRST_RANKING = 200
_FIELDS_IN_DEPTH, _FIELDS_WITH_THRESHOLDS = 12, 5
_CONDITIONS, _CONDITIONS_OF_A_FIELD, _CONDITIONS_IN_DEPTH = 30, 12, 4
_SHARE_OF_GAIN_TO_KEEP = 0.995
# A text becomes hundreds of features, which slow down every trial.
_MOST_TEXTS, _LEAST_GAIN_OF_A_TEXT = 2, 0.02

# The fields of the sources, the most useful first.
_Fields = list[tuple[Source, Field]]


def first_candidates(sources: Iterable[Candidates]) -> Iterator[Feature]:
    """Numbers come before categories, and the sources take turns, in case time runs out."""

    def groups(each: Candidates) -> Iterator[Iterator[Feature]]:
        yield each.of_timing()
        yield from map(each.first_of, sorted(each.fields, key=lambda field: field.kind != "number"))

    return _in_turns([groups(each) for each in sources])


@dataclass(frozen=True)
class Refinement:
    """`given` are the columns that the model has anyway, so that a candidate is judged by what it adds to them."""

    pool: Pool
    given: list[np.ndarray]
    target: Target
    deadline: Deadline
    threads: int
    seed: int

    def best_features(self) -> list[Feature]:
        """Return the candidates that are worth keeping, the best first."""
        self._add_first_candidates(self._step(_SHARE_FOR_FIRST_CANDIDATES))
        if not self.pool.columns:
            return []
        gains, gradients = self._ranked(self._step(_SHARE_FOR_FIRST_RANKING))
        if self.deadline.remaining > 0:
            self.pool.keep(islice(gains, _KEPT_FROM_FIRST_RANKING))
            fields = _fields_by_gain(gains)
            conditions = self._conditions(gradients, fields, self._step(_SHARE_FOR_VALUES))
            more = _in_turns([self._meeting(conditions, fields), self._in_depth(fields)])
            self.pool.add(more, self._step(_SHARE_FOR_MORE_CANDIDATES))
            gains, _ = self._ranked(self.deadline)
        return _worth_keeping(gains)

    def _step(self, share: float) -> Deadline:
        return self.deadline.within(share * self.deadline.remaining)

    def _add_first_candidates(self, deadline: Deadline) -> None:
        pool = self.pool
        pool.add(first_candidates(pool.sources.values()), deadline)
        for source in narrower_sources(pool.database, list(pool.sources)):
            if deadline.remaining > _SECONDS_TO_MATCH_AN_EVENT * len(pool.database.tables[source.table]):
                each = pool.open(source)
                pool.add(chain(each.essential(), first_candidates([each])), deadline)

    def _ranked(self, deadline: Deadline) -> tuple[dict[Feature, float], np.ndarray]:
        ranking = rank([*self.pool.columns.values(), *self.given], self.target, deadline, self.threads, self.seed)
        gains = zip(self.pool.columns, ranking.gains.tolist(), strict=False)
        return dict(sorted(gains, key=lambda each: -each[1])), ranking.gradients

    def _in_depth(self, fields: _Fields) -> Iterator[Iterator[Feature]]:
        for place, (source, field) in enumerate(fields[:_FIELDS_IN_DEPTH]):
            each, numbers = self.pool.sources[source], _numbers_of(source, fields)
            yield each.more_of(field)
            if field.kind == "number" and place < _FIELDS_WITH_THRESHOLDS:
                yield each.beyond_thresholds(field)
            if field in numbers[:1]:
                yield chain(each.picked_by(field), each.of_pairs(numbers[:3]))

    def _conditions(self, gradients: np.ndarray, fields: _Fields, deadline: Deadline) -> list[tuple[Source, Condition]]:
        """Each value is counted over all of the past, and then summed and counted in a recent window."""
        sources = {source: each for source, each in self.pool.sources.items() if not source.same}
        ways: list[tuple[Candidates, Window, Field | None]] = [
            *((each, ALL, None) for each in sources.values()),
            *(
                (each, each.pace.medium, one)
                for source, each in sources.items()
                for one in _numbers_of(source, fields)[:1]
            ),
            *((each, each.pace.medium, None) for each in sources.values()),
        ]
        scores: dict[tuple[Source, Condition], float] = defaultdict(float)
        for each, window, amount in dict.fromkeys(ways):
            for field in each.categories():
                if deadline.remaining <= 0:
                    break
                found = scored_values(each.events, field, window, amount, gradients)
                for condition, score in islice(found.items(), _CONDITIONS_OF_A_FIELD):
                    key = (each.events.source, condition)
                    scores[key] = max(scores[key], score)
        return sorted(scores, key=lambda key: -scores[key])[:_CONDITIONS]

    def _meeting(self, conditions: list[tuple[Source, Condition]], fields: _Fields) -> Iterator[Iterator[Feature]]:
        for place, (source, condition) in enumerate(conditions):
            numbers = _numbers_of(source, fields)[:2]
            yield self.pool.sources[source].meeting(condition, numbers, in_depth=place < _CONDITIONS_IN_DEPTH)


def _in_turns(lists: Iterable[Iterable[Iterator[Feature]]]) -> Iterator[Feature]:
    """Take one group of features from each list in turn."""
    return (feature for turn in zip_longest(*lists) for group in turn for feature in group or ())


def _fields_by_gain(gains: dict[Feature, float]) -> _Fields:
    totals: dict[tuple[Source, Field], float] = defaultdict(float)
    for feature, gain in gains.items():
        if feature.source and feature.field:
            totals[feature.source, feature.field] += gain
    return sorted(totals, key=lambda key: -totals[key])


def _numbers_of(source: Source, fields: _Fields) -> list[Field]:
    return [field for owner, field in fields if owner == source and field.kind == "number"]


def _worth_keeping(gains: dict[Feature, float]) -> list[Feature]:
    texts = [feature for feature, gain in gains.items() if feature.is_text and gain >= _LEAST_GAIN_OF_A_TEXT]
    gains = {feature: gain for feature, gain in gains.items() if not feature.is_text or feature in texts[:_MOST_TEXTS]}
    totals = np.cumsum([0, *gains.values()])
    return list(gains)[: np.searchsorted(totals, _SHARE_OF_GAIN_TO_KEEP * totals[-1])]
