"""What every operator has to do, for each problem that it serves. Its line in the catalogue puts it here."""

import pickle
import sys
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import credit_table, engine_on, model_of, orders_table, pipeline, prices_table, quick, run, run_trial

from piper_automl import PiperClassifier, PiperRegressor
from piper_automl.engine.step_fit import uncalibrated
from piper_automl.model.file import read_model, write_model
from piper_automl.operators.catalogues import built_in
from piper_automl.operators.operator import Catalogue
from piper_automl.serving.compaction.traces import without_traces
from piper_automl.serving.script.script import script_of
from piper_automl.tables.features import Features
from piper_automl.validation.folds import refit_plan

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")
RANDOM = np.random.default_rng(0)
AWKWARD = {
    "six rows": (RANDOM.normal(size=(6, 2)), [0, 1] * 3),
    "one column of two values": (np.arange(40)[:, None] % 2 * 0.5, np.arange(40) % 3),
    "a class of one row": (RANDOM.normal(size=(40, 3)), [0, 1] * 19 + [1, 2]),
    "wide": (RANDOM.normal(size=(20, 130)), np.arange(20) % 2),
    "huge numbers and copies": (np.tile([[1e30, 0.5], [-1e30, 2], [3, 1e-30]], (10, 1)), np.arange(30) % 2),
    "categories": (credit_table(60)[0], np.arange(60) % 2),
    "texts, dates and ids": (orders_table(150), np.arange(150) % 3),
}


KINDS = {"classification": (PiperClassifier, credit_table), "regression": (PiperRegressor, prices_table)}
LINEAR = {"classification": "GaussianNB", "regression": "Ridge"}
FEWER = {"n_estimators": 4, "epochs": 2}
WITHOUT_PIPER = """
import pickle, runpy, sys
sys.modules["piper_automl"] = None
X, y, weights, new = pickle.load(open("rows.pickle", "rb"))
model = runpy.run_path("model.py")["build"]().fit(X, y, weights)
pickle.dump(getattr(model, "predict_proba", model.predict)(new), open("predicted.pickle", "wb"))
"""


@pytest.fixture(params=KINDS, scope="module")
def problem(request):
    return request.param


def catalogue_of(problem):
    return Catalogue(tuple(built_in(problem).values()))


def step_of(operator, position=None, fewer=FEWER):
    values = (
        operator.defaults if position is None else {name: each.at(position) for name, each in operator.ranges.items()}
    )
    return operator.name, values | {name: fewer[name] for name in fewer.keys() & values}


def trying(operator, problem, position=None, fewer=FEWER):
    step, base = step_of(operator, position, fewer), catalogue_of(problem)
    return (
        pipeline("t>e", step, LINEAR[problem], base=base)
        if operator.symbol == "t"
        else pipeline("N>e", step, base=base)
    )


@pytest.mark.parametrize("table", AWKWARD)
def test_no_setting_fails_and_a_row_is_predicted_alike_alone_and_among_others(problem, table):
    (X, y), nth = AWKWARD[table], list(AWKWARD).index(table)
    weights = np.arange(len(y)) % 5 + (len(y) < 10)
    with engine_on(X, y, base=catalogue_of(problem), cv=2, weights=weights) as engine:
        features = engine.table.features()
        for operator in engine.catalogue.operators:
            engine.hold(tried := trying(operator, problem, [0, 1, 0.3, 0.6][nth % 4]))
            assert run_trial(engine, tried).reason is None, tried
            fitted = engine.fitted(tried, engine.fold_plan_of(tried))
            assert fitted.predict(features.take(slice(1))) == pytest.approx(fitted.predict(features)[:1], abs=1e-5), (
                tried
            )


def test_weights_decide_between_rows_that_contradict_each_other(problem):
    random = np.random.default_rng(0)
    side, is_trusted = random.integers(2, size=300), random.random(300) < 0.4
    X = pd.DataFrame({"a": side + random.normal(0, 0.05, 300), "b": np.where(side, "left", "right")})
    base = catalogue_of(problem)
    with engine_on(X, np.where(is_trusted, side, 1 - side), base=base, weights=np.where(is_trusted, 1000, 1)) as engine:
        scores = {each.name: run_trial(engine, trying(each, problem, fewer={})).score for each in base.operators}
    assert {name: score for name, score in scores.items() if score < 0.8} == {}


def test_on_a_shuffled_target_none_scores_above_chance(problem):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.normal(size=600), "id": pd.Categorical(random.integers(250, size=600))})
    with engine_on(X, random.permutation(np.arange(600) % 2), base=(base := catalogue_of(problem))) as engine:
        scores = {each.name: run_trial(engine, trying(each, problem)).score for each in base.operators}
    assert {
        name: score for name, score in scores.items() if score > (0.57 if problem == "classification" else 0.02)
    } == {}


@pytest.fixture(scope="module")
def everything(problem):
    """A model with every operator in it, its rows and weights, and new rows with a new category."""
    (kind, table), base = KINDS[problem], catalogue_of(problem)
    (X, y), weights, new = table(), 1 + np.arange(240) % 3, table(seed=1)[0].replace("chef", "baker")
    X, new = X.join(orders_table(240)), new.join(orders_table(240, seed=1))
    y = y.mask(X["age"] > 65, "old") if problem == "classification" else y
    operators = sorted(base.operators, key=lambda operator: operator.symbol, reverse=True)
    tried = pipeline(
        f"({'&'.join(each.symbol for each in operators)})>e", *map(step_of, operators), "LightGBM", base=base
    )
    with engine_on(X, y, base=base, cv=2, weights=weights) as engine:
        assert run_trial(engine, tried).reason is None
        whole = refit_plan(engine.table, validated := engine.fold_plan_of(tried), 0)
        assert engine.refit([(tried, validated)], whole, None) == [None]
        fitted = engine.fitted(tried, whole)
    return replace(model_of(quick(kind).fit(X, y)), pipeline=fitted), (X, y, weights, new)


def test_with_new_categories_and_missing_values_a_row_is_predicted_alike_alone_and_among_others(everything):
    model, (*_, new) = everything
    new = pd.concat([new[:5], new[:1].mask(np.ones((1, new.shape[1]), bool)), new[5:]], ignore_index=True)
    alone = np.vstack([model.predictions(new[row : row + 1]) for row in range(8)])
    assert alone == pytest.approx(model.predictions(new)[:8], abs=1e-6)


def test_each_predicts_the_same_without_traces_of_rows_and_says_how_long_it_takes(everything):
    model, (*_, new) = everything
    assert without_traces(model).predictions(new) == pytest.approx(model.predictions(new))
    outputs = model.pipeline.outputs(model.info.encoder.features_of(new))
    for node in model.pipeline.nodes:
        read = Features.side_by_side([outputs[key] for key in node.inputs])
        assert min(uncalibrated(model.pipeline.fitted[node.key][0]).prediction_time(read)) > 0, node.step


def test_each_is_saved_under_a_tag_and_loads_without_being_named(everything, tmp_path):
    model, (*_, new) = everything
    write_model(model, path := tmp_path / "model.piper")
    assert np.array_equal(read_model(path).predictions(new), model.predictions(new))
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(archive.open("fitted.skops")) as fitted:
        assert b"piper_automl" not in fitted.read("schema.json")


def test_each_is_exported_and_fits_the_same_without_piper(everything, problem, tmp_path):
    model, rows = everything
    (tmp_path / "model.py").write_text(script_of(model))
    (tmp_path / "rows.pickle").write_bytes(pickle.dumps(rows))
    run(sys.executable, "-c", WITHOUT_PIPER, cwd=tmp_path, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    run(sys.executable, "-m", "ruff", "check", "--isolated", "--select", "F", tmp_path)
    expected = model.predictions(rows[-1])
    expected = model.answers(expected) if problem == "regression" else expected
    assert pickle.loads((tmp_path / "predicted.pickle").read_bytes()) == pytest.approx(expected, abs=1e-6)
