"""The memory of exact repeats."""

import io
import json
import runpy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import log_loss, root_mean_squared_error
from support import info_of, model_of, piper, quick

from piper_automl import PiperError, PiperRegressor, load
from piper_automl.model.repeats import Repeats
from piper_automl.problems.classification import Classification
from piper_automl.serving.compaction.upload_copy import copy_for_upload
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.inputs import Inputs


def products(count, seed):
    """Each product has a `quirk` that its columns do not show. There are more brands than a column has codes."""
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "weight": random.normal(size=count) / 3,
            "stock": pd.array(random.integers(90, size=count), "Int64"),
            "brand": [f"brand {each}".replace(" ", "_") for each in random.integers(70, size=count)],
            "is_new": random.random(count) < 0.5,
            "quirk": random.normal(size=count),
        }
    ).assign(stock=lambda frame: frame["stock"].mask(frame.index % 9 == 0))


CATALOGUE = products(400, 0)


def orders(rows, seed, among=CATALOGUE, noise=0.0):
    X = among.sample(rows, replace=True, random_state=seed, ignore_index=True)
    amount = 3 * X["weight"] + X.pop("quirk") + np.random.default_rng(seed).normal(0, noise, rows)
    return X, amount.rename("amount")


def classifier(**parameters):
    return quick(operators="LogisticRegression", n_jobs=1, **parameters)


def regressor(**parameters):
    return quick(PiperRegressor, operators="Ridge", n_jobs=1, **parameters)


X, AMOUNT = orders(1500, 0)
X_LATER, AMOUNT_LATER = orders(1000, 1)
X_UNSEEN, AMOUNT_UNSEEN = orders(1000, 2, products(3000, 1))


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    classifier(holdout=0.1).fit(X, (AMOUNT > 0).rename("sold")).save(
        path := tmp_path_factory.mktemp("repeats") / "m.piper"
    )
    return path


@pytest.fixture(scope="module")
def model(path):
    return load(path)


def test_repeats_are_predicted_far_better_and_the_scores_stay_those_of_unseen_rows(model):
    on_unseen = model.score(X_UNSEEN, AMOUNT_UNSEEN > 0)
    assert log_loss(AMOUNT_LATER > 0, model.predict_proba(X_LATER)) < 0.15
    assert model.best_score_ == pytest.approx(on_unseen, abs=0.08) and on_unseen < 0.8
    assert model.holdout_score_ < 0.9


def test_other_rows_are_predicted_as_by_the_pipeline_alone(model):
    assert np.array_equal(model.predict_proba(X_UNSEEN), model_of(model).pipeline.predict(features_of(model, X_UNSEEN)))


def features_of(estimator, frame):
    return info_of(estimator).encoder.features_of(frame)


def test_a_repeat_is_recognized_alone_in_a_file_and_in_single_precision(model, path, tmp_path):
    expected = model.predict_proba(X[:50])
    X[:50].iloc[:, ::-1].to_csv(data := tmp_path / "new.csv", index=False)
    written = pd.read_csv(io.StringIO(piper("predict", path, data, "--proba").stdout))
    assert (expected.max(axis=1) > 0.97).mean() > 0.8
    assert written.iloc[:, :2].to_numpy() == pytest.approx(expected)
    assert model.predict_proba(pd.read_csv(data)) == pytest.approx(expected)
    assert model.predict_proba(X[:50].astype({"weight": "float32"})) == pytest.approx(expected, abs=1e-5)
    assert np.vstack([model.predict_proba(X[row : row + 1]) for row in range(5)]) == pytest.approx(expected[:5])


def test_evaluate_scores_repeats_apart_even_where_their_target_has_changed(path, tmp_path):
    repeats = X_LATER[:200].assign(sold=(AMOUNT_LATER[:200] > 0) ^ (np.arange(200) < 20))
    pd.concat([repeats, X_UNSEEN[:300].assign(sold=AMOUNT_UNSEEN > 0)]).to_csv(data := tmp_path / "d.csv", index=False)
    found = json.loads(piper("evaluate", path, data, "--json").stdout)
    matching, new = found["by_matching"]["matching"], found["by_matching"]["new"]
    assert 150 < matching["rows"] == found["rows_matching_training"] == 500 - found["rows"]
    assert matching["scores"]["accuracy"] == pytest.approx(0.9, abs=0.02)
    assert new["scores"] == found["scores"] and new["scores"]["accuracy"] < 0.8
    assert f"\nmatching    {matching['rows']}" in piper("evaluate", path, data).stdout
    assert "distinct training rows and their targets" in " ".join(piper("show", path).stdout.split())


def test_an_explanation_says_what_comes_from_the_memory(model):
    rows = pd.concat([X[:30], X_UNSEEN[:5]])
    explained, plain = model.explain(rows), model_of(model).pipeline.predict(features_of(model, rows))[:, 1]
    from_memory = explained["repeat of a training row"].to_numpy()
    assert (
        from_memory == pytest.approx(model.predict_proba(rows)[:, 1] - plain, abs=1e-6) and not from_memory[30:].any()
    )
    assert explained.sum(axis=1).to_numpy() == pytest.approx(model.predict_proba(rows)[:, 1])
    is_largest = explained.iloc[:, :-1].abs().idxmax(axis=1) == "repeat of a training row"
    assert (
        is_largest.any()
        and is_largest.tolist() == (model.reasons(rows, 1)["reason_1"] == "repeat of a training row").tolist()
    )


def test_numbers_are_trusted_as_far_as_the_copies_agree():
    """The error of the best prediction for a repeat is a little above the noise, and that of the pipeline alone 1.4."""
    fitted = regressor().fit(*orders(1200, 0, noise=1))
    later, amount = orders(3000, 1, noise=1)
    assert root_mean_squared_error(amount, fitted.predict(later)) < 1.2
    assert 0.35 < model_of(fitted).repeats.trust.min() < 0.65
    assert model_of(fitted.refit(*orders(1200, 0, noise=0.1))).repeats.trust.min() > 0.9


@pytest.mark.parametrize("constraint", [{"monotone": {"weight": 1}}, {"exposure": "years"}])
def test_a_constrained_model_has_no_memory(constraint):
    rows, amounts = X.assign(years=1.0 + X["is_new"]), np.exp(AMOUNT / 2)
    fitted = quick(PiperRegressor, operators="LightGBM", n_jobs=1, cv=2, **constraint).fit(rows[:600], amounts[:600])
    assert model_of(fitted).repeats is None and model_of(fitted.refit(rows[:400], amounts[:400])).repeats is None


def test_a_refit_renews_the_memory(model):
    others = products(400, 5)
    refitted = model.refit(*(lambda X, amount: (X, amount > 0))(*orders(1500, 0, others)))
    later, amount = orders(1000, 1, others)
    assert refitted.score(later, amount > 0) > 0.95 and refitted.score(X_LATER, AMOUNT_LATER > 0) < 0.8


def test_the_memory_counts_as_training_rows(model, tmp_path):
    with pytest.raises(PiperError, match=r"memory of repeated rows.*holds training rows"):
        model.to_onnx(tmp_path / "model.onnx")
    compact = model.compact()
    for copy in (
        model_of(compact),
        model_of(compact.refit(X, AMOUNT > 0)),
        copy_for_upload(model_of(model), Deadline(None)),
    ):
        assert copy.repeats is None and copy.info.training.remembered_rows == 0
        assert (copy.answers(copy.predictions(X_LATER)) == (AMOUNT_LATER > 0)).mean() < 0.8


@pytest.mark.slow
def test_an_exported_script_remembers_only_the_rows_that_it_is_fitted_on(path, tmp_path):
    piper("export", path, "-o", script := tmp_path / "model.py")
    others = products(400, 5)
    (first, amount), (later, later_amount) = orders(1500, 0, others), orders(1000, 1, others)
    fitted = runpy.run_path(str(script))["build"]().fit(first, amount > 0)
    assert fitted.score(later, later_amount > 0) > 0.95 and fitted.score(X_LATER, AMOUNT_LATER > 0) < 0.8


def memory_of(X, y, groups=None, time=None, weights=None, gap=0):
    """The memory for a pipeline that predicts the classes' shares."""
    X = X.assign(price=np.sin(X["key"] * 99), size=np.cos(X["key"] * 77))
    inputs = Inputs(X, y, Classification.learn, weights, groups)
    inputs.order_by(time, has_own_splits=False)
    table = inputs.prepared(None)
    table = replace(table, timeline=table.timeline and replace(table.timeline, gap=gap))
    repeats = Repeats.of(table, pd.util.hash_pandas_object(table.cells(slice(None))[["key"]], index=False).to_numpy())
    validated = np.arange(len(y)), np.tile([1 - np.mean(y), np.mean(y)], (len(y), 1))
    return repeats and repeats.memory_for(None, Deadline(0), validated)


@settings(max_examples=8, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([8, 300, 6000]), st.sampled_from([1, 3, 9]))
def test_rows_that_are_equal_by_chance_get_no_memory_however_the_rare_class_is_oversampled(seed, keys, times):
    random = np.random.default_rng(seed)
    key, y = random.integers(keys, size=2000), random.random(2000) < 0.1
    rows = random.permutation(np.r_[np.arange(2000), random.choice(np.flatnonzero(y), (times - 1) * y.sum())])
    memory = memory_of(pd.DataFrame({"key": key[rows] / 7}), y[rows])
    assert memory is None


def test_the_cells_of_a_grid_get_no_memory_since_validation_rewards_learning_them():
    grid = pd.DataFrame(np.random.default_rng(0).integers(5, size=(600, 4))).add_prefix("column_")
    table = Inputs(grid, grid.sum(axis=1) % 2, Classification.learn).prepared(None)
    assert (
        table.originals is None and Repeats.of(table, pd.util.hash_pandas_object(grid, index=False).to_numpy()) is None
    )


def test_a_table_that_was_pasted_twice_gets_no_memory():
    random = np.random.default_rng(0)
    key, y = random.integers(3000, size=1000) / 7, random.random(1000) < 0.5
    assert memory_of(pd.DataFrame({"key": np.tile(key, 2)}), np.tile(y, 2)) is None


def test_a_few_wrong_labels_lower_the_trust_a_little():
    random = np.random.default_rng(0)
    key = random.integers(400, size=2000)
    memory = memory_of(pd.DataFrame({"key": key / 7}), (key % 2 == 0) ^ (random.random(2000) < 0.03))
    assert 0.8 < np.median(memory.trust) < 0.98


@pytest.mark.parametrize("role", ["groups", "time"])
def test_copies_within_a_group_or_at_one_time_say_nothing_of_new_rows(role):
    """Each visit logs its row three times. A later visit has the same key, and another target by chance."""
    random = np.random.default_rng(0)
    visit = np.repeat(np.arange(600), random.integers(1, 4, 600))
    key, by_chance = random.integers(400, size=600)[visit], (random.random(600) < 0.5)[visit]
    X = pd.DataFrame({"key": key / 7, "day": visit})
    given_role = {"groups": visit} if role == "groups" else {"time": "day"}
    assert memory_of(X, by_chance, **given_role) is None
    assert memory_of(X, key % 2 == 0, **given_role).trust.min() > 0.9


def test_repeats_within_the_gap_say_nothing_of_new_rows():
    """A customer is asked about on three days in a row, and the outcomes overlap."""
    customer = np.arange(900) // 3
    X, y = pd.DataFrame({"key": customer / 7, "day": np.arange(900)}), customer % 2 == 0
    assert memory_of(X, y, time="day") is not None and memory_of(X, y, time="day", gap=5) is None


def test_rows_without_weight_are_not_remembered():
    key = np.random.default_rng(0).integers(200, size=1500)
    memory = memory_of(pd.DataFrame({"key": key / 7}), key % 2 == 0, weights=(key >= 50) * 1.0)
    assert len(memory) == len(np.unique(key[key >= 50]))
