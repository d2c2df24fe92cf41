"""A pool of worker processes, any of which can be killed without harm to the others."""

import math
import os
import signal
import socket
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from numbers import Integral
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import psutil

from piper_automl.engine.processes.launcher_handle import LAUNCHER
from piper_automl.engine.processes.memory import private_bytes
from piper_automl.engine.status import Status
from piper_automl.errors import PiperError

RUN_ENDED = "the run ended first"
# A call is killed within this time of its limit, which is small beside the time that a fit sets aside to close.
_SECONDS_BETWEEN_CHECKS = 0.025
# Reading a process's memory is most of what it costs to wait for it, so that is done less often.
_SECONDS_BETWEEN_MEMORY_CHECKS = 0.1


@dataclass(frozen=True)
class CallOutcome:
    """How a call ended. `seconds` is wall time in the worker, and `ended` is on the clock of `time.monotonic`.

    If it `halts`, no other call can succeed either.
    """

    status: Status
    value: Any
    reason: str | None
    seconds: float
    ended: float
    halts: bool = False


def worker_count(n_jobs: int | None) -> int:
    """Read n_jobs as scikit-learn does: -1 is every core that this process may use, -2 all but one, and None is 1."""
    if n_jobs is None:
        return 1
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise PiperError(f"n_jobs must be a number of cores, or -1 for all; got {n_jobs!r}")
    return int(n_jobs) if n_jobs > 0 else max(joblib.cpu_count() + 1 + n_jobs, 1)


def _current_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        return LAUNCHER.scratch()


class _Worker:
    def __init__(self) -> None:
        calls, their_calls = socket.socketpair()
        self._lifeline, their_lifeline = socket.socketpair()
        with their_calls, their_lifeline:
            LAUNCHER.request_worker([their_calls.fileno(), their_lifeline.fileno()])
        self.calls = Connection(calls.detach())
        with suppress(ConnectionError):  # If the launcher has just ended, the greeting finds that out.
            self.calls.send((sys.path, _current_folder()))
        self.process: psutil.Process | None = None
        self._inherited_bytes = 0

    def greet(self, target: bytes) -> None:
        """Learn which process the worker is, and send it the function that it will call."""
        with suppress(psutil.Error):
            self.process = psutil.Process(self.calls.recv())
            self._inherited_bytes = private_bytes(self.process)
        self.calls.send_bytes(target)

    @property
    def bytes(self) -> int:
        """The memory that it takes, without the libraries that all workers share with the launcher."""
        return max(private_bytes(self.process) - self._inherited_bytes, 0) if self.process else 0

    def kill(self) -> str:
        """Have the launcher kill the worker, and return how it ended."""
        status = b""
        with self._lifeline, self.calls, suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)
            if self.process:  # Otherwise the launcher may still be importing, and no work has begun.
                status = self._lifeline.recv(16)
        if not status:
            with suppress(OSError):
                if self.process and self.process.is_running():
                    os.killpg(self.process.pid, signal.SIGKILL)
            return "the process that starts workers has ended"
        code = int(status)
        return f"the worker was ended by {signal.Signals(-code).name}" if code < 0 else f"the worker exited with {code}"


class Workers:
    """Calls one function in `count` processes. The function travels once to each, so it may carry data.

    When they take more than `allowed_bytes` together, the one that takes most is killed.
    """

    def __init__(
        self, target: Callable[..., Any], count: int, allowed_bytes: Callable[[], float] = lambda: math.inf
    ) -> None:
        self.count = count
        self._target = cloudpickle.dumps(target)
        self._allowed_bytes = allowed_bytes
        self._bytes: dict[_Worker, int] = {}
        self._idle: list[_Worker] = []
        self._open()

    def submit(
        self, *arguments: Any, timeout: float | None = None, is_wanted: Callable[[], bool] = lambda: True
    ) -> Future[CallOutcome]:
        """The timeout runs from when a worker takes the call up. However the call ends, the result is its outcome."""
        return self._threads.submit(self._call, cloudpickle.dumps(arguments), timeout, is_wanted)

    def stop(self) -> None:
        """Calls that are running end as stopped, and those that are waiting are cancelled. New ones may follow."""
        self._end_calls()
        self._open()

    def close(self) -> None:
        self._end_calls()
        while self._idle:
            self._kill(self._idle.pop())

    def _open(self) -> None:
        self._threads = ThreadPoolExecutor(self.count, thread_name_prefix="piper-worker")
        self._closing, self._close = socket.socketpair()
        self._is_closed = False

    def _end_calls(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        if not self._is_closed:
            self._is_closed = True
            self._close.shutdown(socket.SHUT_WR)  # Unlike closing, this is heard even if a fork holds a copy.
        self._threads.shutdown()
        self._close.close()
        self._closing.close()

    def _call(self, arguments: bytes, timeout: float | None, is_wanted: Callable[[], bool]) -> CallOutcome:
        started = time.monotonic()

        def ended(status: Status, reason: str | None, value: Any = None, halts: bool = False) -> CallOutcome:
            return CallOutcome(status, value, reason, time.monotonic() - started, time.monotonic(), halts)

        try:
            worker = self._idle.pop()
        except IndexError:
            worker = _Worker()
        try:
            if not worker.process:
                fault = self._await(worker, None, is_wanted)
                if not fault:
                    worker.greet(self._target)
                    started = time.monotonic()
            if worker.process:
                worker.calls.send_bytes(arguments)
                fault = self._await(worker, timeout, is_wanted)
            if fault:
                self._kill(worker)
                return ended(*fault)
            value, reason, halts = worker.calls.recv()
        except (EOFError, OSError):
            return ended(Status.CRASHED, self._kill(worker))
        self._bytes[worker] = worker.bytes
        # Memory that it has not given back would count against the others' calls.
        if self._bytes[worker] < self._allowed_bytes() / self.count:
            self._idle.append(worker)
        else:
            self._kill(worker)
        if halts:
            return ended(Status.STOPPED, reason, halts=True)
        return ended(Status.FAILED if reason else Status.OK, reason, value)

    def _await(
        self, worker: _Worker, timeout: float | None, is_wanted: Callable[[], bool]
    ) -> tuple[Status, str] | None:
        """Wait for the worker, and return None once it answers, or else the status and the reason for giving up."""
        give_up = time.monotonic() + (math.inf if timeout is None else timeout)
        next_memory_check = time.monotonic() + _SECONDS_BETWEEN_MEMORY_CHECKS
        while worker.calls not in wait([worker.calls, self._closing], _SECONDS_BETWEEN_CHECKS):
            now = time.monotonic()
            if self._is_closed or not is_wanted():
                return Status.STOPPED, RUN_ENDED
            if now > give_up:
                return Status.TIMEOUT, f"no result within {timeout:.3g} seconds"
            if now > next_memory_check:
                next_memory_check = now + _SECONDS_BETWEEN_MEMORY_CHECKS
                if self._takes_too_much_memory(worker):
                    return Status.CRASHED, "it needed more memory than memory_limit leaves"
        return None

    def _takes_too_much_memory(self, worker: _Worker) -> bool:
        """Return whether the workers together exceed their limit, and this one takes the most."""
        own = self._bytes[worker] = worker.bytes
        everyone = list(self._bytes.values())
        return 0 < own == max(everyone) and sum(everyone) > self._allowed_bytes()

    def _kill(self, worker: _Worker) -> str:
        self._bytes.pop(worker, None)
        return worker.kill()
