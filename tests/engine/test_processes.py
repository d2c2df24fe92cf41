import subprocess
import sys

import nbformat
import psutil
import pytest
from nbclient import NotebookClient
from sklearn.model_selection import cross_val_score
from support import environment, quick, run, wait_until

from benchmarks.reliability.faulty import is_alive

FIT = """
from sklearn.datasets import load_wine
from piper_automl import PiperClassifier
X, y = load_wine(return_X_y=True)
print("top level")
accuracy = lambda model, X, y: (model.predict(X) == y).mean()
model = PiperClassifier(None, max_trials=14, structure="t>e", operators="paper", cv=2, scoring=accuracy,
                        random_state=3, n_jobs={jobs}).fit(X, y)
assert set(model.leaderboard_["status"]) == {{"ok"}}
print(model.leaderboard_["pipeline"].tolist(), model.predict_proba(X).tolist())
"""


@pytest.mark.slow
def test_an_unguarded_script_and_a_notebook_fit_the_same_model_on_any_cores(tmp_path, monkeypatch):
    (tmp_path / "script.py").write_text(FIT.format(jobs=1))
    from_script = run(sys.executable, "script.py", cwd=tmp_path)
    assert from_script.stdout.count("top level") == 1 and not from_script.stderr

    monkeypatch.setenv("PATH", environment()["PATH"])
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(FIT.format(jobs=2))])
    NotebookClient(notebook, kernel_name="python3").execute()
    assert "".join(output.text for output in notebook.cells[0].outputs) == from_script.stdout


def test_fit_inside_parallel_cross_validation(credit):
    assert cross_val_score(quick(n_jobs=1), *credit, cv=2, n_jobs=2, error_score="raise").min() > 0.8


def test_kill_9_leaves_no_process_and_no_file(tmp_path):
    command = [sys.executable, "-m", "piper_automl", "fit", "sklearn:digits", "--structure", "t>e", "--n-jobs", "1"]
    parent = subprocess.Popen(command, cwd=tmp_path, env=environment(TMPDIR=str(tmp_path)))
    try:
        wait_until(lambda: any(tmp_path.rglob("*-cost.*")))
        descendants = psutil.Process(parent.pid).children(recursive=True)
    finally:
        parent.kill()
        parent.wait()
    assert len(descendants) >= 2
    wait_until(lambda: not any(map(is_alive, descendants)))
    assert not any(tmp_path.iterdir())
