"""When a model was fitted, with which software, and on which data."""

import platform
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from piper_automl.problems.problem import Problem
from piper_automl.tables.encoder import Encoder
from piper_automl.validation.inputs import Inputs
from piper_automl.validation.table import Table

_DISTRIBUTIONS = ("piper-automl", "scikit-learn", "lightgbm", "numpy", "scipy", "pandas")


@dataclass(frozen=True)
class FitRecord:
    """A refit makes a new record, and a compact copy keeps its original's.

    `fitted_at` is in ISO 8601. `period` describes the span of the training rows by the column `period_column`. A file
    of format 5 or earlier has only the versions that it was saved with.
    """

    versions: dict[str, str]
    fitted_at: str | None = None
    data_hash: str | None = None
    period: str | None = None
    period_column: str | None = None

    @classmethod
    def of(cls, inputs: Inputs, table: Table, row_hashes: np.ndarray) -> "FitRecord":
        rows = table.positions if table.weights is None else table.positions[table.weights > 0]
        period = column = None
        if timeline := inputs.timeline:
            period, column = timeline.period(rows), timeline.column
        elif dates := inputs.unordered_timeline:
            # The first and the last of such dates may each be one person's, so only their months are kept.
            ends = dates.times[rows].min(), dates.times[rows].max()
            period = " to ".join(str(np.datetime64(int(end), "s").astype("M8[M]")) for end in ends)
            column = dates.column
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return cls(_versions(), now, hash_of_data(table.encoder, table.problem, row_hashes), period, column)


def hash_of_data(encoder: Encoder, problem: Problem, row_hashes: np.ndarray) -> str:
    """Return the SHA-256 of some rows, given by their hashes. Their order does not matter.

    The hash of a row has only the number of each category and label, so their names are added.
    """
    names = [(column.name, list(column.levels)) for column in encoder.columns]
    labels = [str(label) for label in problem.signature] if problem.has_discrete_target else []
    digest = sha256(ascii([names, labels]).encode())
    digest.update(np.sort(row_hashes).astype("<u8").tobytes())
    return digest.hexdigest()


@cache
def _versions() -> dict[str, str]:
    found = {}
    for name in _DISTRIBUTIONS:
        with suppress(PackageNotFoundError):  # A logged model carries PIPER's source, which is not installed.
            found[name] = version(name)
    return found | {"python": platform.python_version()}
