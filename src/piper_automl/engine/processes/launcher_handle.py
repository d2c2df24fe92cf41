"""This process's handle on its launcher, which starts on first use and is kept for later fits."""

import atexit
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from piper_automl.errors import Halted, PiperError
from piper_automl.utils.streams import occupy_closed_descriptors

_THREAD_LIMITS = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"),
    *("NUMEXPR_NUM_THREADS", "NUMBA_NUM_THREADS", "LOKY_MAX_CPU_COUNT"),
)


@contextmanager
def writing_temporary_files() -> Iterator[None]:
    """Turn a failure to write into an error that says how to choose another temporary folder."""
    try:
        yield
    except OSError as error:
        cause = Halted.by_disk(tempfile.tempdir or "the temporary folder", error)
        raise Halted(f"{cause}. Set TMPDIR to a folder with room") from error


class _Launcher:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._requests: socket.socket | None = None
        self._scratch = ""

    def start(self) -> socket.socket:
        """Return the socket on which to ask for workers, without waiting for the launcher's imports."""
        if not hasattr(os, "fork"):
            raise PiperError("Fitting needs Linux or macOS. On Windows, run PIPER under WSL")
        with self._lock:
            if self._requests is None or self._process is None or self._process.poll() is not None:
                occupy_closed_descriptors()
                with writing_temporary_files():
                    self._scratch = self._scratch or tempfile.mkdtemp(prefix="piper-")
                self._requests, theirs = socket.socketpair()
                with theirs:
                    self._process = self._spawn(theirs.fileno())
            return self._requests

    def request_worker(self, descriptors: list[int]) -> None:
        requests = self.start()
        try:
            socket.send_fds(requests, [b"w"], descriptors)
        except ConnectionError:
            # A launcher that is dying has closed its socket, and can still seem to run.
            with self._lock:
                if self._requests is requests:
                    self._kill()
            socket.send_fds(self.start(), [b"w"], descriptors)

    def scratch(self) -> Path:
        """Return a folder that is deleted when this process ends, even by `kill -9`."""
        self.start()
        folder = Path(self._scratch)
        with writing_temporary_files():
            folder.mkdir(mode=0o700, exist_ok=True)  # The system may have swept it during a long idle spell.
        return folder

    def temporary_folder(self) -> "tempfile.TemporaryDirectory[str]":
        with writing_temporary_files():
            return tempfile.TemporaryDirectory(dir=self.scratch(), ignore_cleanup_errors=True)

    def stop(self) -> None:
        self._kill()
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
        self.forget()

    def forget(self) -> None:
        """A forked child must start its own launcher, and must not keep its parent's alive."""
        if self._requests is not None:
            self._requests.close()
        self._lock = threading.Lock()
        self._process = None
        self._requests = None
        self._scratch = ""

    def _kill(self) -> None:
        if self._process is not None and self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    def _spawn(self, descriptor: int) -> "subprocess.Popen[bytes]":
        # The path is passed on because a notebook may have found this package by extending it.
        settings = dict.fromkeys(_THREAD_LIMITS, "1") | {
            "PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))
        }
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "piper_automl.engine.processes.launcher", str(descriptor), self._scratch],
            pass_fds=[descriptor],
            env=os.environ | settings,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C reaches only the user's process, which decides what to do.
        )


LAUNCHER = _Launcher()
atexit.register(LAUNCHER.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=LAUNCHER.forget)
