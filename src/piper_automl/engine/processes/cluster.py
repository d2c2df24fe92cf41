"""Running calls on a Dask cluster. Dask is an extra and slow to import, so each function imports it.

The fit's own store stays complete: a call brings back the nodes that it fitted, and takes along those that it can
reuse. So a lost machine takes nothing with it but the call that it was running, which starts again elsewhere.

A fit has as many calls out as there were threads when it began. A worker with other versions of PIPER, scikit-learn or
LightGBM is an error at the start, and gets no calls if it joins later. One that is silent for a third of Dask's
`distributed.comm.timeouts.connect` gets none until it is back.
"""

import pickle
import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import cloudpickle

from piper_automl.engine.processes.cluster_worker import RemoteWorkspace, call_at
from piper_automl.engine.processes.roster import Roster, in_background
from piper_automl.engine.processes.workers import RUN_ENDED, CallOutcome
from piper_automl.engine.status import Status
from piper_automl.errors import Halted, PiperError, warn
from piper_automl.utils.mlflow_store import without_password
from piper_automl.utils.quiet import quietly

if TYPE_CHECKING:
    from piper_automl.engine.runner import TrialRunner

# A wrong address should give its error soon, and a scheduler that works answers far sooner than this.
SECONDS_TO_CONNECT = 10
# A call that waits checks this often whether the run has ended or its worker is lost.
_SECONDS_BETWEEN_CHECKS = 0.25
# Closing the connection comes out of the time budget.
_SECONDS_TO_LEAVE = 0.1
# A trial may itself be what brings its workers down.
_MOST_STARTS_OF_A_CALL = 4

_Answer = tuple[CallOutcome, dict[str, bytes]]


class Cluster:
    """A connection to a Dask scheduler, with the roster of its workers."""

    def __init__(self, address: Any, seconds: float = SECONDS_TO_CONNECT) -> None:
        if not isinstance(address, str) or not address.strip():
            raise PiperError(f"cluster must be a Dask scheduler's address, such as tcp://host:8786; got {address!r}")
        if not find_spec("distributed"):
            raise PiperError("cluster needs the 'cluster' extra: install piper-automl[cluster]")
        import dask
        from distributed import Client

        self.name = f"cluster at {without_password(address)}"
        patience = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
        with ExitStack() as opened:
            try:
                self.client = in_background(Client, address, timeout=seconds, set_as_default=False).result(2 * seconds)
                # A scheduler that no longer answers must not make a fit late.
                opened.callback(lambda: wait([in_background(self.client.close)], _SECONDS_TO_LEAVE))
                in_background(self.client.wait_for_workers, 1).result(seconds)
                self.roster = opened.enter_context(closing(Roster(self.client, patience)))
                self.roster.open(seconds)
            except TimeoutError as error:
                raise PiperError(f"Cannot use the {self.name}: no worker answered within {seconds:.3g} s") from error
            except Exception as error:  # Dask's errors are of any type.
                raise PiperError(f"Cannot use the {self.name}: {type(error).__name__}: {error}") from error
            self._threads = self.roster.usable()
            if objections := self.roster.objections():
                raise PiperError(f"Cannot use the {self.name}: {objections[0]}")
            self._opened = opened.pop_all()

    @property
    def threads(self) -> dict[str, int]:
        """How many trials each worker runs at once, as of the last time that there was one to use."""
        self._threads = self.roster.usable() or self._threads
        return self._threads

    def close(self) -> None:
        self._opened.close()


class _SentTable:
    """As the result of a task, a table goes to the scheduler once, and Dask hands it on from worker to worker."""

    def __init__(self, cluster: Cluster, work: "TrialRunner", memory_limit: int | None) -> None:
        self._roster = cluster.roster
        self._hosts = list(cluster.threads)
        self.users: frozenset[str] = frozenset(self._hosts)
        content = work.store.packed(work.table_keys), memory_limit
        with quietly():  # Dask warns of large tasks.
            key = f"piper-table-{uuid.uuid4().hex}"
            self.workspace = cluster.client.submit(RemoteWorkspace, *content, key=key, workers=self._hosts)

    @property
    def is_out_of_reach(self) -> bool:
        """Dask would wait for a frozen worker to hand it on, or for a worker that may make it again."""
        return any(map(self._roster.is_frozen, self.users)) or self._roster.usable().keys().isdisjoint(self._hosts)


class ClusterWorkers:
    """Does what `Workers` does, on a cluster. Each call is bound to one worker, and moves if that worker is lost."""

    def __init__(self, cluster: Cluster, work: "TrialRunner", memory_limit: int | None) -> None:
        self.count = sum(cluster.threads.values())
        self._cluster = cluster
        self._work = work
        self._memory_limit = memory_limit
        self._busy: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._placing = threading.Lock()
        self._open: dict[Future[CallOutcome], float] = {}
        self._threads = ThreadPoolExecutor(self.count, thread_name_prefix="piper-cluster")
        self._table = _SentTable(cluster, work, memory_limit)

    def submit(self, request: Any, timeout: float | None = None) -> Future[CallOutcome]:
        future: Future[CallOutcome] = Future()
        self._open[future] = time.monotonic()
        self._threads.submit(self._serve, future, request, self._work.keys_to_carry(request), timeout)
        return future

    def stop(self) -> None:
        """End all calls. This waits for nothing, since the cluster may be out of reach."""
        with self._lock:
            for future, started in self._open.items():
                if not future.cancel():
                    future.set_result(_ended_early(RUN_ENDED, started))
            self._open.clear()
        self._threads.shutdown(wait=False)
        self._threads = ThreadPoolExecutor(self.count, thread_name_prefix="piper-cluster")

    def close(self) -> None:
        self.stop()
        self._table.workspace.release()
        for objection in self._cluster.roster.objections():
            warn("A worker that joined the cluster was not used", detail=objection)

    def _serve(
        self, future: Future[CallOutcome], request: Any, nodes: dict[str, list[str]], timeout: float | None
    ) -> None:
        with self._lock:
            if not future.set_running_or_notify_cancel():
                return
            self._open[future] = started = time.monotonic()
        try:
            for _ in range(_MOST_STARTS_OF_A_CALL):
                if answer := self._call(request, nodes, timeout, future):
                    break
            else:
                raise RuntimeError(f"its worker was lost {_MOST_STARTS_OF_A_CALL} times")
            outcome, fitted = answer
        except BaseException as error:  # Dask raises what the worker did, or that it has lost the scheduler.
            outcome = self._failure(error, started)
            fitted = {}
        with self._lock:
            if self._open.pop(future, None) is not None:
                try:
                    self._work.store.unpack(fitted)
                except Halted as error:
                    outcome = _ended_early(str(error), started, halts=True)
                future.set_result(replace(outcome, ended=time.monotonic()))

    def _call(self, request: Any, nodes: dict[str, list[str]], timeout: float | None, future: Future) -> _Answer | None:
        """Run a call on one worker. Return None if it has to start again elsewhere."""
        known = [key for keys in nodes.values() if self._work.store.size(keys[-1]) for key in keys]
        wanted = [key for keys in nodes.values() for key in keys if key not in known]
        request = cloudpickle.dumps((cloudpickle.dumps(request), timeout, list(nodes), wanted))
        with self._place(future) as (address, table), ExitStack() as until_answered:
            sent = table.workspace, request, self._work.store.packed(known)
            key = f"piper-trial-{uuid.uuid4().hex}"
            remote = self._cluster.client.submit(call_at, *sent, key=key, workers=[address])
            until_answered.callback(remote.release)
            # A timeout on the result would cancel its transfer, and other calls' too.
            answer = in_background(remote.result)
            while not wait([answer], _SECONDS_BETWEEN_CHECKS).done:
                self._require_wanted(future)
                usable = self._cluster.roster.usable()
                if usable and (address not in usable or table.is_out_of_reach):
                    return None
            outcome, fitted = answer.result()
        return replace(outcome, value=outcome.value and pickle.loads(outcome.value)), fitted

    @contextmanager
    def _place(self, future: Future) -> Iterator[tuple[str, _SentTable]]:
        """Wait for a usable worker, and yield the least busy one with a copy of the table that it can reach."""
        self._require_wanted(future)
        while not (threads := self._cluster.roster.usable()):
            time.sleep(_SECONDS_BETWEEN_CHECKS)
            self._require_wanted(future)
        with self._placing:
            if self._table.is_out_of_reach:
                self._table = _SentTable(self._cluster, self._work, self._memory_limit)
            table = self._table
            address = min(threads, key=lambda each: self._busy[each] / threads[each])
            self._busy[address] += 1
            table.users |= {address}
        try:
            yield address, table
        finally:
            with self._placing:
                self._busy[address] -= 1

    def _require_wanted(self, future: Future) -> None:
        """End a wait when the run has ended, or the cluster is lost."""
        if future.done() or self._loss():
            raise Halted(RUN_ENDED)

    def _loss(self) -> str | None:
        if self._cluster.client.status != "running":
            return "its scheduler has gone"
        if self._table.workspace.status in ("cancelled", "error"):
            return "it dropped the table"
        return self._cluster.roster.loss

    def _failure(self, error: BaseException, started: float) -> CallOutcome:
        if loss := self._loss():
            return _ended_early(f"The {self._cluster.name} was lost: {loss}", started, halts=True)
        return replace(_ended_early(f"{type(error).__name__}: {error}", started), status=Status.CRASHED)


def _ended_early(reason: str, started: float, halts: bool = False) -> CallOutcome:
    return CallOutcome(Status.STOPPED, None, reason, time.monotonic() - started, time.monotonic(), halts)
