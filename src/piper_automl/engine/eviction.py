"""Keeping the store within its limits. Only the process that owns it evicts, so workers never race with that."""

from collections import Counter
from collections.abc import Iterable

from piper_automl.engine.node_parts import Part
from piper_automl.engine.store import FolderStore

# Nodes that nothing holds are kept only in case a later trial shares them, which is worth no more disk than this.
SPARE_BYTES = 2**30
# A temporary folder may lie in memory, and the table and the workers need most of that.
_SHARE_OF_MEMORY = 1 / 3


class NodeCache:
    """Counts who needs each node of a store, and evicts the least recently used of those that nobody holds.

    It evicts while those take more than `spare_limit` bytes, or while all nodes take more than `limit`.
    """

    def __init__(self, store: FolderStore, limit: int, spare_limit: int = SPARE_BYTES) -> None:
        self.bytes = 0
        self._store = store
        self._limit = limit
        self._spare_limit = spare_limit
        self._holds: Counter[str] = Counter()
        self._sizes: dict[str, int] = {}
        self._unheld: dict[str, int] = {}
        self._unheld_bytes = 0

    @classmethod
    def within(cls, store: FolderStore, memory_bytes: int, spare_limit: int = SPARE_BYTES) -> "NodeCache":
        """Return the cache for a run that may use so much memory in all."""
        return cls(store, int(_SHARE_OF_MEMORY * memory_bytes), spare_limit)

    def __len__(self) -> int:
        return len(self._sizes)

    @property
    def is_overfull(self) -> bool:
        return self.bytes > self._limit

    def hold(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._holds[key] += 1
            self._unheld_bytes -= self._unheld.pop(key, 0)

    def weigh(self, keys: Iterable[str]) -> None:
        """Count what has been stored for held nodes."""
        for key in keys:
            size = sum(self._store.size(part.of(key)) for part in Part)
            self.bytes += size - self._sizes.get(key, 0)
            self._sizes[key] = size

    def release(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._holds[key] -= 1
            if not self._holds[key]:
                del self._holds[key]
                self._unheld[key] = self._sizes.setdefault(key, 0)
                self._unheld_bytes += self._unheld[key]
        while self._unheld and (self._unheld_bytes > self._spare_limit or self.is_overfull):
            self._evict(next(iter(self._unheld)))

    def evict_unheld(self) -> None:
        for key in list(self._unheld):
            self._evict(key)

    def _evict(self, key: str) -> None:
        self._unheld_bytes -= self._unheld.pop(key)
        self.bytes -= self._sizes.pop(key)
        self._store.discard_node(key)
