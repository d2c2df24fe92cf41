"""Running calls on a Dask cluster. Dask is an extra and slow to import, so each function imports it.

The fit's own store stays complete: a call brings back the nodes that it fitted, and takes along those that it can
reuse. So a lost machine takes nothing with it but the call that it was running, which Dask starts again elsewhere.
"""

import pickle
import threading
import time
import uuid
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import cloudpickle

from piper_automl.errors import Halted, PiperError
from piper_automl.evaluation.cluster_worker import Outpost, call_at, start_launcher
from piper_automl.evaluation.graph import Node
from piper_automl.evaluation.store import keys_of_node, output_key
from piper_automl.evaluation.task import Task
from piper_automl.evaluation.workers import STOPPED, Outcome
from piper_automl.registry import without_password

SECONDS_TO_CONNECT = 10
_SECONDS_BETWEEN_ROLL_CALLS = 1
_SECONDS_BETWEEN_LOOKS = 0.25
_SECONDS_TO_LEAVE = 0.1


class Cluster:
    """A connection. `threads` says how many trials each of Dask's workers runs at once."""

    def __init__(self, address: Any, seconds: float = SECONDS_TO_CONNECT) -> None:
        if not isinstance(address, str) or not address.strip():
            raise PiperError(f"cluster must be a Dask scheduler's address, such as tcp://host:8786; got {address!r}")
        if not find_spec("distributed"):
            raise PiperError("cluster needs the 'cluster' extra: install piper-automl[cluster]")
        from distributed import Client

        self.name = f"cluster at {without_password(address)}"
        self.client: Any = None
        try:
            self.client = Client(address, timeout=seconds, set_as_default=False)
            self.client.wait_for_workers(1, timeout=seconds)
            versions = self.client.run(start_launcher)
            self.threads: dict[str, int] = self.client.nthreads()
        except Exception as error:  # A worker's own error comes back in any type.
            self.close()
            raise PiperError(f"Cannot use the {self.name}: {type(error).__name__}: {error}") from error
        ours = {name: version(name) for name in next(iter(versions.values()))}
        if other := next((theirs for theirs in versions.values() if theirs != ours), None):
            self.close()
            raise PiperError(f"The workers of the {self.name} need the same versions. They have {other}, not {ours}")
        self._counted = time.monotonic()

    def count_threads(self) -> None:
        if time.monotonic() - self._counted > _SECONDS_BETWEEN_ROLL_CALLS:
            self._counted = time.monotonic()
            self.threads = self.client.nthreads() or self.threads

    def close(self) -> None:
        """A scheduler that no longer answers must not make a fit late."""
        if self.client:
            leaving = threading.Thread(target=self.client.close, daemon=True)
            leaving.start()
            leaving.join(_SECONDS_TO_LEAVE)


class ClusterWorkers:
    """Like `Workers`, for a task's `measure`."""

    def __init__(self, cluster: Cluster, task: Task, memory_limit: int | None) -> None:
        self.count = sum(cluster.threads.values())
        self._cluster, self._task = cluster, task
        self._busy: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._open: dict[Future[Outcome], float] = {}
        self._threads = ThreadPoolExecutor(self.count, thread_name_prefix="piper-cluster")
        # As the result of a task, the table goes to the scheduler once, and outlives any loss of workers.
        table = cloudpickle.dumps(task), task.store.packed(task.table_keys)
        with warnings.catch_warnings(action="ignore"):  # Dask warns of large tasks.
            self._outpost = cluster.client.submit(Outpost, *table, memory_limit, key=f"piper-table-{uuid.uuid4().hex}")

    def submit(self, *arguments: Any, timeout: float | None = None) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        self._open[future] = time.monotonic()
        nodes = [*self._task.nodes_of(*arguments[:3]), *(each for each in arguments if isinstance(each, Node))]
        self._threads.submit(self._serve, future, arguments, nodes, timeout)
        return future

    def stop(self) -> None:
        """It waits for nothing, since the cluster may be out of reach."""
        with self._lock:
            for future, started in self._open.items():
                if not future.cancel():
                    future.set_result(_ended_early(STOPPED, started))
            self._open.clear()
        self._threads.shutdown(wait=False)
        self._threads = ThreadPoolExecutor(self.count, thread_name_prefix="piper-cluster")

    def close(self) -> None:
        self.stop()
        self._outpost.release()

    def _serve(self, future: Future[Outcome], arguments: tuple, nodes: Sequence[Node], timeout: float | None) -> None:
        with self._lock:
            if not future.set_running_or_notify_cancel():
                return
            self._open[future] = started = time.monotonic()
            threads = self._cluster.threads
            address = min(threads, key=lambda each: self._busy[each] / threads[each])
            self._busy[address] += 1
        try:
            outcome, fitted = self._call(address, arguments, nodes, timeout, future.done)
        except Exception as error:  # Dask raises what the worker did, or that it has lost that or the scheduler.
            outcome, fitted = self._failure(error, started), {}
        with self._lock:
            self._busy[address] -= 1
            if self._open.pop(future, None) is not None:
                try:
                    self._task.store.unpack(fitted)
                except Halted as error:
                    outcome = _ended_early(str(error), started, halts=True)
                future.set_result(replace(outcome, ended=time.monotonic()))
        with suppress(Exception):  # The next call tells of a scheduler that has gone.
            self._cluster.count_threads()

    def _call(
        self, address: str, arguments: tuple, nodes: Sequence[Node], timeout: float | None, is_over: Callable[[], bool]
    ) -> tuple[Outcome, dict[str, bytes]]:
        known = [key for node in nodes if self._task.has(node) for key in _travelling_keys(node)]
        wanted = [key for node in nodes for key in _travelling_keys(node) if key not in known]
        request = cloudpickle.dumps((cloudpickle.dumps(arguments), timeout, [node.key for node in nodes], wanted))
        remote = self._cluster.client.submit(
            call_at,
            self._outpost,
            request,
            self._task.store.packed(known),
            key=f"piper-trial-{uuid.uuid4().hex}",
            workers=[address],
            allow_other_workers=True,
        )
        try:
            while not is_over():
                with suppress(TimeoutError):
                    # Only the wait has a timeout. One on the result would cancel its transfer, and other calls' too.
                    remote.exception(_SECONDS_BETWEEN_LOOKS)
                    outcome, fitted = remote.result()
                    return replace(outcome, value=outcome.value and pickle.loads(outcome.value)), fitted
            return _ended_early(STOPPED, time.monotonic()), {}
        finally:
            remote.release()

    def _failure(self, error: Exception, started: float) -> Outcome:
        if self._cluster.client.status != "running" or self._outpost.status in ("cancelled", "error"):
            return _ended_early(f"The {self._cluster.name} was lost", started, halts=True)
        return replace(_ended_early(f"{type(error).__name__}: {error}", started), status="crashed")


def _travelling_keys(node: Node) -> list[str]:
    """A transformer's output is as large as the table, and is computed again where it is needed."""
    return [key for key in keys_of_node(node.key) if node.role != "transformer" or key != output_key(node.key)]


def _ended_early(reason: str, started: float, halts: bool = False) -> Outcome:
    return Outcome("stopped", None, reason, time.monotonic() - started, time.monotonic(), halts)
