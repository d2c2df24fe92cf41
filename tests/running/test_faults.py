"""Whole fits with operators, disks and users that misbehave."""

import signal
import socket
import subprocess
import sys
import tracemalloc
from contextlib import closing

import numpy as np
import psutil
import pytest
from sklearn.datasets import make_classification
from sklearn.model_selection import ShuffleSplit
from sklearn.naive_bayes import GaussianNB
from support import credit_table, engine_on, environment, pipeline, piper, quick, run, wait_until
from threadpoolctl import threadpool_info

from benchmarks.reliability.faulty import FAULTS, faulty, is_alive, workers_left
from piper_automl import CustomOperator, PiperError, PiperWarning, load
from piper_automl.engine.processes.launcher_handle import LAUNCHER
from piper_automl.engine.processes.workers import Workers
from piper_automl.operators.custom import operator_of

PIPER = [sys.executable, "-m", "piper_automl"]


def auto(**parameters):
    return quick(**{"structure": None, "max_trials": 4} | parameters)


def reasons_of(model):
    return " ".join(model.leaderboard_["reason"].dropna())


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("segfaults", "SIGSEGV"), ("hoards memory", "more memory than memory_limit"), ("emits NaN", "Faulty emitted NaN")],
)
def test_a_fault_fails_its_trial_with_a_reason_and_the_runner_up_wins(credit, fault, reason):
    with pytest.warns(PiperWarning, match=f"trials failed.*{reason}"):
        model = auto(operators=[faulty(fault), "Discriminant"], memory_limit="400MB").fit(*credit)
    assert reason in reasons_of(model) and model.score(*credit_table(seed=1)) > 0.8
    assert not workers_left()


@pytest.mark.parametrize(("fault", "processes"), [("hangs in native code", 1), ("waits for a child", 2)])
def test_a_hanging_operator_is_killed_with_its_children(credit, tmp_path, fault, processes):
    class Hangs(GaussianNB):
        def fit(self, X, y):
            (tmp_path / "began").touch()
            FAULTS[fault]()

    with engine_on(*credit, operator_of(CustomOperator(Hangs()), "Hangs")) as engine:
        engine.submit(pipeline("N>e", "Hangs"))
        wait_until(lambda: (tmp_path / "began").exists() and len(workers_left()) == processes)
        hanging = workers_left()
        engine.stop_trials()
        assert [trial.status for trial in engine.journal.trials] == ["stopped"]
    wait_until(lambda: not any(map(is_alive, hanging)))


def test_the_time_budget_ends_a_fit_whose_trials_all_hang(credit):
    with pytest.warns(PiperWarning, match="No trial succeeded"):
        model = auto(operators=[faulty("hangs in native code")], time_budget=1.5).fit(*credit)
    assert model.score(*credit) > 0.85 and not workers_left()


def test_a_fit_outlives_the_process_that_starts_its_workers(credit):
    with pytest.warns(PiperWarning, match="trials failed"):
        model = auto(operators=[faulty("kills the launcher"), "Discriminant"], n_jobs=1).fit(*credit)
    assert "starts workers has ended" in reasons_of(model) and model.score(*credit) > 0.85


@pytest.mark.parametrize("structure", [None, "N>e"])
def test_a_final_fit_that_fails_leaves_the_validated_model(credit, structure):
    operators, split = [faulty("segfaults", from_rows=len(credit[1]))], ShuffleSplit(1, test_size=0.3, random_state=0)
    with pytest.warns(PiperWarning, match="fitted on 168 of 240 rows.*SIGSEGV"):
        model = quick(structure=structure, operators=operators, cv=split).fit(*credit)
    assert model.score(*credit_table(seed=1)) > 0.7


def test_blas_and_openmp_have_one_thread_in_fitting_and_predicting_and_are_restored(credit):
    class CountsThreads(GaussianNB):
        def fit(self, X, y):
            assert {pool["num_threads"] for pool in threadpool_info()} == {1}
            return super().fit(X, y)

        def predict_proba(self, X):
            assert {pool["num_threads"] for pool in threadpool_info()} == {1}
            return super().predict_proba(X)

    before = threadpool_info()
    model = quick(operators=[CustomOperator(CountsThreads())], n_jobs=1).fit(*credit)
    assert reasons_of(model) == "" and model.score(*credit) > 0.7
    assert threadpool_info()[: len(before)] == before


def test_a_table_too_large_for_the_memory_limit_is_sampled():
    X, y = make_classification(40_000, 100, random_state=0)
    with pytest.warns(PiperWarning, match=r"a sample of \d+ of the 40000 rows: memory_limit"):
        model = quick(operators=["GaussianNB"], memory_limit="100MB", n_jobs=1).fit(X, y)
    assert model.leaderboard_["status"].tolist() == ["ok"] and model.score(X, y) > 0.75


def test_predicting_takes_a_batch_of_memory_and_gives_the_same(credit):
    X, y = make_classification(300, 200, random_state=0)
    model, many = quick(operators=["GaussianNB"]).fit(X, y), np.tile(X, (400, 1))
    tracemalloc.start()
    scores, peak = model.predict_proba(many), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < many.nbytes / 2
    assert np.allclose(scores, np.tile(model.predict_proba(X), (400, 1)))


def test_reading_that_takes_longer_than_the_budget_is_said(credit):
    with pytest.warns(PiperWarning) as heard:
        model = auto(time_budget=1e-4).fit(*credit)
    assert "longer than the time budget" in " ".join(str(each.message) for each in heard)
    assert model.score(*credit) > 0.8


ON_A_FULL_DISK = """
import resource, sys
from piper_automl.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv.pop(1)),) * 2)
main()
"""


def test_a_full_disk_is_named_and_damages_neither_the_run_nor_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    arguments = "fit", "sklearn:wine", "--time-budget", "none", "--cv", 2, "--run-dir", "run", "--max-trials"
    piper(*arguments, 3)
    saved = (tmp_path / "model.piper").read_bytes()
    ended = run(sys.executable, "-c", ON_A_FULL_DISK, 30_000, *arguments, 12, cwd=tmp_path, check=False)
    assert ended.returncode == 2 and "Cannot write in" in ended.stderr and "Traceback" not in ended.stderr
    assert (tmp_path / "model.piper").read_bytes() == saved
    piper(*arguments, 12)
    trials = load(tmp_path / "model.piper").leaderboard_.set_index("trial").sort_index()
    # The twelfth is the ensemble, which a sole winner does without.
    assert trials.loc[:11, "status"].tolist() == ["ok"] * 11


def test_ctrl_c_saves_the_best_model_so_far(tmp_path):
    command = [*PIPER, "fit", "sklearn:wine", "--time-budget", "600", "--cv", "2", "--verbose", "2"]
    command += ["--optimizer", "random"]  # The search then never ends of its own accord.
    with subprocess.Popen(command, cwd=tmp_path, env=environment(), stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "trial 3" in line.lower())
        descendants = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=120)[1]
    assert process.returncode == 0 and "interrupted" in said
    assert load(tmp_path / "model.piper").best_score_ > 0.9
    wait_until(lambda: not any(map(is_alive, descendants)))


@pytest.mark.parametrize("limit", ["lots", 5, -1, True, "4 GB or so"])
def test_a_bad_memory_limit_is_named(credit, limit):
    with pytest.raises(PiperError, match="memory_limit must be"):
        quick(memory_limit=limit).fit(*credit)


def test_a_worker_starts_while_the_process_that_starts_workers_is_still_dying():
    LAUNCHER.start().shutdown(socket.SHUT_WR)
    with closing(Workers(abs, 1)) as workers:
        assert workers.submit(-2).result().value == 2
