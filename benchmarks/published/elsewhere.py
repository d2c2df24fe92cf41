"""Measuring a system in another Python environment. The split travels as Parquet, which any pandas reads."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.panel.measure import measured
from benchmarks.panel.tables import Split

_ROOT = Path(__file__).parents[2]
# A peer may be late, and is given up on only after so many times its budget.
_PATIENCE = 20
_AUTOGLUON = "autogluon.tabular[lightgbm,catboost,xgboost,fastai]==1.6.3"


def python_with_autogluon() -> list[str]:
    # The base interpreter, or uv would lay AutoGluon over the project's packages.
    isolated = ["--no-project", "--isolated", "--compile-bytecode", "--python", str(Path(sys.executable).resolve())]
    return [os.environ.get("UV", "uv"), "run", *isolated, "--with", _AUTOGLUON, "python"]


def measured_by(python: Sequence[str], system: str, split: Split, budget: int, cores: int) -> dict:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        split.X.to_parquet(folder / "train.parquet")
        split.X_test.to_parquet(folder / "test.parquet")
        np.savez(folder / "rest.npz", y=split.y, y_test=split.y_test, classes=split.classes, seed=split.seed)
        ended = subprocess.run(
            [*python, "-m", __spec__.name, system, str(budget), str(cores)],
            cwd=folder,
            env=os.environ | {"PYTHONPATH": str(_ROOT), "TMPDIR": name},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=_PATIENCE * budget,
        )
        if ended.returncode:
            raise RuntimeError(ended.stderr.strip().rpartition("\n")[2] or f"it ended with {ended.returncode}")
        return json.loads((folder / "measured.json").read_text())


def main(system: str, budget: str, cores: str) -> None:
    X, X_test, rest = pd.read_parquet("train.parquet"), pd.read_parquet("test.parquet"), np.load("rest.npz")
    split = Split(X, rest["y"], X_test, rest["y_test"], int(rest["classes"]), int(rest["seed"]))
    Path("measured.json").write_text(json.dumps(measured(system, split, int(budget), int(cores))))


if __name__ == "__main__":
    main(*sys.argv[1:])
