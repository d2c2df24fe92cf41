"""Columns that no longer look like the training rows."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DATA, piper, quick, reviews_table

from piper_automl import PiperError, load

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")


def clients(rows, seed):
    random = np.random.default_rng(seed)
    return reviews_table(rows, seed)[0].assign(
        age=random.integers(18, 80, rows),
        balance=(random.lognormal(6, 1.5, rows) - 100).round() * (random.random(rows) < 0.9),
        rate=random.choice([0.1, 0.2, 0.3], rows),
        job=random.choice(["clerk", "chef", "pilot"], rows, p=[0.6, 0.37, 0.03]),
        town=[f"town {each}" for each in random.integers(60, size=rows)],
    )


@pytest.fixture(scope="module")
def models():
    tables = {rows: clients(rows, 0) for rows in (80, 1000)}
    return {rows: quick(operators="GaussianNB", cv=2).fit(X, X["age"] > 50) for rows, X in tables.items()}


def drifted(model, X):
    table = model.drift(X)
    assert len(table) == X.shape[1] and table["drifted"].is_monotonic_decreasing
    return set(table.index[table["drifted"]])


@settings(max_examples=25)
@given(st.sampled_from([80, 1000]), st.sampled_from([1, 3, 10, 40, 300, 1500]), st.integers(1, 10_000))
def test_a_fresh_sample_of_any_size_is_quiet(models, fitted_rows, rows, seed):
    assert not drifted(models[fitted_rows], clients(rows, seed).astype({"rate": np.float32}))


@pytest.mark.parametrize("rows", [15, 500])
def test_ages_in_months_and_balances_in_cents_are_caught(models, rows):
    X = clients(rows, 1)
    assert drifted(models[1000], X.assign(age=12 * X["age"], balance=100 * X["balance"])) == {"age", "balance"}


@pytest.mark.parametrize(
    ("column", "change", "detail"),
    [
        ("job", lambda job: job.replace("chef", "cook"), "0% of the rows are 'chef', against 3"),
        ("job", lambda job: job.mask(job.index % 3 == 0), "of the rows have a missing value, against 0%"),
        ("day", lambda day: day - pd.Timedelta(days=700), "100% of the rows are before 2021"),
        ("review", lambda text: text.str.replace("dull", "poor"), "0% of the rows have the word 'dull'"),
    ],
)
def test_it_says_how_a_column_changed(models, column, change, detail):
    X = clients(300, 1)
    first, second = models[1000].drift(X.assign(**{column: change(X[column])})).head(2).itertuples()
    assert (first.Index, first.drifted, second.drifted) == (column, True, False) and detail in first.detail


def test_the_commands_name_them(models, tmp_path):
    models[1000].save(path := tmp_path / "model.piper")
    (X := clients(100, 2)).to_csv(same := tmp_path / "same.csv", index=False)
    X.assign(age=12 * X["age"]).to_csv(months := tmp_path / "months.csv", index=False)
    assert not piper("predict", path, same).stderr
    assert "no longer look like the training rows: 'age'." in piper("predict", path, months).stderr
    assert piper("drift", path, months).stdout.splitlines()[1].split()[:2] == ["age", "yes"]
    listed = json.loads(piper("drift", path, months, "--json").stdout)
    assert listed == models[1000].drift(pd.read_csv(months)).reset_index().to_dict("records")


def test_no_rows_and_no_summary_are_clear_errors(models):
    with pytest.raises(PiperError, match="no rows"):
        models[80].drift(clients(5, 1)[:0])
    with pytest.raises(PiperError, match="too old"):
        load(DATA / "model-v1.piper").drift(clients(5, 1))


def sales(rows, seed, shops=range(300), first_day=0, name="shop{}"):
    random = np.random.default_rng(seed)
    days = first_day + np.sort(random.integers(365, size=rows))
    dates, popularity = pd.Timestamp("2021") + pd.to_timedelta(days, "D"), 1 / (50 + np.arange(len(shops)))
    X = pd.DataFrame({"date": dates, "paid": dates + pd.to_timedelta(random.integers(30, size=rows), "D")})
    return X.assign(
        year=dates.year,
        month=dates.month,
        shop=[name.format(each) for each in random.choice(shops, rows, p=popularity / popularity.sum())],
        heat=random.normal(size=rows),
        spent=random.lognormal(3, 2, rows),
    )


@pytest.fixture(scope="module")
def sales_models():
    tables = {name: sales(3000, 0, first_day=-365, name=name) for name in ("shop{}", "the corner shop {}")}
    tables = {name: X.assign(year=X["year"] - X.index % 2) for name, X in tables.items()}
    return {name: quick(operators="GaussianNB", cv=2, n_jobs=1).fit(X, X["heat"] > 0) for name, X in tables.items()}


@settings(max_examples=20)
@given(st.sampled_from([1, 10, 100, 2000]), st.integers(1, 10_000), st.sampled_from([0, 365, 1095]))
def test_later_rows_of_the_same_kind_are_quiet(sales_models, rows, seed, first_day):
    assert not drifted(sales_models["shop{}"], sales(rows, seed, first_day=first_day))


@pytest.mark.parametrize("rows", [100, 2000])
def test_a_far_value_in_a_few_rows_comes_before_the_calendar(sales_models, rows):
    X = sales(rows, 1).assign(month=1)
    table = sales_models["shop{}"].drift(X.assign(heat=X["heat"].mask(X.index % 25 == 0, -9999)))
    assert list(table.index[table["drifted"]]) == ["heat", "month"]
    assert table["detail"]["heat"] == "4% of the rows are outside the training range, with values such as -9999"
    assert "expected as time passes" in table["detail"]["date"]


@pytest.mark.parametrize("name", ["shop{}", "the corner shop {}"])
def test_new_shops_are_noticed_though_the_commonest_stay(sales_models, name, tmp_path):
    model, X = sales_models[name], sales(1500, 1, [*range(100), *range(1000, 1200)], name=name)
    assert drifted(model, X) == {"shop"} and not drifted(model, sales(1500, 1, name=name.upper()))
    said = re.match(r"About (\d+)% of the rows have a new category", model.drift(X)["detail"]["shop"])
    assert int(said[1]) / 100 == pytest.approx(X["shop"].str.contains(r"\d{4}").mean(), abs=0.08)
    model.compact().save(path := tmp_path / "model.piper")
    X.to_csv(data := tmp_path / "new.csv", index=False)
    assert piper("drift", path, data).stdout.splitlines()[1].split()[:2] == ["shop", "yes"]
    assert "no longer look like the training rows: 'shop'." in piper("predict", path, data).stderr
