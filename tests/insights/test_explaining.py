"""Contributions, reasons and importance."""

import io
import json
import math
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from support import DATA, model_of, orders_table, piper, prices_table, quick

from piper_automl import PiperClassifier, PiperError, PiperRegressor, load
from piper_automl.tables.synthetic_rows import as_cells

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")

ORDERS = orders_table(300).assign(baseline=np.arange(300) % 7, constant=1).set_axis(np.arange(300) * 2)


@pytest.fixture(scope="module")
def model():
    """Of three classes. One is told by a word, and one by the price."""
    y = np.where(ORDERS["review"].str.contains("Superb"), "praise", np.where(ORDERS["price"] > 1100, "dear", "cheap"))
    return quick(structure="(N&t)>e", operators=["Words", "LightGBM"], cv=2).fit(ORDERS, y)


@pytest.fixture(scope="module")
def explained(model):
    return model.explain(ORDERS[:30])


@pytest.fixture(scope="module")
def linear():
    return quick(PiperRegressor, operators="Ridge").fit(*prices_table())


def test_a_row_sums_to_the_probability_of_its_predicted_class_or_of_a_named_one(model, explained):
    probabilities = model.predict_proba(ORDERS[:30])
    assert list(explained) == [*ORDERS, "baseline_"] and explained.index.equals(ORDERS.index[:30])
    assert explained.sum(axis=1).to_numpy() == pytest.approx(probabilities.max(axis=1), abs=1e-12)
    assert not explained["constant"].any()
    named = model.explain(ORDERS[:3], label="dear")
    assert named.sum(axis=1).to_numpy() == pytest.approx(probabilities[:3, 1], abs=1e-6)
    with pytest.raises(PiperError, match="label must be one of 'cheap', 'dear', 'praise'"):
        model.explain(ORDERS[:3], label="free")


@settings(max_examples=4)
@given(st.lists(st.integers(0, 29), min_size=1, max_size=4))
def test_a_rows_explanation_is_the_same_in_any_company(model, explained, rows):
    pd.testing.assert_frame_equal(model.explain(ORDERS.iloc[rows]), explained.iloc[rows], atol=1e-5)


def test_a_text_is_a_reason_and_has_its_importance(model):
    praised = ORDERS[ORDERS["review"].str.contains("Superb", na=False)][:10]
    reasons = model.reasons(praised, 1)
    assert set(reasons["reason_1"]) == {"review"} and reasons["reason_1_value"].tolist() == praised["review"].tolist()
    assert model.importance().index[:2].tolist() == ["review", "price"]


def test_of_two_classes_it_explains_the_positive_one(credit, credit_model):
    assert credit_model.explain(credit[0][:9]).sum(axis=1).to_numpy() == pytest.approx(
        credit_model.predict_proba(credit[0][:9])[:, 1]
    )


def test_a_linear_models_contributions_are_its_terms_in_the_users_unit(linear):
    X, _ = prices_table(seed=1)
    found = linear.explain(X.rename(columns=str.upper)[["AGE", "JOB", "INCOME"]])
    assert found.sum(axis=1).to_numpy() == pytest.approx(linear.predict(X), rel=1e-12)
    assert found["INCOME"].to_numpy() == pytest.approx(10 * (X["income"] - prices_table()[0]["income"].mean()), abs=10)
    assert found["JOB"].groupby(X["job"]).mean().diff()["pilot"] == pytest.approx(250, abs=15)
    assert found["AGE"].abs().max() < 10 and linear.explain(X[:0]).shape == (0, 4)


def interacting_table(rows=600):
    """Four columns of few values, one with missing values and one categorical, of which three interact."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(4, size=(rows, 3)), columns=["a", "b", "c"], dtype=float)
    X["shop"] = random.choice(list("pqrstuvw"), rows)
    y = X["a"] * (X["b"] > 1) * X["shop"].isin(["q", "t", "u"]) + X["c"] / 2 + X["a"] * X["c"] / 4
    X.loc[::7, "b"] = np.nan
    return X, y + random.normal(0, 0.1, rows)


def shapley_values(estimator, predict, X):
    """By their definition, from the predictions for all combinations of the values in the model's summary."""
    model = model_of(estimator)
    summary = as_cells(model.info.encoder, model.summary)
    shares = [summary[name].value_counts(normalize=True, dropna=False) for name in X]
    grid = pd.MultiIndex.from_product([each.index for each in shares]).to_frame(index=False).set_axis(list(X), axis=1)
    chances = math.prod(np.ix_(*shares)).ravel()
    subsets = [frozenset(each) for size in range(X.shape[1] + 1) for each in combinations(X, size)]
    found = pd.DataFrame(0.0, X.index, X.columns)
    for index, row in X.iterrows():
        tables = pd.concat(grid.assign(**row[list(kept)]) for kept in subsets)
        worth = dict(zip(subsets, predict(tables).reshape(len(subsets), -1) @ chances, strict=True))
        for kept in subsets:
            for name in set(X) - kept:
                gain = worth[kept | {name}] - worth[kept]
                found.loc[index, name] += gain / X.shape[1] / math.comb(X.shape[1] - 1, len(kept))
    return found


@pytest.mark.parametrize(
    ("structure", "operators"),
    [("N>e", ["LightGBM"]), ("(N&t)>e", ["TargetMeans", "LightGBM"]), ("t>e", ["QuantileScaler", "Ridge"])],
)
def test_boosted_trees_and_linear_models_get_exact_shapley_values(structure, operators):
    X, y = interacting_table()
    model = quick(PiperRegressor, structure=structure, operators=operators, allow_negative=True).fit(X, y)
    expected = shapley_values(model, model.predict, X[:8])
    assert model.explain(X[:8])[list(X)].to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-4)


@pytest.mark.parametrize(
    ("structure", "operators"),
    [("N>e", ["LightGBM"]), ("N>e", ["ExtraTrees"]), ("(N&t)>e", ["Arithmetic", "LightGBM"])],
)
def test_probabilities_get_values_that_are_close_to_exact_and_sum_exactly(structure, operators):
    X, y = interacting_table()
    noisy = y + np.random.default_rng(1).normal(0, 1, len(y))
    model = quick(PiperClassifier, structure=structure, operators=operators).fit(X, noisy > 1.5)
    expected = shapley_values(model, lambda rows: model.predict_proba(rows)[:, 1], X[:8]).to_numpy()
    found = model.explain(X[:8])
    assert np.abs(found[list(X)].to_numpy() - expected).sum() < 0.25 * np.abs(expected).sum()
    assert found.sum(axis=1).to_numpy() == pytest.approx(model.predict_proba(X[:8])[:, 1], abs=1e-6)


def test_a_new_fit_is_not_explained_by_the_earlier_model():
    X, y = prices_table()
    model = quick(PiperRegressor, operators="Ridge", cv=2)
    first = model.fit(X, y).explain(X[:5])
    assert model.fit(X, 2 * y).explain(X[:5])["job"].to_numpy() == pytest.approx(2 * first["job"], rel=0.01)


def test_among_many_columns_the_few_that_matter_are_found():
    X = np.random.default_rng(0).normal(size=(600, 150))
    model = quick(PiperRegressor, operators="Ridge", cv=2).fit(X, 3 * X[:, 7] - 2 * X[:, 111])
    found = model.explain(X[:20])
    assert found.sum(axis=1).to_numpy() == pytest.approx(model.predict(X[:20]), abs=1e-9)
    assert np.corrcoef(found[7], X[:20, 7])[0, 1] > 0.97 and np.corrcoef(found[111], X[:20, 111])[0, 1] < -0.97
    assert model.importance().index[:2].tolist() == ["7", "111"]


def test_the_command_writes_the_largest_contributions_with_their_values(linear, tmp_path):
    X, _ = prices_table(20, seed=2)
    X.to_csv(data := tmp_path / "new.csv", index=False)
    linear.save(path := tmp_path / "model.piper")
    written = pd.read_csv(
        io.StringIO(piper("predict", path, data, "--reasons", 5).stdout), dtype={"reason_1_value": str}
    )
    found = linear.explain(X).drop(columns="baseline")
    first = found.abs().idxmax(axis=1)
    assert list(written)[-4:] == ["reason_3", "reason_3_value", "reason_3_effect", "prediction"]
    assert written["reason_1"].tolist() == first.tolist()
    assert written["reason_1_effect"].tolist() == pytest.approx([found.loc[each] for each in first.items()])
    values = ["" if pd.isna(X.loc[each]) else str(X.loc[each]).removesuffix(".0") for each in first.items()]
    assert written["reason_1_value"].fillna("").tolist() == values

    shown = piper("show", path).stdout
    assert json.loads(piper("show", path, "--json").stdout)["importance"] == linear.importance().to_dict()
    assert shown.index("Verdict") < shown.index("'income'") < shown.index("'job'") < shown.index("Structure")


@pytest.mark.parametrize("version", [1, 3, 5])
def test_an_old_model_an_ensemble_and_one_with_every_generator_are_explained(version):
    model = load(DATA / f"model-v{version}.piper")
    X = pd.DataFrame(json.loads((DATA / f"model-v{version}.json").read_text())["rows"])
    probabilities = model.predict_proba(X)
    expected = probabilities[:, 1] if len(model.classes_) == 2 else probabilities.max(axis=1)
    assert model.explain(X).sum(axis=1).to_numpy() == pytest.approx(expected)


def test_a_sparse_matrix_is_explained_by_its_dense_columns_and_the_rest():
    model = load(DATA / "model-v5-sparse.piper")
    X = sparse.csr_array(np.array(json.loads((DATA / "model-v5-sparse.json").read_text())["rows"]))
    found = model.explain(X)
    assert "the other columns" in found and found.sum(axis=1).to_numpy() == pytest.approx(model.predict(X))
