"""A pool of worker processes, any of which can be killed without harm to the others."""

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
from typing import Any, Literal

import cloudpickle
import joblib

from piper_automl.errors import PiperError
from piper_automl.evaluation.launcher_handle import LAUNCHER

Status = Literal["ok", "failed", "crashed", "timeout", "stopped"]


@dataclass(frozen=True)
class Outcome:
    """How a call ended. `seconds` is wall time in the worker, and `ended` is on the clock of `time.monotonic`."""

    status: Status
    value: Any
    reason: str | None
    seconds: float
    ended: float


def worker_count(n_jobs: int | None) -> int:
    """As in scikit-learn: -1 is every core that this process may use, -2 all but one, and None is 1."""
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
            socket.send_fds(LAUNCHER.start(), [b"w"], [their_calls.fileno(), their_lifeline.fileno()])
        self.calls = Connection(calls.detach())
        self.calls.send((sys.path, _current_folder()))
        self.is_ready = False

    def kill(self) -> str:
        """Have the launcher kill the worker, and return how it ended."""
        status = b""
        with self._lifeline, self.calls, suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)
            if self.is_ready:  # Otherwise the launcher may still be importing, and no work has begun.
                status = self._lifeline.recv(16)
        if not status:
            return "the process that starts workers has ended"
        code = int(status)
        return f"the worker was ended by {signal.Signals(-code).name}" if code < 0 else f"the worker exited with {code}"


class Workers:
    """Calls one function in `count` processes. The function travels once to each, so it may carry data."""

    def __init__(self, target: Callable[..., Any], count: int) -> None:
        self.count = count
        self._target = cloudpickle.dumps(target)
        self._idle: list[_Worker] = []
        self._threads = ThreadPoolExecutor(count, thread_name_prefix="piper-worker")
        self._closing, self._close = socket.socketpair()
        self._is_closed = False

    def submit(self, *arguments: Any, timeout: float | None = None) -> Future[Outcome]:
        """The timeout runs from when a worker takes the call up. However the call ends, the result is an Outcome."""
        return self._threads.submit(self._call, cloudpickle.dumps(arguments), timeout)

    def close(self) -> None:
        """Kill every worker. Calls that are running end as stopped, and those that are waiting are cancelled."""
        self._is_closed = True
        self._close.shutdown(socket.SHUT_WR)  # Unlike closing, this is heard even if a fork holds a copy.
        self._threads.shutdown(cancel_futures=True)
        while self._idle:
            self._idle.pop().kill()
        self._close.close()
        self._closing.close()

    def _call(self, arguments: bytes, timeout: float | None) -> Outcome:
        started = time.monotonic()

        def ended(status: Status, reason: str | None, value: Any = None) -> Outcome:
            return Outcome(status, value, reason, time.monotonic() - started, time.monotonic())

        try:
            worker = self._idle.pop()
        except IndexError:
            worker = _Worker()
        try:
            if not worker.is_ready and self._answers(worker, None):
                worker.calls.recv()
                worker.calls.send_bytes(self._target)
                worker.is_ready, started = True, time.monotonic()
            if worker.is_ready:
                worker.calls.send_bytes(arguments)
            if worker.is_ready and self._answers(worker, timeout):
                value, reason = worker.calls.recv()
                self._idle.append(worker)
                return ended("failed" if reason else "ok", reason, value)
        except (EOFError, OSError):
            return ended("crashed", worker.kill())
        worker.kill()
        if self._is_closed:
            return ended("stopped", "the run ended first")
        return ended("timeout", f"no result within {timeout:.3g} seconds")

    def _answers(self, worker: _Worker, timeout: float | None) -> bool:
        return worker.calls in wait([worker.calls, self._closing], timeout)
