"""The folder in which a run outlives its process.

`run.json` and the file of folds that it names hold the settings, the rows and the folds. `trials.jsonl` grows by a line
for each trial, for why it was chosen, for each set of trials to keep, and for trials that have become outdated.
`nodes/` is the store.
"""

import hashlib
import json
import os
import shutil
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from piper_automl.engine.folder_privacy import make_private
from piper_automl.engine.journal import Trial, TrialReason, with_present_keys
from piper_automl.errors import DAMAGE, Halted, PiperError
from piper_automl.operators.migration import up_to_date
from piper_automl.tables.encoder import Encoder
from piper_automl.utils import limits
from piper_automl.utils.atomic_writes import read_json, replacing, write_json
from piper_automl.validation.folds import FoldPlan
from piper_automl.validation.table import Table

# Format 2 names its file of folds, so that a later call can take more rows, and has outdated trials.
FORMAT = 2
_KIND = "piper-run"
_HEADER, _FOLDS, _JOURNAL, _NODES, _LOCK = "run.json", "folds*.npz", "trials.jsonl", "nodes", "lock"


class RunFolder:
    """Before the first call has fixed them, `seed` and `encoder` are None. So is `rows` if all are in use.

    `trials` are those of earlier calls, and `kept` those of them whose nodes were held last.
    """

    def __init__(self, path: Path, settings: dict[str, str]) -> None:
        self.path, self.nodes = path, path / _NODES
        self.seed: int | None = None
        self.rows: np.ndarray | None = None
        self.encoder: Encoder | None = None
        self.trials: list[Trial] = []
        self.kept: list[Trial] = []
        self.choices: dict[int, TrialReason] = {}
        self.has_ensemble = False
        self._settings = settings
        self._fold_plans: tuple[FoldPlan, ...] = ()
        self._digest = ""
        self._header: dict[str, Any] = {}
        if (path / _HEADER).exists():
            try:
                self._read_beginning(read_json(path / _HEADER))
                self._read_journal()
            except PiperError:
                raise
            except (*DAMAGE, OSError, zipfile.BadZipFile, zlib.error) as error:
                raise self.damage() from error

    @classmethod
    @contextmanager
    def opened(cls, given: Any, settings: dict[str, str]) -> Iterator["RunFolder"]:
        """The system releases the lock when the process ends, however it ends."""
        if not isinstance(given, str | os.PathLike) or not str(given):
            raise PiperError(f"run_dir must be the path of a folder; got {given!r}")
        path = Path(given).expanduser().absolute()
        lock = FileLock(path / _LOCK, blocking=False)
        try:
            path.mkdir(parents=True, exist_ok=True, mode=0o700)
            names = {each.name for each in path.iterdir() if not each.name.startswith(".")}
            if _HEADER not in names and names - {_LOCK, *(each.name for each in path.glob(_FOLDS))}:
                raise PiperError(f"{path} holds other files, and no run of PIPER's. Choose a new or empty folder")
            lock.acquire()
            make_private(path, path / _NODES)
        except Timeout:
            raise PiperError(f"Another fit is running in {path}. Wait for it, or choose another folder") from None
        except OSError as error:
            raise PiperError(f"Cannot use {path} as run_dir: {error.strerror}") from error
        try:
            folder = cls(path, settings)
            for partial in path.rglob(".*.partial"):
                partial.unlink(missing_ok=True)
            yield folder
        finally:
            lock.release()

    @property
    def is_of_first_format(self) -> bool:
        """Its folds and its holdout knew nothing of copies, nor of dates in order."""
        return self._header.get("format") == 1

    @property
    def is_in_time(self) -> bool:
        return any(fold_plan.in_time for fold_plan in self._fold_plans)

    def holds(self, table: Table) -> bool:
        """The trials of the first format read only the codes."""
        return _digest_of(table) == self._digest and self._header.get("cells") in (None, table.digest_of_cells)

    def splits_copies(self, table: Table) -> bool:
        """Whether a fold validates on a copy of one of its training rows. The folder has to hold the table."""
        if table.originals is None:
            return False
        by_plan = ((table.originals[plan.rows], plan.final) for plan in self._fold_plans)
        return any(np.isin(own[valid], own[train]).any() for own, folds in by_plan for train, valid in folds)

    def outdate(self, reason: str, numbers: Sequence[int] | None = None) -> None:
        """Without `numbers`, that is all trials, and the next `fold_plans` are planned anew."""
        record = {"outdated": [each.number for each in self.trials] if numbers is None else numbers, "reason": reason}
        self._append(record)
        self._read_journal()
        if numbers is None:
            self._fold_plans = ()
            shutil.rmtree(self.nodes, ignore_errors=True)

    def fold_plans(self, table: Table, seed: int, plan: Callable[[], tuple[FoldPlan, ...]]) -> tuple[FoldPlan, ...]:
        """Those of an earlier call, if there are any."""
        try:
            if not self._fold_plans or self.is_of_first_format:
                self._outdate_first_format()
                self._begin(table, seed, self._fold_plans or plan())
            self.nodes.mkdir(exist_ok=True)
        except OSError as error:
            raise Halted.by_disk(self.path, error) from error
        return self._fold_plans

    def add(self, trial: Trial) -> None:
        """One that was only fitted again, since its nodes were lost, is on record already."""
        if not any(
            (each.number, each.pipeline, each.loss) == (trial.number, trial.pipeline, trial.loss)
            for each in self.trials
        ):
            self._append({"trial": trial.as_data()})

    def explain(self, choice: TrialReason) -> None:
        self._append({"choice": vars(choice)})

    def keep(self, trials: Sequence[Trial]) -> None:
        self._append({"kept": [trial.number for trial in trials]})

    def other_data(self) -> PiperError:
        return PiperError(f"The run in {self.path} is of other data. Give the same rows, or choose another folder")

    def damage(self) -> PiperError:
        return PiperError(f"{self.path} is not a run of PIPER's, or is damaged. Choose another folder")

    def _outdate_first_format(self) -> None:
        """Its nodes are pickles of types that have changed. Only the default strategy nested stacks, to ten folds."""
        if not self._fold_plans:
            return
        shutil.rmtree(self.nodes, ignore_errors=True)
        first, is_default = (
            self._fold_plans[0],
            (self._settings["search"], self._settings["structure"]) == ("'auto'", "None"),
        )
        stacks = [trial.number for trial in self.trials if trial.pipeline.is_stack]
        if stacks and not len(first.held) and not (is_default and len(first.final) <= 10):
            self.outdate("its estimators shared their folds, which flatters a stack", stacks)

    def _begin(self, table: Table, seed: int, fold_plans: tuple[FoldPlan, ...]) -> None:
        arrays = {} if table.sample is None else {"kept": table.sample}
        for place, fold_plan in enumerate(fold_plans):
            own = [
                fold_plan.rows,
                fold_plan.fitted,
                *(part for fold in (*fold_plan.inner, *fold_plan.final) for part in fold),
            ]
            arrays |= {f"{place}.{nth}": array for nth, array in enumerate(own)}
        # Under a new name, the folds that the header names stay whole until it is replaced.
        folds = self.path / _FOLDS.replace("*", f"-{uuid.uuid4().hex[:8]}")
        with replacing(folds) as partial, partial.open("wb") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]
        header = {"kind": _KIND, "format": FORMAT, "scikit-learn": version("scikit-learn"), "seed": seed}
        header |= {"settings": self._settings, "data": _digest_of(table), "encoder": asdict(table.encoder)}
        header |= {"cells": table.digest_of_cells}
        shapes = [{"inner": len(each.inner), "final": len(each.final), "in_time": each.in_time} for each in fold_plans]
        self._header, self._fold_plans = header | {"folds": folds.name, "layouts": shapes}, fold_plans
        write_json(self.path / _HEADER, self._header)
        for unused in set(self.path.glob(_FOLDS)) - {folds}:
            unused.unlink()

    def _read_beginning(self, header: Any) -> None:
        if header["kind"] != _KIND:
            raise ValueError("another kind of folder")
        if header["format"] > FORMAT:
            raise PiperError(f"{self.path} has format {header['format']}, and this PIPER reads up to {FORMAT}")
        if (then := header["scikit-learn"]).split(".")[:2] != version("scikit-learn").split(".")[:2]:
            raise PiperError(f"The run in {self.path} needs scikit-learn=={then}. Install it, or choose another folder")
        for name, first in header["settings"].items():
            # In the first format, the command turned --time into a splitter.
            if (now := self._settings.get(name)) != first and not first.startswith("ForwardSplit("):
                raise PiperError(f"The run in {self.path} has {name}={first}, and not {now}. Choose another folder")
        self.seed, self._digest, self.encoder = (
            int(header["seed"]),
            header["data"],
            Encoder.from_data(header["encoder"]),
        )
        self._header, folds = header, self.path / Path(header.get("folds", "folds.npz")).name
        with folds.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
            limits.require_small_archive(arrays.zip, limits.MODEL_FILE_BYTES, folds)
            self.rows = arrays.get("kept")
            self._fold_plans = tuple(
                _fold_plan(arrays, place, **shape) for place, shape in enumerate(header["layouts"])
            )
        if not self._fold_plans:
            raise ValueError("no folds")

    def _read_journal(self) -> None:
        path, kept, trials = self.path / _JOURNAL, set(), dict[int, Trial]()
        for line in path.read_bytes().splitlines() if path.exists() else []:
            try:
                record = json.loads(line)
            except ValueError:
                continue  # A kill or a full disk cut this line short.
            if "kept" in record:
                kept, self.has_ensemble = set(record["kept"]), True
            elif "choice" in record:
                self.choices[record["choice"]["trial"]] = TrialReason(**record["choice"])
            elif "outdated" in record:
                trials |= {n: trials[n].outdated(record["reason"]) for n in record["outdated"] if n in trials}
            else:
                trial = Trial.from_data(with_present_keys(record["trial"]))
                trials[trial.number] = replace(trial, pipeline=up_to_date(trial.pipeline))
                kept.add(trial.number)
        self.trials = list(trials.values())
        self.kept = [trial for trial in self.trials if trial.number in kept and trial.status == "ok"]

    def _append(self, record: dict[str, Any]) -> None:
        try:
            with (self.path / _JOURNAL).open("a", encoding="utf-8") as file:
                # Starting with the line break keeps a record apart from one that was cut short.
                file.write("\n" + json.dumps(record, separators=(",", ":"), default=np.generic.item))
        except OSError as error:
            raise Halted.by_disk(self.path, error) from error


def _fold_plan(arrays: Any, place: int, inner: int, final: int, in_time: bool) -> FoldPlan:
    rows, fitted, *parts = (arrays[f"{place}.{nth}"] for nth in range(2 + 2 * (inner + final)))
    folds = tuple(zip(parts[::2], parts[1::2], strict=True))
    return FoldPlan(rows, fitted, folds[:inner], folds[inner:], in_time)


def _digest_of(table: Table) -> str:
    named = hashlib.sha256(repr((table.columns, table.available, table.problem.signature)).encode())
    named.update(np.ascontiguousarray(() if table.groups is None else table.groups, "<i8").tobytes())
    return table.digest + named.hexdigest()[:32]
