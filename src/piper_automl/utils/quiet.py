"""A filter that silences the warnings of libraries in one thread.

`warnings.catch_warnings` swaps the filters of the whole process. It silences the host's other threads, and two threads
that leave it out of order leave them silenced for good. The filter here matches only in a thread that asked for it.
"""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar

import sklearn

_IS_QUIET = ContextVar("piper_is_quiet", default=False)
_lock = threading.Lock()
_quiet_blocks = 0


class _MatchingWhileQuiet(type):
    def __subclasscheck__(cls, category: type) -> bool:
        return _IS_QUIET.get()


class _AnyWarningWhileQuiet(Warning, metaclass=_MatchingWhileQuiet):
    pass


@contextmanager
def quietly() -> Iterator[None]:
    global _quiet_blocks
    token = _IS_QUIET.set(True)
    with _lock:
        _quiet_blocks += 1
        warnings.simplefilter("ignore", _AnyWarningWhileQuiet)
    try:
        yield
    finally:
        _IS_QUIET.reset(token)
        with _lock, suppress(ValueError):  # Another thread may have swapped the filters meanwhile.
            _quiet_blocks -= 1
            if not _quiet_blocks:
                warnings.filters.remove(("ignore", None, _AnyWarningWhileQuiet, None, 0))  # type: ignore[attr-defined]


@contextmanager
def unchecked_and_quiet() -> Iterator[None]:
    """The engine checks each output itself, and a search is bound to try operators that do not converge."""
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True), quietly():
        yield
