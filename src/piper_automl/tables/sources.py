"""Reading a table from a file, from OpenML or from scikit-learn."""

import zipfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
from sklearn import datasets

from piper_automl.errors import PiperError, quoted, require_one_of, suggestion
from piper_automl.tables.frames import as_frame
from piper_automl.tables.labels import labels_from_file

BUNDLED = ("breast_cancer", "digits", "iris", "wine")


@dataclass(frozen=True)
class Source:
    """A table as it was read, with the target among its columns. A file names no target of its own."""

    name: str
    frame: pd.DataFrame
    target: str | None = None
    version: int | None = None

    def split(self, target: str | None) -> tuple[pd.DataFrame, pd.Series]:
        """The features and the labels. A missing label stays a gap."""
        target = self.target if target is None else target
        columns = list(self.frame.columns)
        if target is None:
            raise PiperError(f"Name the target column of {self.name}. Its columns are {quoted(columns)}")
        if target not in columns:
            hint = suggestion(target, columns) or f" Its columns are {quoted(columns)}"
            raise PiperError(f"{self.name} has no column {target!r}.{hint}")
        return self.frame.drop(columns=target), labels_from_file(self.frame[target])


def read_source(address: str, timeout: float = 60, attempts: int = 3) -> Source:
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
    return Source(Path(address).name, as_frame(_read_file(Path(address))))


def _read_file(path: Path) -> pd.DataFrame:
    try:
        return _read_parquet(path) if path.suffix.lower() in (".parquet", ".pq") else _read_csv(path)
    except OSError as error:
        raise PiperError(f"Cannot read {path}: {error.strerror or error}") from error
    except PiperError:
        raise
    except UnicodeDecodeError as error:
        raise PiperError(f"{path} is not UTF-8 text. PIPER reads CSV in UTF-8, and Parquet") from error
    except (ValueError, EOFError, zipfile.BadZipFile, pa.ArrowException) as error:
        raise PiperError(f"Cannot read {path} as a table: {str(error).strip()}") from error


def _read_parquet(path: Path) -> pd.DataFrame:
    """An index with a name is a column, as it would be in a CSV file."""
    frame = pd.read_parquet(path)
    return frame.reset_index([name for name in frame.index.names if name is not None and name not in frame.columns])


def _read_csv(path: Path) -> pd.DataFrame:
    # Cells stay text, so that labels keep their spelling and the encoder alone decides what is a number. The header
    # is read as a row, since pandas would rename duplicates.
    read = partial(pd.read_csv, path, header=None, dtype="string", na_filter=False, encoding="utf-8-sig")
    rows = read()
    if rows.shape[1] == 1:  # With one column, a blank line is a row with a gap.
        rows = read(skip_blank_lines=False)
    names = [name.strip() or f"Unnamed: {place}" for place, name in enumerate(rows.iloc[0])]
    if len(names) == 1 and (separators := [separator for separator in ";\t|" if separator in names[0]]):
        raise PiperError(f"{path} seems to be separated by {separators[0]!r}. Save it with commas between the columns")
    return rows.iloc[1:].set_axis(names, axis="columns")
