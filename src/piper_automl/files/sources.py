"""A table from a file, from OpenML or from scikit-learn."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, quoted, require_one_of, suggestion
from piper_automl.files.table_files import FileContent, FileOptions, read_file, read_parts, rereadable
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.frames import as_frame, same_name

BUNDLED = ("breast_cancer", "diabetes", "digits", "iris", "wine")


@dataclass(frozen=True)
class Source:
    """A table as it was read, with the target among its columns. A file names no target, and only ARFF has weights."""

    name: str
    frame: pd.DataFrame
    target: str | None = None
    version: int | None = None
    conventions: Conventions = field(default_factory=Conventions)
    weights: np.ndarray | None = None

    def split(self, target: str | None) -> tuple[pd.DataFrame, pd.Series]:
        """Return the features, and the target as it was read."""
        target = self.target if target is None else target
        if target is None:
            raise PiperError(f"Name the target column of {self.name}. Its columns are {quoted(self.frame.columns)}")
        target = self.column(target)
        return self.frame.drop(columns=target), self.frame[target]

    def column(self, name: str) -> str:
        """Return the name of the column that the user means."""
        columns = list(self.frame.columns)
        found = name if name in columns else same_name(name, columns)
        if found:
            return found
        hint = suggestion(name, columns) or f" Its columns are {quoted(columns)}"
        raise PiperError(f"{self.name} has no column {name!r}.{hint}")

    def columns(self, given: Sequence[str]) -> list[str]:
        """Return the columns that the user means. Each of `given` is a name, or names with commas between them."""
        names = (part for each in given for part in ([each] if each in self.frame.columns else each.split(",")))
        return list(dict.fromkeys(map(self.column, names)))


def read_source(address: str, timeout: float = 60, attempts: int = 3, options: FileOptions | None = None) -> Source:
    """Read `openml:31`, `sklearn:digits` or a file. The timeout and the attempts apply to downloads."""
    scheme, _, identifier = address.partition(":")
    if scheme == "sklearn":
        from sklearn import datasets

        require_one_of("The name after 'sklearn:'", identifier, BUNDLED)
        return Source(identifier, getattr(datasets, f"load_{identifier}")(as_frame=True).frame, "target")
    if scheme == "openml":
        if not identifier.isdecimal():
            raise PiperError(f"An OpenML dataset is named by its id, as in openml:31; got {address!r}")
        from piper_automl.files.openml import download

        name, frame, target, version = download(int(identifier), timeout, attempts)
        return Source(name, as_frame(frame), target, version)
    return _source_of(Path(address), read_file(Path(address), options or FileOptions()))


@contextmanager
def source_in_parts(address: str, options: FileOptions) -> Iterator[Callable[[], Iterator[Source]]]:
    """Yield a function that reads the rows in parts, and that may be called as often as needed."""
    if address.partition(":")[0] in ("sklearn", "openml"):
        whole = read_source(address, options=options)
        yield lambda: iter([whole])
        return
    path = Path(address)
    with rereadable(path) as copy:
        yield lambda: (_source_of(path, content) for content in read_parts(copy, options, path))


def _source_of(path: Path, content: FileContent) -> Source:
    return Source(path.name, as_frame(content.frame), conventions=content.conventions, weights=content.weights)
