"""Keeping BLAS and OpenMP from starting threads of their own in the user's process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, ThreadpoolController

_lock = threading.Lock()
_blas_limits: list[dict[LibController, int]] = []


@cache
def _pools(api: str) -> list[LibController]:
    """The answer is cached, since finding the libraries takes longer than a prediction."""
    return ThreadpoolController().select(user_api=api).lib_controllers


def _limited(api: str) -> dict[LibController, int]:
    """Limit the pools to one thread, and return how many each had that had more.

    threadpoolctl's own `limit` is too slow for a single prediction, because it describes every library each time.
    """
    before = {pool: count for pool in _pools(api) if (count := pool.get_num_threads()) != 1}
    _set(dict.fromkeys(before, 1))
    return before


def _set(counts: dict[LibController, int]) -> None:
    for pool, count in counts.items():
        pool.set_num_threads(count)


@contextmanager
def one_thread() -> Iterator[None]:
    """Within the block, BLAS and OpenMP use one thread.

    OpenMP's limit belongs to the calling thread. That of BLAS is the process's, so the last to leave restores it.
    """
    with _lock:
        _blas_limits.append(_blas_limits[0] if _blas_limits else _limited("blas"))
    openmp = _limited("openmp")
    try:
        yield
    finally:
        _set(openmp)
        with _lock:
            limit = _blas_limits.pop()
            if not _blas_limits:
                _set(limit)
