"""What a worker process calls: the `run` method of an object that it reads from a store."""

from dataclasses import replace
from typing import Any

from piper_automl.engine.store import FolderStore

# The key of that object. It is a dataclass with a field `store`.
WORK = "work"


class StoredWork:
    """It is small, so it costs nothing to send to a new worker, and it reads the work at the first call."""

    def __init__(self, store: FolderStore) -> None:
        self._store = store
        self._work: Any = None

    def __call__(self, request: Any) -> Any:
        if self._work is None:
            # On a cluster, the work was written with the store of another machine.
            self._work = replace(self._store.shared(WORK), store=self._store)
        return self._work.run(request)
