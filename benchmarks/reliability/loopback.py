"""A real Dask scheduler and worker processes on this machine. The tests use it too."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import Client


@dataclass(frozen=True)
class Loopback:
    address: str
    scheduler: subprocess.Popen[bytes]
    workers: list[subprocess.Popen[bytes]]
    start_worker: Callable[..., subprocess.Popen[bytes]]


@contextmanager
def loopback_cluster(workers: int) -> Iterator[Loopback]:
    started: list[subprocess.Popen[bytes]] = []

    def start(*arguments: object, first_on_path: str = "") -> subprocess.Popen[bytes]:
        local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = [sys.executable, "-m", "dask", *map(str, arguments), *local]
        settings = {"PYTHONPATH": os.pathsep.join(filter(None, [first_on_path, *sys.path])), "TMPDIR": folder}
        started.append(subprocess.Popen(command, env=os.environ | settings, stderr=subprocess.DEVNULL))
        return started[-1]

    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            described = Path(folder, "scheduler.json")
            scheduler = start("scheduler", "--port", 0, "--scheduler-file", described)
            while not (described.exists() and described.read_text().rstrip().endswith("}")):
                if scheduler.poll() is not None:
                    raise RuntimeError("Dask's scheduler did not start")
                time.sleep(0.05)
            address = json.loads(described.read_text())["address"]
            start_worker = partial(start, "worker", address, "--nthreads", 1, "--no-nanny")
            own = [start_worker() for _ in range(workers)]
            with Client(address, set_as_default=False) as client:
                client.wait_for_workers(workers, timeout=120)
            yield Loopback(address, scheduler, own, start_worker)
        finally:
            for process in started:
                process.kill()
                process.wait()
