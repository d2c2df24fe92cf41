"""The one clock of a run."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

_until_saved: ContextVar[ExitStack | None] = ContextVar("until_saved", default=None)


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
    def setting_aside(self, share: float) -> Iterator[None]:
        """Within the block, the budget is less by that share."""
        whole, self.budget = self.budget, self.budget * (1 - share)
        try:
            yield
        finally:
            self.budget = whole

    @contextmanager
    def cut_by_signals(self) -> Iterator[None]:
        """Ctrl-C cuts the time, and so do SIGTERM and SIGHUP within `signals_postponed`.

        Elsewhere those two are left alone: they ask the whole program to end, which is not a library's to overrule.
        """
        with ExitStack() as until_found:
            if threading.current_thread() is threading.main_thread():
                if until_saved := _until_saved.get():
                    until_saved.enter_context(self._cut_by_termination(signal.SIGTERM))
                    until_saved.enter_context(self._cut_by_termination(signal.SIGHUP))
                (until_saved or until_found).enter_context(self._cut_by_ctrl_c())
            yield

    def _cut_by_ctrl_c(self) -> AbstractContextManager[None]:
        """A second Ctrl-C interrupts as usual."""

        def cut(*_: object) -> None:
            self.cut_by = "The fit was interrupted"
            signal.signal(signal.SIGINT, signal.default_int_handler)

        return _handled(signal.SIGINT, cut, signal.default_int_handler)

    @contextmanager
    def _cut_by_termination(self, number: signal.Signals) -> Iterator[None]:
        """A second one changes nothing, since `timeout` and a closing terminal send theirs twice."""
        was_sent = False

        def cut(*_: object) -> None:
            nonlocal was_sent
            was_sent, self.cut_by = True, f"The fit was ended by {number.name}"

        try:
            with _handled(number, cut, signal.SIG_DFL):
                yield
        finally:
            if was_sent:
                signal.raise_signal(number)


@contextmanager
def signals_postponed() -> Iterator[None]:
    """For a program that fits and saves. From the start of a search, SIGTERM or SIGHUP ends it only after the block."""
    with ExitStack() as until_saved:
        until_saved.callback(_until_saved.reset, _until_saved.set(until_saved))
        yield


@contextmanager
def _handled(number: signal.Signals, handler: Callable[..., None], default: Any) -> Iterator[None]:
    """A handler of the user's own stays in charge, and a signal that `nohup` has set aside stays so."""
    if is_ours := signal.getsignal(number) is default:
        signal.signal(number, handler)
    try:
        yield
    finally:
        if is_ours:
            signal.signal(number, default)


def as_timeout(seconds: float) -> float | None:
    """Seconds in the form that the standard library's waits take. They overflow at some weeks, which is no limit."""
    return max(seconds, 0) if seconds < 2e6 else None
