"""Exported scripts, run where PIPER cannot be imported."""

import pickle
import re
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from support import (
    DATA,
    credit_table,
    model_of,
    piper,
    quick,
    reviews_table,
    run,
)

from piper_automl import PiperClassifier
from piper_automl.model.file import read_model
from piper_automl.serving.script.script import script_of

HOSTILE = '"""\n\'); import os; os._exit(3) # {x} \\'
# Of PIPER's dependencies, a script may need only those that `piper export --help` names, and what they need themselves.
ABSENT = [
    *("piper_automl", "click", "filelock", "formualizer", "hyperopt", "jinja2", "psutil", "pymfe", "python_calamine"),
    *("skops", "tqdm", "webencodings", "xlsxwriter", "onnx", "onnxruntime", "mlflow", "distributed", "lightgbm"),
]
WITHOUT_PIPER = f"""
import pickle, runpy, sys
sys.modules.update(dict.fromkeys({ABSENT}))
from sklearn.base import clone
with open("cases.pickle", "rb") as file:
    cases = pickle.load(file)
models = {{name: clone(runpy.run_path(name + ".py")["build"]()) for name in cases}}
scores = {{}}
for has_boosting in (False, True):
    for name, (fit, X) in cases.items():
        if has_boosting == any(step.operator == "LightGBM" for step in models[name].steps):
            scores[name] = models[name].fit(*fit).predict_proba(X)
    sys.modules.pop("lightgbm", None)
with open("scores.pickle", "wb") as file:
    pickle.dump(scores, file)
"""
IN_WORKERS = """
import pickle
from sklearn.model_selection import cross_validate
with open("table.pickle", "rb") as file:
    X, y = pickle.load(file)
folds = cross_validate(build(), X, y, cv=2, n_jobs=2, return_estimator=True, error_score="raise")
print(folds["estimator"][0].score(X, y))
"""


def built(script):
    exec(script, names := {"__name__": "exported"})
    return names["build"]()


def edited(script, pattern, replacement):
    changed, count = re.subn(pattern, replacement, script, count=1)
    assert count == 1
    return changed


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    """For each case, the model's probabilities for new rows, and the refitted script's."""
    folder, (X, y), new = tmp_path_factory.mktemp("exported"), credit_table(), credit_table(seed=1)[0]
    weights, groups = 1 + np.arange(240) % 3, np.arange(240) // 4

    days = pd.date_range("2020", periods=120).repeat(2)

    def hostile(frame):
        return frame.replace("chef", HOSTILE).rename(columns={"job": HOSTILE})

    def written(frame):
        return frame.assign(day=frame["day"].dt.strftime("%d/%m/%Y"), price=frame["price"].map("{:,.2f} €".format))

    network = make_pipeline(
        FunctionTransformer(np.arcsinh), StandardScaler(), MLPClassifier((4,), solver="lbfgs", random_state=1)
    )
    cases = {
        "hostile": (quick(structure="t>e"), (hostile(X), y.replace("good", HOSTILE)), hostile(new)),
        "weighted": (quick(structure="(N&e)>e"), (X, y, weights, groups), new),
        "in time": (quick(structure="(N&e)>e"), (X.assign(day=days[::-1]), y), new.assign(day=days)),
        "copies": (quick(), (X.iloc[np.arange(240) % 150], y.iloc[np.arange(240) % 150]), new),
        "refitted": (quick(structure=None, max_members=1, max_trials=2), (X, y), new),
        "paper": (quick(structure="(t&e&e)>e", operators="paper"), (X.to_numpy(), y), new.to_numpy()),
        "text": (quick(), (written(reviews_table()[0]), reviews_table()[1]), written(reviews_table(seed=1)[0])),
        "own": (quick(operators=[network]), (X, y), new),
        "ensemble": (quick(structure=None, max_trials=8), (X, y), new),
    }
    for name, (model, fit, _) in cases.items():
        model.fit(*fit).save(folder / f"{name}.piper")
        piper("export", folder / f"{name}.piper", "-o", folder / f"{name}.py", "--trust", "numpy.arcsinh")
    expected = {name: model.predict_proba(rows) for name, (model, _, rows) in cases.items()}
    (folder / "cases.pickle").write_bytes(pickle.dumps({name: case[1:] for name, case in cases.items()}))
    run(sys.executable, "-c", WITHOUT_PIPER, cwd=folder)
    run(sys.executable, "-m", "ruff", "check", "--isolated", "--select", "F", folder)
    assert "'Blend'" in (folder / "ensemble.py").read_text()
    return {name: (expected[name], got) for name, got in pickle.loads((folder / "scores.pickle").read_bytes()).items()}


@pytest.mark.parametrize("name", ["hostile", "weighted", "in time", "copies", "refitted", "paper", "text", "own"])
def test_refitted_on_the_same_rows_a_pipeline_predicts_what_the_model_does(compared, name):
    expected, got = compared[name]
    assert got == pytest.approx(expected, abs=1e-6)


def test_an_ensemble_scores_within_noise_of_the_model(compared):
    expected, got = (log_loss(credit_table(seed=1)[1], scores) for scores in compared["ensemble"])
    assert got == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("version", [1, 2, 3])
def test_models_of_earlier_formats_give_a_script_that_builds(version):
    model = read_model(DATA / f"model-v{version}.piper")
    operators = [getattr(step.operator, "name", step.operator) for step in built(script_of(model)).steps]
    steps = [name for name in operators if name != "TargetMeans"]
    assert steps == [node.step.operator for node in model.pipeline.nodes]


def test_code_that_a_script_could_not_import_is_refused(credit, tmp_path, monkeypatch):
    def doubled(X):
        return 2 * X

    doubled.__module__, doubled.__qualname__ = "__main__", "doubled"
    model = quick(structure="t>e", operators=[FunctionTransformer(doubled), "GaussianNB"]).fit(*credit)
    monkeypatch.setattr(sys.modules["__main__"], "doubled", doubled, raising=False)
    model.save(path := tmp_path / "model.piper")
    refusal = piper("export", path, "-o", tmp_path / "model.py", "--trust", "__main__.doubled", status=2).stderr
    assert "Cannot export this model: doubled is not defined at the top of a module" in refusal


def test_a_script_holds_no_cell_of_the_table():
    X, y = reviews_table(80)
    model = model_of(quick().fit(X.assign(email=[f"person{number // 2}@example.org" for number in range(80)]), y))
    script, learned = script_of(model), {each.name: each for each in model.info.encoder.columns}
    cells = [*learned["email"].levels, *learned["review"].levels, repr(learned["price"].fill)]
    assert len(cells) > 80 and [cell for cell in cells if cell in script] == []


@pytest.fixture(scope="module")
def blend(credit):
    """The script of a blend of two learners, written out by an edit of a one-step recipe."""
    script = script_of(model_of(quick(operators="GaussianNB", cv=2).fit(*credit)))
    steps = """steps = [
        RecipeStep('scaled', 'StandardScaler'),
        RecipeStep('linear', 'LogisticRegression', parameters={'C': 1.0}, reads=['scaled']),
        RecipeStep('constant', 'Baseline'),
        RecipeStep('blend', 'Blend', parameters={'weights': (1, 0)}, reads=['linear', 'constant']),
    ]
    # The columns"""
    return edited(script, r"(?s)steps = \[.*?# The columns", steps)


def test_edits_of_weights_and_parameters_take_effect(blend, credit):
    X, y = credit
    linear = built(blend).fit(X, y).predict_proba(X)
    constant = built(edited(blend, r"\(1, 0\)", "(0, 1)")).fit(X, y).predict_proba(X)
    mixed = built(edited(blend, r"\(1, 0\)", "(3, 1)")).fit(X, y).predict_proba(X)
    timid = built(edited(blend, "'C': 1.0", "'C': 1e-6")).fit(X, y).predict_proba(X)
    assert log_loss(y, linear) < 0.3 and np.ptp(constant, axis=0).max() == 0
    assert mixed == pytest.approx(0.75 * linear + 0.25 * constant)
    assert timid == pytest.approx(constant, abs=0.01)


def test_a_step_may_become_an_estimator_of_scikit_learn(blend, credit):
    script = edited(blend, "'LogisticRegression', parameters={'C': 1.0}", "DummyClassifier(strategy='uniform')")
    model = built(f"from sklearn.dummy import DummyClassifier\n{script}").fit(*credit)
    assert model.predict_proba(credit[0]) == pytest.approx(0.5)


def test_a_deleted_column_is_ignored(blend, credit):
    X, y = credit
    model = built(edited(blend, r"Column\('income'.*?\), ", "")).fit(X, y)
    assert np.array_equal(model.predict_proba(X), model.predict_proba(X.drop(columns="income")))
    assert model.score(X, y) < built(blend).fit(X, y).score(X, y) - 0.05


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        ("'C':", "'c':", "'linear' cannot take 'c'"),
        ("'LogisticRegression'", "'LogisticRegresion'", "Did you mean 'LogisticRegression'"),
        (r"\(1, 0\)", "(1,)", "a weight for each of the 2 steps"),
        (r"\['scaled'\]", "['scale']", "'linear' must read a list of names from 'source', 'scaled'"),
        ("'constant', 'Baseline'", "'linear', 'Baseline'", "'linear' is taken"),
    ],
)
def test_a_mistaken_edit_is_named(blend, credit, pattern, replacement, message):
    with pytest.raises(ValueError, match=message):
        built(edited(blend, pattern, replacement)).fit(*credit)


def test_beside_an_installed_piper_a_script_runs_its_own_copy(blend, credit, monkeypatch):
    monkeypatch.setattr("piper_automl.model.recipe.fit_recipe", None)
    monkeypatch.setattr("piper_automl.engine.graph_fit.fit_step", None)
    model = built(blend).fit(*credit)
    assert model.score(*credit) > 0.9 and not type(model.pipeline_).__module__.startswith("piper_automl.")
    assert sys.modules["piper_automl"].PiperClassifier is PiperClassifier


@pytest.mark.slow
def test_a_scripts_model_goes_to_other_processes(blend, credit, tmp_path):
    (tmp_path / "table.pickle").write_bytes(pickle.dumps(credit))
    (tmp_path / "as_main.py").write_text(blend + IN_WORKERS)
    (tmp_path / "model.py").write_text(blend)
    assert float(run(sys.executable, "as_main.py", cwd=tmp_path).stdout) > 0.85
    table = "import pickle; X, y = pickle.load(open('table.pickle', 'rb'))"
    save = "import model; open('fitted.pickle', 'wb').write(pickle.dumps(model.build().fit(X, y)))"
    score = "print(pickle.load(open('fitted.pickle', 'rb')).score(X, y))"
    run(sys.executable, "-c", f"{table}; {save}", cwd=tmp_path)
    assert float(run(sys.executable, "-c", f"{table}; {score}", cwd=tmp_path).stdout) > 0.9
