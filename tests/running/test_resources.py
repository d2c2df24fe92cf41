"""A fit uses the memory and the time that it really has, and says so where it cannot run at all."""

import subprocess
import sys

import pytest
from sklearn.datasets import make_classification

from piper_automl import PiperClassifier, PiperWarning, load
from piper_automl.surrogate.portfolio.costs import CostModel

WITHOUT_UNIX = """
import os, signal, sys
import pandas, psutil, sklearn.ensemble
sys.modules.update(resource=None, fcntl=None)
del os.fork, os.register_at_fork, os.killpg, signal.SIGHUP, signal.SIGKILL
from piper_automl import PiperClassifier
PiperClassifier().fit([[0], [1]], [0, 1])
"""


@pytest.mark.parametrize("structure", [None, "N>e"])
def test_a_lone_trial_takes_all_rows_where_one_of_many_could_not(monkeypatch, structure):
    # Whatever the machine's speed, a trial is expected to take a third of the budget.
    monkeypatch.setattr(CostModel, "seconds", lambda self, work: 200 * work.shape[0] / 6000)
    X, y = make_classification(8000, 5, random_state=0)
    model = PiperClassifier(600, max_trials=1, structure=structure, operators="GaussianNB", cv=4, n_jobs=1).fit(X, y)
    assert model.leaderboard_["sample_rows"].isna().all() and not model.warnings_


def test_the_fallback_is_listed_as_such(credit, tmp_path):
    with pytest.warns(PiperWarning, match="fallback"):
        PiperClassifier(1e-3, random_state=0).fit(*credit).save(tmp_path / "model.piper")
    listed = load(tmp_path / "model.piper").leaderboard_
    assert listed[["status", "reason"]].to_numpy().tolist() == [["fallback", "no trial succeeded"]]


def test_without_the_modules_of_unix_a_fit_names_wsl(tmp_path):
    ended = subprocess.run([sys.executable, "-c", WITHOUT_UNIX], capture_output=True, text=True, cwd=tmp_path)
    assert ended.stderr.rstrip().endswith("On Windows, run PIPER under WSL")
