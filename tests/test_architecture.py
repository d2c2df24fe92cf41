"""What the architecture page promises to those who work on the code."""

import ast
import re
import shutil
import sys

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from support import QUICK, ROOT, python_path, run

from piper_automl.operators.catalogues import CATALOGUES, built_in

PACKAGE = ROOT / "src/piper_automl"
MAY_KNOW_OF_CLASSES = (
    *("problems/", "operators/learners/", "insights/"),
    # These are the entrances: ours, those of an exported script, and those of scikit-learn's estimators.
    *("__init__.py", "cli/", "estimators/", "stages/", "serving/script/runtime.py"),
    *("operators/custom.py", "operators/scikit.py"),
    # These give the answers of a fitted or served model.
    *("model/decision_rule.py", "model/model.py"),
    *("serving/tracking/answers.py", "serving/tracking/signature.py", "serving/onnx/"),
    # Released formats have these words as keys or in the names of types.
    *("model/migration/", "model/file.py", "engine/migration.py"),
    *("surrogate/portfolio/portfolio.py", "surrogate/meta_features.py"),
    # These speak of Python's classes.
    *("serving/script/literals.py", "surrogate/heuristic.py"),
)
MAY_NAME_OPERATORS = (
    *("operators/catalogues.py", "operators/learners/", "operators/generators/", "operators/scalers/"),
    # What was stored must not change when the catalogue does: released pipelines, and the paper's labels.
    *("operators/migration.py", "stages/paper_labels.py"),
    # This names the library, for a forest of the surrogate.
    "stages/family_forests.py",
)


def test_the_core_does_not_speak_of_classes():
    words = re.compile(r"(?<![a-z])(classes|classifiers?|probabilities|proba|log.loss)(?![a-z])", re.IGNORECASE)
    found = {str(path.relative_to(PACKAGE)) for path in PACKAGE.rglob("*.py") if words.search(path.read_text())}
    assert "problems/classification.py" in found
    assert [name for name in found if not name.startswith(MAY_KNOW_OF_CLASSES)] == []


def test_the_pages_learner_takes_one_file_and_one_line_and_is_fitted_saved_and_exported(tmp_path):
    section = (ROOT / "docs/architecture.md").read_text().partition("## Adding an operator")[2]
    code, line = re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)
    package = shutil.copytree(PACKAGE, tmp_path / "src/piper_automl")
    (package / "operators/learners/random_waves.py").write_text(code)
    catalogues = package / "operators/catalogues.py"
    catalogues.write_text(catalogues.read_text().replace(")\n_PAPER =", f"{line})\n_PAPER ="))

    X = pd.DataFrame(np.random.default_rng(0).uniform(-1, 1, (300, 2)), columns=["a", "b"])
    y = X["a"] * X["b"]
    X.assign(product=y).to_csv(tmp_path / "table.csv", index=False)
    by_family = ["--structure", "N>kernel", "--operators", "LightGBM,RandomWaves"]
    commands = [
        ["fit", "table.csv", "--target", "product", *QUICK, *by_family],
        ["predict", "model.piper", "table.csv", "-o", "predicted.csv"],
        ["export", "model.piper", "-o", "model.py"],
        ["export", "model.piper", "-o", "model.onnx"],
    ]
    script = f"from piper_automl.cli import main\nfor each in {commands}: main(each, standalone_mode=False)"
    run(sys.executable, "-c", script, cwd=tmp_path, PYTHONPATH=python_path(tmp_path / "src"))

    predicted = pd.read_csv(tmp_path / "predicted.csv")["prediction"].to_numpy()
    assert predicted == pytest.approx(y, abs=0.1)
    exported = (tmp_path / "model.py").read_text()
    names = {"__name__": "exported"}
    exec(exported, names)
    assert "'RandomWaves'" in exported
    assert names["build"]().fit(X, y).predict(X) == pytest.approx(predicted, abs=1e-6)
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    assert session.run(None, {name: X[name].to_numpy() for name in X})[0] == pytest.approx(predicted, abs=1e-6)


def test_only_the_catalogue_and_an_operators_own_file_name_an_operator():
    operators = {name for problem in CATALOGUES for name in built_in(problem)}
    naming = {
        str(path.relative_to(PACKAGE))
        for path in PACKAGE.rglob("*.py")
        if operators & {node.value for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.Constant)}
    }
    assert "operators/learners/kernels.py" in naming
    assert [name for name in naming if not name.startswith(MAY_NAME_OPERATORS)] == []
