"""Forecasting from the command line."""

import html
import io
import json
import re
from contextlib import chdir

import pandas as pd
import pytest
from sales import split, weekly_sales
from support import FIXED, piper
from tutorials import FORECAST, follow, sections_of

from piper_automl import load

SALES = weekly_sales().replace({"store": {"005": "<b>five"}})
PAST, LATER = split(SALES, "week", 4)
FIT = "fit sales.csv --target units --horizon 4 --series store --known promotion --time-budget none --max-trials 3"


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("forecast")):
        PAST.to_csv("sales.csv", index=False)
        LATER.to_csv("later.csv", index=False)
        LATER.query("store != '<b>five'").to_csv("digits.csv", index=False)
        return folder, piper(*FIT.split()).output


@pytest.fixture(autouse=True)
def _in_the_folder(fitted, monkeypatch):
    monkeypatch.chdir(fitted[0])


def test_fit_and_show_say_what_was_found_what_is_stored_and_how_each_step_compares(fitted):
    for printed in (fitted[1], piper("show", "model.piper").output):
        for pattern in (
            "Time +'week', every week, on Mondays, from 2021-01-04 to 2023-05-29",
            "Seasons +52 steps",
            "Known ahead 'promotion'\nPast only +'visits'\nFixed facts 'region'",
            "holds the last 126 steps of every series",
            r"\d+% less than that of seasonal naive, and is not greater at any step ahead",
            r"\d+% less than that of the last value",
            r"\n4( +[\d.]+){3} +\d+%",
        ):
            assert re.search(pattern, printed), pattern
    shown = json.loads(piper("show", "model.piper", "--json").stdout)
    assert [each["mase"] for each in shown["backtests"]["by_step"]] == load("model.piper").backtests_["mase"].tolist()


def test_forecast_writes_what_python_gives_and_keeps_the_keys_as_they_were_written():
    written = piper("forecast", "model.piper", "later.csv", "--quantiles", "0.1,0.9").stdout
    assert written.startswith("store,week,forecast,q0.1,q0.9\n000,2023-06-05,")
    found = pd.read_csv(io.StringIO(written), dtype={"store": str}, parse_dates=["week"])
    pd.testing.assert_frame_equal(found, load("model.piper").forecast(LATER, [0.1, 0.9]))


def test_steps_that_no_row_could_check_are_named(tmp_path):
    split(LATER, "week", 2)[0].to_csv(tmp_path / "two.csv", index=False)
    assert "No forecast beyond step 2 of 4" in piper("evaluate", "model.piper", tmp_path / "two.csv").output


def test_evaluate_scores_later_rows_and_update_adds_them():
    scores = json.loads(piper("evaluate", "model.piper", "digits.csv", "--json").stdout)
    rows = LATER.query("store != '<b>five'")
    assert scores["values"] == 20
    assert scores["overall"]["mase"] == pytest.approx(-load("model.piper").score(rows, rows["units"]))
    assert "6 series, up to 2023-06-26" in piper("update", "model.piper", "later.csv", "-o", "new.piper").output
    assert "No row comes after" in piper("evaluate", "new.piper", "later.csv", status=2).output


@pytest.mark.parametrize("data", [[], ["later.csv"]])
def test_the_report_plots_the_largest_and_the_worst_series_with_bands_and_names_stay_text(data, tmp_path):
    piper("report", "model.piper", *data, "-o", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    largest = PAST.groupby("store")["units"].apply(lambda units: units[-52:].sum()).idxmax()
    assert html.escape(largest) in page.partition('id="largest"')[2].partition("</h3>")[0]
    assert page.count('<polygon class="band"') == 6 and 'id="worst"' in page and "Error by step ahead" in page
    assert "&lt;b&gt;five" in page and "<b>five" not in page and "nan" not in page


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("predict model.piper later.csv", "is a forecaster, which takes forecast"),
        ("forecast model.piper", "'promotion' is known ahead"),
        ("evaluate model.piper later.csv --by region", "--by does not apply to a forecaster"),
        (f"{FIT} --holdout 0.2", "--holdout does not apply to a forecaster"),
        ("fit sales.csv --target units --series store", "needs --horizon"),
    ],
)
def test_a_mistake_is_named(command, message):
    assert message in piper(*command.split(), status=2).output


def test_a_fit_without_a_horizon_tells_of_forecasting_only_for_a_table_of_series(tmp_path):
    fit = ["--target", "units", *FIXED, "-o", tmp_path / "plain.piper"]
    assert "--time week --series store --horizon STEPS" in piper("fit", "sales.csv", *fit).output
    assert "is no forecaster" in piper("forecast", tmp_path / "plain.piper", status=2).output
    times = pd.Timestamp("2024") + pd.to_timedelta(PAST["visits"].abs().cumsum(), "s")
    PAST.assign(week=times).to_csv(tmp_path / "orders.csv", index=False)
    assert "--horizon" not in piper("fit", tmp_path / "orders.csv", *fit).output


def test_the_tutorial_goes_from_weekly_sales_to_a_forecast(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for title, text in sections_of(FORECAST).items():
        if title != "Install":
            follow(re.sub(r"--time-budget \d+", "--time-budget none --max-trials 3", text))
    both = pd.read_csv("forecast.csv").merge(pd.read_csv("later.csv"))
    assert len(both) == 160 and (both["forecast"] / both["units"] - 1).abs().mean() < 0.08
