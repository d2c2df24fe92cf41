"""Which fits make up the benchmark, and the file that gets a line as soon as one ends."""

import csv
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import pandas as pd

from benchmarks.panel.measure import measured
from benchmarks.panel.tables import Split
from benchmarks.published.datasets import DATASETS, FOLDS, fold_of

CORES = 2
KEY = ["dataset", "fold", "system", "budget"]
COLUMNS = [*KEY, "seconds", "loss", "validation", "busy", "failure"]


@dataclass(frozen=True)
class Entry:
    """One of the panel's systems on some `folds`. With a budget of 0 it runs to its end."""

    label: str
    system: str
    budget: int
    folds: range


COMPARED_FOLDS = range(3)
MINUTE = Entry("PIPER, 60 s", "piper", 60, COMPARED_FOLDS)
TEN_SECONDS = Entry("PIPER, 10 s", "piper", 10, COMPARED_FOLDS)
# The forest runs on every fold, since its losses show whether our folds are the published ones.
FOREST = Entry("Default forest", "forest", 0, range(FOLDS))
ENTRIES = (MINUTE, TEN_SECONDS, FOREST)

Fit = tuple[str, int, Entry]


def read_runs(path: Path) -> pd.DataFrame:
    return pd.read_csv(path) if path.exists() else pd.DataFrame(columns=COLUMNS)


def missing(path: Path, systems: Collection[str], folds: int) -> list[Fit]:
    """Fold by fold, so that a run that is stopped has covered every dataset."""
    done = set(read_runs(path)[KEY].itertuples(index=False, name=None))
    return [
        (name, fold, entry)
        for fold, name, entry in product(range(folds), DATASETS.index, ENTRIES)
        if entry.system in systems and fold in entry.folds and (name, fold, entry.system, entry.budget) not in done
    ]


def run_all(fits: Sequence[Fit], path: Path) -> None:
    for number, (name, fold, entry) in enumerate(fits, 1):
        result = _result(entry, fold_of(name, fold))
        _append(path, {"dataset": name, "fold": fold, "system": entry.system, "budget": entry.budget} | result)
        outcome = result.get("failure") or f"{result['loss']:.5g} in {result['seconds']} s"
        print(f"{number} of {len(fits)}: {name}, fold {fold}, {entry.label}: {outcome}", flush=True)


def _result(entry: Entry, split: Split) -> dict:
    started = time.monotonic()
    try:
        return measured(entry.system, split, entry.budget, CORES)
    except Exception as error:  # A failure is a result too, and must not hold up the hours of fits behind it.
        failure = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        return {"seconds": round(time.monotonic() - started, 2), "failure": failure}


def _append(path: Path, row: dict) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        if not file.tell():
            writer.writeheader()
        writer.writerow({name: f"{value:.6g}" if isinstance(value, float) else value for name, value in row.items()})
