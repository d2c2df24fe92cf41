"""What the architecture page promises to those who work on the code."""

import re
import shutil
import sys

import pandas as pd
import pytest
from support import QUICK, ROOT, prices_table, python_path, run

PACKAGE = ROOT / "src/piper_automl"
MAY_KNOW_OF_CLASSES = (
    *("problems/", "operators/learners/", "insights/"),
    # The entrances: ours, those of an exported script, and that of a user's own estimator.
    *("__init__.py", "cli/", "estimators/", "stages/", "serving/script/runtime.py", "operators/custom.py"),
    # Those of a model that is served, and the learners in ONNX.
    *("pyfunc.py", "serving/tracking/signature.py", "serving/onnx/"),
    # Released formats have these words as keys or in the names of types.
    *(
        "model/migration.py",
        "model/file.py",
        "engine/journal.py",
        "surrogate/portfolio/portfolio.py",
        "surrogate/meta_features.py",
    ),
)


def test_the_core_does_not_speak_of_classes():
    words = re.compile(r"(?<![a-z])(classes|classifiers?|probabilities|proba|log.loss)(?![a-z])", re.IGNORECASE)
    found = {str(path.relative_to(PACKAGE)) for path in PACKAGE.rglob("*.py") if words.search(path.read_text())}
    assert "problems/classification.py" in found
    assert [name for name in found if not name.startswith(MAY_KNOW_OF_CLASSES)] == []


def test_the_pages_operator_is_fitted_saved_and_exported(tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "src/piper_automl")
    (code,) = re.findall(r"```py\n(.*?)```", (ROOT / "docs/architecture.md").read_text(), re.DOTALL)
    (package / "operators/generators/counts.py").write_text(code)
    catalogues = package / "operators/catalogues.py"
    text = catalogues.read_text().replace("generators import (", "generators import (counts,")
    catalogues.write_text(text.replace("    crosses.CROSSES,\n", "    crosses.CROSSES,\n    counts.COUNTS,\n"))
    X, _ = prices_table()
    X["job"] = ["rare", "common", "common", "common"] * 60
    X.assign(price=X["job"].map({"rare": 1.5, "common": 9.5})).to_csv(tmp_path / "table.csv", index=False)
    counting = ["--structure", "t>e", "--operators", "Counts,BayesianRidge"]
    commands = [
        ["fit", "table.csv", "--target", "price", "--problem", "regression", *QUICK, *counting],
        ["predict", "model.piper", "table.csv", "-o", "predicted.csv"],
        ["export", "model.piper"],
    ]
    script = f"from piper_automl.cli import main\nfor each in {commands}: main(each, standalone_mode=False)"
    run(sys.executable, "-c", script, cwd=tmp_path, PYTHONPATH=python_path(tmp_path / "src"))

    table, names = pd.read_csv(tmp_path / "table.csv"), {"__name__": "exported"}
    y = table.pop("price")
    exec((tmp_path / "model.py").read_text(), names)
    predicted = pd.read_csv(tmp_path / "predicted.csv")["prediction"].to_numpy()
    assert "Counts" in names and predicted == pytest.approx(y, abs=0.1)
    assert names["build"]().fit(table, y).predict(table) == pytest.approx(predicted)
