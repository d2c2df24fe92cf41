"""Keeping what learners convert features to, such as LightGBM's bins, for a worker's later trials."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Protocol

# This holds the bins of about ten feature sets of a mid-sized table, and is small beside a worker's libraries.
_MOST_BYTES = 32_000_000


class Form(Protocol):
    @property
    def nbytes(self) -> int: ...


class FormCache:
    """Drops the least recently used forms when all take more than `most_bytes`. It serves one trial at a time."""

    def __init__(self, most_bytes: int = _MOST_BYTES) -> None:
        self._most_bytes = most_bytes
        self._forms: dict[Hashable, Form] = {}

    def under(self, key: Hashable) -> "Forms":
        """Return the forms of the features that the key names."""
        return Forms(self, key)

    def get(self, key: Hashable, build: Callable[[], Form]) -> Any:
        form = self._forms.pop(key) if key in self._forms else build()
        if form.nbytes <= self._most_bytes:
            self._forms[key] = form
        while sum(each.nbytes for each in self._forms.values()) > self._most_bytes:
            del self._forms[next(iter(self._forms))]
        return form


@dataclass(frozen=True)
class Forms:
    """The part of a cache that belongs to some rows of some features."""

    cache: FormCache
    key: Hashable

    def get(self, purpose: Hashable, build: Callable[[], Form]) -> Any:
        return self.cache.get((self.key, purpose), build)

    def of_rows(self, rows: Hashable) -> "Forms":
        return Forms(self.cache, (self.key, rows))
