"""Keeping what learners convert features to, such as LightGBM's bins, for a worker's later trials."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any, Protocol

# This holds the bins of several feature sets of a mid-sized table, and is small beside a worker's libraries.
_MOST_BYTES = 16_000_000


class Form(Protocol):
    @property
    def nbytes(self) -> int: ...


class FormCache:
    """Before a form is built, the least recently used ones are dropped until the others take at most `most_bytes`.

    So a form of any size serves the trials that follow it, and two large ones never exist at once. The cache serves one
    trial at a time.
    """

    def __init__(self, most_bytes: int = _MOST_BYTES) -> None:
        self._most_bytes = most_bytes
        self._forms: dict[Hashable, Form] = {}

    def under(self, key: Hashable) -> "Forms":
        """Return the forms of the features that the key names."""
        return Forms(self, key)

    def get(self, key: Hashable, build: Callable[[], Form]) -> Any:
        if key in self._forms:
            form = self._forms.pop(key)
        else:
            while sum(each.nbytes for each in self._forms.values()) > self._most_bytes:
                del self._forms[next(iter(self._forms))]
            form = build()
        self._forms[key] = form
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
