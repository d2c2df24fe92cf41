"""Keeping the store within a limit. Only the process that owns the run evicts, so workers never race with it."""

from collections import Counter
from collections.abc import Iterable

from piper_automl.evaluation.graph import Node
from piper_automl.evaluation.store import FolderStore


class NodeCache:
    """Evicts the least recently used nodes that nobody holds."""

    def __init__(self, store: FolderStore, limit: int) -> None:
        self._store = store
        self._limit = limit
        self._holds: Counter[str] = Counter()
        self._unheld: dict[str, tuple[Node, int]] = {}
        self._unheld_bytes = 0

    def hold(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._holds[node.key] += 1
            if node.key in self._unheld:
                self._unheld_bytes -= self._unheld.pop(node.key)[1]

    def release(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._holds[node.key] -= 1
            if not self._holds[node.key]:
                del self._holds[node.key]
                size = sum(map(self._store.size, node.stored_keys))
                self._unheld[node.key] = node, size
                self._unheld_bytes += size
        while self._unheld_bytes > self._limit:
            oldest, size = self._unheld.pop(next(iter(self._unheld)))
            self._unheld_bytes -= size
            for key in oldest.stored_keys:
                self._store.discard(key)
