"""The one clock of a run."""

import math
import time


class Deadline:
    """A budget in seconds from now. With none, time never runs out, so the clock steers nothing."""

    def __init__(self, budget: float | None) -> None:
        self.started = time.monotonic()
        self.budget = math.inf if budget is None else budget

    @property
    def is_set(self) -> bool:
        return self.budget < math.inf

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    @property
    def remaining(self) -> float:
        return self.budget - self.elapsed


def as_timeout(seconds: float) -> float | None:
    """Seconds in the form that the standard library's waits take. They overflow at some weeks, which is no limit."""
    return max(seconds, 0) if seconds < 2e6 else None
