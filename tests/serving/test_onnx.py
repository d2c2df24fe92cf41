"""ONNX files, which have to predict what their models do."""

import pickle
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from support import credit_table, model_of, orders_table, piper, prices_table, quick, run

from piper_automl import PiperClassifier, PiperError, PiperRegressor, load
from piper_automl.model.recipe import RecipeStep, fit_recipe
from piper_automl.operators.catalogues import LAST_STEPS, built_in
from piper_automl.serving.onnx.file import onnx_of
from piper_automl.validation.inputs import Inputs

pytestmark = pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")
KINDS = {"classification": (PiperClassifier, credit_table), "regression": (PiperRegressor, prices_table)}
CANNOT_GO = {"Nystroem", "KNeighbors", "GradientBoosting", "GaussianNB", "MultinomialNB"}
SETTINGS = {
    "n_estimators": 4,
    "epochs": 2,
    "numbers": True,
    "cycles": True,
    "pairs": 8,
    "whiten": True,
    "target": "log",
}
WITHOUT_PIPER = """
import pickle, sys
sys.modules.update(dict.fromkeys(["piper_automl", "onnx", "pandas", "sklearn", "lightgbm"]))
import onnxruntime
answers = onnxruntime.InferenceSession("model.onnx").run(None, pickle.load(open("rows.pickle", "rb")))
pickle.dump(answers, open("answers.pickle", "wb"))
"""


def shop_table(table, seed=0):
    """Numbers, categories of few and many levels, and dates with times, all with gaps."""
    (X, y), orders, random = table(seed=seed), orders_table(240, seed), np.random.default_rng(seed)
    shops, visits = (
        random.choice([*(f"shop {each}" for each in "abcdefgh"), "0", "1", "2.5", "é(+)"], 240),
        random.integers(-20, 20, 240) / 4,
    )
    return X.assign(shop=shops, visits=visits).join(orders[["day", "shipped"]]), y


def awkward(X):
    X = X.copy()
    X.loc[::7, "job"], X.loc[1::7, "job"], X.loc[2::7, "job"] = "baker", " piLOT\t", "N/A"
    X["shop"] = X["shop"].replace({"shop a": "Shop  A", "1": "01,0", "0": "False", "é(+)": "É(+)", "2.5": "2.50"})
    X.loc[3, ["income", "visits", "shop", "day"]] = [np.inf, np.nan, None, pd.NaT]
    return X


def as_inputs(X):
    return {
        name: column.to_numpy(float)
        if column.dtype.kind in "biuf"
        else column.astype("string").fillna("").to_numpy(object)
        for name, column in X.items()
    }


def served(content, X):
    return onnxruntime.InferenceSession(content).run(None, as_inputs(X))


@pytest.fixture(params=KINDS, scope="module")
def shop(request):
    kind, table = KINDS[request.param]
    X, y = shop_table(table)
    y = y.mask(X["age"] > 65, "old") if kind is PiperClassifier else y
    return quick(kind, n_jobs=1, time=None).fit(X, y), X, y, awkward(shop_table(table, seed=1)[0])


def test_every_operator_that_can_go_predicts_the_same_in_a_blend(shop):
    estimator, X, y, new = shop
    model = model_of(estimator)
    table, operators = (
        Inputs(X, y, lambda _: (model.info.problem, model.info.problem.truth_of(y))).prepared(None),
        built_in(model.info.problem.name),
    )
    steps = []
    for name in sorted(operators.keys() - CANNOT_GO):
        operator, linear = operators[name], operators["SparseLinear"]
        role = "final" if operator.symbol == "e" else "maker" if operator.reads_target else "transformer"
        parameters = operator.defaults | {each: SETTINGS[each] for each in SETTINGS.keys() & operator.defaults}
        steps.append(RecipeStep(name, operator, parameters, ["source"], rounds=8))
        steps += [RecipeStep(f"after {name}", linear, linear.defaults, [name])] * (role != "final")
    members = [step.name for step in steps if step.operator.symbol == "e"]
    blend = RecipeStep("blend", LAST_STEPS["Blend"], {"weights": (1,) * len(members)}, members)
    model = replace(model, pipeline=fit_recipe([*steps, blend], table, 0))
    onnx.checker.check_model(content := onnx_of(model), full_check=True)
    expected, got = model.predictions(new), served(content, new)
    assert got[0].tolist() == pytest.approx(model.answers(expected).tolist(), abs=1e-5)
    assert len(members) > 20 and (len(got) == 1 or got[1] == pytest.approx(expected, abs=1e-7))


def test_the_command_writes_a_file_that_onnxruntime_alone_serves(shop, tmp_path):
    estimator, *_, new = shop
    estimator.save(tmp_path / "model.piper")
    piper("export", tmp_path / "model.piper", "-o", tmp_path / "model.onnx")
    (tmp_path / "rows.pickle").write_bytes(pickle.dumps(as_inputs(new)))
    run(sys.executable, "-c", WITHOUT_PIPER, cwd=tmp_path)
    answers, *probabilities = pickle.loads((tmp_path / "answers.pickle").read_bytes())
    assert answers.tolist() == pytest.approx(estimator.predict(new).tolist(), abs=1e-6)
    if isinstance(estimator, PiperClassifier):
        assert probabilities[0] == pytest.approx(estimator.predict_proba(new), abs=1e-6)


@pytest.mark.slow
def test_dates_of_any_century_are_read_alike_and_other_text_is_refused(shop, tmp_path):
    estimator, *_, new = shop
    estimator.to_onnx(path := tmp_path / "model.onnx")
    seconds = np.random.default_rng(0).integers(-5e9, 8e9, len(new))
    new = new.assign(shipped=seconds.astype("datetime64[s]").astype(str))
    assert served(path, new)[0].tolist() == pytest.approx(estimator.predict(new).tolist(), abs=1e-6)
    with pytest.raises(Exception, match="Cast"):
        served(path, new.assign(day="03/04/2021"))


def test_a_table_without_names_is_one_input_and_the_costs_decide(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 3)) * [1, 0, 1]
    model = quick(n_jobs=1, operators="LogisticRegression").fit(X, (X[:, 0] + X[::-1, 2] > 0).astype(int))
    plain = model.predict(X)
    model.set_params(costs={(0, 1): 1, (1, 0): 5}).to_onnx(path := tmp_path / "model.onnx")
    answers = onnxruntime.InferenceSession(path).run(["prediction"], {"X": X})[0]
    assert np.array_equal(answers, model.predict(X)) and answers.sum() > plain.sum()


def test_what_cannot_go_is_named_and_the_model_on_offer_can(tmp_path):
    (X, y), (new, truth) = credit_table(), credit_table(seed=1)
    model = quick(n_jobs=1, operators="GaussianNB").fit(X, y)
    with pytest.raises(PiperError, match=r"GaussianNB.*--for-onnx"):
        model.to_onnx(path := tmp_path / "model.onnx")
    assert not path.exists()
    model.save(tmp_path / "model.piper")
    piper("compact", tmp_path / "model.piper", "--for-onnx", "-o", tmp_path / "small.piper")
    (small := load(tmp_path / "small.piper")).to_onnx(path)
    answers, probabilities = served(path, new)
    assert probabilities == pytest.approx(small.predict_proba(new), abs=1e-6)
    assert (answers == truth).mean() > model.score(new, truth) - 0.05


def test_without_the_extra_the_error_says_what_to_install(shop, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(PiperError, match=r"piper-automl\[onnx\]"):
        shop[0].to_onnx(tmp_path / "model.onnx")


def test_a_table_with_dates_may_have_no_rows(shop):
    estimator, *_, new = shop
    assert {len(each) for each in served(onnx_of(model_of(estimator)), new[:0])} == {0}
