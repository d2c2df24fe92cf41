"""Quantiles of predicted numbers."""

import io
import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import expon
from support import DATA, model_of, piper, quick

from piper_automl import PiperError, PiperRegressor, load
from piper_automl.problems.error_quantiles import ErrorQuantiles
from piper_automl.serving.production import onnx_content
from piper_automl.serving.script.script import script_of

LEVELS = np.arange(1, 10) / 10


def deliveries(rows, seed):
    """The errors are skewed upwards for short distances and downwards for long ones, and are larger by ship."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"distance": random.uniform(0, 10, rows), "by": random.choice(["road", "ship"], rows)})
    spread = (np.where(X["by"] == "ship", 4, 1) * np.where(X["distance"] < 5, 1, -1))[:, None]
    mean = 100 + 10 * X[["distance"]].to_numpy()
    quantiles = np.sort(mean + spread * (expon.ppf(LEVELS) - 1))
    return X, (mean + spread * (random.exponential(size=(rows, 1)) - 1)).ravel(), quantiles


X, y, TRUE_QUANTILES = deliveries(5000, 1)


def pinball(quantiles):
    errors = y[:, None] - quantiles
    return np.maximum(LEVELS * errors, (LEVELS - 1) * errors).mean()


def assert_onnx_agrees(model, rows, levels=(0.9, 0.02, 0.5, 0.9)):
    session = onnxruntime.InferenceSession(onnx_content(model_of(model), levels))
    given = {
        each.name: rows[each.name].fillna("").to_numpy(object)
        if "string" in each.type
        else np.array(rows[each.name].tolist(), float)
        for each in session.get_inputs()
    }
    assert session.run(["quantiles"], given)[0] == pytest.approx(model.predict_quantiles(rows, levels), abs=1e-6)
    assert session.run(["quantiles"], {name: each[:0] for name, each in given.items()})[0].shape == (0, len(levels))
    assert json.loads(session.get_modelmeta().custom_metadata_map["quantiles"]) == list(levels)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    model = quick(PiperRegressor, operators="Ridge", n_jobs=1).fit(*deliveries(3000, 0)[:2])
    model.save(path := tmp_path_factory.mktemp("quantiles") / "model.piper")
    return path


@pytest.fixture(scope="module")
def model(path):
    return load(path)


def test_they_follow_skew_and_spread_and_so_cover_each_part_of_the_table(model):
    quantiles = model.predict_quantiles(X, LEVELS)
    assert pinball(quantiles) < 1.02 * pinball(TRUE_QUANTILES)
    assert (y[:, None] <= quantiles).mean(axis=0) == pytest.approx(LEVELS, abs=0.03)
    for part in (X["distance"] < 4, X["distance"] > 6, X["by"] == "ship", X["by"] == "road"):
        assert (y[:, None] <= quantiles)[part].mean(axis=0) == pytest.approx(LEVELS, abs=0.05)


@settings(max_examples=15, derandomize=True)
@given(st.lists(st.floats(0.001, 0.999), min_size=1, max_size=6), st.floats(0.01, 0.999))
def test_they_never_cross_in_any_order_and_agree_with_the_intervals(model, levels, coverage):
    rows = X[:200].assign(distance=np.r_[-1e6, 1e6, np.nan, np.linspace(-3, 13, 197)])
    quantiles = model.predict_quantiles(rows, levels)
    assert (np.diff(quantiles[:, np.argsort(levels)]) >= 0).all()
    assert quantiles[:, :1] == pytest.approx(model.predict_quantiles(rows, levels[:1]))
    bounds = model.predict_quantiles(rows, [(1 - coverage) / 2, (1 + coverage) / 2])
    assert np.array_equal(bounds, model.predict_interval(rows, coverage))


@pytest.mark.parametrize("rows", [5, 19, 60])
def test_few_errors_cover_at_least_as_often_as_promised(rows):
    random = np.random.default_rng(0)
    covered = []
    for _ in range(150):
        learned = ErrorQuantiles.learn(np.zeros(rows), random.exponential(size=rows) - 1)
        bounds = [learned.around(np.zeros(1), learned.levels_of_interval(each))[0] for each in (0.5, rows / (rows + 1))]
        covered.append(np.diff(expon.cdf(np.array(bounds) + 1)).ravel())
    assert (np.mean(covered, axis=0) > np.array([0.5, rows / (rows + 1)]) - 0.02).all()


@pytest.mark.parametrize("scoring", ["r2", "neg_mean_poisson_deviance"])
def test_where_most_targets_are_zero_so_are_the_lower_quantiles(scoring):
    amounts = y * (np.random.default_rng(0).random(len(y)) < 0.3)
    fitted = quick(PiperRegressor, operators="Ridge", scoring=scoring, n_jobs=1).fit(X[:1500], amounts[:1500])
    quantiles = fitted.predict_quantiles(X, [0.05, 0.5, 0.9])
    assert not quantiles[:, :2].any() and (amounts <= quantiles[:, 2]).mean() == pytest.approx(0.9, abs=0.04)


def test_they_obey_a_monotonic_constraint():
    """The spread falls as the prediction rises, so the upper quantiles would fall if they were free to."""
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"age": random.uniform(0, 10, 1500), "other": random.normal(size=1500)})
    target = rows["age"] + random.normal(size=1500) * (11 - rows["age"]) * 1.5
    fitted = quick(PiperRegressor, operators="LightGBM", monotone={"age": 1}, cv=2, n_jobs=1).fit(rows, target)
    grid = pd.DataFrame({"age": np.r_[-1e6, np.linspace(-2, 12, 300), 1e6], "other": 0.3})
    quantiles = fitted.predict_quantiles(grid, [0.02, 0.5, 0.98])
    assert (np.diff(quantiles, axis=0) >= 0).all() and np.ptp(quantiles[:, 0]) > 15
    assert_onnx_agrees(fitted, grid.assign(other=np.resize([0.3, 1e9, np.nan], len(grid))))


def test_without_any_exposure_they_are_zero():
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"risk": random.uniform(0, 2, 1200), "years": random.uniform(0.1, 5, 1200)})
    claims = random.poisson(rows["years"] * np.exp(rows["risk"]))
    fitted = quick(PiperRegressor, operators="LightGBM", exposure="years", cv=2, n_jobs=1).fit(rows, claims)
    assert not fitted.predict_quantiles(rows.assign(years=0.0), [0.5, 0.99]).any()
    assert (claims <= fitted.predict_quantiles(rows, [0.9]).ravel()).mean() == pytest.approx(0.9, abs=0.05)
    assert_onnx_agrees(fitted, rows[:90].assign(years=np.resize([0, 0.5, 40], 90)))


def test_they_stay_within_a_scale_of_ratings_unless_the_target_may_follow_a_trend():
    rows = pd.DataFrame({"quality": np.random.default_rng(0).normal(size=600)})
    ratings = (3 + rows["quality"] + np.random.default_rng(1).normal(size=600)).round().clip(1, 5)
    fitted = quick(PiperRegressor, operators="Ridge", n_jobs=1).fit(rows, ratings)
    quantiles = fitted.predict_quantiles(rows, [0.01, 0.99])
    assert (quantiles.min(), quantiles.max()) == (1, 5)
    assert_onnx_agrees(fitted, rows)
    dated = rows.assign(day=pd.date_range("2020", periods=600))
    fitted = quick(PiperRegressor, operators="Ridge", n_jobs=1).fit(dated, ratings)
    assert fitted.predict_quantiles(dated, [0.99]).max() > 5


def test_onnx_gives_the_same_for_usual_missing_new_and_far_values(model):
    odd = pd.DataFrame({"distance": [np.nan, 1e6, -1e6, np.inf, 3, 3], "by": ["ship"] * 4 + [None, "air"]})
    assert_onnx_agrees(model, pd.concat([X[:300], odd]))


def test_onnx_follows_a_spread_that_changes_with_a_date_a_placeholder_and_the_prediction():
    random = np.random.default_rng(0)
    days, size = random.integers(0, 900, 1500), random.uniform(1, 9, 1500)
    rows = pd.DataFrame(
        {
            "day": (np.datetime64("2020-01-01") + days).astype(str),
            "age": np.where(random.random(1500) < 0.2, -9999, random.uniform(20, 70, 1500)),
            "vector": np.column_stack([size, random.normal(size=1500)]).tolist(),
        }
    )
    spread = size * np.where(days > 450, 4, 1) * np.where(rows["age"] < 0, 4, 1)
    target = 100 * size + spread * random.normal(size=1500)
    fitted = quick(PiperRegressor, operators="Ridge", time=None, n_jobs=1).fit(rows, target)
    assert {term.column for term in model_of(fitted).info.intervals.terms} == {"day", "age", None}
    rows.loc[:4, "day"], rows.at[9, "vector"] = None, [5, 1e9]
    assert_onnx_agrees(fitted, rows[:300])


def test_an_exported_script_measures_them_if_it_is_asked_to(model):
    names = {"__name__": "exported"}
    exec(script_of(model_of(model)), names)
    training = deliveries(3000, 0)[:2]
    exported = names["build"]().set_params(gives_quantiles=True).fit(*training)
    quantiles = exported.predict_quantiles(X, LEVELS)
    assert quantiles == pytest.approx(model.refit(*training).predict_quantiles(X, LEVELS))
    assert pinball(quantiles) < 1.03 * pinball(TRUE_QUANTILES)
    assert np.array_equal(exported.predict_interval(X, 0.8), quantiles[:, [0, -1]])
    with pytest.raises(Exception, match="Set gives_quantiles to True"):
        names["build"]().fit(*training).predict_interval(X)


def test_the_command_writes_them(model, path, tmp_path):
    X[:9].to_csv(data := tmp_path / "new.csv", index=False)
    written = pd.read_csv(io.StringIO(piper("predict", path, data, "--quantiles", "0.1,.5,0.975").stdout))
    assert list(written) == ["q0.1", "q0.5", "q0.975", "prediction"]
    assert written.iloc[:, :3].to_numpy() == pytest.approx(model.predict_quantiles(X[:9], [0.1, 0.5, 0.975]))
    assert "commas" in piper("predict", path, data, "--quantiles", "low;high", status=2).stderr
    assert "predicts a class" in piper("predict", DATA / "model-v4.piper", data, "--quantiles", 0.5, status=2).stderr


def test_an_onnx_file_has_them_only_on_request(model, path, tmp_path):
    piper("export", path, "-o", graph := tmp_path / "model.onnx", "--quantiles", "0.1,0.9")
    given = {"distance": X["distance"].to_numpy(), "by": X["by"].to_numpy(object)}
    _, quantiles = onnxruntime.InferenceSession(graph).run(None, given)
    assert quantiles == pytest.approx(model.predict_interval(X, 0.8))
    model.to_onnx(graph)
    assert [each.name for each in onnxruntime.InferenceSession(graph).get_outputs()] == ["prediction"]
    with pytest.raises(PiperError, match="between 0 and 1"):
        model.to_onnx(graph, quantiles=[50])
    assert "gives_quantiles" in piper("export", path, "-o", tmp_path / "model.py", "--quantiles", 0.5, status=2).stderr


@pytest.mark.parametrize("levels", [[10, 90], [0, 0.5], [], "0.5", [np.nan], [[0.1], [0.9]], None])
def test_levels_that_are_no_shares_are_an_error(model, levels):
    with pytest.raises(PiperError, match="between 0 and 1"):
        model.predict_quantiles(X, levels)


def test_a_level_beyond_the_known_errors_is_an_error(model):
    with pytest.raises(PiperError, match=r"from 0\.0005 to 0\.9995"):
        model.predict_quantiles(X, [0.5, 0.9999])
