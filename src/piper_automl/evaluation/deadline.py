"""The one clock of a run."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Deadline:
    """A budget in seconds from now. With none, time never runs out, so the clock steers nothing.

    Setting `cut_by` to a reason ends the time at once.
    """

    def __init__(self, budget: float | None) -> None:
        self.started = time.monotonic()
        self.budget = math.inf if budget is None else budget
        self.cut_by: str | None = None

    @property
    def is_set(self) -> bool:
        return self.budget < math.inf

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def remaining(self) -> float:
        return 0 if self.cut_by else self.budget - self.elapsed

    @contextmanager
    def cut_by_ctrl_c(self) -> Iterator[None]:
        """A second Ctrl-C interrupts as usual. A handler of the user's own stays in charge."""

        def cut(*_: object) -> None:
            self.cut_by = "The fit was interrupted"
            signal.signal(signal.SIGINT, signal.default_int_handler)

        is_ours = threading.current_thread() is threading.main_thread()
        if is_ours := is_ours and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, cut)
        try:
            yield
        finally:
            if is_ours:
                signal.signal(signal.SIGINT, signal.default_int_handler)


def as_timeout(seconds: float) -> float | None:
    """Seconds in the form that the standard library's waits take. They overflow at some weeks, which is no limit."""
    return max(seconds, 0) if seconds < 2e6 else None
