"""What the choice of generated columns finds, what it reads, and what it may cost."""

from itertools import count

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from piper_automl import PiperClassifier, PiperError, Related
from piper_automl.related.history.choice import Allowance, Target, choose_columns, rows_to_choose_on
from piper_automl.related.history.database import Database
from piper_automl.related.link import Link
from piper_automl.utils.deadline import Deadline

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")

START = pd.Timestamp("2024-01-01")
QUICK = {"time_budget": None, "max_trials": 1, "n_jobs": 1, "random_state": 0}
LINKS = [
    Link("lines", ("customer",), ("customer",), time="bought_at"),
    Link("products", ("product",), ("product",), "lines", is_lookup=True),
]
PRODUCTS = pd.DataFrame({"product": range(400), "kind": [f"kind{each % 100}" for each in range(400)]})


def purchases(size, random, first_day=0, days=200):
    return pd.DataFrame(
        {
            "customer": random.integers(300, size=size),
            "bought_at": START + pd.to_timedelta(random.integers(first_day, first_day + days, size), "D"),
            "product": random.integers(400, size=size),
            "amount": random.exponential(size=size),
        }
    )


@pytest.fixture(scope="module")
def shop():
    """The outcome is mostly whether the customer has bought one of a hundred kinds of product."""
    random = np.random.default_rng(0)
    lines = purchases(24_000, random)
    X = pd.merge(
        pd.DataFrame({"at": pd.date_range("2024-03-01", periods=5, freq="28D")}),
        lines[["customer"]].drop_duplicates(),
        "cross",
    )
    firsts = lines[lines["product"] % 100 == 37].groupby("customer")["bought_at"].min()
    y = (firsts.reindex(X["customer"]).to_numpy() < X["at"]) ^ (random.random(len(X)) < 0.05)
    return X, y.astype(int), {"lines": lines, "products": PRODUCTS}


def chosen_for(X, y, tables, links=LINKS, is_discrete=True, deadline=None, memory=10**9):
    times = X["at"].to_numpy() if "at" in X else None
    rows = rows_to_choose_on(np.arange(len(X)), times, None, 0)
    allowance = Allowance(deadline or Deadline(None), memory, 1)
    return choose_columns(Database(X, times, links, tables), Target(np.asarray(y), is_discrete), rows, allowance, 0)


@pytest.fixture(scope="module")
def chosen(shop):
    return chosen_for(*shop)


@pytest.fixture(scope="module")
def model(shop):
    X, y, tables = shop
    return PiperClassifier(time="at", structure="(N&history)>boosting", **QUICK).fit(X, y, related=tables)


def test_the_one_category_that_matters_is_found(chosen):
    assert "lines where kind is kind37" in chosen.recipe.names[0]


def test_the_amount_spent_on_one_numbered_value_is_found():
    """Every basket has each aisle once, so no count tells the aisles apart."""
    random = np.random.default_rng(0)
    items = pd.DataFrame({"basket": np.arange(40_000) // 40, "aisle": np.arange(40_000) % 40})
    items["amount"] = random.exponential(size=len(items))
    y = items["amount"][items["aisle"] == 23].to_numpy()
    X, links = pd.DataFrame({"basket": range(1000)}), [Link("items", ("basket",), ("basket",))]
    assert chosen_for(X, y, {"items": items}, links, is_discrete=False).recipe.names[0].endswith("where aisle is 23")


def test_the_rate_of_one_number_to_the_size_of_its_events_is_found():
    random = np.random.default_rng(0)
    rates = random.uniform(0.01, 0.2, (1000, 6))
    ads = pd.DataFrame({"campaign": np.arange(3000) // 3, "views": random.lognormal(7, 1, 3000).round()})
    ads[["clicks", *"abcde"]] = rates[ads["campaign"]] * ads[["views"]].to_numpy()
    X, links = pd.DataFrame({"campaign": range(1000)}), [Link("ads", ("campaign",), ("campaign",))]
    names = chosen_for(X, rates[:, 0], {"ads": ads}, links, is_discrete=False).recipe.names
    assert names[0] == "sum of clicks over sum of views in ads"


def test_a_threshold_has_the_digits_that_its_numbers_need():
    random = np.random.default_rng(0)
    readings = pd.DataFrame({"pump": np.arange(20_000) // 20, "pressure": random.uniform(1010, 1030, 20_000)})
    y = (readings["pressure"] > 1026).groupby(readings["pump"]).mean()
    X, links = pd.DataFrame({"pump": range(1000)}), [Link("readings", ("pump",), ("pump",))]
    names = chosen_for(X, y, {"readings": readings}, links, is_discrete=False).recipe.names
    assert names[0].endswith("readings where pressure is above 1026")


def test_no_target_is_read_but_those_of_the_earliest_rows(shop, chosen):
    X, y, tables = shop
    is_seen = X.index.isin(chosen.seen)
    assert X["at"][is_seen].max() < X["at"][~is_seen].min()
    assert chosen_for(X, y.where(is_seen, 1 - y), tables).recipe == chosen.recipe


def test_without_times_whole_groups_are_chosen_on():
    groups, available = np.arange(600) % 30, np.arange(100, 600)
    rows = rows_to_choose_on(available, None, groups, 0)
    assert set(rows) <= set(available)
    assert len(set(groups[rows])) == 15
    assert set(groups[rows]).isdisjoint(groups[np.setdiff1d(available, rows)])


def test_little_time_or_memory_gives_fewer_columns(shop, chosen):
    ticks = count()
    hurried = chosen_for(*shop, deadline=Deadline(100, lambda: next(ticks)))
    assert next(ticks) < 100
    assert 2 <= hurried.columns.shape[1] < chosen.columns.shape[1]
    assert chosen_for(*shop, memory=1_000_000).columns.shape[1] <= 11 < chosen.columns.shape[1]


@pytest.mark.parametrize("rows", [2, 50])
def test_too_few_rows_get_the_usual_columns_and_no_target_is_read(shop, rows):
    X, y, tables = shop
    few = chosen_for(X[:rows], y[:rows], tables)
    assert not len(few.seen)
    assert "sum of amount in lines" in few.recipe.names


@pytest.mark.parametrize(
    ("unit", "steps", "window"), [("min", 30, "last 30 minutes"), ("D", 28, "last 28 days"), ("W", 52, "last year")]
)
def test_the_windows_suit_the_pace_of_the_log(unit, steps, window):
    random = np.random.default_rng(0)
    step = pd.Timedelta(1, unit)
    lines = pd.DataFrame({"customer": random.integers(4, size=2000), "bought_at": START + step * np.arange(2000)})
    lines["amount"] = random.normal(size=2000)
    X = lines[["customer"]].assign(at=lines["bought_at"])
    sums = lines.groupby("customer").rolling(step * steps, on="bought_at", closed="left")["amount"].sum()
    y = sums.droplevel(0).sort_index().fillna(0)
    assert chosen_for(X, y, {"lines": lines}, LINKS[:1], False).recipe.names[0] == f"sum of amount in lines, {window}"


def test_a_log_that_began_after_the_rows_of_the_choice_is_not_lost(shop):
    X, y, tables = shop
    visits = purchases(3000, np.random.default_rng(1), first_day=130, days=60)
    links = [*LINKS, Link("visits", ("customer",), ("customer",), time="bought_at")]
    names = chosen_for(X, y, tables | {"visits": visits}, links).recipe.names
    assert "mean of amount in visits, last 3 times" in names


def test_child_rows_give_their_telling_words_and_lists_of_their_many_values():
    random = np.random.default_rng(0)
    items = pd.DataFrame({"basket": random.integers(3000, size=12_000), "code": random.integers(150, size=12_000)})
    words = random.choice([f"word{each}" for each in range(200)], (len(items), 3))
    items["remark"] = list(map(" ".join, words))
    items["effect"] = random.normal(size=150)[items["code"]] + 6 * (words == "word7").any(axis=1)
    y = items.groupby("basket")["effect"].sum()
    links = [Link("items", ("basket",), ("basket",))]
    found = chosen_for(
        y.index.to_frame(index=False), y, {"items": items.drop(columns="effect")}, links, is_discrete=False
    )
    assert "list of code in items" in found.recipe.names[:3]
    assert any('remark has "word7"' in name for name in found.recipe.names[:3])


def test_history_is_a_family_of_the_grammar(shop, model):
    X, y, tables = shop
    assert model.structure_ == "(N&history)>boosting"
    assert model.best_score_ > 0.9
    with pytest.raises(PiperError, match="needs related tables"):
        PiperClassifier(structure="(N&history)>boosting", **QUICK).fit(X, y)
    with pytest.raises(PiperError, match="history has to stand beside the table"):
        PiperClassifier(structure="history>boosting", **QUICK).fit(X, y, related=tables)


@settings(max_examples=8)
@given(st.integers(0, 10**6), st.integers(0, 4))
def test_events_at_or_after_a_rows_time_never_change_its_prediction(shop, model, seed, period):
    X, _, tables = shop
    random = np.random.default_rng(seed)
    lines, at = tables["lines"], X["at"].unique()[period]
    is_later = lines["bought_at"] >= at
    altered = lines.assign(amount=lines["amount"].mask(is_later, 1e9), product=lines["product"].mask(is_later, 37))
    added = purchases(3000, random, first_day=(at - START).days, days=2)
    changed = pd.concat([added, altered[~is_later | (random.random(len(lines)) < 0.7)]])
    is_asked = (X["at"] <= at).to_numpy() & (random.random(len(X)) < 0.2)

    before, after = model.join(X[is_asked], tables), model.join(X, tables | {"lines": changed})
    pd.testing.assert_frame_equal(after[is_asked], before, check_exact=True)
    predicted = model.predict_proba(X, related=tables | {"lines": changed})
    np.testing.assert_array_equal(predicted[is_asked], model.predict_proba(X[is_asked], related=tables))


@pytest.mark.parametrize("has_times", [True, False])
def test_events_of_pure_noise_score_at_chance(shop, has_times):
    """On the rows that chose them, the best of so many columns would look far better than chance."""
    X, _, tables = shop
    random = np.random.default_rng(2)
    if not has_times:
        X = pd.DataFrame({"customer": range(1500)})
        lines = tables["lines"].drop(columns="bought_at").assign(customer=random.integers(1500, size=24_000))
        tables = tables | {"lines": Related(lines, time=None)}
    y = random.integers(2, size=len(X))
    time = "at" if has_times else None
    model = PiperClassifier(time=time, holdout=0.3, scoring="roc_auc", **QUICK).fit(X, y, related=tables)
    assert abs(model.holdout_score_ - 0.5) < 0.08
    assert abs(model.best_score_ - 0.5) < 0.06
