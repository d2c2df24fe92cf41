"""The process that forks workers.

Forking the user's process can hang on its threads, and multiprocessing's other ways to start import the user's main
module again. So one clean interpreter imports the libraries once and forks a worker in milliseconds on request. When
the user's process ends, however it ends, the launcher kills the workers, deletes their scratch folder and exits.

A request is a pair of sockets. The worker serves calls on the first. On the second the launcher reports the worker's
exit status, and kills the worker when the other side shuts down.
"""

import ctypes
import gc
import importlib
import os
import pickle
import shutil
import signal
import socket
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any, NoReturn

from piper_automl.errors import Halted
from piper_automl.utils.streams import LossyStderr, occupy_closed_descriptors

_PRELOADED = ("piper_automl.engine.runner", "piper_automl.operators.catalogues", "lightgbm")
_PR_SET_PDEATHSIG = 1
# A supervisor may send these to every process of a job. The user's process still needs the launcher to finish.
_TERMINATIONS = (signal.SIGTERM, signal.SIGHUP)


def serve_requests(requests: socket.socket, scratch: str) -> None:
    occupy_closed_descriptors()
    sys.stderr = LossyStderr()  # An operator that prints must not fail for it.
    _on_termination(signal.SIG_IGN)
    _preload()
    workers: dict[socket.socket, int] = {}
    while True:
        ready = wait([requests, *workers])
        for lifeline in [lifeline for lifeline in workers if lifeline in ready]:
            _end_worker(workers.pop(lifeline), lifeline)
        if requests in ready:
            _, descriptors, _, _ = socket.recv_fds(requests, 1, 2)
            if not descriptors:
                break
            calls = Connection(descriptors[0])
            lifeline = socket.socket(fileno=descriptors[1])
            pid = os.fork()
            if not pid:
                _become_worker(calls, [requests, lifeline, *workers])
            workers[lifeline] = pid
            calls.close()
    for lifeline, pid in workers.items():
        _end_worker(pid, lifeline)
    shutil.rmtree(scratch, ignore_errors=True)


def _preload() -> None:
    gc.disable()  # The first fit waits for these imports, and the collector would take a tenth of their time.
    for module in _PRELOADED:
        importlib.import_module(module)
    # A process's first check of an array searches all installed packages for plugins, as long as a small trial takes.
    importlib.import_module("sklearn.preprocessing").StandardScaler().fit([[0.0]])
    gc.freeze()  # Keeps the collector from copying the imported objects into every worker.
    gc.enable()


def _on_termination(action: signal.Handlers) -> None:
    for number in _TERMINATIONS:
        signal.signal(number, action)


def _end_worker(pid: int, lifeline: socket.socket) -> None:
    os.kill(pid, signal.SIGKILL)
    with suppress(OSError):
        os.killpg(pid, signal.SIGKILL)  # Any process that an operator started.
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    with lifeline, suppress(OSError):  # Nobody may be waiting for the status.
        lifeline.sendall(str(status).encode())


def _become_worker(calls: Connection, inherited: list[socket.socket]) -> NoReturn:
    try:
        os.setpgid(0, 0)
        _on_termination(signal.SIG_DFL)
        _yield_to_the_system()
        for other in inherited:
            other.close()
        _serve_calls(calls)
    except (EOFError, OSError):
        pass  # The caller has gone.
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)


def _yield_to_the_system() -> None:
    """Have Linux kill this worker if the launcher is killed, and before the user's process if memory runs out."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")


def _serve_calls(calls: Connection) -> None:
    sys.path[:], folder = calls.recv()
    os.chdir(folder)
    calls.send(os.getpid())
    pickled_target = calls.recv_bytes()
    target: Any = None
    while True:
        arguments = calls.recv_bytes()
        try:
            if target is None:  # An error in unpickling it is reported as that of the call.
                target = pickle.loads(pickled_target)
                pickled_target = b""
            calls.send((target(*pickle.loads(arguments)), None, False))
        except Exception as error:
            calls.send((None, str(error) or type(error).__name__, isinstance(error, Halted)))


if __name__ == "__main__":
    try:
        serve_requests(socket.socket(fileno=int(sys.argv[1])), sys.argv[2])
    except Exception:
        traceback.print_exc()
    finally:
        os.killpg(os.getpid(), signal.SIGKILL)
