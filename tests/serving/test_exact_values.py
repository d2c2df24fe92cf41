"""Compact models and ONNX files hold no individual's exact value."""

import io
import re
import zipfile
from dataclasses import replace

import numpy as np
import onnx
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from onnx import numpy_helper
from support import DATA, model_of, quick

from piper_automl import PiperRegressor, load
from piper_automl.engine.step_fit import uncalibrated
from piper_automl.model.recipe import RecipeStep, fit_recipe
from piper_automl.operators.catalogues import CATALOGUES, LAST_STEPS, built_in
from piper_automl.operators.scalers.robust import QuantileScaler
from piper_automl.validation.inputs import Inputs

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")
# The count is such that the median and every twelfth are one row's value.
ROWS = 241
RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"income": RANDOM.lognormal(10.5, 0.5, ROWS).round(2), "debt": RANDOM.normal(3e7, 1e6, ROWS).round(2)})
X.loc[[7, 8], "income"] = 387_654.32, 4_321.09
Y = (X["income"] * 31 + X["debt"] / 10 + RANDOM.normal(0, 1e4, ROWS)).round(2)
CELLS = np.concatenate([X["income"], X["debt"]])


def numbers_in_archive(content):
    """Those of every array, and those written in any text."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        for name in archive.namelist():
            part = archive.read(name)
            if name.endswith(".skops"):
                yield from numbers_in_archive(part)
            elif not name.endswith(".npy"):
                yield np.array(re.findall(rb"-?\d+\.\d+(?:e[+-]?\d+)?", part), float)
            elif (array := np.load(io.BytesIO(part))).dtype.kind == "f":
                yield array.ravel()
            elif array.dtype.names:
                yield from (array[field].astype(float) for field in array.dtype.names)


def numbers_in_graph(path):
    graph = onnx.load(path).graph
    attributes = [each for node in graph.node for each in node.attribute]
    arrays = map(numpy_helper.to_array, [*graph.initializer, *(each.t for each in attributes if each.HasField("t"))])
    return [each.ravel() for each in arrays if each.dtype.kind == "f"] + [np.array(each.floats) for each in attributes]


def held(values, numbers):
    """Those of the values that are among the numbers, in double or in single precision."""
    numbers = np.concatenate(list(numbers))
    numbers = numbers[np.isfinite(numbers)]
    is_near = np.isclose(np.asarray(values)[:, None], np.unique(numbers), rtol=1e-12, atol=0).any(axis=1)
    return np.asarray(values)[is_near | np.isin(np.float32(values), numbers[numbers % 1 != 0])].tolist()


@pytest.fixture(scope="module")
def plain():
    return quick(PiperRegressor, operators="Ridge", n_jobs=1).fit(X, Y)


def fitted(plain, catalogue, *names):
    """A model of these operators in a row."""
    model, steps = model_of(plain), []
    operators = built_in("regression") | {each.name: each for each in CATALOGUES["regression"][catalogue].operators}
    for name in names:
        operator = (operators | LAST_STEPS)[name]
        parameters = (
            operator.defaults | {"n_estimators": 3, "min_samples_leaf": 1} if "Trees" in name else operator.defaults
        )
        reads = [steps[-1].name if steps else "source"]
        steps.append(RecipeStep(name, operator, parameters, reads, rounds=5))
    table = Inputs(X, Y, lambda _: (model.info.problem, Y.to_numpy())).prepared(None)
    return PiperRegressor()._adopt(replace(model, pipeline=fit_recipe(steps, table, 0)))


@pytest.mark.parametrize(
    ("catalogue", "names"),
    [
        ("default", ["LightGBM"]),
        ("default", ["QuantileScaler", "Ridge"]),
        ("default", ["SquashingScaler", "Ridge"]),
        ("default", ["MinMaxScaler", "Ridge"]),
        ("default", ["RobustScaler", "Ridge"]),
        ("default", ["Indicators", "SparseLinear"]),
        ("default", ["EmbeddingNetwork"]),
        ("default", ["PoissonRegressor"]),
        ("default", ["ExtraTrees"]),
        ("paper", ["MinMaxScaler", "Ridge"]),
        ("paper", ["RobustScaler", "Ridge"]),
        ("paper", ["ExtraTrees"]),
    ],
    ids=lambda each: each if isinstance(each, str) else each[0],
)
def test_no_number_in_the_files_is_a_cell_or_a_target(plain, catalogue, names, tmp_path):
    full = fitted(plain, catalogue, *names)
    (small := full.compact()).save(tmp_path / "small.piper")
    full.to_onnx(tmp_path / "full.onnx")
    problem, (least, most) = model_of(plain).info.problem, X.agg(["min", "max"]).to_numpy()
    # Operators learn the standardized target, and a min-max scaler keeps the inverse of each range.
    secrets = np.concatenate([CELLS, Y, problem.target_of(Y.to_numpy()), 1 / (most - least)])
    assert held(secrets, numbers_in_archive((tmp_path / "small.piper").read_bytes())) == []
    assert held(secrets, numbers_in_graph(tmp_path / "full.onnx")) == []
    assert np.abs(small.predict(X) - full.predict(X)).max() < 0.03 * Y.std() or "Trees" in names[0]
    assert np.abs(small.predict(X) - full.predict(X)).mean() < 0.01 * Y.std()


@pytest.mark.parametrize("operator", ["GaussianNB", "Discriminant"])
def test_the_mean_of_a_class_of_one_row_is_not_that_row(operator):
    labels = np.where(X.index == 7, "alone", np.where(X["debt"] > 3e7, "high", "low"))
    model = model_of(quick(operators=operator, n_jobs=1).fit(X, labels).compact())
    for learner in (uncalibrated(each).estimator for each in model.pipeline.fitted[model.pipeline.nodes[-1].key]):
        if operator == "GaussianNB":
            assert not np.isclose(learner.theta_, X.loc[7], rtol=1e-4).any()
        else:
            assert not np.isclose(learner.means_, learner.scaler_.transform(X.loc[7].to_numpy()), rtol=1e-4).any()


def test_a_model_of_an_earlier_release_loses_its_extremes_when_compacted(tmp_path):
    old = DATA / "model-v4.piper"
    load(old).compact().save(new := tmp_path / "small.piper")

    def ranges_in(path):
        with zipfile.ZipFile(path) as outer, zipfile.ZipFile(io.BytesIO(outer.read("fitted.skops"))) as inner:
            return set(re.findall(rb"\[-?\d+\.\d+:", inner.read("schema.json")))

    assert ranges_in(old) and not ranges_in(new)


@given(st.integers(0, 1000), st.integers(20, 400), st.floats(0.1, 3))
def test_quantile_scaling_keeps_the_order_and_holds_no_value(seed, rows, skew):
    values = np.sort(np.random.default_rng(seed).lognormal(0, skew, (rows, 1)), axis=0)
    scaler = QuantileScaler().fit(values)
    assert (np.diff(scaler.transform(values)[:, 0]) >= 0).all() and not np.isin(scaler.knots_, values).any()
