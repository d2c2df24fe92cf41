"""The tasks in a folder of databases, and the files of results.

The folder has a subfolder for each database. That holds each table as NAME.parquet, each task as task_NAME.parquet, and
a tasks.json with the keys "tables", "tasks" and "times", of which the last names the time column of each log. A task's
rows have keys, perhaps a time `at`, and the columns `target` and `is_test`. Tables are linked by columns of one name.
"""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

RESULTS = Path(__file__).parent.parent / "results" / "related"


@dataclass(frozen=True)
class Task:
    database: str
    name: str
    X: pd.DataFrame
    y: pd.Series
    is_test: pd.Series
    tables: dict[str, pd.DataFrame]
    times: dict[str, str]

    @classmethod
    def read(cls, folder: Path, database: str, name: str) -> "Task":
        about = json.loads((folder / database / "tasks.json").read_text())
        tables = {table: pd.read_parquet(folder / database / f"{table}.parquet") for table in about["tables"]}
        X = pd.read_parquet(folder / database / f"task_{name}.parquet")
        y, is_test = X.pop("target"), X.pop("is_test")
        return cls(database, name, X, y, is_test, tables, about["times"])

    @property
    def has_two_classes(self) -> bool:
        return self.y.nunique() == 2

    def loss(self, predictions: np.ndarray) -> float:
        """1 - AUC for two classes, and otherwise the root mean squared error, on the test rows."""
        truth = self.y[self.is_test]
        if self.has_two_classes:
            return 1 - roc_auc_score(truth, predictions)
        return float(np.sqrt(np.mean((truth - predictions) ** 2)))


def tasks_left(folder: Path, results: Path, wanted: list[str]) -> list[tuple[str, str]]:
    """Return the database and the name of each wanted task that has no result yet. No names mean all."""
    done = set(pd.read_csv(results)["task"]) if results.exists() else set()
    return [
        (path.parent.name, name)
        for path in sorted(folder.glob("*/tasks.json"))
        for name in json.loads(path.read_text())["tasks"]
        if name not in done and (not wanted or name in wanted)
    ]


def append(results: Path, row: dict) -> None:
    results.parent.mkdir(parents=True, exist_ok=True)
    pd.DataFrame([row]).to_csv(results, mode="a", header=not results.exists(), index=False, float_format="%.5g")
    print(row, flush=True)
