"""Neither a request to end nor the state of standard error costs a fit its model."""

import fcntl
import os
import signal
import subprocess
import sys

import psutil
import pytest
from support import environment, wait_until

from benchmarks.reliability.faulty import is_alive
from piper_automl import load

FIT = [sys.executable, "-m", "piper_automl", "fit", "sklearn:iris", "--operators", "Discriminant", "--verbose", "2"]


@pytest.fixture(params=[signal.SIGTERM, signal.SIGHUP], ids=lambda number: number.name)
def number(request):
    """A signal that is not ignored, as it would be in tests that run under `nohup`."""
    before = signal.signal(request.param, signal.SIG_DFL)
    yield request.param
    signal.signal(request.param, before)


def test_the_command_saves_its_model_and_then_ends_by_the_signal(tmp_path, number):
    # With a named optimizer, the search never ends of its own accord.
    command = [*FIT, "--time-budget", "600", "--optimizer", "random"]
    settings = environment(TMPDIR=str(tmp_path))
    with subprocess.Popen(command, cwd=tmp_path, env=settings, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "the best so far" in line)
        launchers = psutil.Process(process.pid).children()
        for each in (process, *launchers, process):  # As a supervisor does, and twice as `timeout` does.
            each.send_signal(number)
        said = process.communicate(timeout=120)[1]
    assert process.returncode == -number and f"ended by {number.name}" in said
    assert load(tmp_path / "model.piper").best_score_ > 0.9
    wait_until(lambda: not any(map(is_alive, launchers)))
    assert not list(tmp_path.glob("piper-*"))


@pytest.mark.parametrize("redirection", ["2>&1 | head -1", "2>/dev/full", "<&- >&- 2>&-"])
@pytest.mark.slow
def test_the_command_saves_its_model_whatever_becomes_of_its_messages(tmp_path, redirection):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *FIT, "--max-trials", "2"]
    subprocess.run(command, cwd=tmp_path, env=environment(), check=True, timeout=120)
    assert load(tmp_path / "model.piper").leaderboard_["status"].tolist() == ["ok", "ok"]


HOST = """
import os, signal, sys
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB
from piper_automl import CustomOperator, PiperClassifier

class Talks(GaussianNB):
    def fit(self, X, y):
        print("fitting", file=sys.stderr, flush=True)
        return super().fit(X, y)

def ends_the_host(model, X, y):
    if os.getpid() != host:
        os.kill(host, signal.SIGTERM)
    return 1.0

host, (X, y) = os.getpid(), load_iris(return_X_y=True)
model = PiperClassifier(None, max_trials=1, structure="N>e", operators=[CustomOperator(Talks())], verbose=2)
print(*model.fit(X, y).leaderboard_["status"], flush=True)
model.set_params(scoring=ends_the_host).fit(X, y)
print("went on")
"""


def test_in_python_a_pipe_that_nobody_reads_holds_nothing_up_and_sigterm_ends_the_program():
    unread, full = os.pipe()
    os.write(full, bytes(fcntl.fcntl(full, fcntl.F_GETPIPE_SZ)))
    with os.fdopen(unread), os.fdopen(full, "w"):
        ended = subprocess.run([sys.executable, "-c", HOST], stdout=subprocess.PIPE, stderr=full, timeout=90)
    assert (ended.stdout, ended.returncode) == (b"ok\n", -signal.SIGTERM)
