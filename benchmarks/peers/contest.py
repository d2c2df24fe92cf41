"""Running one entry on one split in a process of its own, watching its memory and its clock, and scoring it."""

import json
import os
import re
import subprocess
import sys
import tempfile
import time
import timeit
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from benchmarks.peers.entries import SYSTEMS, Entry, System

_ROOT = Path(__file__).parents[2]
_SECONDS_BETWEEN_LOOKS = 0.5


def run_entry(entry: Entry, X: pd.DataFrame, y: pd.Series, split: int, timeout: float | None = None) -> dict:
    """Peers overshoot, so the default timeout is generous. It runs from the start of the fit."""
    labels = pd.factorize(y.astype(str), sort=True)[0]
    X_train, X_test, y_train, y_test = train_test_split(X, labels, test_size=0.3, stratify=y, random_state=split)
    system = SYSTEMS[entry.system]
    arguments = [system.contestant.__name__, str(entry.budget), entry.metric, str(split)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        X_train.to_parquet(folder / "train.parquet", index=False)
        X_test.to_parquet(folder / "test.parquet", index=False)
        np.save(folder / "labels.npy", y_train)
        with (folder / "log.txt").open("w") as log:
            process = psutil.Popen(
                [*python_of(system), "-m", "benchmarks.peers.inside", *arguments],
                cwd=folder,
                env=os.environ | {"PYTHONPATH": os.pathsep.join([str(_ROOT), str(_ROOT / "src")]), "TMPDIR": name},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
            watched = _watch(process, folder, timeout or 2 * entry.budget + 120)
        output = (folder / "log.txt").read_text(errors="replace").strip()
        if not (folder / "fit-began").exists():
            raise RuntimeError(f"{entry.system} could not start, which says nothing about how it fits:\n{output}")
        if not (folder / "measured.json").exists():
            return {"failure": _cause_in(output)[:200] or "ended without a message"} | watched
        return _scores(folder, y_test, labels.max() + 1) | json.loads((folder / "measured.json").read_text()) | watched


def machine_pace() -> float:
    """The milliseconds that a fixed piece of work takes, which shows whether two runs had like machines."""
    numbers = np.random.default_rng(0).random(200_000)
    return 1000 * min(timeit.repeat(lambda: sorted(numbers.tolist()), number=1, repeat=3))


def _cause_in(output: str) -> str:
    """The last exception, since a progress bar may print after it."""
    exceptions = re.findall(r"(?m)^[\w.]*(?:Error|Exception)\b.*", output)
    return exceptions[-1] if exceptions else output.rpartition("\n")[2]


def python_of(system: System) -> list[str]:
    if not system.requirements:
        return [sys.executable]
    wanted = [word for requirement in system.requirements for word in ("--with", requirement)]
    # The base interpreter, or uv would lay the peer over the project's packages.
    isolated = ["--no-project", "--isolated", "--compile-bytecode", "--python", str(Path(sys.executable).resolve())]
    return [os.environ.get("UV", "uv"), "run", *isolated, *wanted, "python"]


def _watch(process: psutil.Popen, folder: Path, timeout: float) -> dict:
    """Peak memory is that of all processes during the fit, with shared pages counted once."""
    family, peak, began = {process}, 0, None
    try:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family |= set(process.children(recursive=True))
            if began is None and (folder / "fit-began").exists():
                began = time.monotonic()
                peak = _memory_of(family)
            elif began and not (folder / "fit-ended").exists():
                peak = max(peak, _memory_of(family))
            if began and time.monotonic() - began > timeout:
                return {"failure": f"no answer in {timeout:g} seconds", "peak_mb": peak / 1e6}
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        return {"peak_mb": peak / 1e6}
    finally:
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        process.wait()


def _memory_of(processes: set[psutil.Process]) -> int:
    total = 0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total


def _scores(folder: Path, y_test: np.ndarray, classes: int) -> dict:
    scores = {"error": float((np.load(folder / "predicted.npy") != y_test).mean())}
    if (folder / "probabilities.npy").exists():
        # One floor for all, since scikit-learn's depends on the type of float.
        floored = np.load(folder / "probabilities.npy").astype(float).clip(1e-15)
        scores["log_loss"] = log_loss(y_test, floored / floored.sum(axis=1, keepdims=True), labels=range(classes))
    return scores
