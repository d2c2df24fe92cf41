"""LightGBM reads every category and real missing values, and bins a set of features once."""

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from support import engine_on, pipeline, quick

from piper_automl.engine.runner import Request
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.operators.examples import Examples
from piper_automl.operators.form_cache import FormCache
from piper_automl.operators.operator import Fidelity, Job
from piper_automl.problems.classification import Classification
from piper_automl.tables.encoder import Encoder

DEFAULT = CATALOGUES["classification"]["default"]
RANDOM = np.random.default_rng(0)


def boosted(X, y, trained_on, rounds=None, earlier=(), **parameters):
    """Return the model of the first rows, its output for the others, and the features of those."""
    problem, target = Classification.learn(y)
    examples = Examples(Encoder.learn(X).features_of(X), target, None)
    train, valid = examples.take(slice(trained_on)), examples.take(slice(trained_on, None))
    operator = DEFAULT["LightGBM"]
    job = Job(operator.defaults | parameters, [(train, valid)], problem, 0, Fidelity(rounds=rounds), earlier)
    fits = operator.fit(job)
    return fits.models[0], fits.outputs[0], valid.features


@pytest.mark.parametrize("categories", ["native", "one-hot"])
def test_it_tells_apart_more_categories_than_the_dense_form_has(categories):
    shops = RANDOM.integers(150, size=9000)
    y = shops % 2
    X = pd.DataFrame({"shop": [f"s{each}" for each in shops]})
    model, output, features = boosted(X, y, 8000, categories=categories, learning_rate=0.2)
    assert np.array_equal(output.argmax(axis=1), y[8000:])
    assert model.output(features) == pytest.approx(output, abs=1e-12)


def test_one_split_puts_missing_values_with_the_high_ones():
    numbers = RANDOM.normal(size=1000)
    is_missing = RANDOM.random(1000) < 0.2
    X = pd.DataFrame({"x": np.where(is_missing, np.nan, numbers.round(1))})
    y = is_missing | (X["x"] > 1).to_numpy()
    _, output, _ = boosted(X, y, 800, rounds=1, num_leaves=2)
    assert np.array_equal(output[:, 1] > output[:, 1].mean(), y[800:])


def test_a_value_that_was_hardly_ever_missing_counts_as_the_median():
    X = pd.DataFrame({"x": np.r_[RANDOM.normal(100, 1, 990), [np.nan] * 10]})
    _, output, _ = boosted(X, (X["x"] - 100).abs().to_numpy() > 1, 990, rounds=50)
    assert (output[:, 1] < 0.1).all()


def test_a_long_table_is_binned_in_batches_to_the_same_effect():
    X = pd.DataFrame({"x": RANDOM.integers(20, size=70_500), "shop": RANDOM.choice(["a", "b", "c"], 70_500)})
    y = ((X["x"] > 7) ^ (X["shop"] == "b")).to_numpy()
    model, output, features = boosted(X, y, 70_000, rounds=15, num_leaves=4, colsample_bytree=1)
    assert np.array_equal(output.argmax(axis=1), y[70_000:])
    assert model.output(features) == pytest.approx(output, abs=1e-12)


@pytest.mark.parametrize("classes", [2, 3])
def test_going_on_from_earlier_trees_gives_those_of_one_longer_fit(classes):
    X = pd.DataFrame(RANDOM.normal(size=(600, 3))).add_prefix("x")
    y = np.digitize(X["x0"] + X["x1"], [0, 1][: classes - 1])
    _, expected, features = boosted(X, y, 500, rounds=9, colsample_bytree=1)
    model = None
    for rounds in (3, 6, 9):
        model, output, _ = boosted(X, y, 500, rounds=rounds, earlier=[model] if model else [], colsample_bytree=1)
    assert output == pytest.approx(expected, abs=1e-6)
    assert model.output(features) == pytest.approx(expected, abs=1e-6)
    assert model.from_raw(model.scores(features, are_raw=True)) == pytest.approx(expected, abs=1e-6)


def test_later_trials_use_the_bins_of_the_first_and_give_the_same_as_without(credit, monkeypatch):
    built = []
    build = lightgbm.Dataset.__init__
    monkeypatch.setattr(lightgbm.Dataset, "__init__", lambda *a, **k: built.append(1) or build(*a, **k))
    first = pipeline("N>e", ("LightGBM", {"min_child_samples": 30, "subsample": 0.7}), base=DEFAULT)
    second = pipeline("N>e", ("LightGBM", {"min_child_samples": 2, "categories": "one-hot"}), base=DEFAULT)
    with engine_on(*credit, base=DEFAULT) as engine:
        engine.runner.run(Request(first))
        datasets = len(built)
        after_first = engine.runner.run(Request(second))
        assert len(built) == datasets > 0
    with engine_on(*credit, base=DEFAULT) as engine:
        assert engine.runner.run(Request(second)).loss == after_first.loss


def in_onnx(model, X, path):
    model.to_onnx(path)
    inputs = {
        name: column.to_numpy(float) if column.dtype.kind == "f" else column.fillna("").to_numpy(object)
        for name, column in X.items()
    }
    return onnxruntime.InferenceSession(path).run(["probabilities"], inputs)[0]


def test_onnx_follows_missing_values_categories_and_single_precision(tmp_path):
    rows = 100_000
    is_missing = RANDOM.random(rows) < 0.2
    X = pd.DataFrame(
        {
            "far": np.where(is_missing, np.nan, 1e9 + RANDOM.normal(size=rows)),
            "tenths": RANDOM.integers(30, size=rows) / 10,
            "size": RANDOM.choice(["S", "M", "L", None], rows),
        }
    )
    y = (is_missing | (X["far"] > 1e9 + 1)) & (X["size"].isin(["S"]) | X["size"].isna()) | (X["tenths"] == 0.7)
    model = quick(structure="N>boosting", cv=[(np.arange(2000), np.arange(2000, 3000))], n_jobs=1).fit(X, y)
    new = X[:500].assign(size=X["size"][:500].replace("L", "XL"), tenths=X["tenths"][:500].replace(0.1, np.nan))
    assert model.score(X[:500], y[:500]) > 0.98
    assert in_onnx(model, new, tmp_path / "model.onnx") == pytest.approx(model.predict_proba(new), abs=1e-6)


def test_trees_that_know_rare_categories_tell_them_apart_in_onnx(tmp_path):
    shops = np.r_[RANDOM.integers(50, size=3000), np.repeat([50, 51], 40)]
    X, y = pd.DataFrame({"shop": [f"s{each}" for each in shops]}), shops % 2
    model = quick(structure="N>boosting", cv=2, n_jobs=1).fit(X, y)
    assert model.score(X[3000:], y[3000:]) == 1
    assert in_onnx(model, X, tmp_path / "model.onnx") == pytest.approx(model.predict_proba(X), abs=1e-6)


def test_the_cache_drops_the_least_recently_used_forms_before_it_builds_another():
    cache = FormCache(most_bytes=16)

    def get(key, size=1):
        return cache.get(key, lambda: np.zeros(size))

    a, b, _ = get("a"), get("b"), get("c")
    assert get("a") is a
    large = get("large", 100)
    assert get("a") is a and get("large") is large
    assert get("b") is not b and get("large") is not large


@pytest.mark.parametrize("seed", range(4))
def test_the_saved_trees_are_those_that_were_validated_where_some_rounds_find_no_split(seed):
    random = np.random.default_rng(seed)
    X = pd.DataFrame((random.random((400, 8)) < 0.05).astype(float)).add_prefix("rare")
    X["x"] = random.normal(size=400)
    y = (X["x"] + random.normal(0, 2, 400) > 0).to_numpy()
    model, output, features = boosted(X, y, 300, min_child_samples=30, colsample_bytree=0.4)
    assert model.output(features) == pytest.approx(output, abs=1e-9)
