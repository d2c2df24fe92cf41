"""Choosing a model's generated columns within its time budget and memory limit.

1. Every field of every source gets a few candidates, on a sample of the rows, and a boosted model ranks them.
2. The fields that matter get many more. So do the values of categories that explain that model's errors.
3. A second model ranks the candidates again, and the best are computed for all rows.

This reads the target, so it uses only rows that are never validated on.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from typing import TypeVar

import numpy as np
import pandas as pd

from piper_automl.related.history.candidates import Candidates
from piper_automl.related.history.database import Database
from piper_automl.related.history.events import Events
from piper_automl.related.history.features import Feature, Field, Source
from piper_automl.related.history.names import names_of
from piper_automl.related.history.pool import FOLDS, Pool, is_text
from piper_automl.related.history.ranking import Ranking, Target, held_out_means, rank
from piper_automl.related.history.recipe import HistoryRecipe
from piper_automl.related.history.sources import looked_up_features, narrower_sources, sources_in
from piper_automl.related.history.statistics import looked_up_values
from piper_automl.related.history.value_screen import ScoredCondition, scored_values
from piper_automl.related.history.values import nanoseconds
from piper_automl.tables import cells
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.timeline import cuts_in_time

__all__ = ["Allowance", "Chosen", "Target", "choose_columns", "rows_to_choose_on"]

_Item = TypeVar("_Item")

_SHARE_OF_ROWS = 0.5
_FEWEST_ROWS = 60
_MOST_ROWS = 25_000
_ROWS_A_SECOND = 2500
_MOST_EVENTS = 2_000_000
_SHARE_FOR_CHOOSING = 0.22
_SHARE_FOR_ALL_ROWS = 0.15
_MOST_COLUMNS = 80
_MOST_CANDIDATES = 1500
_KEPT_AFTER_FIRST = 150
_FIELDS_IN_DEPTH = 12
_FIELDS_WITH_THRESHOLDS = 5
_CONDITIONS = 24
_CONDITIONS_IN_DEPTH = 4
_LEAST_SCORE = 8
_SHARE_OF_GAIN = 0.99
_MOST_TEXTS, _LEAST_GAIN_OF_A_TEXT = 2, 0.02


@dataclass(frozen=True)
class Allowance:
    """The deadline and the memory limit of the whole fit, of which the choice takes a share."""

    deadline: Deadline
    memory_bytes: int
    threads: int


@dataclass(frozen=True)
class Chosen:
    """The recipe, its columns for all rows, and the rows whose target was read in choosing them."""

    recipe: HistoryRecipe
    columns: pd.DataFrame
    seen: np.ndarray


def rows_to_choose_on(
    available: np.ndarray, times: np.ndarray | None, groups: np.ndarray | None, seed: int
) -> np.ndarray:
    """Return the earliest of the available rows, or some of their groups, or a random part of them.

    `times` and `groups` have an entry for every row of the table.
    """
    if times is not None:
        in_order = available[np.argsort(times[available], kind="stable")]
        ticks = pd.factorize(times[in_order])[0]
        return np.sort(in_order[: cuts_in_time(ticks, np.array([_SHARE_OF_ROWS])).max(initial=0)])
    units, distinct = pd.factorize(available if groups is None else groups[available])
    is_chosen = np.random.default_rng(seed).permutation(len(distinct)) < int(_SHARE_OF_ROWS * len(distinct))
    return np.sort(available[is_chosen[units]])


def choose_columns(database: Database, target: Target, rows: np.ndarray, allowance: Allowance, seed: int) -> Chosen:
    """Only the targets of `rows` are read. Where they are too few to choose by, the usual columns are taken."""
    deadline = allowance.deadline
    time_for_all_rows = _SHARE_FOR_ALL_ROWS * deadline.remaining
    choosing = deadline.within(_SHARE_FOR_CHOOSING * deadline.remaining)
    rows = rows if target.weights is None else rows[target.weights[rows] > 0]
    can_choose = len(rows) >= _FEWEST_ROWS and bool(np.ptp(target.truth[rows]))
    sources = sources_in(database)
    sample = _sample(database, sources, target if can_choose else None, rows, choosing, seed)
    looked_up = looked_up_features(database, np.arange(0, len(database), 1 + len(database) // _MOST_ROWS))
    can_choose = can_choose and bool(sources) and bool(np.ptp(target.truth[sample]))

    most_candidates = min(_MOST_CANDIDATES, allowance.memory_bytes // (40 * len(sample)))
    outcomes = target.take(sample).outcomes if can_choose else None
    pool = Pool({}, None if database.times is None else database.times[sample], outcomes, most_candidates)
    for source in sources:
        pool.sources[source] = Candidates(Events.of(database, source, sample))
    essential = [feature for each in pool.sources.values() for feature in each.essential()]
    pool.add(essential, Deadline(None))
    if outcomes is not None:
        given = _given_columns(database, looked_up, sample, outcomes)
        ranked = _Search(database, pool, given, target.take(sample), choosing, allowance.threads, seed).ranked()
    else:
        pool.add(_first_candidates(pool.sources.values()), choosing)
        ranked = list(pool.columns)

    most = min(_MOST_COLUMNS, allowance.memory_bytes // (80 * len(database)))
    affordable = _affordable(ranked, pool, database, len(sample), time_for_all_rows)
    features = tuple(dict.fromkeys((*looked_up, *essential, *islice(affordable, most))))
    del pool, affordable
    recipe = HistoryRecipe(features, names_of(features, database))
    return Chosen(recipe, recipe.compute(database), rows if can_choose else rows[:0])


def _sample(
    database: Database, sources: list[Source], target: Target | None, rows: np.ndarray, deadline: Deadline, seed: int
) -> np.ndarray:
    random = np.random.default_rng(seed)
    order = random.permutation(rows if target else len(database))
    if target and target.classes:
        # The rows of a rare class say the most, so each class gives its rows in turn.
        turns = pd.Series(order).groupby(target.truth[order]).cumcount()
        order = order[np.argsort(turns.to_numpy(), kind="stable")]
    size = int(min(len(order), _MOST_ROWS, max(_ROWS_A_SECOND * deadline.remaining, 1000)))
    for source in sources:
        matches = database.matches(source)
        sizes = np.bincount(matches.events, minlength=matches.size)
        sizes[0] = 0
        keys = pd.Series(matches.rows[order[:size]])
        totals = np.cumsum(sizes[keys] * ~keys.duplicated().to_numpy())
        size = min(size, max(int(np.searchsorted(totals, _MOST_EVENTS, "right")), 3000))
    return np.sort(order[:size])


def _given_columns(
    database: Database, looked_up: list[Feature], sample: np.ndarray, outcomes: np.ndarray
) -> list[np.ndarray]:
    """The columns that the model has anyway. A candidate is judged by what it adds to them."""
    keys = {name for link in database.links if link.parent is None for name in link.parent_on}
    own = (column.iloc[sample] for name, column in database.frame.items() if name not in keys)
    columns = []
    for column in chain(own, (looked_up_values(database, feature, sample) for feature in looked_up)):
        if column.dtype.kind == "M":
            columns.append(nanoseconds(column, 0) / 1e9)
        elif cells.is_quantity(column):
            columns.append(cells.as_numbers(column)[0])
        elif not cells.is_binary(column):
            columns.append(
                held_out_means(column, outcomes, np.arange(len(sample)) * FOLDS // len(sample), by_word=False)
            )
    return columns


def _in_turns(lists: Iterable[Iterable[_Item]]) -> Iterator[_Item]:
    return (item for turn in zip_longest(*lists) for item in turn if item is not None)


def _first_candidates(sources: Iterable[Candidates]) -> Iterator[Feature]:
    """Numbers come before categories, and the sources take turns, in case time runs out."""

    def groups(each: Candidates) -> Iterator[Iterator[Feature]]:
        yield each.of_timing()
        yield from map(each.first_of, sorted(each.fields, key=lambda field: field.kind != "number"))

    return chain.from_iterable(_in_turns(map(groups, list(sources))))


@dataclass(frozen=True)
class _Search:
    database: Database
    pool: Pool
    given: list[np.ndarray]
    target: Target
    deadline: Deadline
    threads: int
    seed: int

    def ranked(self) -> list[Feature]:
        pool = self.pool
        step = self._step(0.25)
        pool.add(_first_candidates(pool.sources.values()), step)
        for source in narrower_sources(self.database, list(pool.sources)):
            if step.remaining > 0:
                rows = next(iter(pool.sources.values())).events.rows
                pool.sources[source] = each = Candidates(Events.of(self.database, source, rows))
                pool.add(chain(each.essential(), _first_candidates([each])), step)
        gains, ranking = self._rank(0.3)
        if self.deadline.remaining <= 0:
            return _best(gains)
        pool.keep(list(gains)[:_KEPT_AFTER_FIRST])
        fields = _gains_of_fields(gains)
        conditions = self._conditions(ranking, self._step(0.3))
        pool.add(
            chain.from_iterable(_in_turns([self._of_conditions(conditions, fields), self._more(fields)])),
            self._step(0.5),
        )
        gains, _ = self._rank(1)
        return _best(gains)

    def _step(self, share: float) -> Deadline:
        return self.deadline.within(share * self.deadline.remaining)

    def _rank(self, share: float) -> tuple[dict[Feature, float], Ranking]:
        columns = [*self.pool.columns.values(), *self.given]
        ranking = rank(columns, self.target, self._step(share), self.threads, self.seed)
        gains = zip(self.pool.columns, ranking.gains.tolist(), strict=False)
        return dict(sorted(gains, key=lambda each: -each[1])), ranking

    def _more(self, fields: list[tuple[Source, Field]]) -> Iterator[Iterator[Feature]]:
        for place, (source, field) in enumerate(fields[:_FIELDS_IN_DEPTH]):
            each = self.pool.sources[source]
            is_first_number = field.kind == "number" and [field] == _numbers_of(source, fields)[:1]
            yield chain(each.more_of(field), each.picked_by(field) if is_first_number else ())
            if field.kind == "number" and place < _FIELDS_WITH_THRESHOLDS:
                yield each.beyond_thresholds(field)

    def _conditions(self, ranking: Ranking, deadline: Deadline) -> list[tuple[Source, ScoredCondition]]:
        found = []
        for source, each in self.pool.sources.items():
            if source.same:
                continue
            for field in each.categories():
                if deadline.remaining <= 0:
                    continue
                scored = scored_values(each.events, field, each.pace.few[-1], ranking.gradients, _LEAST_SCORE)
                found += [(source, one) for one in scored[: _CONDITIONS // 2]]
        return sorted(found, key=lambda each: -each[1].score)[:_CONDITIONS]

    def _of_conditions(
        self, conditions: list[tuple[Source, ScoredCondition]], fields: list[tuple[Source, Field]]
    ) -> Iterator[Iterator[Feature]]:
        for place, (source, scored) in enumerate(conditions):
            numbers = _numbers_of(source, fields)[:2]
            yield self.pool.sources[source].meeting(scored.condition, numbers, place < _CONDITIONS_IN_DEPTH)


def _gains_of_fields(gains: dict[Feature, float]) -> list[tuple[Source, Field]]:
    totals: Counter[tuple[Source, Field]] = Counter()
    for feature, gain in gains.items():
        if feature.source and feature.field and gain:
            totals[feature.source, feature.field] += gain  # type: ignore[assignment]
    return [pair for pair, _ in totals.most_common()]


def _numbers_of(source: Source, fields: list[tuple[Source, Field]]) -> list[Field]:
    return [field for owner, field in fields if owner == source and field.kind == "number"]


def _best(gains: dict[Feature, float]) -> list[Feature]:
    texts = [feature for feature, gain in gains.items() if is_text(feature) and gain >= _LEAST_GAIN_OF_A_TEXT]
    gains = {each: gain for each, gain in gains.items() if not is_text(each) or each in texts[:_MOST_TEXTS]}
    totals = np.cumsum([0, *gains.values()])
    return list(gains)[: np.searchsorted(totals, _SHARE_OF_GAIN * totals[-1])]


def _affordable(
    ranked: list[Feature], pool: Pool, database: Database, sampled: int, seconds: float
) -> Iterator[Feature]:
    for feature in ranked:
        assert feature.source
        events = len(database.matches(feature.source).events) / max(len(pool.sources[feature.source].events), 1)
        cost = pool.seconds[feature] * min(events, len(database) / sampled)
        if cost <= seconds:
            seconds -= cost
            yield feature
