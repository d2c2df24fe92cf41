"""Estimators that go wrong in the ways that real ones do. The tests use them too."""

import ctypes
import os
import signal
import subprocess
import time
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import psutil
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB

from piper_automl import CustomOperator


def _hoard() -> None:
    """It stops at 4 GB, so that a limit that does not hold fails a check and not the machine."""
    hoard = []
    for _ in range(400):
        hoard.append(np.ones(10**7, np.uint8))
    raise RuntimeError("nothing stopped it")


def _hang_deaf() -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    ctypes.PyDLL(None).sleep(600)  # In native code, holding the interpreter's lock.


def _kill_the_launcher() -> None:
    launcher = psutil.Process(os.getppid())
    if "piper_automl.engine.processes.launcher" in launcher.cmdline():
        launcher.kill()
    time.sleep(600)


FAULTS: dict[str, Callable[[], Any]] = {
    "hangs": lambda: time.sleep(600),
    "hangs in native code": _hang_deaf,
    "waits for a child": lambda: subprocess.run(["sleep", "600"], check=False),
    "segfaults": lambda: os.kill(os.getpid(), signal.SIGSEGV),
    "exits": lambda: os._exit(7),
    "raises": lambda: 1 / 0,
    "hoards memory": _hoard,
    "emits NaN": lambda: None,
    "kills the launcher": _kill_the_launcher,
}


class Faulty(GaussianNB):
    """Naive Bayes, except that it has its fault when it is fitted on at least `from_rows` rows."""

    def __init__(self, fault: str = "raises", from_rows: int = 0) -> None:
        super().__init__()
        self.fault, self.from_rows = fault, from_rows

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        super().fit(X, y, sample_weight)
        if len(X) >= self.from_rows:
            FAULTS[self.fault]()
            self.theta_ *= np.nan
        return self


class FaultyRegressor(LinearRegression):
    def __init__(self, fault: str = "raises", from_rows: int = 0) -> None:
        super().__init__()
        self.fault, self.from_rows = fault, from_rows

    def fit(self, X: np.ndarray, y: np.ndarray, sample_weight: np.ndarray | None = None) -> Self:
        super().fit(X, y, sample_weight)
        if len(X) >= self.from_rows:
            FAULTS[self.fault]()
            self.coef_ *= np.nan
        return self


def faulty(fault: str, from_rows: int = 0, problem: str = "classification") -> CustomOperator:
    return CustomOperator((Faulty if problem == "classification" else FaultyRegressor)(fault, from_rows))


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def workers_left() -> list[psutil.Process]:
    """Of this process's fits. The launcher stays for the next one."""
    launchers = [each for each in psutil.Process().children() if is_alive(each) and "launcher" in str(each.cmdline())]
    return [worker for launcher in launchers for worker in launcher.children(recursive=True) if is_alive(worker)]
