"""Which tables are taken to run in time, and how they are then split."""

import numpy as np
import pandas as pd
import pytest
from support import quick

from piper_automl import PiperError, PiperRegressor, PiperWarning
from piper_automl.problems.classification import Classification
from piper_automl.validation.folds import one_holdout, plan_folds, refit_plan
from piper_automl.validation.inputs import Inputs

pytestmark = pytest.mark.filterwarnings("ignore:No pipeline beat")
MONTHS = pd.date_range("2018-09-01", periods=8, freq="MS")
QUARTERS = pd.period_range("2018Q3", periods=8, freq="Q")


def ordered(X, time="auto", groups=None):
    random = np.random.default_rng(0)
    X = X.assign(x=random.normal(size=len(X)))
    inputs = Inputs(X, random.permutation(np.arange(len(X)) % 2), Classification.learn, groups=groups)
    inputs.order_by(time, has_own_splits=False)
    return inputs


def panel(stores, dates, name="when"):
    """Sorted by store, and then by date."""
    return pd.DataFrame({"store": np.repeat([f"s{n}" for n in range(stores)], len(dates)), name: list(dates) * stores})


SPELLINGS = {
    **{form: MONTHS.strftime(form) for form in ["%Y%m%d", "%Y%m", "%Y-%m", "%Y/%m", "%m/%Y", "%YM%m", "%Y%m%d%H%M"]},
    **{form: MONTHS.strftime(form) for form in ["%b-%y", "%B %Y", "%Y %b", "%b%Y", "%G-W%V", "%Y年%m月"]},
    **{form: QUARTERS.strftime(form) for form in ["%YQ%q", "Q%q %Y", "%Y-Q%q", "%qQ%y"]},
    "timestamps": MONTHS,
    "quarters": QUARTERS,
    "days as integers": MONTHS.strftime("%Y%m%d").astype(int),
    "days as floats": MONTHS.strftime("%Y%m%d").astype(float),
    "months as integers": MONTHS.strftime("%Y%m").astype(int),
    "names of months": ["January", "February", "March", "April", "May", "June", "July", "August"],
    "labelled weeks": [f"week {number}" for number in range(6, 14)],
}
NAMED = {
    "year": range(2011, 2019),
    "day": range(1, 9),
    "week": range(201845, 201853),
    "created_at": 1_600_000_000 + 86400 * np.arange(8),
    "date_id": MONTHS.strftime("%Y%m%d").astype(int),
}


@pytest.mark.parametrize(
    ("name", "dates"), [*(("when", each) for each in SPELLINGS.values()), *NAMED.items()], ids=[*SPELLINGS, *NAMED]
)
def test_a_date_in_order_is_found_however_it_is_written(name, dates):
    by_store, places = panel(6, dates, name), np.tile(np.arange(8), 6)
    for rows in (np.arange(48), np.argsort(places, kind="stable"), np.arange(48)[::-1]):
        timeline = ordered(by_store.iloc[rows]).timeline
        assert (timeline.column, timeline.series_columns) == (name, ("store",))
        assert np.array_equal(np.unique(timeline.times, return_inverse=True)[1], places[rows])


def test_columns_of_a_year_and_a_month_are_one_date():
    X = panel(6, MONTHS).pipe(lambda X: X.assign(Year=X["when"].dt.year, Month=X["when"].dt.strftime("%b")))
    timeline = ordered(X.drop(columns="when")).timeline
    assert timeline.period(np.arange(48)) == "2018-09-01 to 2019-04-01"
    assert np.array_equal(ordered(X, timeline.column).timeline.times, timeline.times)


def test_series_of_two_columns_are_found_in_blocks_of_years_that_run_backwards():
    weeks = pd.date_range("2015", periods=24, freq="MS")
    X = pd.merge(pd.DataFrame({"kind": ["plain", "organic"]}), panel(5, weeks), how="cross")
    X = X.assign(y=X["when"].dt.year).sort_values(["kind", "y", "store", "when"], ascending=[True, True, True, False])
    timeline = ordered(X).timeline
    assert (timeline.column, set(timeline.series_columns)) == ("when", {"kind", "store"})


def test_series_that_are_mixed_with_each_other_and_start_at_different_times_are_found():
    random = np.random.default_rng(0)
    patient = pd.Series(random.integers(40, size=400))
    days = random.integers(2000, size=40)[patient] + 7 * patient.groupby(patient).cumcount()
    X = pd.DataFrame({"patient": patient, "visit": pd.Timestamp("2015") + pd.to_timedelta(days, "D")})
    assert ordered(X).timeline.series_columns == ("patient",)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("price", np.arange(200_001, 200_201)),
        ("order", np.arange(20_180_001, 20_180_201)),
        ("zip_code", np.repeat(np.arange(201_301, 201_309), 25)),
        ("weight", np.repeat(np.arange(2001, 2009), 25)),
        ("revenue", 1_600_000_000 + 1000 * np.arange(200)),
        ("delivery_days", np.arange(200) // 10),
        ("hour", np.arange(200) % 24),
        ("question", np.repeat(["Q1", "Q2", "Q3", "Q4"], 50)),
        ("when", MONTHS[:2].repeat([198, 2])),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_other_columns_in_order_are_no_time(name, values):
    assert ordered(pd.DataFrame({name: values, "block": np.arange(200) // 24})).timeline is None


@pytest.mark.parametrize(("stores", "dates"), [(2, 3), (3, 2), (4, 8), (60, 2)])
def test_shuffled_dates_are_not_in_order_by_chance(stores, dates):
    for seed in range(12):
        X = panel(stores, MONTHS[:dates])
        assert ordered(X.assign(when=np.random.default_rng(seed).permutation(X["when"]))).timeline is None


@pytest.mark.parametrize("count", [2, 3, 7])
def test_a_few_snapshots_by_store_get_the_score_of_a_new_one(count):
    """Each snapshot has a level of its own, which its other rows give away and earlier snapshots do not."""
    random, X = np.random.default_rng(0), panel(80, MONTHS[:count].strftime("%Y%m%d").astype(int))
    X["x"] = random.normal(size=len(X))
    y = 5 * X["x"] + random.normal(size=len(X)) + np.tile([0, 20, -20, 5, -5, 10, 40][:count], 80)
    model = quick(PiperRegressor, operators="ExtraTrees", scoring="neg_root_mean_squared_error", holdout=0.2)
    assert -model.fit(X, y).holdout_score_ > 15


@pytest.mark.parametrize(("name", "time"), [("n", "n"), ("day", "auto")])
def test_a_counter_of_days_carries_a_trend_forwards(name, time):
    random = np.random.default_rng(0)
    X = pd.DataFrame({name: np.arange(1, 401), "x": random.normal(size=400)})
    y = X[name] + 3 * X["x"] + random.normal(0, 5, 400)
    model = quick(PiperRegressor, structure=None, operators="Ridge", time=time).fit(X[:300], y[:300])
    assert np.sqrt(np.mean((model.predict(X[300:]) - y[300:]) ** 2)) < 6


@pytest.mark.parametrize("time", ["auto", "when"])
@pytest.mark.parametrize("stay", [3, 24], ids=["groups come and go", "every group at every date"])
def test_with_groups_and_time_every_split_validates_on_later_rows_of_other_groups(time, stay):
    first = np.arange(48) % (25 - stay)
    months, groups = (first[:, None] + np.arange(stay)).ravel(), np.arange(48).repeat(stay)
    inputs = ordered(pd.DataFrame({"when": pd.date_range("2020", periods=24, freq="MS")[months]}), time, groups)
    inputs.hold_out(0.2, 0)
    table = inputs.prepared(None)
    plans = [*plan_folds(table, 3, 0), one_holdout(table, 5, 0)]
    plans.append(refit_plan(table, plans[0], 0))
    splits = [(inputs.available, inputs.held)]
    for plan in plans:
        rows = table.positions[plan.rows]
        splits += [(rows[train], rows[valid]) for train, valid in (*plan.inner, *plan.final) if len(valid)]
    assert len(plans) == 5 and len(splits) > 12
    for train, valid in splits:
        assert months[train].max() < months[valid].min() and not set(groups[train]) & set(groups[valid])
    # Target means and stacks need an output for all rows but the earliest.
    assert sum(len(valid) for _, valid in plans[-1].inner) > 0.65 * len(table)


def test_neither_a_groups_level_nor_a_dates_flatters_the_score():
    random, X = np.random.default_rng(0), panel(30, pd.date_range("2020", periods=20, freq="W"))
    y = random.normal(size=30).repeat(20) + np.tile(random.normal(size=20), 30)
    model = quick(PiperRegressor, structure="t>e", operators=["TargetMeans", "ExtraTrees"], time="when", holdout=0.25)
    model.set_params(scoring="r2").fit(X, y, groups=X["store"])
    assert max(model.best_score_, model.holdout_score_) < 0.15


def test_a_named_time_needs_more_than_one_value():
    with pytest.raises(PiperError, match="All rows are of one time"):
        quick(time="day").fit(pd.DataFrame({"day": 1, "x": np.arange(40) / 3}), np.arange(40) % 2)


def test_later_rows_of_one_class_leave_no_honest_score():
    X = pd.DataFrame({"when": MONTHS[:2].repeat(20), "x": np.arange(40) / 3})
    with pytest.warns(PiperWarning, match="No score of this fit says how new rows will do.*all have one target"):
        Inputs(X, np.arange(40) < 10, Classification.learn).order_by("auto", has_own_splits=False)
