"""Exported scripts, run where PIPER cannot be imported."""

import pickle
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

from piper_automl.model.file import read_model
from piper_automl.serving.script.script import script_of

HOSTILE = '"""\n\'); import os; os._exit(3) # {x} \\'
WITHOUT_PIPER = """
import pickle, runpy, sys
from sklearn.base import clone
sys.modules["piper_automl"] = None
with open("cases.pickle", "rb") as file:
    cases = pickle.load(file)
models = {name: clone(runpy.run_path(f"{name}.py")["build"]()) for name in cases}
scores = {name: models[name].fit(*fit).predict_proba(X) for name, (fit, X) in cases.items()}
with open("scores.pickle", "wb") as file:
    pickle.dump(scores, file)
"""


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
    assert "fit_blend" in (folder / "ensemble.py").read_text()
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
    model, names = read_model(DATA / f"model-v{version}.piper"), {"__name__": "exported"}
    exec(script_of(model), names)
    steps = [each.operator.name for each in names["build"]().steps if each.operator.name != "TargetMeans"]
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
