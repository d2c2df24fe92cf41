"""A real scheduler and real workers on loopback."""

import asyncio
import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import dask
import numpy as np
import psutil
import pytest
from distributed import Client
from support import CHEAP, credit_table, engine_on, environment, pipeline, prices_table, quick, run_trial, wait_until

from benchmarks.reliability.faulty import faulty, is_alive
from benchmarks.reliability.loopback import loopback_cluster
from piper_automl import PiperError, PiperRegressor, PiperWarning, load
from piper_automl.engine.processes.cluster import Cluster
from piper_automl.operators.custom import operator_of

PATIENCE = "distributed.comm.timeouts.connect"


@pytest.fixture(scope="module")
def cluster():
    """The last three tests use it up."""
    with loopback_cluster(workers=2) as started:
        yield started


def auto(**parameters):
    return quick(**{"structure": None, "max_trials": 8, "cv": 2} | parameters)


def cheap(**parameters):
    return quick(operators=["Discriminant"], optimizer="random", **parameters)


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def trials_in(run_dir):
    return journal.read_text().count('"status"') if (journal := run_dir / "trials.jsonl").exists() else 0


def wait_for_trials(run_dir, count):
    wait_until(lambda: trials_in(run_dir) >= count)


def accuracy_that_waits(run_dir, go_on):
    """A score that holds up the workers from the fourth trial on, until the file `go_on` exists."""
    fit, journal = os.getpid(), run_dir / "trials.jsonl"

    def accuracy(model, X, y):
        is_midway = journal.exists() and journal.read_text().count('"status"') >= 4
        while is_midway and os.getpid() != fit and not go_on.exists():
            time.sleep(0.02)
        return float((model.predict(X) == y).mean())

    return accuracy


def trial_processes(worker):
    return [each for launcher in psutil.Process(worker.pid).children() for each in launcher.children()]


def tasks_run(client, prefix):
    def count(dask_scheduler):
        return sum(key.startswith(prefix) and end == "processing" for key, _, end, *_ in dask_scheduler.transition_log)

    return client.run_on_scheduler(count)


@pytest.mark.parametrize(
    "settings", [{}, {"structure": "(t>(N&e))>e", "optimizer": "admm", "operators": CHEAP}], ids=["auto", "admm"]
)
def test_a_cluster_gives_the_same_model_and_gets_the_table_once(credit, cluster, settings):
    with Client(cluster.address, set_as_default=False) as client:
        tables, trials = tasks_run(client, "piper-table"), tasks_run(client, "piper-trial")
        remote = auto(cluster=cluster.address, **settings).fit(*credit)
        assert tasks_run(client, "piper-table") == tables + 1 and tasks_run(client, "piper-trial") >= trials + 7
    local = auto(n_jobs=2, **settings).fit(*credit)
    assert remote.leaderboard_["pipeline"].tolist() == local.leaderboard_["pipeline"].tolist()
    assert np.allclose(remote.predict_proba(credit[0]), local.predict_proba(credit[0]))
    wait_until(lambda: not any(map(trial_processes, cluster.workers)))


def test_a_cluster_gives_the_same_regression(cluster):
    (X, y), settings = prices_table(), {"structure": "(N&t)>e", "operators": ["TargetMeans", "Ridge"]}
    remote, local = (quick(PiperRegressor, cluster=each, **settings).fit(X, y) for each in (cluster.address, None))
    assert remote.score(X, y) > 0.9 and np.allclose(remote.predict(X), local.predict(X))


def test_results_that_are_slow_to_travel_arrive(credit, cluster):
    def delay_results(seconds, dask_scheduler):
        async def gather(keys):
            await asyncio.sleep(seconds)
            return await dask_scheduler.gather(keys)

        dask_scheduler.handlers["gather"] = gather

    with Client(cluster.address, set_as_default=False) as client:
        client.run_on_scheduler(delay_results, 0.4)
        try:
            model = auto(cluster=cluster.address, max_trials=4, max_members=1, time_budget=3600).fit(*credit)
        finally:
            client.run_on_scheduler(delay_results, 0)
    assert model.leaderboard_["status"].tolist() == ["ok"] * 4


def test_a_crash_or_a_hang_costs_its_trial_and_no_worker_of_dask(credit, cluster):
    with pytest.warns(PiperWarning, match="SIGSEGV"):
        auto(cluster=cluster.address, operators=[faulty("segfaults"), "Discriminant"], max_trials=4).fit(*credit)
    hangs = operator_of(faulty("hangs"), "Hangs")
    with closing(Cluster(cluster.address, 120)) as connected, engine_on(*credit, hangs, cluster=connected) as engine:
        assert run_trial(engine, pipeline("N>e", "Hangs"), timeout=0.2).status == "timeout"
        assert run_trial(engine, pipeline("N>e", "GaussianNB")).status == "ok"
    assert all(worker.poll() is None for worker in cluster.workers)
    wait_until(lambda: not any(map(trial_processes, cluster.workers)))


def test_an_address_that_nobody_serves_is_named(credit):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(PiperError, match=r"Cannot use the cluster at tcp://127\.0\.0\.1"):
            auto(cluster=f"tcp://127.0.0.1:{unused.getsockname()[1]}", time_budget=3).fit(*credit)


def test_a_frozen_worker_does_not_hold_up_the_start(credit, cluster):
    with frozen(cluster.workers[0]):
        model = auto(cluster=cluster.address, max_trials=2).fit(*credit)
        with frozen(cluster.workers[1]), pytest.raises(PiperError, match="no worker answered"):
            auto(cluster=cluster.address, time_budget=3).fit(*credit)
    assert model.leaderboard_["status"].tolist() == ["ok"] * 2


def test_a_worker_that_freezes_midway_costs_no_trial(credit, cluster, tmp_path):
    run_dir, go_on = tmp_path / "run", tmp_path / "go on"
    model = cheap(cluster=cluster.address, max_trials=14, run_dir=run_dir, scoring=accuracy_that_waits(run_dir, go_on))
    with ThreadPoolExecutor() as threads, dask.config.set({PATIENCE: "9s"}):
        fitting = threads.submit(model.fit, *credit)
        wait_for_trials(run_dir, 4)
        with frozen(cluster.workers[0]):
            was_running = not fitting.done()
            go_on.touch()
            assert was_running and fitting.result(120).leaderboard_["status"].tolist() == ["ok"] * 14


@pytest.mark.slow
def test_a_frozen_scheduler_holds_up_neither_the_model_nor_the_exit(cluster, tmp_path):
    command = [sys.executable, "-m", "piper_automl", "fit", "sklearn:iris", "--operators", "Discriminant"]
    command += ["--time-budget", "none", "--max-trials", "10000", "--cluster", cluster.address]
    settings = environment(DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT="3s")
    with subprocess.Popen(command, cwd=tmp_path, env=settings, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "the best so far" in line)
        with frozen(cluster.scheduler):
            said = process.communicate(timeout=120)[1]
    assert process.returncode == 0 and "its scheduler did not answer" in said and "Traceback" not in said
    assert load(tmp_path / "model.piper").best_score_ > 0.9


def test_a_worker_that_is_killed_midway_costs_no_trial(credit, cluster, tmp_path):
    run_dir, go_on, lost = tmp_path / "run", tmp_path / "go on", cluster.workers[0]
    model = auto(cluster=cluster.address, max_trials=14, run_dir=run_dir, scoring=accuracy_that_waits(run_dir, go_on))
    with ThreadPoolExecutor() as threads:
        fitting = threads.submit(model.fit, *credit)
        try:
            wait_until(lambda: trials_in(run_dir) >= 4 and trial_processes(lost))
            descendants = psutil.Process(lost.pid).children(recursive=True)
            lost.kill()
            assert not fitting.done()
        finally:
            go_on.touch()
    statuses = fitting.result().leaderboard_["status"].tolist()
    assert len(statuses) >= 13 and set(statuses) == {"ok"} and model.score(*credit_table(seed=1)) > 0.9
    wait_until(lambda: not any(map(is_alive, descendants)))


@pytest.mark.slow
def test_a_late_worker_needs_the_same_versions_and_a_fit_without_workers_ends(credit, cluster, tmp_path):
    (tmp_path / "lightgbm-0.1.dist-info").mkdir()
    (tmp_path / "lightgbm-0.1.dist-info/METADATA").write_text("Name: lightgbm\nVersion: 0.1\n")
    run_dir = tmp_path / "run"
    endless = cheap(cluster=cluster.address, max_trials=10_000, run_dir=run_dir)
    # Another test has killed this one already, unless only the slow tests run.
    cluster.workers[0].kill()
    with pytest.warns(PiperWarning, match=r"not used.*'lightgbm': '0\.1'"), ThreadPoolExecutor() as threads:
        with dask.config.set({PATIENCE: "6s"}):
            fitting = threads.submit(endless.fit, *credit)
            wait_for_trials(run_dir, 1)
        other, same = cluster.start_worker(first_on_path=str(tmp_path)), cluster.start_worker()
        try:
            wait_until(lambda: all(psutil.Process(each.pid).children() for each in (other, same)), 60)
            cluster.workers[1].kill()
            wait_for_trials(run_dir, trials_in(run_dir) + 4)
            assert trial_processes(same) and not trial_processes(other)
        finally:
            cluster.workers[1].kill()
            same.kill()
        with pytest.raises(PiperError, match="was lost: it had no worker to use"):
            fitting.result()
    other.kill()
    cluster.start_worker()


def test_a_lost_scheduler_leaves_the_best_model_so_far(credit, cluster):
    with Client(cluster.address, set_as_default=False) as client, ThreadPoolExecutor() as threads:
        client.wait_for_workers(1, timeout=120)
        before = tasks_run(client, "piper-trial")

        def kill_midway():
            wait_until(lambda: tasks_run(client, "piper-trial") > before + 4)
            client.close()
            cluster.scheduler.kill()

        threads.submit(kill_midway)
        with pytest.warns(PiperWarning, match="was lost"):
            model = auto(cluster=cluster.address, max_trials=200).fit(*credit)
    assert model.score(*credit_table(seed=1)) > 0.9
