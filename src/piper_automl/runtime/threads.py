"""Keeping BLAS and OpenMP from starting threads of their own in the user's process."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_blas_limits: list[Any] = []


@cache
def _pools(api: str) -> ThreadpoolController:
    """Finding the libraries takes longer than a prediction."""
    return ThreadpoolController().select(user_api=api)


@contextmanager
def one_thread() -> Iterator[None]:
    """OpenMP's limit is the calling thread's. That of BLAS is the process's, so the last to leave restores it."""
    with _lock:
        _blas_limits.append(_blas_limits[0] if _blas_limits else _pools("blas").limit(limits=1))
    try:
        with _pools("openmp").limit(limits=1):
            yield
    finally:
        with _lock:
            limit = _blas_limits.pop()
            if not _blas_limits:
                limit.restore_original_limits()
