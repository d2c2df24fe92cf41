"""Choosing a model's generated columns within its time budget and memory limit.

The choice reads the target, so it is made on rows that are never validated on.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pandas as pd

from piper_automl.related.history.candidates import Candidates
from piper_automl.related.history.database import Database
from piper_automl.related.history.events import Events
from piper_automl.related.history.features import ALL, Feature, Source
from piper_automl.related.history.names import names_of
from piper_automl.related.history.pool import Pool
from piper_automl.related.history.ranking import Target, held_out_means
from piper_automl.related.history.recipe import HistoryRecipe
from piper_automl.related.history.refinement import Refinement, first_candidates
from piper_automl.related.history.rows import rows_to_choose_on, sample_of
from piper_automl.related.history.sources import looked_up_features, sources_in
from piper_automl.related.history.statistics import looked_up_values
from piper_automl.related.history.values import nanoseconds
from piper_automl.tables import cells
from piper_automl.utils.deadline import Deadline

__all__ = ["Allowance", "Chosen", "Target", "choose_columns", "rows_to_choose_on"]

# The shares of the remaining time, first to choose the columns and then to compute them for all rows.
_SHARE_FOR_CHOOSING, _SHARE_FOR_ALL_ROWS = 0.25, 0.2
_SHARE_OF_CHOOSING_FOR_GIVEN_COLUMNS = 0.1
# Fewer rows cannot tell one candidate from another.
_FEWEST_ROWS = 60
_MOST_CANDIDATES = 1500
# Beyond the usual number, more columns gained only where the logs have many fields.
_USUAL_COLUMNS, _COLUMNS_A_FIELD, _MOST_COLUMNS = 80, 2, 130
# A long table gets fewer, since they cost it more of its trials.
_COLUMNS_OF_A_LONG_TABLE, _MOST_CELLS = 30, 16_000_000
# The memory limit has to hold this many bytes for each cell. A chosen column is copied by the table and the workers.
_BYTES_OF_A_CANDIDATES_CELL, _BYTES_OF_A_CHOSEN_CELL = 40, 80
# A log began too late to be judged if the latest rows see events so many times as often as the sample does.
_TIMES_AS_OFTEN = 4
_LATEST_ROWS, _COLUMNS_OF_A_LATE_LOG = 1000, 12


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


def choose_columns(database: Database, target: Target, rows: np.ndarray, allowance: Allowance, seed: int) -> Chosen:
    """Only the targets of `rows` are read. Where they are too few to choose by, the usual columns are taken."""
    looked_up, sources = looked_up_features(database), sources_in(database)
    counted = rows if target.weights is None else rows[target.weights[rows] > 0]
    can_choose = bool(sources) and len(counted) >= _FEWEST_ROWS and bool(np.ptp(target.truth[counted]))
    if can_choose:
        generated = _generated_features(database, sources, looked_up, target, counted, allowance, seed)
    else:
        generated = _generated_features(database, sources, looked_up, None, np.arange(len(database)), allowance, seed)
    features = (*looked_up, *generated)
    recipe = HistoryRecipe(features, names_of(features, database))
    return Chosen(recipe, recipe.compute(database), rows if can_choose else rows[:0])


def _generated_features(
    database: Database,
    sources: list[Source],
    looked_up: list[Feature],
    target: Target | None,
    rows: np.ndarray,
    allowance: Allowance,
    seed: int,
) -> list[Feature]:
    deadline = allowance.deadline.within(_SHARE_FOR_CHOOSING * allowance.deadline.remaining)
    sample = sample_of(rows, database, sources, target, deadline.remaining, seed)
    sampled = target.take(sample) if target and np.ptp(target.truth[sample]) else None
    most_candidates = min(_MOST_CANDIDATES, allowance.memory_bytes // (_BYTES_OF_A_CANDIDATES_CELL * len(sample)))
    pool = Pool(database, sample, sampled, max(most_candidates, 2 * len(sources)))
    pool.add([feature for source in sources for feature in pool.open(source).essential()], Deadline(None))
    essential = list(pool.columns)
    unjudged = [feature for source in sources for feature in _usual_if_late(pool, source, deadline)]
    if sampled:
        for_given = deadline.within(_SHARE_OF_CHOOSING_FOR_GIVEN_COLUMNS * deadline.remaining)
        given = list(_given_columns(database, looked_up, sample, sampled, for_given))
        ranked = Refinement(pool, given, sampled, deadline, allowance.threads, seed).best_features()
    else:
        pool.add(first_candidates(pool.sources.values()), deadline)
        ranked = list(pool.columns)
    fields = {(source.table, field) for source, each in pool.sources.items() for field in each.fields}
    most = _most_columns(len(database), len(fields), allowance.memory_bytes)
    affordable = _affordable(ranked, pool, _SHARE_FOR_ALL_ROWS * allowance.deadline.remaining)
    return list(dict.fromkeys(chain(islice(affordable, most), essential, unjudged)))


def _most_columns(rows: int, fields: int, memory_bytes: int) -> int:
    useful = min(max(_COLUMNS_A_FIELD * fields, _USUAL_COLUMNS), _MOST_COLUMNS)
    quick_to_fit = max(_MOST_CELLS // rows, _COLUMNS_OF_A_LONG_TABLE)
    return min(useful, quick_to_fit, memory_bytes // (_BYTES_OF_A_CHOSEN_CELL * rows))


def _usual_if_late(pool: Pool, source: Source, deadline: Deadline) -> list[Feature]:
    """Return the usual columns of a log that hardly existed at the time of the sampled rows, and else none."""
    database = pool.database
    seen_share = np.mean(pool.sources[source].events.ranges(ALL).counts > 0)
    if database.times is None or _TIMES_AS_OFTEN * seen_share >= 1 or deadline.remaining <= 0:
        return []
    latest = Events.of(database, source, np.argsort(database.times, kind="stable")[-_LATEST_ROWS:])
    if np.mean(latest.ranges(ALL).counts > 0) <= _TIMES_AS_OFTEN * seen_share:
        return []
    return list(islice(Candidates(latest).usual(), _COLUMNS_OF_A_LATE_LOG))


def _given_columns(
    database: Database, looked_up: list[Feature], sample: np.ndarray, target: Target, deadline: Deadline
) -> Iterator[np.ndarray]:
    """The main table's own columns and those of its lookups, as numbers."""
    keys = {name for link in database.links if link.parent is None for name in link.parent_on}
    own = (column.iloc[sample] for name, column in database.frame.items() if name not in keys)
    outcomes, order = target.outcomes, np.arange(len(sample))
    for column in chain(own, (looked_up_values(database, feature, sample) for feature in looked_up)):
        if column.dtype.kind == "M":
            yield np.where(column.isna(), np.nan, nanoseconds(column, 0))
        elif cells.is_quantity(column) and column.dtype.kind != "c":
            yield cells.as_numbers(column)[0]
        elif not cells.is_binary(column):
            yield held_out_means(column, outcomes, order, by_word=False)
        if deadline.remaining <= 0:
            return


def _affordable(ranked: list[Feature], pool: Pool, seconds: float) -> Iterator[Feature]:
    """Yield the features that can be computed for all rows in that time, judging by their time in the sample."""
    database = pool.database
    # The first candidate to read some cells paid for all others that read them, and need not be among the chosen.
    seconds_to_read: dict[object, float] = defaultdict(float)
    for feature, taken in pool.seconds.items():
        seconds_to_read[_cells_read(feature)] = max(seconds_to_read[_cells_read(feature)], taken)
    for feature in ranked:
        assert feature.source
        sampled_events = max(len(pool.sources[feature.source].events), 1)
        more_events = database.matches(feature.source).counts.sum() / sampled_events
        scale = (more_events + len(database) / len(pool.rows)) / 2
        cost = scale * max(pool.seconds[feature], seconds_to_read[_cells_read(feature)])
        if cost <= seconds or feature is ranked[0]:
            seconds -= cost
            seconds_to_read[_cells_read(feature)] = 0
            yield feature


def _cells_read(feature: Feature) -> object:
    return feature.source, feature.field, feature.condition
