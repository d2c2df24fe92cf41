"""Series with gaps, repeats, few values or no changes, and mistakes in the table."""

import numpy as np
import pandas as pd
import pytest
from sales import forecaster_of

from piper_automl import PiperError, PiperWarning

pytestmark = pytest.mark.filterwarnings("error::piper_automl.PiperWarning", "error::RuntimeWarning")

DAYS = pd.date_range("2024-01-01", periods=70)


def shops(**values):
    """Each series ends on the last day."""
    parts = (pd.DataFrame({"shop": name, "day": DAYS[len(DAYS) - len(y) :], "y": y}) for name, y in values.items())
    return pd.concat(parts, ignore_index=True)


def by_shop(table, **parameters):
    return forecaster_of(table, **{"series": "shop", "horizon": 7} | parameters)


def test_lags_go_by_time_and_a_skipped_step_is_missing_unless_it_is_said_to_be_zero():
    table = shops(a=10.0 + DAYS.day_of_week, b=20.0 + DAYS.day_of_week)
    table = table[~((table["shop"] == "a") & table["day"].isin(DAYS[[30, 65, 69]]))].sample(frac=1, random_state=0)
    missing, zero = (by_shop(table, max_trials=1, skipped=each).forecast() for each in ("missing", "zero"))
    assert missing.query("shop == 'a'")["forecast"].tolist() == [10, 11, 12, 13, 14, 15, 16]
    assert zero.query("shop == 'a'")["forecast"].tolist() == [10, 11, 0, 13, 14, 15, 0]


def test_conflicting_repeats_are_an_error_that_names_one_and_equal_ones_count_once():
    table = shops(a=np.arange(70.0), b=np.arange(70.0))
    with pytest.raises(PiperError, match="different values, 5 and 99, for shop 'b' at 2024-01-06"):
        by_shop(pd.concat([table, table.iloc[[75]].assign(y=99)]))
    with pytest.warns(PiperWarning, match="1 rows repeat"):
        repeated = by_shop(pd.concat([table, table.iloc[[75]]]))
    pd.testing.assert_frame_equal(repeated.forecast(), by_shop(table).forecast())


def test_short_and_constant_series_get_forecasts_and_those_that_validation_skipped_are_counted():
    random = np.random.default_rng(0)
    table = shops(long=random.normal(100, 5, 70), zeros=np.zeros(70), flat=np.full(70, 0.1), one=[40.0], two=[7.0, 8.0])
    model = by_shop(table, max_trials=None)
    found = model.forecast(quantiles=[0.1, 0.9]).set_index("shop").drop(columns="day")
    assert found.index.value_counts().to_dict() == dict.fromkeys(table["shop"], 7)
    assert (found.loc["zeros"] == 0).all(axis=None) and (found.loc["flat"] == 0.1).all(axis=None)
    assert (found.loc["one", "forecast"] == 40).all() and (found.loc["one", "q0.9"] > 40).all()
    assert found.loc["two", "forecast"].between(5, 11).all()
    assert model.skipped_series_ == 2
    assert np.isfinite(model.best_score_) and np.isfinite(model.backtests_).all(axis=None)
    assert set(model.leaderboard_["status"]) == {"ok"}


@pytest.mark.parametrize("y", [[0.0] * 30, [3.0, 1.0, 2.0]])
def test_every_learner_copes_with_a_table_that_has_next_to_nothing(y):
    model = by_shop(shops(a=y), max_trials=None)
    assert model.forecast()["forecast"].between(0, max(y)).all()
    assert np.isfinite(model.best_score_) and set(model.leaderboard_["status"]) == {"ok"}


def test_a_series_that_ends_earlier_is_forecast_from_its_own_end_unless_a_blank_row_extends_it():
    table = shops(a=np.arange(70.0), b=np.arange(70.0))
    ended = by_shop(table.iloc[:-3]).forecast().groupby("shop")["day"].min()
    assert ended.to_dict() == {"a": pd.Timestamp("2024-03-11"), "b": pd.Timestamp("2024-03-08")}
    table.loc[137:, "y"] = np.nan
    extended = by_shop(table).forecast().query("shop == 'b'")
    assert extended["day"].min() == pd.Timestamp("2024-03-11")
    assert extended["forecast"].to_numpy() == pytest.approx(np.arange(70, 77), abs=1)


def test_rare_demand_is_forecast_by_its_median_and_its_quantiles_never_go_below_zero():
    random = np.random.default_rng(0)
    model = by_shop(shops(**{f"part{n}": 4.0 * (random.random(70) < 0.2) for n in range(30)}), max_trials=5)
    found = model.forecast(quantiles=[0.05, 0.95])
    assert found["forecast"].mean() < 0.15 and (found["q0.05"] >= 0).all() and found["q0.95"].median() > 2


def test_a_quantity_that_has_been_negative_may_be_forecast_below_zero():
    falling = 70.5 - np.arange(70.0)
    assert by_shop(shops(a=falling)).forecast(quantiles=[0.1])[["forecast", "q0.1"]].min().tolist() == [0, 0]
    assert by_shop(shops(a=falling - 5)).forecast()["forecast"].iloc[-1] < -8


@pytest.mark.parametrize("mark", ["Bank holiday", 1])
def test_a_known_column_may_be_blank_on_ordinary_days(mark):
    random = np.random.default_rng(0)
    is_holiday = random.random(70) < 0.2
    table = shops(a=random.normal(100, 1, 70) * np.where(is_holiday, 0.5, 1))
    model = by_shop(table.assign(holiday=[mark if each else None for each in is_holiday]), known="holiday")
    future = pd.DataFrame({"day": DAYS[:7] + pd.Timedelta(days=70), "holiday": [None, mark, *[None] * 5]})
    assert model.forecast(future)["forecast"].to_numpy() == pytest.approx([100, 50, *[100] * 5], rel=0.15)


def test_several_columns_may_tell_the_series_apart_and_the_time_may_be_the_index():
    table = shops(a=np.arange(70.0), b=2 * np.arange(70.0))
    table = pd.concat([table.assign(item=7), table.assign(item=8, y=5.0)]).set_index("day")
    found = by_shop(table, series=["shop", "item"]).forecast()
    assert found.columns.tolist() == ["shop", "item", "day", "forecast"]
    firsts = found.groupby(["shop", "item"])["forecast"].first().to_dict()
    assert firsts == pytest.approx({("a", 7): 70, ("b", 7): 140, ("a", 8): 5, ("b", 8): 5}, rel=0.03)


@pytest.mark.parametrize(
    ("change", "parameters", "message"),
    [
        ({}, {"horizon": 0}, "horizon must be a whole number"),
        ({}, {"series": None}, "If 'shop' tells its series apart"),
        ({}, {"series": "shap"}, "no column 'shap'.*Did you mean 'shop'"),
        ({}, {"known": ["shop"]}, "only one of the roles"),
        ({}, {"skipped": 0}, "skipped must be one of"),
        ({"y": np.inf}, {}, "infinite"),
        ({"y": "many"}, {}, "no numbers, such as 'many'"),
        ({"y": lambda table: table["y"].where(table["shop"] == "a")}, {}, "no value of the target.*shop 'b'"),
        ({"day": lambda table: table["day"].mask(table.index == 3)}, {"time": "day"}, "1 lack one"),
        ({"shop": lambda table: table["shop"].mask(table.index == 3)}, {}, "needs a value in every row"),
        ({"day": DAYS[0]}, {}, "two different times"),
    ],
)
def test_a_mistake_is_named(change, parameters, message):
    with pytest.raises(PiperError, match=message):
        by_shop(shops(a=np.arange(70.0), b=np.arange(70.0) + 1).assign(**change), **parameters)
