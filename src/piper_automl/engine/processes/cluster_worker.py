"""What runs on a Dask worker. Dask cannot stop a running task, so each trial runs in one of PIPER's own workers."""

import pickle
import threading
import weakref
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from piper_automl.engine.eviction import NodeCache
from piper_automl.engine.processes.launcher_handle import LAUNCHER
from piper_automl.engine.processes.memory import default_memory_limit
from piper_automl.engine.processes.stored_work import StoredWork
from piper_automl.engine.processes.workers import CallOutcome, Workers
from piper_automl.engine.status import Status
from piper_automl.engine.store import FolderStore

_lock = threading.Lock()


def library_versions() -> dict[str, str]:
    """Return the versions that have to be the same wherever a fitted node goes."""
    return {name: version(name) for name in ("piper-automl", "scikit-learn", "lightgbm")}


def start_launcher() -> dict[str, str]:
    LAUNCHER.start()
    return library_versions()


def _run_pickled(work: StoredWork, request: bytes) -> bytes:
    """Only a forked worker unpickles requests and results, since it has imported the libraries already."""
    return pickle.dumps(work(pickle.loads(request)))


@dataclass(frozen=True)
class _Site:
    """What one Dask worker keeps for one fit."""

    store: FolderStore
    cache: NodeCache
    workers: Workers


class RemoteWorkspace:
    """One fit's table. Where it is used it gets a store and workers, which end when Dask lets go of it."""

    def __init__(self, files: dict[str, bytes], memory_limit: int | None) -> None:
        self._files = files
        self._memory_limit = memory_limit
        self._site: _Site | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return RemoteWorkspace, (self._files, self._memory_limit)

    def __sizeof__(self) -> int:
        return sum(map(len, self._files.values()))

    def site(self, worker: Any) -> _Site:
        if self._site is None:
            limit = self._memory_limit or min(worker.memory_manager.memory_limit or 2**63, default_memory_limit())
            folder = LAUNCHER.temporary_folder()
            weakref.finalize(self, folder.cleanup)
            store = FolderStore(Path(folder.name), is_temporary=True)
            store.unpack(self._files)
            cache = NodeCache.within(store, limit)
            workers = Workers(
                partial(_run_pickled, StoredWork(store)), worker.state.nthreads, lambda: limit - cache.bytes
            )
            weakref.finalize(self, workers.close)
            self._site = _Site(store, cache, workers)
        return self._site


def call_at(
    workspace: RemoteWorkspace, request: bytes, known: dict[str, bytes]
) -> tuple[CallOutcome, dict[str, bytes]]:
    """Run a call, and return its outcome and the files of the wanted keys. Give up when the fit has ended."""
    from distributed import get_worker

    worker = get_worker()
    arguments, timeout, nodes, wanted = pickle.loads(request)
    state = worker.state.tasks[worker.get_current_task()]
    with _lock:
        site = workspace.site(worker)
        site.cache.hold(nodes)
    try:
        site.store.unpack(known)
        outcome = site.workers.submit(arguments, timeout=timeout, is_wanted=lambda: state.state != "cancelled").result()
        return outcome, site.store.packed(wanted) if outcome.status is Status.OK else {}
    finally:
        with _lock:
            site.cache.weigh(nodes)
            site.cache.release(nodes)
