"""The record's tables, which are read as `piper fit` reads them, and the rows of each that are in use."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, quoted, require_one_of
from piper_automl.files.sources import read_source
from piper_automl.files.table_files import FileOptions
from piper_automl.problems.by_name import PROBLEMS
from piper_automl.problems.classification import Classification
from piper_automl.problems.problem import ProblemReader
from piper_automl.problems.regression_scores import regression_for
from piper_automl.problems.targets import target_to_fit
from piper_automl.stages.project import Params, file_hash, fingerprint
from piper_automl.tables.provenance import Provenance
from piper_automl.tables.value_reader import ValueReader
from piper_automl.validation.folds import FoldPlan, one_holdout, plan_folds
from piper_automl.validation.inputs import Inputs
from piper_automl.validation.table import Table

SCORING = {"classification": "neg_log_loss", "regression": "neg_root_mean_squared_error"}
_READERS: dict[str, ProblemReader] = {
    "classification": Classification.learn,
    "regression": partial(regression_for, scoring="r2"),
}
# The paper's labels hold out the same share.
_TEST_SHARE = 0.3
# As in a fit that is short of time: five folds, three from so many rows on, and then one split that
# validates on a quarter.
_ROWS_FOR_THREE_FOLDS = 1000
_ROWS_FOR_ONE_SPLIT = 5000
_PARTS_OF_ONE_SPLIT = 4


@dataclass(frozen=True)
class ListedTable:
    """An entry of `record.datasets`. With no `problem`, the target tells which it is."""

    source: str
    name: str
    target: str | None = None
    problem: str | None = None

    @classmethod
    def of(cls, entry: Any) -> "ListedTable":
        entry = f"openml:{entry}" if isinstance(entry, int) else entry
        given = {"source": entry} if isinstance(entry, str) else entry
        if not isinstance(given, dict) or not {"source"} <= given.keys() <= {"source", "name", "target", "problem"}:
            raise PiperError(
                "A dataset is openml:ID, sklearn:NAME or {source: FILE, target: COLUMN}, which in record.datasets may "
                f"also have a problem and a name; got {entry}"
            )
        given = {key: str(value) for key, value in given.items()}
        if "problem" in given:
            require_one_of(f"The problem of {given['source']}", given["problem"], PROBLEMS)
        name = given.get("name") or Path(given["source"].removeprefix("sklearn:")).stem
        return cls(**given | {"name": re.sub(r"[^\w.-]+", "_", name)})

    def file(self, params: Params) -> Path | None:
        return None if self.source.startswith(("openml:", "sklearn:")) else Path(params["folder"], self.source)

    def content(self, params: Params) -> str | None:
        """Return what changes when the table does, or None if its file is not here. An OpenML id names one version."""
        path = self.file(params)
        return self.source if path is None else file_hash(path) if path.is_file() else None


@dataclass(frozen=True)
class SplitTable:
    """The table to train and validate on, and test rows that share no copy with it."""

    table: Table
    X_test: pd.DataFrame
    test_target: np.ndarray

    @classmethod
    def of(cls, listed: ListedTable, params: Params) -> "SplitTable":
        return cls.among(inputs_of(listed, params), listed.source, params["record"]["measure"], params["seed"])

    @classmethod
    def among(cls, inputs: Inputs, source: str, settings: Params, seed: int) -> "SplitTable":
        """Split the inputs. `settings` has `max_rows` and `max_test_rows`."""
        try:
            inputs.hold_out(min(_TEST_SHARE, settings["max_test_rows"] / len(inputs.truth)), seed)
            table = inputs.prepared(inputs.sample(settings["max_rows"], seed))
        except PiperError as error:
            raise PiperError(f"{source}: {error}") from error
        return cls(table, inputs.frame.iloc[inputs.held], table.problem.target_of(inputs.truth[inputs.held]))

    def fold_plans(self, seed: int) -> tuple[FoldPlan, ...]:
        if len(self.table) >= _ROWS_FOR_ONE_SPLIT:
            return (one_holdout(self.table, _PARTS_OF_ONE_SPLIT, seed),)
        return plan_folds(self.table, 3 if len(self.table) >= _ROWS_FOR_THREE_FOLDS else 5, seed)

    def split_digest(self, seed: int) -> str:
        """Hash which rows are in use, in which order, and in which folds. Predictions line up only if it is equal."""
        folds = [plan.keys for plan in self.fold_plans(seed)]
        return fingerprint(self.X_test.index.tolist(), self.table.positions.tolist(), folds)


def checked_tables(entries: Iterable[Any], section: str) -> list[ListedTable]:
    everything = list(map(ListedTable.of, entries))
    from_openml = [each for each in everything if each.source.startswith("openml:")]
    if unnamed := [each.source for each in from_openml if each.name == each.source.replace(":", "_")]:
        # Under another name than its earlier results have, a table would be learned from while it is left out.
        raise PiperError(
            f"In {section}, give {quoted(unnamed)} their names, as in {{source: 'openml:2', name: anneal}}"
        )
    if repeated := [name for name, count in Counter(each.name.casefold() for each in everything).items() if count > 1]:
        raise PiperError(f"Two entries of {section} are called {quoted(repeated)}. Give one a `name`")
    return everything


def inputs_of(listed: ListedTable, params: Params) -> Inputs:
    named = [listed.target] if listed.target else []
    options = FileOptions(needed=named, as_written=named)
    source = read_source(str(listed.file(params) or listed.source), **params["download"], options=options)
    X, column = source.split(listed.target)
    try:
        y = target_to_fit(column, ValueReader(source.frame, source.conventions), listed.problem, X)
        is_known = y.values.notna()
        provenance = Provenance(source.conventions)
        return Inputs(X[is_known], y.values[is_known], _READERS[y.problem], provenance=provenance)
    except PiperError as error:
        raise PiperError(f"{listed.source}: {error}") from error
