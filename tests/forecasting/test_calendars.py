"""The frequency and the seasons are found, and the future's times go on as the past's did."""

import numpy as np
import pandas as pd
import pytest
from sales import forecaster_of

from piper_automl import PiperError, PiperWarning

pytestmark = pytest.mark.filterwarnings("error::piper_automl.PiperWarning", "error::RuntimeWarning")


@pytest.mark.parametrize(
    ("frequency", "steps", "words", "seasons"),
    [
        ("MS", 40, "every month, on day 1 of the month", [12]),
        ("ME", 40, "every month, on the last day of the month", [12]),
        ("BME", 40, "every month, on the last working day of the month", [12]),
        ("QE-NOV", 20, "every quarter, on the last day of the month", [4]),
        ("YS-JUL", 12, "every year, on day 1 of the month", []),
        ("W-MON", 60, "every week, on Mondays", [52]),
        ("4W-SAT", 30, "every 4 weeks, on Saturdays", [13]),
        ("D", 400, "every day", [7, 364]),
        ("B", 33, "every day, on Mondays, Tuesdays, Wednesdays, Thursdays, Fridays", [5]),
        ("h", 200, "every hour", [24, 168]),
        (
            "bh",
            125,
            "every hour, on Mondays, Tuesdays, Wednesdays, Thursdays, Fridays, at 40 times of the week",
            [8, 40],
        ),
        ("15min", 200, "every 15 minutes", [96]),
    ],
)
def test_future_dates_keep_the_anchor_and_the_days_of_the_past(frequency, steps, words, seasons):
    times = pd.date_range("2019-01-01", periods=steps + 9, freq=frequency)
    model = forecaster_of(pd.DataFrame({"at": times[:steps], "y": np.arange(steps) % 3}), horizon=9, max_trials=1)
    assert (model.frequency_, model.seasons_) == (words, seasons)
    assert model.forecast()["at"].tolist() == times[steps:].tolist()


@pytest.mark.parametrize(
    ("times", "following"),
    [
        (pd.period_range("2020-01", periods=15, freq="M"), pd.Period("2021-04", "M")),
        ([f"{2019 + each // 4}Q{each % 4 + 1}" for each in range(10)], pd.Timestamp("2021-07-01")),
        (pd.date_range("2020-11-02", periods=12, freq="W-MON").strftime("%G-W%V"), pd.Timestamp("2021-01-25")),
        (pd.date_range("2020-01-10", periods=12).strftime("%d/%m/%Y"), pd.Timestamp("2020-01-22")),
        (range(1990, 2005), 2005),
        (range(0, 100, 5), 100),
    ],
)
def test_times_may_be_periods_text_or_numbers(times, following):
    table = pd.DataFrame({"at": times, "y": np.arange(len(times)) % 3}).sample(frac=1, random_state=0)
    assert forecaster_of(table, time="at", max_trials=1).forecast()["at"][0] == following


@pytest.mark.parametrize("season", [None, 7, 12])
def test_the_season_of_numbered_steps_is_found_in_the_values(season):
    random = np.random.default_rng(0)
    steps = np.tile(np.arange(120), 8)
    y = random.normal(size=(8, 120)).cumsum(axis=1).ravel() + (6 * np.sin(2 * np.pi * steps / season) if season else 0)
    table = pd.DataFrame({"id": np.repeat(range(8), 120), "step": steps, "y": y})
    assert forecaster_of(table, time="step", series="id", max_trials=1).seasons_ == [season] * bool(season)


@pytest.mark.parametrize(("day", "hours"), [("2024-03-31", 23), ("2024-10-27", 25)])
@pytest.mark.parametrize("as_text", [False, True])
def test_a_day_has_23_or_25_hours_and_its_pattern_follows_the_local_clock(day, hours, as_text):
    times = pd.date_range("2023-10-01", day, freq="h", tz="Europe/Berlin", inclusive="left")
    table = pd.DataFrame({"at": times.astype(str) if as_text else times, "y": 10.0 + times.hour})
    found = forecaster_of(table, horizon=48).forecast()
    assert found["at"].tolist() == pd.date_range(times[-1], periods=49, freq="h")[1:].tolist()
    local = found["at"].dt.tz_convert("Europe/Berlin").dt
    assert (local.strftime("%F") == day).sum() == hours
    assert found["forecast"].to_numpy() == pytest.approx(10 + local.hour, abs=0.05)


def test_local_hours_without_a_zone_may_repeat_when_the_clocks_go_back():
    times = pd.date_range("2024-10-20", "2024-11-05", freq="h", tz="Europe/Berlin").tz_localize(None)
    y = 10 + times.hour + np.random.default_rng(0).normal(0, 0.01, len(times))
    found = forecaster_of(pd.DataFrame({"at": times, "y": y}), horizon=24).forecast()
    assert found["forecast"].to_numpy() == pytest.approx(10 + found["at"].dt.hour, abs=0.1)


def test_a_week_that_is_dated_a_day_late_counts_for_its_step_and_irregular_times_are_refused():
    weeks = pd.Series(pd.date_range("2024-01-01", periods=20, freq="W-MON"))
    weeks[19] += pd.Timedelta("1D")
    with pytest.warns(PiperWarning, match="between the steps.*2024-05-14"):
        found = forecaster_of(pd.DataFrame({"week": weeks, "y": range(20)}), max_trials=1).forecast()
    assert found.iloc[0].tolist() == [pd.Timestamp("2024-05-20"), 19]
    weeks[7] += pd.Timedelta("3D")
    with pytest.raises(PiperError, match="every week, on Mondays, but 2024-02-22"):
        forecaster_of(pd.DataFrame({"week": weeks, "y": range(20)}))


def test_an_unnamed_index_of_dates_is_the_time():
    table = pd.DataFrame({"y": np.arange(30.0)}, pd.date_range("2024-01-01", periods=30))
    assert forecaster_of(table, max_trials=1).forecast()["time"][0] == pd.Timestamp("2024-01-31")
    with pytest.raises(PiperError, match="no columns"):
        forecaster_of(table.reset_index(drop=True))


def test_months_that_are_dated_on_changing_days_are_pointed_out():
    months = pd.date_range("2020-01-01", periods=30, freq="WOM-2MON")
    with pytest.warns(PiperWarning, match="between the steps, which come every month, on day"):
        found = forecaster_of(pd.DataFrame({"at": months, "y": range(30)}), max_trials=1).forecast()
    assert found["at"].dt.month.tolist() == [7, 8, 9, 10]


def test_one_late_time_does_not_take_days_off_the_local_clock():
    days = pd.Series(pd.date_range("2023-10-01", "2024-03-29", tz="Europe/Berlin"))
    days[5] += pd.Timedelta("5min")
    with pytest.warns(PiperWarning, match="between the steps"):
        found = forecaster_of(pd.DataFrame({"at": days, "y": np.arange(len(days)) % 3}), max_trials=1).forecast()
    assert found["at"].tolist() == pd.date_range("2024-03-30", periods=4, tz="Europe/Berlin").tolist()
