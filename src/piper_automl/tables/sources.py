"""Reading a table from a file, from OpenML or from scikit-learn."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd
from sklearn import datasets

from piper_automl.errors import PiperError, quoted, require_one_of, suggestion
from piper_automl.tables import cells
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.files import FileOptions, read_file
from piper_automl.tables.frames import as_frame, same_name
from piper_automl.tables.kinds import are_dates
from piper_automl.tables.labels import labels_from_file
from piper_automl.tables.spelling import Ambiguous, Respelling

BUNDLED = ("breast_cancer", "digits", "iris", "wine")


@dataclass(frozen=True)
class Source:
    """A table as it was read, with the target among its columns. A file names no target of its own."""

    name: str
    frame: pd.DataFrame
    target: str | None = None
    version: int | None = None
    conventions: Conventions = field(default_factory=Conventions)

    def split(self, target: str | None) -> tuple[pd.DataFrame, pd.Series]:
        """The features and the labels. A missing label stays a gap."""
        target = self.target if target is None else target
        if target is None:
            raise PiperError(f"Name the target column of {self.name}. Its columns are {quoted(self.frame.columns)}")
        target = self.column(target)
        return self.frame.drop(columns=target), labels_from_file(self.frame[target])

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

    def respelt(self, decimal_comma: bool | None, day_first: bool | None) -> "Source":
        """With numbers and dates rewritten as the user says that they are meant."""
        if decimal_comma is None and day_first is None:
            return self
        frame, respelling = self.frame.copy(), Respelling(self.frame, decimal_comma, day_first)
        for name in frame.columns:
            with suppress(Ambiguous):  # The encoder tells of it, if the column is in use.
                numbers = respelling.numbers(frame[name])[0]
                if cells.as_numbers(numbers)[1].mean() < 0.5:
                    frame[name] = numbers
                elif are_dates(dates := respelling.dates(frame[name])[0]):
                    frame[name] = dates
        return replace(self, frame=frame, conventions=Conventions(decimal_comma, day_first))


def read_source(address: str, timeout: float = 60, attempts: int = 3, options: FileOptions | None = None) -> Source:
    """Read `openml:31`, `sklearn:digits` or a file. The timeout and the attempts apply to downloads."""
    scheme, _, identifier = address.partition(":")
    if scheme == "sklearn":
        require_one_of("The name after 'sklearn:'", identifier, BUNDLED)
        return Source(identifier, getattr(datasets, f"load_{identifier}")(as_frame=True).frame, "target")
    if scheme == "openml":
        if not identifier.isdecimal():
            raise PiperError(f"An OpenML dataset is named by its id, as in openml:31; got {address!r}")
        from piper_automl.tables.openml import download

        name, frame, target, version = download(int(identifier), timeout, attempts)
        return Source(name, as_frame(frame), target, version)
    return Source(Path(address).name, as_frame(read_file(Path(address), options or FileOptions())))
