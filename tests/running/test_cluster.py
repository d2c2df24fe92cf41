"""A real scheduler and real workers on loopback."""

import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from distributed import Client
from support import credit_table, quick, wait_until

from benchmarks.reliability.faulty import faulty, is_alive
from benchmarks.reliability.loopback import loopback_cluster
from piper_automl import PiperError, PiperWarning


@pytest.fixture(scope="module")
def cluster():
    """The last two tests use it up."""
    with loopback_cluster(workers=2) as started:
        yield started


def auto(**parameters):
    return quick(**{"structure": None, "max_trials": 8} | parameters)


def trial_processes(worker):
    return [each for launcher in psutil.Process(worker.pid).children() for each in launcher.children()]


def tasks_run(client, prefix):
    def count(dask_scheduler):
        return sum(key.startswith(prefix) and end == "processing" for key, _, end, *_ in dask_scheduler.transition_log)

    return client.run_on_scheduler(count)


@pytest.mark.parametrize("settings", [{}, {"structure": "(t>(N&e))>e", "optimizer": "admm"}], ids=str)
def test_a_cluster_gives_the_same_model_and_gets_the_table_once(credit, cluster, settings):
    with Client(cluster.address, set_as_default=False) as client:
        tables, trials = tasks_run(client, "piper-table"), tasks_run(client, "piper-trial")
        remote = auto(cluster=cluster.address, **settings).fit(*credit)
        assert tasks_run(client, "piper-table") == tables + 1 and tasks_run(client, "piper-trial") >= trials + 7
    local = auto(n_jobs=2, **settings).fit(*credit)
    assert remote.leaderboard_["pipeline"].tolist() == local.leaderboard_["pipeline"].tolist()
    assert np.allclose(remote.predict_proba(credit[0]), local.predict_proba(credit[0]))
    wait_until(lambda: not any(map(trial_processes, cluster.workers)))


def test_results_that_are_slow_to_travel_arrive(credit, cluster):
    def delay_results(seconds, dask_scheduler):
        async def gather(keys):
            await asyncio.sleep(seconds)
            return await dask_scheduler.gather(keys)

        dask_scheduler.handlers["gather"] = gather

    with Client(cluster.address, set_as_default=False) as client:
        client.run_on_scheduler(delay_results, 0.4)
        try:
            model = auto(cluster=cluster.address, max_trials=4, max_members=1, time_budget=30).fit(*credit)
        finally:
            client.run_on_scheduler(delay_results, 0)
    assert model.leaderboard_["status"].tolist() == ["ok"] * 4


def test_a_crash_or_a_hang_costs_its_trial_and_no_worker_of_dask(credit, cluster):
    with pytest.warns(PiperWarning, match="SIGSEGV"):
        auto(cluster=cluster.address, operators=[faulty("segfaults"), "Discriminant"], max_trials=4).fit(*credit)
    model = auto(cluster=cluster.address, operators=[faulty("hangs"), "Discriminant"], time_budget=4).fit(*credit)
    assert model.score(*credit) > 0.85 and all(worker.poll() is None for worker in cluster.workers)
    wait_until(lambda: not any(map(trial_processes, cluster.workers)))


def test_an_address_that_nobody_serves_is_named(credit):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(PiperError, match=r"Cannot use the cluster at tcp://127\.0\.0\.1"):
            auto(cluster=f"tcp://127.0.0.1:{unused.getsockname()[1]}", time_budget=3).fit(*credit)


def test_a_worker_that_is_killed_midway_costs_no_trial(credit, cluster, tmp_path):
    lost, journal = cluster.workers[0], tmp_path / "trials.jsonl"
    with ThreadPoolExecutor() as threads:
        fitting = threads.submit(auto(cluster=cluster.address, max_trials=24, run_dir=tmp_path).fit, *credit)
        wait_until(lambda: journal.exists() and journal.read_text().count('"trial"') >= 4)
        descendants = psutil.Process(lost.pid).children(recursive=True)
        lost.kill()
        assert not fitting.done() and len(descendants) == 2
    model = fitting.result()
    assert model.leaderboard_["status"].tolist() == ["ok"] * 24 and model.score(*credit_table(seed=1)) > 0.9
    wait_until(lambda: not any(map(is_alive, descendants)))


def test_a_lost_scheduler_leaves_the_best_model_so_far(credit, cluster):
    with Client(cluster.address, set_as_default=False) as client, ThreadPoolExecutor() as threads:
        before = tasks_run(client, "piper-trial")

        def kill_midway():
            wait_until(lambda: tasks_run(client, "piper-trial") > before + 4)
            client.close()
            cluster.scheduler.kill()

        threads.submit(kill_midway)
        with pytest.warns(PiperWarning, match="was lost"):
            model = auto(cluster=cluster.address, max_trials=200).fit(*credit)
    assert model.score(*credit_table(seed=1)) > 0.9
