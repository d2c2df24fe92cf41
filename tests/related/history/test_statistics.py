"""Every statistic against a plain loop over the rows, and the laws that a row's features obey."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from piper_automl.errors import PiperError
from piper_automl.related.history import recipe as recipe_module
from piper_automl.related.history.database import Database
from piper_automl.related.history.features import ALL, DAY, YEAR, Condition, Feature, Field, Source, Window
from piper_automl.related.history.names import names_of
from piper_automl.related.history.ranges import Ranges
from piper_automl.related.history.recipe import HistoryRecipe
from piper_automl.related.history.statistics import STATISTICS
from piper_automl.related.link import Link

START, ONE_DAY = pd.Timestamp("2024-01-01"), pd.Timedelta(days=1)
LINES = Link("lines", ("customer",), ("customer",), time="bought_at")
PRODUCTS = Link("products", ("product",), ("product",), "lines", is_lookup=True)
AMOUNT, UNITS = Field("amount", "number"), Field("units", "number")
KIND, NOTE = Field("kind", "category", (PRODUCTS,)), Field("note", "text")
CATALOGUE = pd.DataFrame({"product": range(6), "kind": ["cat food", "tea", "tea", None, "jam", "cat food"]})
WINDOWS = (ALL, Window(3 * DAY), Window(2 * DAY, 5 * DAY), Window(latest=1), Window(latest=3))
CONDITIONS = (None, Condition(KIND, "tea"), Condition(NOTE, "late", "has"), Condition(UNITS, "2", "is above"))


def log_of(size, random, first_day=0, keys=5):
    amounts = random.normal(size=size) * 10.0 ** random.integers(-2, 4, size)
    return pd.DataFrame(
        {
            "customer": random.integers(keys, size=size),
            "bought_at": START + pd.to_timedelta(random.integers(first_day, first_day + 15, size), "D"),
            "product": random.integers(7, size=size),
            "amount": np.where(random.random(size) < 0.2, np.nan, amounts),
            "units": random.integers(1, 5, size),
            "note": random.choice(np.array(["Came LATE, again", "lately fine", "late", None]), size),
        }
    )


def rows_of(size, random):
    at = START + pd.to_timedelta(random.integers(17, size=size), "D")
    return pd.DataFrame({"customer": random.integers(6, size=size), "at": at})


def computed(features, rows, **tables):
    recipe = HistoryRecipe(tuple(features), tuple(map(str, range(len(features)))))
    times = rows["at"].to_numpy() if "at" in rows else None
    return recipe.compute(Database(rows, times, recipe.links, {"products": CATALOGUE, **tables}))


def ratio(above, below):
    return above / below if below else np.nan


def interval(events):
    return ratio(events.age.max() - events.age.min(), events.age.nunique() - 1)


# Each takes the events in the window that meet the condition.
PLAIN = {
    "count": len,
    "count of times": lambda events: events.age.nunique(),
    "sum": lambda events: events.amount.sum(),
    "mean": lambda events: events.amount.mean(),
    "minimum": lambda events: events.amount.min(),
    "maximum": lambda events: events.amount.max(),
    "spread": lambda events: events.amount.std(),
    "share missing": lambda events: events.amount.isna().mean(),
    "sum of products": lambda events: (events.amount * events.units).sum(),
    "ratio of sums": lambda events: ratio(events.amount.sum(), events.units.sum()),
    "sum per time": lambda events: ratio(events.amount.sum(), events.age.nunique()),
    "since last": lambda events: events.age.min(),
    "since first": lambda events: events.age.max(),
    "interval": interval,
    "overdue": lambda events: ratio(events.age.min(), interval(events)),
    "rate": lambda events: len(events) / events.age.max(),
    "rate of times": lambda events: events.age.nunique() / events.age.max(),
    "rate of sum": lambda events: events.amount.sum() / events.age.max(),
}
OF_CATEGORIES = {
    "distinct": lambda events: events.kind.nunique(),
    "last": lambda events: max(events.kind[events.age == events.age.min()].dropna(), default=None),
    "joined": lambda events: "; ".join(sorted(events.kind.dropna()[-20:])) or None,
}
SHARES, CHANGES = ("share", "share of sum"), ("change of count", "change of sum", "change of mean")
WEEKLY_CHANGE = "weekly change of count"
WITHOUT_TIME = ("top", "commonest")
SOURCE = Source((LINES,))
FEATURES = [
    *(Feature(name, SOURCE, AMOUNT, window, by=UNITS) for name, window in product(PLAIN, WINDOWS)),
    *(Feature(name, SOURCE, AMOUNT, WINDOWS[4], each) for name, each in product(("count", "mean"), CONDITIONS[1:])),
    *(Feature(name, SOURCE, AMOUNT, *rest) for name, *rest in product(SHARES, WINDOWS[1::3], CONDITIONS[1:])),
    *(Feature(name, SOURCE, AMOUNT, WINDOWS[1]) for name in (*CHANGES, WEEKLY_CHANGE)),
    *(Feature(name, SOURCE, KIND) for name in OF_CATEGORIES),
    *(Feature("distinct", SOURCE, KIND, Window(days * DAY)) for days in (1, 3)),
]


def within(past, window):
    if window.latest:
        return past[past.age.isin(np.unique(past.age)[: window.latest])]
    if window.length:
        return past[(past.age > window.offset / DAY) & (past.age <= (window.offset + window.length) / DAY)]
    return past


def by_hand(feature, past):
    masks = (past.age > 0, past.kind == "tea", past.note.isin(["late", "Came LATE, again"]), past.units > 2)
    events, meeting = within(past, feature.window), past[masks[CONDITIONS.index(feature.condition)]]
    if feature.statistic in SHARES:
        total = PLAIN["count" if feature.statistic == "share" else "sum"]
        return ratio(total(events[events.index.isin(meeting.index)]), total(events))
    if feature.statistic == WEEKLY_CHANGE:
        return len(events) - len(within(past, Window(3 * DAY, 7 * DAY)))
    if feature.statistic in CHANGES:
        total = PLAIN[feature.statistic.removeprefix("change of ")]
        before = past if feature.statistic == "change of mean" else within(past, Window(3 * DAY, 3 * DAY))
        return total(events) - total(before)
    return (PLAIN | OF_CATEGORIES)[feature.statistic](within(meeting, feature.window))


def test_every_statistic_has_a_test():
    assert {feature.statistic for feature in FEATURES} | set(WITHOUT_TIME) == set(STATISTICS)


@pytest.mark.parametrize("size", [0, 40, 3000])
def test_statistics_equal_a_loop_over_the_rows(size):
    random = np.random.default_rng(size)
    lines, rows = log_of(size, random), rows_of(7 if size else 1, random)
    found = computed(FEATURES, rows, lines=lines)
    lines = lines.merge(CATALOGUE, how="left").sort_values("bought_at", kind="stable")
    for place, (customer, at) in enumerate(rows.itertuples(index=False)):
        past = lines[(lines.customer == customer) & (lines.bought_at < at)]
        past = past.assign(age=(at - past.bought_at) / ONE_DAY)
        for feature, value in zip(FEATURES, found.iloc[place], strict=True):
            expected = by_hand(feature, past)
            if not isinstance(expected, str | None):
                expected = pytest.approx(expected, rel=1e-7, abs=1e-9, nan_ok=True)
            assert value == expected, feature


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.sampled_from([30, 300, 4000]), st.integers(1, 15))
def test_events_at_or_after_a_rows_time_never_change_its_features(seed, size, day):
    """Nor do the rows beside it, the events of other keys or the size of a batch. Not even the last bit differs."""
    random = np.random.default_rng(seed)
    lines, rows = log_of(size, random), rows_of(12, random)
    rows.loc[:3, "at"] = at = START + day * ONE_DAY
    others = log_of(size // 2, random, first_day=day).assign(amount=lambda log: log.amount * 1e20)
    is_kept = (lines.bought_at < at) | (random.random(size) < 0.5)
    strangers = log_of(size // 3, random).assign(customer=lambda log: -1 - log.customer)
    changed = pd.concat([others[::2], strangers, lines[is_kept], others[1::2]], ignore_index=True)

    alone = computed(FEATURES, rows[:4], lines=lines[lines.bought_at < at])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recipe_module, "EVENTS_IN_A_BATCH", size // 2)
        among_others = computed(FEATURES, rows, lines=changed)
    pd.testing.assert_frame_equal(among_others[:4], alone, check_exact=True)
    pd.testing.assert_frame_equal(computed(FEATURES, rows, lines=lines)[:4], alone, check_exact=True)


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.lists(st.integers(0, 20_000), min_size=1, max_size=4))
def test_ranges_of_any_length_are_reduced_exactly(seed, sizes):
    random = np.random.default_rng(seed)
    edges = np.append(0, np.cumsum(sizes))
    values = random.integers(-1000, 1000, edges[-1]).astype(float)
    segments = random.integers(len(sizes), size=30)
    starts, stops = np.sort(random.integers(edges[segments], edges[segments + 1] + 1, (2, 30)), axis=0)
    stops[:5] = edges[segments[:5] + 1]
    ranges = Ranges(starts, stops, segments, edges)
    parts = [values[start:stop] for start, stop in zip(starts, stops, strict=True)]
    assert ranges.sums(values).tolist() == [part.sum() for part in parts]
    assert ranges.reduced(np.fmax, values, -np.inf).tolist() == [part.max(initial=-np.inf) for part in parts]


def days(*numbers):
    return START + pd.to_timedelta(numbers, "D")


def test_a_huge_old_value_does_not_erase_later_ones():
    lines = pd.DataFrame({"customer": 1, "bought_at": days(0, 8, 9), "amount": [1e25, 0.1, 0.2]})
    rows = pd.DataFrame({"customer": [1], "at": days(10)})
    assert computed([Feature("sum", SOURCE, AMOUNT, Window(3 * DAY))], rows, lines=lines).iloc[0, 0] == 0.1 + 0.2


def test_a_delay_hides_events_and_missing_or_far_times_are_harmless():
    late = Source((Link("lines", ("customer",), ("customer",), time="bought_at", delay=2 * DAY),))
    times = np.array(["0001-01-01", "2024-01-08", "2024-01-09", "NaT", "9999-12-31"], "datetime64[s]")
    rows = pd.DataFrame({"customer": [1, 1, None], "at": days(10, None, 10)})
    features = [Feature("count", late), Feature("since last", late), Feature("count", SOURCE)]
    found = computed(features, rows, lines=pd.DataFrame({"customer": 1, "bought_at": times}))
    np.testing.assert_array_equal(found, [[2, 3, 3], [0, np.nan, 0], [0, np.nan, 0]])


def test_child_rows_without_a_time_do_not_depend_on_their_order():
    source = Source((Link("items", ("basket",), ("basket",)),))
    make = Field("make", "category")
    items = pd.DataFrame({"basket": [1, 1, 1, 2, 2], "make": list("aabcd"), "amount": [1, 2, 9, 5, 5]})
    features = [Feature("top", source, make, by=AMOUNT), Feature("commonest", source, make), Feature("count", source)]
    for table in (items, items[::-1]):
        found = computed(features, pd.DataFrame({"basket": [2, 3, 1]}), items=table)
        assert found.to_numpy().tolist() == [["d", "d", 2], [None, None, 0], ["b", "a", 3]]


@pytest.mark.parametrize("stores", [[7, 8, 7], [7.0, None, 7.0], ["7", "8", " 7"], pd.Categorical([7, None, 7])])
def test_a_category_is_the_same_in_any_dtype(stores):
    lines = pd.DataFrame({"customer": 1, "bought_at": days(0, 1, 2), "store": stores})
    feature = Feature("count", SOURCE, condition=Condition(Field("store", "category"), "7"))
    assert computed([feature], pd.DataFrame({"customer": [1], "at": days(5)}), lines=lines).iloc[0, 0] == 2


def test_a_second_step_is_known_only_once_both_steps_are():
    orders = Link("orders", ("customer",), ("customer",), time="placed_at")
    parcels = Link("parcels", ("order",), ("order",), "orders", time="sent_at")
    items = Link("items", ("order",), ("order",), "orders")
    tables = {
        "orders": pd.DataFrame({"customer": 1, "order": [10, 11], "placed_at": days(1, 6)}),
        "parcels": pd.DataFrame({"order": [10, 10, 11, 99], "sent_at": days(2, 5, 3, 0)}),
        "items": pd.DataFrame({"order": [10, 10, 11, 99], "amount": [1, 2, 4, 8]}),
    }
    features = [Feature("count", Source((orders, parcels))), Feature("sum", Source((orders, items)), AMOUNT)]
    rows = pd.DataFrame({"customer": 1, "at": days(1, 5, 7)})
    assert computed(features, rows, **tables).to_numpy().tolist() == [[0, 0], [1, 3], [3, 7]]
    with pytest.raises(PiperError, match="'orders' had one row for each key"):
        computed(features, rows, **tables | {"orders": tables["orders"].assign(order=10)})


def test_the_delay_of_a_first_step_hides_a_second_one_and_does_not_add_to_its_age():
    orders = Link("orders", ("customer",), ("customer",), time="placed_at", delay=3 * DAY)
    parcels = Source((orders, Link("parcels", ("order",), ("order",), "orders", time="sent_at")))
    tables = {
        "orders": pd.DataFrame({"customer": 1, "order": [10], "placed_at": days(0)}),
        "parcels": pd.DataFrame({"order": 10, "sent_at": days(1, 5)}),
    }
    rows = pd.DataFrame({"customer": 1, "at": days(3, 7)})
    found = computed([Feature("count", parcels), Feature("since last", parcels)], rows, **tables)
    np.testing.assert_array_equal(found, [[0, np.nan], [2, 2]])


def test_an_event_gets_the_price_that_was_known_at_its_time():
    prices = Link("prices", ("product",), ("product",), "lines", time="since", delay=DAY)
    tables = {
        "lines": pd.DataFrame({"customer": 1, "product": 5, "bought_at": days(6, 0, 3)}),
        "prices": pd.DataFrame({"product": 5, "since": days(7, 3, 1), "price": [100, 10, 1]}),
    }
    feature = Feature("sum", SOURCE, Field("price", "number", (prices,)))
    assert computed([feature], pd.DataFrame({"customer": 1, "at": days(1, 4, 9)}), **tables)["0"].tolist() == [0, 1, 11]


def test_lookups_lead_on_to_events_and_hide_dates_that_lie_ahead():
    people = Link("people", ("customer",), ("customer",), is_lookup=True)
    rain = Link("rain", ("town",), ("town",), "people", time="day")
    tables = {
        "people": pd.DataFrame({"customer": [1, 2], "town": [2**60 + 1, 3], "left": days(2, 5), "born": [2000, 1990]}),
        "rain": pd.DataFrame({"town": [2**60 + 1, 2**60, 3, 3], "day": days(1, 1, 4, 5)}),
    }
    features = [
        Feature("count", Source((people, rain))),
        Feature("age", field=Field("left", "date", (people,))),
        Feature("age", field=Field("born", "number", (people,)), unit=YEAR),
        Feature("cell", field=Field("town", "number", (people,))),
    ]
    found = computed(features, pd.DataFrame({"customer": [1, 2, 3], "at": days(5, 5, 5)}), **tables)
    np.testing.assert_allclose(found.iloc[:, :3], [[1, 3, 24], [1, np.nan, 34], [0, np.nan, np.nan]], atol=0.02)
    assert found["3"].tolist() == [2**60 + 1, 3, pd.NA]


def test_events_can_be_narrowed_to_those_that_agree_with_the_row():
    lines = pd.DataFrame({"customer": [1, 1, 1, 2], "product": [5, 5, None, 5], "bought_at": days(0, 1, 2, 3)})
    rows = pd.DataFrame({"customer": 1, "product": [5, 6, None], "at": days(9, 9, 9)})
    assert computed([Feature("count", Source((LINES,), "product"))], rows, lines=lines)["0"].tolist() == [2, 0, 0]


def test_a_recipe_has_readable_names_and_survives_json():
    features = (
        Feature("sum", SOURCE, AMOUNT, Window(28 * DAY)),
        Feature("since last", SOURCE, condition=Condition(KIND, "cat food")),
        Feature("mean", Source((LINES,), "product"), AMOUNT, Window(latest=1)),
        Feature("count", SOURCE, window=Window(28 * DAY, 336 * DAY)),
        Feature("change of count", SOURCE, window=Window(731 * DAY)),
        Feature("count", SOURCE),
    )
    tables = {"lines": log_of(1, np.random.default_rng(0)), "products": CATALOGUE}
    recipe = HistoryRecipe(
        features,
        names_of(features, Database(pd.DataFrame(columns=["Count of lines"]), None, [LINES, PRODUCTS], tables)),
    )
    assert recipe.names == (
        "sum of amount in lines, last 28 days",
        "days since the last of lines where kind is cat food",
        "last amount in lines with the same customer and product",
        "count of lines, the 28 days from 364 days ago",
        "change in count of lines, last 2 years against the 2 years before",
        "count of lines (2)",
    )
    assert recipe.needs == {"lines": ("customer", "bought_at", "product", "amount"), "products": ("product", "kind")}
    assert HistoryRecipe.from_data(json.loads(json.dumps(recipe.as_data()))) == recipe
