"""Keeping the store within its limits. Only the process that owns it evicts, so workers never race with that."""

from collections import Counter
from collections.abc import Iterable

from piper_automl.engine.store import FolderStore, keys_of_node

SPARE_BYTES = 2**30


class NodeCache:
    """Evicts the least recently used nodes that nobody holds, if they exceed `spare_limit` or all exceed `limit`."""

    def __init__(self, store: FolderStore, limit: int, spare_limit: int = SPARE_BYTES) -> None:
        self.bytes = 0
        self._store = store
        self._limit, self._spare_limit = limit, spare_limit
        self._holds: Counter[str] = Counter()
        self._sizes: dict[str, int] = {}
        self._unheld: dict[str, int] = {}
        self._unheld_bytes = 0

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
            size = sum(map(self._store.size, keys_of_node(key)))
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
        for part in reversed(keys_of_node(key)):
            self._store.discard(part)
