"""The point in time by which some work has to end, and the signals that bring it forward."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from typing import Any

# The standard library's waits overflow at a few weeks, so a longer one gets no limit.
_LONGEST_WAIT = 2e6

_until_saved: ContextVar[ExitStack | None] = ContextVar("until_saved", default=None)


class Deadline:
    """A number of seconds from now. With None, time never runs out, so the clock steers nothing.

    Setting `cut_by` to a reason ends the time at once. Tests give a `clock` of their own.
    """

    def __init__(self, budget: float | None, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self.started = clock()
        self.budget = math.inf if budget is None else budget
        self.cut_by: str | None = None

    @property
    def is_set(self) -> bool:
        return self.budget < math.inf

    @property
    def elapsed(self) -> float:
        return self._clock() - self.started

    @property
    def remaining(self) -> float:
        return 0 if self.cut_by else self.budget - self.elapsed

    def within(self, seconds: float) -> "Deadline":
        """Start another deadline on the same clock."""
        return Deadline(seconds, self._clock)

    @contextmanager
    def setting_aside(self, share: float) -> Iterator[None]:
        """Make the budget smaller by that share, for the duration of the block."""
        whole = self.budget
        self.budget = whole * (1 - share)
        try:
            yield
        finally:
            self.budget = whole

    @contextmanager
    def cut_by_signals(self) -> Iterator[None]:
        """Let Ctrl-C end the time. Within `signals_postponed`, SIGTERM and SIGHUP do so too.

        Elsewhere those two are left alone. They ask the whole program to end, which is not a library's to overrule.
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
        """A second signal changes nothing, since `timeout` and a closing terminal send theirs twice."""
        was_sent = False

        def cut(*_: object) -> None:
            nonlocal was_sent
            was_sent = True
            self.cut_by = f"The fit was ended by {number.name}"

        try:
            with _handled(number, cut, signal.SIG_DFL):
                yield
        finally:
            if was_sent:
                signal.raise_signal(number)


@contextmanager
def signals_postponed() -> Iterator[None]:
    """Let a program save its model: once a search has begun, SIGTERM or SIGHUP ends it only after the block."""
    with ExitStack() as until_saved:
        until_saved.callback(_until_saved.reset, _until_saved.set(until_saved))
        yield


@contextmanager
def _handled(number: signal.Signals, handler: Callable[..., None], default: Any) -> Iterator[None]:
    """A handler of the user's own stays in charge, and a signal that `nohup` has set aside stays so."""
    is_ours = signal.getsignal(number) is default
    if is_ours:
        signal.signal(number, handler)
    try:
        yield
    finally:
        if is_ours:
            signal.signal(number, default)


def as_timeout(seconds: float) -> float | None:
    """Convert seconds to the form that the standard library's waits take."""
    return max(seconds, 0) if seconds < _LONGEST_WAIT else None
