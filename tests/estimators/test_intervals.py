"""Intervals around predicted numbers."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import DATA, piper, quick

from piper_automl import PiperError, PiperRegressor, load


def noisy_table(rows, seed):
    """The errors are five times as large in one shop, and the target is never negative."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame({"size": random.uniform(0, 10, rows), "shop": random.choice(["calm", "wild"], rows)})
    return X, (3 * X["size"] + random.normal(size=rows) * np.where(X["shop"] == "wild", 5, 1)).abs()


X, y = noisy_table(4000, 1)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    model = quick(PiperRegressor, operators="Ridge").fit(*noisy_table(1500, 0))
    model.save(path := tmp_path_factory.mktemp("intervals") / "model.piper")
    return path


@pytest.fixture(scope="module")
def model(path):
    return load(path)


@settings(max_examples=10)
@given(st.floats(0.3, 0.99))
def test_new_rows_are_covered_as_often_as_promised(model, coverage):
    (low, high), predicted = model.predict_interval(X, coverage).T, model.predict(X)
    assert y.between(low, high).mean() == pytest.approx(coverage, abs=0.035)
    assert (low >= 0).all() and (low <= predicted).all() and (predicted <= high).all()


def test_they_are_wider_where_the_errors_are_larger_and_so_cover_each_shop(model):
    low, high = model.predict_interval(X).T
    widths = pd.Series(high - low).groupby(X["shop"]).mean()
    assert widths["wild"] > 3 * widths["calm"]
    assert y.between(low, high).groupby(X["shop"]).mean().tolist() == pytest.approx([0.9, 0.9], abs=0.04)


def test_a_refit_that_numbers_the_levels_otherwise_keeps_each_ones_width(model):
    for commoner in ("calm", "wild"):
        rows = (X["shop"] == commoner) | (X.index % 2 == 0)
        widths = np.diff(model.refit(X[rows], y[rows]).predict_interval(X)).ravel()
        assert widths[X["shop"] == "wild"].mean() > 3 * widths[X["shop"] == "calm"].mean()


def test_the_command_writes_them(model, path, tmp_path):
    X[:9].assign(shop=["calm", "new", None] * 3).to_csv(data := tmp_path / "new.csv", index=False)
    written = pd.read_csv(io.StringIO(piper("predict", path, data, "--interval", 0.8).stdout))
    assert list(written) == ["lower", "upper", "prediction"]
    assert written[["lower", "upper"]].to_numpy() == pytest.approx(model.predict_interval(pd.read_csv(data), 0.8))
    assert (
        "this model predicts a class"
        in piper("predict", DATA / "model-v4.piper", data, "--interval", 0.9, status=2).stderr
    )


@pytest.mark.parametrize(
    ("coverage", "message"), [(90, "between 0 and 1"), ("0.9", "between"), (0.9999, "at most 0.999")]
)
def test_a_coverage_that_it_cannot_give_is_an_error(model, coverage, message):
    with pytest.raises(PiperError, match=message):
        model.predict_interval(X, coverage)


def test_a_model_without_a_record_of_errors_says_so():
    with pytest.raises(PiperError, match=r"no record of its errors.*Fit it again"):
        load(DATA / "model-v5-sparse.piper").predict_interval(np.zeros((1, 12)))


def test_a_refit_in_another_unit_has_intervals_in_that_unit(model):
    low, high = model.refit(X[:1000], 100 * y[:1000]).predict_interval(X[1000:]).T
    assert (100 * y[1000:]).between(low, high).mean() == pytest.approx(0.9, abs=0.035)
