"""A whole forecaster: its accuracy, its bands, later rows, its file, its run folder and MLflow."""

import json
import pickle
import zipfile

import mlflow
import numpy as np
import pandas as pd
import pytest
from sales import forecaster_of, split, weekly_sales
from support import DATA

from piper_automl import PiperError, PiperWarning, load

pytestmark = pytest.mark.filterwarnings("error::piper_automl.PiperWarning", "error::RuntimeWarning")

HORIZON = 6
ROLES = {"target": "units", "horizon": HORIZON, "time": "week", "series": "store"}
PAST, LATER = split(weekly_sales(), "week", 2 * HORIZON)
NEXT = split(LATER, "week", HORIZON)[0].reset_index(drop=True)
FUTURE = NEXT[["store", "week", "promotion"]]


@pytest.fixture(scope="module")
def model():
    return forecaster_of(PAST, known=["promotion"], max_trials=8, **ROLES)


def test_it_learns_what_a_known_column_does_and_beats_both_baselines_at_every_step(model):
    found = model.forecast(FUTURE)
    pd.testing.assert_frame_equal(found[["store", "week"]], NEXT[["store", "week"]])
    assert (found["forecast"] / NEXT["units"] - 1).abs().mean() < 0.08
    promoted, plain = (model.forecast(FUTURE.assign(promotion=each))["forecast"] for each in (1, 0))
    assert (promoted / plain).mean() == pytest.approx(1.5, abs=0.15)
    assert model.backtests_.index.tolist() == list(range(1, HORIZON + 1))
    assert (model.backtests_["mase"] < model.backtests_[["seasonal_naive", "last_value"]].min(axis=1)).all()
    assert set(model.leaderboard_["status"]) == {"ok"} and model.leaderboard_["weight"].sum() == pytest.approx(1)
    assert model.leaderboard_["mase"][0] == pytest.approx(-model.best_score_)


def test_the_future_cannot_give_the_answer_away_through_the_target_or_a_column_of_the_past(model):
    pd.testing.assert_frame_equal(model.forecast(LATER.sample(frac=1, random_state=0)), model.forecast(FUTURE))


def test_a_lacking_future_value_is_an_error_that_names_the_column_the_series_and_the_date(model):
    for future in (FUTURE.drop(index=8), FUTURE.assign(promotion=FUTURE["promotion"].mask(FUTURE.index == 8))):
        with pytest.raises(PiperError, match=r"'promotion' is known ahead.* store '001' at 2023-04-24"):
            model.forecast(future)
    for future in (None, FUTURE.drop(columns="promotion"), FUTURE[6:]):
        with pytest.raises(PiperError, match=r"'promotion' is known ahead.* store '000' at 2023-04-10"):
            model.forecast(future)
    with pytest.raises(PiperError, match="no history of store 'new'"):
        model.forecast(FUTURE.replace({"store": {"003": "new"}}))
    with pytest.raises(PiperError, match="runs from 2023-04-10 to 2023-05-15"):
        model.forecast(PAST)
    with pytest.raises(PiperError, match="different values of 'promotion'"):
        model.forecast(pd.concat([FUTURE, FUTURE.assign(promotion=1)]))


def test_the_future_may_be_one_calendar_for_all_series_or_blank_rows_of_the_history(model):
    calendar = pd.DataFrame({"week": pd.date_range("2023-01-02", periods=52, freq="W-MON"), "promotion": 1})
    pd.testing.assert_frame_equal(model.forecast(calendar), model.forecast(FUTURE.assign(promotion=1)))
    pd.testing.assert_frame_equal(model.update(FUTURE, [np.nan] * len(FUTURE)).forecast(), model.forecast(FUTURE))


def test_quantiles_widen_with_the_horizon_never_cross_and_cover_what_they_say():
    random = np.random.default_rng(0)
    walks = 1000 + random.normal(size=(400, 68)).cumsum(axis=1) * random.uniform(1, 10, (400, 1))
    table = pd.DataFrame({"id": np.repeat(range(400), 68), "step": np.tile(range(68), 400), "y": walks.ravel()})
    past, later = split(table, "step", 8)
    model = forecaster_of(past, horizon=8, time="step", series="id", max_trials=3)
    found = model.forecast(quantiles=[0.9, 0.1, 0.5])
    assert found.columns.tolist() == ["id", "step", "forecast", "q0.9", "q0.1", "q0.5"]
    low, middle, high = (found[f"q{each}"].to_numpy().reshape(400, 8) for each in (0.1, 0.5, 0.9))
    assert (low < middle).all() and (middle < high).all() and (middle.ravel() == found["forecast"]).all()
    assert (np.diff(high - low) >= -1e-9).all()
    assert np.median((high - low)[:, -1] / (high - low)[:, 0]) == pytest.approx(8**0.5, rel=0.2)
    is_covered = (low <= walks[:, 60:]) & (walks[:, 60:] <= high)
    assert is_covered.mean(axis=0) == pytest.approx(np.full(8, 0.8), abs=0.07)
    assert model.evaluate(later, later["y"])["coverage"].to_numpy() == pytest.approx(is_covered.mean(axis=0))
    with pytest.raises(PiperError, match="between 0 and 1"):
        model.forecast(quantiles=[10, 90])


def test_update_takes_later_rows_and_new_series_and_leaves_the_first_forecaster_as_it_was(model):
    before = model.forecast(FUTURE)
    last = split(LATER, "week", HORIZON)[1]
    rows, future = (pd.concat([each, each.query("store == '000'").assign(store="new")]) for each in (NEXT, last))
    updated = model.update(rows.drop(columns="units"), rows["units"])
    found = updated.forecast(future)
    assert found[["store", "week"]].to_numpy().tolist() == future[["store", "week"]].to_numpy().tolist()
    assert (found["forecast"] / future["units"].to_numpy() - 1).abs().mean() < 0.1
    pd.testing.assert_frame_equal(updated.leaderboard_, model.leaderboard_)
    pd.testing.assert_frame_equal(model.forecast(FUTURE), before)


def test_the_score_is_the_mase_of_forecasts_from_the_end_of_each_horizon(model):
    last = split(LATER, "week", HORIZON)[1]
    forecasts = pd.concat([model.forecast(FUTURE), model.update(NEXT, NEXT["units"]).forecast(last)])
    both = forecasts.merge(LATER)
    errors = (both["forecast"] - both["units"]).abs().groupby(both["store"]).mean()
    scales = PAST.groupby("store")["units"].diff(52).abs().groupby(PAST["store"]).mean()
    whole = pd.concat([PAST, LATER])
    assert model.score(whole, whole["units"]) == pytest.approx(-(errors / scales).mean())
    with pytest.raises(PiperError, match="No row comes after"):
        model.score(PAST, PAST["units"])


def test_a_saved_or_pickled_forecaster_forecasts_the_same(model, tmp_path):
    model.save(path := tmp_path / "sales.piper")
    for copy in (load(path), pickle.loads(pickle.dumps(model))):
        pd.testing.assert_frame_equal(copy.forecast(FUTURE, [0.2]), model.forecast(FUTURE, [0.2]))
        pd.testing.assert_frame_equal(copy.backtests_, model.backtests_)
        assert copy.get_params() == model.get_params()
    with zipfile.ZipFile(path) as whole, zipfile.ZipFile(tmp_path / "cut.piper", "w") as cut:
        cut.writestr("model.json", whole.read("model.json"))
        cut.writestr("fitted.skops", whole.read("fitted.skops")[:1000])
    with pytest.raises(PiperError, match="damaged"):
        load(tmp_path / "cut.piper")


def test_the_stored_sample_of_a_forecaster_opens_and_forecasts_as_it_did():
    expected = pd.DataFrame(json.loads((DATA / "forecaster-v6.json").read_text()))
    found = load(DATA / "forecaster-v6.piper").forecast(expected[["store", "week", "promotion"]], [0.1, 0.9])
    for name in ("forecast", "q0.1", "q0.9"):
        assert found[name].to_numpy() == pytest.approx(expected[name], rel=1e-4)


def test_a_run_goes_on_in_its_folder_and_refuses_other_rows(tmp_path):
    first = forecaster_of(PAST, run_dir=tmp_path, max_trials=2, **ROLES)
    second = forecaster_of(PAST, run_dir=tmp_path, max_trials=1, **ROLES)
    seconds = [each.leaderboard_.set_index("trial")["seconds"] for each in (first, second)]
    assert seconds[0][[1, 2]].tolist() == seconds[1][[1, 2]].tolist() and seconds[1][3] > 0
    assert second.best_score_ == pytest.approx(forecaster_of(PAST, max_trials=3, **ROLES).best_score_, rel=0.02)
    with pytest.raises(PiperError, match="of other data"):
        forecaster_of(PAST.assign(units=PAST["units"] + 1), run_dir=tmp_path, **ROLES)


def test_a_fit_without_time_for_any_trial_is_seasonal_naive_and_says_so():
    with pytest.warns(PiperWarning, match="No trial succeeded"):
        model = forecaster_of(PAST, time_budget=0.01, **ROLES)
    a_year_before = PAST.assign(week=PAST["week"] + pd.Timedelta(weeks=52))
    both = model.forecast().merge(a_year_before)
    assert len(both) == len(NEXT) and both["forecast"].tolist() == both["units"].tolist()


def test_mlflow_gets_the_forecaster_only_if_its_rows_are_allowed(model, tmp_path):
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path}/mlflow.db")
    client = mlflow.MlflowClient()
    client.create_experiment("sales", str(tmp_path / "artifacts"))
    with pytest.warns(PiperWarning, match="holds the recent history"):
        fitted = forecaster_of(PAST, mlflow_experiment="sales", **ROLES)
    run = client.get_run(fitted.mlflow_run_id_)
    assert run.data.metrics["mase"] == -fitted.best_score_ and run.data.params["horizon"] == "6"
    assert {each.path for each in client.list_artifacts(run.info.run_id)} == {"leaderboard.csv", "record.json"}
    served = mlflow.pyfunc.load_model(f"runs:/{model.log_to_mlflow('sales', whole_model=True)}/model")
    answer = served.predict(FUTURE.astype({"week": str}), params={"quantiles": [0.9]})
    pd.testing.assert_frame_equal(answer, model.forecast(FUTURE, [0.9]))
