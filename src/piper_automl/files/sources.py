"""Reading a table from a file, from OpenML or from scikit-learn."""

import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

from piper_automl.errors import PiperError, quoted, require_one_of, suggestion
from piper_automl.files.table_files import Content, FileOptions, read_file, read_parts
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.frames import as_frame, same_name
from piper_automl.utils.atomic_writes import naming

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
        """The features, and the target as it was read."""
        target = self.target if target is None else target
        if target is None:
            raise PiperError(f"Name the target column of {self.name}. Its columns are {quoted(self.frame.columns)}")
        target = self.column(target)
        return self.frame.drop(columns=target), self.frame[target]

    def column(self, name: str) -> str:
        """The column that the user means."""
        columns = list(self.frame.columns)
        if found := name if name in columns else same_name(name, columns):
            return found
        hint = suggestion(name, columns) or f" Its columns are {quoted(columns)}"
        raise PiperError(f"{self.name} has no column {name!r}.{hint}")

    def columns(self, given: Sequence[str]) -> list[str]:
        """Each of `given` is a name, or names with commas between."""
        names = (part for each in given for part in ([each] if each in self.frame.columns else each.split(",")))
        return list(dict.fromkeys(map(self.column, names)))


def read_source(address: str, timeout: float = 60, attempts: int = 3, options: FileOptions | None = None) -> Source:
    """Read `openml:31`, `sklearn:digits` or a file. The timeout and the attempts apply to downloads."""
    scheme, _, identifier = address.partition(":")
    if scheme == "sklearn":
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
    """Gives a way to read the rows in parts, as often as needed. For that, what a pipe holds is kept on disk."""
    path = Path(address)
    if address.partition(":")[0] in ("sklearn", "openml"):
        whole = read_source(address, options=options)
        yield lambda: iter([whole])
        return
    with ExitStack() as opened:
        kept = path
        if path.exists() and not (path.is_file() or path.is_dir()):
            kept = Path(opened.enter_context(tempfile.TemporaryDirectory()), path.name)
            with path.open("rb") as pipe, naming(kept), kept.open("wb") as file:
                shutil.copyfileobj(pipe, file)
        yield lambda: (_source_of(path, content) for content in read_parts(kept, options, path))


def _source_of(path: Path, content: Content) -> Source:
    return Source(path.name, as_frame(content.frame), conventions=content.conventions, weights=content.weights)
