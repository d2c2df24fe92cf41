"""Values far outside the training range, such as -9999, which must not ruin a prediction."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import model_of, quick

from piper_automl import PiperRegressor, load
from piper_automl.serving.onnx.file import onnx_of
from piper_automl.serving.script.script import script_of

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")


def readings(rows, seed, far_share=0.0):
    """The target follows `heat` as it truly was, though a share of the rows record it as -9999."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, 2)), columns=["heat", "wind"])
    y = 2 * X["heat"] + X["wind"] + random.normal(0, 0.3, rows)
    return X.assign(heat=X["heat"].mask(X.index < far_share * rows, -9999)), y


def linear(X, y, **settings):
    return quick(PiperRegressor, operators="Ridge", n_jobs=1, **settings).fit(X, y)


def is_plausible(predictions, y):
    return bool((predictions > y.min() - np.ptp(y)).all() and (predictions < y.max() + np.ptp(y)).all())


def rmse(predictions, y):
    return np.sqrt(np.mean((predictions - y) ** 2))


@pytest.fixture(scope="module", params=[0, 0.002, 0.04], ids=["clean", "one slip", "a code"])
def fitted(request):
    X, y = readings(500, 0, request.param)
    return linear(X, y), X, y


@settings(max_examples=20)
@given(st.floats(allow_nan=False), st.floats(allow_nan=False))
def test_no_value_takes_a_prediction_far_from_the_targets(fitted, heat, wind):
    model, _, y = fitted
    assert is_plausible(model.predict(pd.DataFrame({"heat": [heat], "wind": [wind]})), y)


def test_far_training_values_do_not_flatten_the_slope_for_the_others(fitted):
    (new, truth), (model, X, _) = readings(500, 1), fitted
    assert rmse(model.predict(new), truth) < 0.45
    assert is_plausible(model.predict(new.assign(heat=9999 if X["heat"].min() < -100 else -9999)), truth)


def test_the_interval_of_a_far_row_holds_its_target():
    model, (new, truth) = linear(*readings(500, 0)), readings(1000, 1, far_share=0.1)
    lower, upper = np.asarray(model.predict_interval(new, 0.9)).T
    assert ((lower <= truth) & (truth <= upper))[:100].mean() > 0.9 and (upper - lower)[100:].max() < 2


def test_every_form_of_the_model_has_the_same_bounds(fitted, tmp_path):
    model, X, y = fitted
    new = pd.DataFrame({"heat": [-9999, 9999, 0.5, -8, np.nan], "wind": [0, 0, -1e12, 1, 1]})
    model.save(tmp_path / "model.piper")
    exec(script_of(model_of(model)), names := {"__name__": "exported"})
    inputs = {name: column.to_numpy() for name, column in new.items()}
    others = [
        load(tmp_path / "model.piper").predict(new),
        names["build"]().fit(X, y).predict(new),
        onnxruntime.InferenceSession(onnx_of(model_of(model))).run(None, inputs)[0],
        model.compact().predict(new),
        model.refit(X, y).predict(new),
        np.concatenate([model.predict(new[row : row + 1]) for row in range(len(new))]),
    ]
    for predictions in others:
        assert is_plausible(predictions, y) and predictions == pytest.approx(model.predict(new), abs=1)


def test_columns_that_are_nearly_copies_do_not_magnify_a_far_value():
    X, _ = readings(2000, 0)
    y, X = X["wind"], X.assign(wind=X["heat"] + X["wind"] / 20)
    model = linear(X, y)
    assert model.score(X, y) > 0.9 and is_plausible(model.predict(X.assign(heat=-9999)), y)


@pytest.mark.parametrize("kind", ["dates", "counter", "years"])
def test_a_trend_in_time_extrapolates_beside_a_bounded_column(kind):
    steps = np.arange(1200)
    times = {"dates": pd.date_range("2020", periods=1200, freq="W"), "counter": steps + 1, "years": 1990 + steps // 30}
    X, y = readings(1200, 0)
    X, y = X.assign(when=times[kind]), y + (steps // 30 * 3 if kind == "years" else steps / 10)
    model = linear(X[:300], y[:300], time="when")
    assert rmse(model.predict(X[300:]), y[300:]) < 3
    assert rmse(model.predict(X[300:].assign(heat=-9999)), y[300:]) < 20


@pytest.mark.parametrize(("name", "is_shuffled"), [("day", True), ("days_since_launch", False)])
def test_a_counter_of_time_extrapolates_though_it_is_not_named_as_the_time(name, is_shuffled):
    X, y = readings(900, 0)
    X, y = X.assign(**{name: X.index // 3}), y + X.index / 10
    rows = np.random.default_rng(0).permutation(300) if is_shuffled else np.arange(300)
    model = linear(X.iloc[rows], y.iloc[rows], time=None)
    assert rmse(model.predict(X[300:]), y[300:]) < 1 and not model.drift(X[300:])["drifted"].any()


def test_a_date_that_stands_for_never_is_a_case_of_its_own():
    random = np.random.default_rng(0)
    days, never = random.integers(700, size=400), np.arange(400) % 10 == 0
    X = pd.DataFrame({"ends": np.where(never, "9999-12-31", (np.datetime64("2020-01-01") + days).astype(str))})
    y = np.where(never, 2, days / 100)
    model = linear(X, y)
    served = onnxruntime.InferenceSession(onnx_of(model_of(model))).run(None, {"ends": X["ends"].to_numpy(object)})
    assert rmse(model.predict(X), y) < 0.2 and served[0] == pytest.approx(model.predict(X), abs=1e-5)


def test_the_bounds_are_no_rows_values(fitted):
    model, X, y = fitted
    info = model_of(model).info
    ranges = [info.problem.range, *(column.range for column in info.encoder.columns)]
    stored = [value for each in ranges for value in (each.low, each.high, each.floor, each.ceiling)]
    stored += [column.fill for column in info.encoder.columns]
    assert not np.isin(stored, X.assign(y=y)).any()
    assert info.encoder.columns[0].placeholders == (-9999,) * int((X["heat"] == -9999).sum() > 1)
