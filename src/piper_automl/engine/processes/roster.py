"""Which of a Dask cluster's workers may take a trial: those that have our versions and are still heard from.

Many of Dask's calls wait without limit for a machine that is frozen, so each is made in the background.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any, TypeVar

from piper_automl.engine.processes.cluster_worker import library_versions, start_launcher

T = TypeVar("T")

# Silence is judged over several seconds, so asking more often would only load the scheduler.
_SECONDS_BETWEEN_ROLL_CALLS = 1
# A fit waits at least this long for the other workers once one has answered, since it counts them only once.
_SECONDS_FOR_STRAGGLERS = 2
# Giving up on one worker costs little, so it comes sooner than giving up on the cluster.
_SHARE_OF_PATIENCE_FOR_A_WORKER = 1 / 3


def in_background(function: Callable[..., T], *arguments: Any, **settings: Any) -> Future[T]:
    """Call a function in a thread that, unlike an executor's, does not hold up the process's exit."""
    future: Future[T] = Future()

    def call() -> None:
        try:
            future.set_result(function(*arguments, **settings))
        except BaseException as error:  # Dask's cancellations are no `Exception`.
            future.set_exception(error)

    threading.Thread(target=call, name="piper-cluster-call", daemon=True).start()
    return future


@dataclass
class _DaskWorker:
    threads: int
    check: Future[dict[str, str]]
    heartbeat: float
    missed_roll_calls: int = 0


class Roster:
    """Asks the scheduler for its workers, in regular roll calls, until it is closed.

    `loss` gives the reason while no worker has been usable for `patience` seconds.

    Silence is counted in roll calls and not by the clock, so that a pause of this process is held against nobody.
    """

    def __init__(self, client: Any, patience: float) -> None:
        self.loss: str | None = None
        self._client = client
        self._patience = patience
        self._versions = library_versions()
        self._workers: dict[str, _DaskWorker] = {}
        self._is_closed = threading.Event()

    def open(self, seconds: float) -> None:
        """Return once a worker has been checked and the others have had their chance, or raise `TimeoutError`."""
        started = time.monotonic()
        self._note(self._ask().result(seconds))
        checks = [worker.check for worker in self._workers.values()]
        if not wait(checks, seconds, FIRST_COMPLETED).done:
            raise TimeoutError
        wait(checks, min(max(time.monotonic() - started, _SECONDS_FOR_STRAGGLERS), seconds))
        in_background(self._call_the_roll)

    def close(self) -> None:
        self._is_closed.set()

    def usable(self) -> dict[str, int]:
        """Return the number of threads of each usable worker, by its address."""
        return {
            address: worker.threads
            for address, worker in self._workers.items()
            if worker.check.done() and not self._objection(worker) and not self.is_frozen(address)
        }

    def objections(self) -> list[str]:
        """Return the reasons for which workers have failed their check."""
        checked = (worker for worker in self._workers.values() if worker.check.done())
        return list(dict.fromkeys(filter(None, map(self._objection, checked))))

    def is_frozen(self, address: str) -> bool:
        """Return whether a worker has gone silent while the scheduler still counts on it."""
        worker = self._workers.get(address)
        silence = worker.missed_roll_calls * _SECONDS_BETWEEN_ROLL_CALLS if worker else 0
        return silence > _SHARE_OF_PATIENCE_FOR_A_WORKER * self._patience

    def _objection(self, worker: _DaskWorker) -> str | None:
        if error := worker.check.exception():
            return f"{type(error).__name__}: {error}"
        if (theirs := worker.check.result()) != self._versions:
            return f"Workers need the same versions. One has {theirs}, not {self._versions}"
        return None

    def _call_the_roll(self) -> None:
        answer = self._ask()
        seconds_without = 0
        while not self._is_closed.wait(_SECONDS_BETWEEN_ROLL_CALLS):
            if has_answered := answer.done() and not answer.exception():
                self._note(answer.result())
            answer = self._ask() if answer.done() else answer
            seconds_without = 0 if has_answered and self.usable() else seconds_without + _SECONDS_BETWEEN_ROLL_CALLS
            problem = "it had no worker to use" if has_answered else "its scheduler did not answer"
            self.loss = f"{problem} for {self._patience:g} s" if seconds_without > self._patience else None

    def _ask(self) -> Future[dict[str, Any]]:
        return in_background(lambda: self._client.scheduler_info(n_workers=-1)["workers"])

    def _note(self, listed: dict[str, Any]) -> None:
        workers = {}
        for address, told in listed.items():
            worker = self._workers.get(address)
            # A check that failed on the way there says nothing about the worker.
            if worker is None or (worker.check.done() and isinstance(worker.check.exception(), OSError)):
                worker = _DaskWorker(told["nthreads"], in_background(self._check, address), heartbeat=0)
            is_at_work = told["last_seen"] != worker.heartbeat and told["status"] == "running"
            worker.missed_roll_calls = 0 if is_at_work else worker.missed_roll_calls + 1
            worker.heartbeat = told["last_seen"]
            workers[address] = worker
        self._workers = workers

    def _check(self, address: str) -> dict[str, str]:
        return self._client.run(start_launcher, workers=[address])[address]
