"""Keeping PIPER's own estimators out of the runs that MLflow makes by itself."""

import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

_lock = threading.Lock()
_pauses: list[ExitStack] = []


@contextmanager
def without_autologging() -> Iterator[None]:
    """`mlflow.autolog()` would make a run of each estimator that PIPER fits in the user's process.

    The switch is the process's, so the last fit to leave turns it back.
    """
    if "mlflow" not in sys.modules:
        yield
        return
    from mlflow.utils.autologging_utils import disable_autologging

    with _lock:
        _pauses.append(_pauses[0] if _pauses else ExitStack())
        if len(_pauses) == 1:
            _pauses[0].enter_context(disable_autologging())
    try:
        yield
    finally:
        with _lock:
            pause = _pauses.pop()
            if not _pauses:
                pause.close()
