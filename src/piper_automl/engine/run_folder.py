"""The folder in which a run outlives its process.

`run.json` and the file of folds that it names hold the settings, the rows and the folds. `trials.jsonl` grows by a line
for each trial, for why it was chosen, for each set of trials to keep, and for trials that have become outdated.
`nodes/` is the store. migration.py describes the earlier formats.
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
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from piper_automl.engine import migration
from piper_automl.engine.fold_file import read_folds, write_folds
from piper_automl.engine.folder_privacy import make_private
from piper_automl.engine.journal import Trial, TrialReason
from piper_automl.errors import DAMAGE, Halted, PiperError
from piper_automl.tables.encoder import Encoder
from piper_automl.utils.atomic_writes import read_json, write_json
from piper_automl.validation.folds import FoldPlan
from piper_automl.validation.inputs import Inputs
from piper_automl.validation.table import Table

FORMAT = 3
_KIND = "piper-run"
_HEADER = "run.json"
_FOLDS = "folds*.npz"
_JOURNAL = "trials.jsonl"
_LOCK = "lock"


class RunFolder:
    """What earlier calls left in a folder, and the means to add to it. Open one with `RunFolder.opened`.

    `seed` and `encoder` are None until the first call has fixed them. `trials` are those of earlier calls. `kept` are
    the candidates for the ensemble among them, or None if no call has chosen any. `related` has a digest of the
    related tables and the columns that were chosen from them, as plain data.
    """

    def __init__(self, path: Path, settings: dict[str, str]) -> None:
        self.path = path
        self.nodes = path / "nodes"
        self.settings = settings
        self.format = FORMAT
        self.seed: int | None = None
        self.encoder: Encoder | None = None
        self.plans: tuple[FoldPlan, ...] = ()
        self.trials: list[Trial] = []
        self.kept: list[Trial] | None = None
        self.choices: dict[int, TrialReason] = {}
        self.related: dict[str, Any] | None = None
        self._sample: np.ndarray | None = None
        self._digest = ""
        self._digest_of_cells: str | None = None
        if (path / _HEADER).exists():
            try:
                self._read_header()
                self._read_journal()
            except PiperError:
                raise
            except (*DAMAGE, OSError, zipfile.BadZipFile, zlib.error) as error:
                raise self.damage() from error

    @classmethod
    @contextmanager
    def opened(cls, given: Any, settings: dict[str, str]) -> Iterator["RunFolder"]:
        """Lock the folder for the block. The system releases the lock when the process ends, however it ends."""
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
            make_private(path, path / "nodes")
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
    def is_in_time(self) -> bool:
        return any(plan.in_time for plan in self.plans)

    def earlier_related(self, digest: str) -> dict[str, Any] | None:
        """Return `related`, or None if the run has yet to begin. Other tables or links than it had are an error."""
        if self.encoder is not None and (self.related or {}).get("digest") != digest:
            raise PiperError(
                f"The run in {self.path} has other related tables or links. Give the same, or choose another folder"
            )
        return self.related

    def earlier_table(self, inputs: Inputs, as_given: Inputs, holdout: float, holdout_seed: int) -> Table | None:
        """Return the table of the earlier calls, or None if the run has to begin on a new one.

        Inputs that hold other data are an error. `as_given` are the inputs before any row was left out or held out.
        """
        if self.encoder is None:
            return None
        table = self.table_from(inputs)
        is_same = table is not None and self.holds(table)
        if not is_same and not migration.was_split_otherwise(self, as_given, table, holdout, holdout_seed):
            raise PiperError(f"The run in {self.path} is of other data. Give the same rows, or choose another folder")
        if flaw := migration.flaw_in_validation(self, inputs, table):
            self.outdate(flaw)
            return None
        return table

    def table_from(self, inputs: Inputs) -> Table | None:
        """Prepare the folder's rows and columns of the inputs. Return None if the inputs do not have them."""
        try:
            return inputs.prepared(self._sample, self.encoder)
        except (IndexError, PiperError):
            return None

    def holds(self, table: Table) -> bool:
        return _digest_of(table) == self._digest and self._digest_of_cells in (None, table.digest_of_cells)

    def fold_plans(self, table: Table, seed: int, plan: Callable[[], tuple[FoldPlan, ...]]) -> tuple[FoldPlan, ...]:
        """Make the folder ready for trials on the table, and return the folds, which an earlier call may have fixed."""
        try:
            if not self.plans:
                self.plans = plan()
                self._write_header(table, seed)
            elif self.format < FORMAT:
                migration.drop_unusable_work(self)
                self._write_header(table, seed)
            self.nodes.mkdir(exist_ok=True)
        except OSError as error:
            raise Halted.by_disk(self.path, error) from error
        return self.plans

    def outdate(self, reason: str) -> None:
        """Mark every trial as outdated, and forget the folds and the nodes."""
        self.outdate_some(self.trials, reason)
        self.plans = ()
        self.delete_nodes()

    def outdate_some(self, trials: Sequence[Trial], reason: str) -> None:
        self._append({"outdated": [trial.number for trial in trials], "reason": reason})
        self._read_journal()

    def delete_nodes(self) -> None:
        shutil.rmtree(self.nodes, ignore_errors=True)

    def add(self, trial: Trial) -> None:
        """Append a trial, unless it is an earlier one that was fitted again with the same result."""
        identity = trial.number, trial.pipeline, trial.loss
        if all((each.number, each.pipeline, each.loss) != identity for each in self.trials):
            self._append({"trial": trial.as_data()})

    def explain(self, choice: TrialReason) -> None:
        self._append({"choice": vars(choice)})

    def keep(self, trials: Sequence[Trial]) -> None:
        self._append({"kept": [trial.number for trial in trials]})

    def damage(self) -> PiperError:
        return PiperError(f"{self.path} is not a run of PIPER's, or is damaged. Choose another folder")

    def _write_header(self, table: Table, seed: int) -> None:
        # The folds get a new name, so that the ones which the old header names stay whole until it is replaced.
        folds = self.path / _FOLDS.replace("*", f"-{uuid.uuid4().hex[:8]}")
        header = {
            "kind": _KIND,
            "format": FORMAT,
            "scikit-learn": version("scikit-learn"),
            "seed": seed,
            "settings": self.settings,
            "data": _digest_of(table),
            "encoder": asdict(table.encoder),
            "cells": table.digest_of_cells,
            "related": self.related,
            "folds": folds.name,
            "layouts": write_folds(folds, self.plans, table.sample),
        }
        write_json(self.path / _HEADER, header)
        self.format = FORMAT
        for unused in set(self.path.glob(_FOLDS)) - {folds}:
            unused.unlink()

    def _read_header(self) -> None:
        header = read_json(self.path / _HEADER)
        if header["kind"] != _KIND:
            raise ValueError("another kind of folder")
        if header["format"] > FORMAT:
            raise PiperError(f"{self.path} has format {header['format']}, and this PIPER reads up to {FORMAT}")
        header = migration.present_header(header)
        self._require_same_settings(header)
        self.format = header["format"]
        self.seed = int(header["seed"])
        self.encoder = Encoder.from_data(header["encoder"])
        self.plans, self._sample = read_folds(self.path / Path(header["folds"]).name, header["layouts"])
        self._digest = header["data"]
        self._digest_of_cells = header["cells"]
        self.related = header.get("related")

    def _require_same_settings(self, header: dict[str, Any]) -> None:
        needed = header["scikit-learn"]
        if needed.split(".")[:2] != version("scikit-learn").split(".")[:2]:
            raise PiperError(
                f"The run in {self.path} needs scikit-learn=={needed}. Install it, or choose another folder"
            )
        for name, first in header["settings"].items():
            if (now := self.settings.get(name)) != first:
                raise PiperError(f"The run in {self.path} has {name}={first}, and not {now}. Choose another folder")

    def _read_journal(self) -> None:
        path = self.path / _JOURNAL
        trials: dict[int, Trial] = {}
        kept: set[int] | None = None
        for line in path.read_bytes().splitlines() if path.exists() else []:
            try:
                entry = json.loads(line)
            except ValueError:
                continue  # A kill or a full disk cut this line short.
            if "kept" in entry:
                kept = set(entry["kept"])
            elif "choice" in entry:
                self.choices[entry["choice"]["trial"]] = TrialReason(**entry["choice"])
            elif "outdated" in entry:
                for number in trials.keys() & entry["outdated"]:
                    trials[number] = trials[number].outdated(entry["reason"])
            else:
                trial = migration.present_trial(entry["trial"])
                trials[trial.number] = trial
                # A call may have ended before it could say whether to keep its last trials.
                if kept is not None:
                    kept.add(trial.number)
        self.trials = list(trials.values())
        if kept is not None:
            self.kept = [trial for trial in self.trials if trial.number in kept and trial.succeeded]

    def _append(self, entry: dict[str, Any]) -> None:
        try:
            with (self.path / _JOURNAL).open("a", encoding="utf-8") as file:
                # Starting with the line break keeps an entry apart from one that was cut short.
                file.write("\n" + json.dumps(entry, separators=(",", ":"), default=np.generic.item))
        except OSError as error:
            raise Halted.by_disk(self.path, error) from error


def _digest_of(table: Table) -> str:
    named = hashlib.sha256(repr((table.columns, table.available, table.problem.signature)).encode())
    named.update(np.ascontiguousarray(() if table.groups is None else table.groups, "<i8").tobytes())
    return table.digest + named.hexdigest()[:32]
