"""The statistics that a generated column can take of a row's events, each with its name."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from piper_automl.related.history.database import Database, delay_of
from piper_automl.related.history.events import Events
from piper_automl.related.history.features import ALL, DAY, YEAR, Feature, Field, Window
from piper_automl.related.history.values import EARLIEST, LATEST, as_arrow, nanoseconds
from piper_automl.tables.cells import as_numbers, within_bounds

# A text that joins the values of a row's events takes only the last so many.
MOST_JOINED_VALUES = 20


@dataclass(frozen=True)
class Statistic:
    """`compute` gives a result for each of the sorted rows of `Events`. `name` is a template for `names`."""

    name: str
    compute: Callable[[Events, Feature], np.ndarray]


def values_of(events: Events, feature: Feature) -> np.ndarray:
    """Compute a feature for the rows of `events`, in their given order. Texts are objects, and all else is floats."""
    # A share compares the events that meet its condition with all others.
    own = events if feature.statistic in ("share", "share of sum") else events.where(feature.condition)
    results = events.in_given_order(STATISTICS[feature.statistic].compute(own, feature))
    return results if results.dtype == object else within_bounds(results.astype(float, copy=False))


def looked_up_values(database: Database, feature: Feature, rows: np.ndarray) -> pd.Series:
    """Return a lookup table's cells, or the time since its date or year. A date that lies ahead is not known yet."""
    field = _field(feature)
    cells = database.lookup_cells(field.lookups, field.column, rows)
    if feature.statistic == "cell":
        return cells
    assert database.times is not None
    times = database.times[rows]
    if field.kind == "number":
        return pd.Series(np.where(times > EARLIEST, 1970 + times / YEAR, np.nan) - as_numbers(cells)[0])
    dates = nanoseconds(cells, LATEST)
    return pd.Series(np.where(dates < times, (times - dates).view(np.uint64) / feature.unit, np.nan))


def _field(feature: Feature) -> Field:
    assert feature.field
    return feature.field


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.divide(above, below, out=np.full(len(above), np.nan), where=below != 0)


def _count(events: Events, feature: Feature) -> np.ndarray:
    return events.ranges(feature.window).counts


def _count_of_times(events: Events, feature: Feature) -> np.ndarray:
    ranges = events.ranges(feature.window)
    return np.searchsorted(events.time_starts, ranges.stops) - np.searchsorted(events.time_starts, ranges.starts)


def _filled(events: Events, field: Field) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the numbers with 0 for a missing one, and the running count of the others, unless none is missing."""

    def fill() -> tuple[np.ndarray, np.ndarray | None]:
        numbers = events.numbers(field)
        is_missing = np.isnan(numbers)
        return (np.where(is_missing, 0, numbers), _running(~is_missing)) if is_missing.any() else (numbers, None)

    return events.cached(("filled", field), fill)


def _running(marks: np.ndarray) -> np.ndarray:
    return np.append(0, np.cumsum(marks))


def _count_of_values(events: Events, feature: Feature) -> np.ndarray:
    ranges, (_, running) = events.ranges(feature.window), _filled(events, _field(feature))
    return ranges.counts if running is None else running[ranges.stops] - running[ranges.starts]


def _sum(events: Events, feature: Feature) -> np.ndarray:
    return events.ranges(feature.window).sums(_filled(events, _field(feature))[0])


def _mean(events: Events, feature: Feature) -> np.ndarray:
    return _ratio(_sum(events, feature), _count_of_values(events, feature))


def _sum_of_products(events: Events, feature: Feature) -> np.ndarray:
    assert feature.by
    return events.ranges(feature.window).sums(_filled(events, _field(feature))[0] * _filled(events, feature.by)[0])


def _ratio_of_sums(events: Events, feature: Feature) -> np.ndarray:
    return _ratio(_sum(events, feature), _sum(events, replace(feature, field=feature.by)))


def _minimum(events: Events, feature: Feature) -> np.ndarray:
    return events.ranges(feature.window).reduced(np.fmin, events.numbers(_field(feature)), np.nan)


def _maximum(events: Events, feature: Feature) -> np.ndarray:
    return events.ranges(feature.window).reduced(np.fmax, events.numbers(_field(feature)), np.nan)


def _spread(events: Events, feature: Feature) -> np.ndarray:
    """The standard deviation. Measuring from the key's first number keeps small differences between large ones."""

    def centre() -> tuple[np.ndarray, np.ndarray]:
        numbers = events.numbers(_field(feature))
        filled = np.append(np.flatnonzero(~np.isnan(numbers)), len(numbers))
        firsts = np.append(numbers, 0)[filled[np.searchsorted(filled, events.edges[:-1])]]
        differences = np.nan_to_num(numbers - np.repeat(firsts, np.diff(events.edges)), copy=False)
        return differences, differences**2

    ranges, counts = events.ranges(feature.window), _count_of_values(events, feature)
    sums, squares = map(ranges.sums, events.cached(("centred", feature.field), centre))
    variances = _ratio(squares - _ratio(sums**2, counts), counts - 1)
    return np.sqrt(np.maximum(variances, 0))


def _share_missing(events: Events, feature: Feature) -> np.ndarray:
    return 1 - _ratio(_count_of_values(events, feature), _count(events, feature))


def _age(events: Events, feature: Feature, places: np.ndarray) -> np.ndarray:
    """Return the time from one event of each row to the row itself, or NaN where the row's window is empty."""
    filled = np.flatnonzero(_count(events, feature))
    ages = np.full(len(places), np.nan)
    # The difference is positive, and may be too large for a signed integer.
    before_cutoff = (events.cutoffs[filled] - events.times[places[filled]]).view(np.uint64)
    ages[filled] = (before_cutoff + float(delay_of(events.source))) / feature.unit
    return ages


def _since_last(events: Events, feature: Feature) -> np.ndarray:
    return _age(events, feature, events.ranges(feature.window).stops - 1)


def _since_first(events: Events, feature: Feature) -> np.ndarray:
    return _age(events, feature, events.ranges(feature.window).starts)


def _interval(events: Events, feature: Feature) -> np.ndarray:
    return _ratio(_since_first(events, feature) - _since_last(events, feature), _count_of_times(events, feature) - 1)


def _overdue(events: Events, feature: Feature) -> np.ndarray:
    return _ratio(_since_last(events, feature), _interval(events, feature))


def _rate(total: Callable[[Events, Feature], np.ndarray]) -> Callable[[Events, Feature], np.ndarray]:
    return lambda events, feature: _ratio(total(events, feature), _since_first(events, feature))


def _sum_per_time(events: Events, feature: Feature) -> np.ndarray:
    return _ratio(_sum(events, feature), _count_of_times(events, feature))


def _share(events: Events, feature: Feature) -> np.ndarray:
    ranges = events.ranges(feature.window)
    running = events.cached(("running", feature.condition), lambda: _running(events.meets(feature.condition)))
    return _ratio(running[ranges.stops] - running[ranges.starts], ranges.counts)


def _share_of_sum(events: Events, feature: Feature) -> np.ndarray:
    numbers = _filled(events, _field(feature))[0] * events.meets(feature.condition)
    return _ratio(events.ranges(feature.window).sums(numbers), _sum(events, feature))


def _change(total: Callable[[Events, Feature], np.ndarray]) -> Callable[[Events, Feature], np.ndarray]:
    def change(events: Events, feature: Feature) -> np.ndarray:
        before = Window(feature.window.length, offset=feature.window.length or 0)
        return total(events, feature) - total(events, replace(feature, window=before))

    return change


def _weekly_change_of_count(events: Events, feature: Feature) -> np.ndarray:
    a_week_earlier = Window(feature.window.length, offset=7 * DAY)
    return _count(events, feature) - _count(events, replace(feature, window=a_week_earlier))


def _mean_against_past(events: Events, feature: Feature) -> np.ndarray:
    return _mean(events, feature) - _mean(events, replace(feature, window=ALL))


def _distinct(events: Events, feature: Feature) -> np.ndarray:
    """Count the distinct values in a window that ends at the cutoff.

    The events of one key and value form runs, which are broken wherever a whole window fits between two of them. A
    window touches at most one run of each value: one that began before its end, and had not ended before its start.
    """

    def pair() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        codes, _ = events.categories(_field(feature))
        filled = np.flatnonzero(codes >= 0)
        values, places = np.divmod(np.sort(codes[filled] * np.int64(len(events)) + filled), max(len(events), 1))
        keys = events.keys[places]
        follows = np.flatnonzero((values[1:] == values[:-1]) & (keys[1:] == keys[:-1]))
        return codes >= 0, places[follows], places[follows + 1]

    has_value, earlier, later = events.cached(("repeats", feature.field), pair)
    if feature.window.length:
        is_close = (events.times[later] - events.times[earlier]).view(np.uint64) < feature.window.length
        earlier, later = earlier[is_close], later[is_close]
    begins, ends = has_value.copy(), has_value.copy()
    begins[later] = ends[earlier] = False
    ranges = events.ranges(feature.window)
    return _running(begins)[ranges.stops] - _running(ends)[ranges.starts]


def _label_among(events: Events, feature: Feature, window: Window, is_eligible: np.ndarray | bool) -> np.ndarray:
    """Return the category of one eligible event of each row. The alphabet breaks ties, and not the order of a table."""
    codes, labels = events.categories(_field(feature))
    ranks = np.where(is_eligible, np.append(labels.ranks, -1.0)[codes], -1)
    highest = events.ranges(window).reduced(np.maximum, ranks, -1).astype(np.int64)
    return labels.in_order.array.take(highest, allow_fill=True).to_numpy(object, na_value=None)


def _is_highest_of_key(events: Events, numbers: np.ndarray) -> np.ndarray:
    """This compares all events of a key, so it serves only child tables without a time."""
    assert not events.source.has_time
    highest = np.full(len(events.edges), -np.inf)
    np.fmax.at(highest, events.keys, numbers)
    return numbers == highest[events.keys]


def _last(events: Events, feature: Feature) -> np.ndarray:
    return _label_among(events, feature, Window(latest=1), True)


def _top(events: Events, feature: Feature) -> np.ndarray:
    assert feature.by
    return _label_among(events, feature, ALL, _is_highest_of_key(events, events.numbers(feature.by)))


def _commonest(events: Events, feature: Feature) -> np.ndarray:
    codes, labels = events.categories(_field(feature))
    pairs = pd.factorize(events.keys * (len(labels) + 1) + codes + 1)[0]
    return _label_among(events, feature, ALL, _is_highest_of_key(events, np.bincount(pairs)[pairs] * (codes >= 0)))


def _joined(events: Events, feature: Feature) -> np.ndarray:
    codes, labels = events.categories(_field(feature))
    filled = np.flatnonzero(codes >= 0)
    ranges = events.ranges(feature.window)
    stops = np.searchsorted(filled, ranges.stops)
    counts = np.minimum(stops - np.searchsorted(filled, ranges.starts), MOST_JOINED_VALUES)
    offsets = _running(counts)
    places = filled[np.repeat(stops - offsets[1:], counts) + np.arange(offsets[-1])]
    owners = np.repeat(np.arange(len(counts)), counts) * len(labels)
    ranks = np.sort(owners + labels.ranks[codes[places]]) - owners
    texts = as_arrow(labels.in_order).take(ranks)
    joined = pc.binary_join(pa.LargeListArray.from_arrays(offsets, texts), pa.scalar("; ", pa.large_string()))
    return np.where(counts > 0, joined.to_numpy(zero_copy_only=False), np.array(None))


STATISTICS = {
    "count": Statistic("count of {events}", _count),
    "count of times": Statistic("count of distinct times in {events}", _count_of_times),
    "distinct": Statistic("count of distinct {field} in {events}", _distinct),
    "sum": Statistic("sum of {field} in {events}", _sum),
    "mean": Statistic("mean of {field} in {events}", _mean),
    "sum of products": Statistic("sum of {field} times {by} in {events}", _sum_of_products),
    "ratio of sums": Statistic("sum of {field} over sum of {by} in {events}", _ratio_of_sums),
    "minimum": Statistic("lowest {field} in {events}", _minimum),
    "maximum": Statistic("highest {field} in {events}", _maximum),
    "spread": Statistic("standard deviation of {field} in {events}", _spread),
    "share missing": Statistic("share of missing {field} in {events}", _share_missing),
    "since last": Statistic("{unit}s since the last of {events}", _since_last),
    "since first": Statistic("{unit}s since the first of {events}", _since_first),
    "interval": Statistic("mean {unit}s between {events}", _interval),
    "overdue": Statistic("time since the last of {events}, in mean intervals", _overdue),
    "rate": Statistic("count of {events}, per {unit} since the first", _rate(_count)),
    "rate of times": Statistic(
        "count of distinct times in {events}, per {unit} since the first", _rate(_count_of_times)
    ),
    "rate of sum": Statistic("sum of {field} in {events}, per {unit} since the first", _rate(_sum)),
    "sum per time": Statistic("sum of {field} in {events}, per distinct time", _sum_per_time),
    "share": Statistic("share of {events}", _share),
    "share of sum": Statistic("share of {field} in {events}", _share_of_sum),
    "change of count": Statistic("change in count of {events}", _change(_count)),
    "weekly change of count": Statistic("change in count of {events}", _weekly_change_of_count),
    "change of sum": Statistic("change in sum of {field} in {events}", _change(_sum)),
    "change of mean": Statistic("change in mean of {field} in {events}", _mean_against_past),
    "last": Statistic("last {field} in {events}", _last),
    "commonest": Statistic("commonest {field} in {events}", _commonest),
    "top": Statistic("{field} with the highest {by} in {events}", _top),
    "joined": Statistic("list of {field} in {events}", _joined),
}
