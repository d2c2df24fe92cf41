"""The paper's tables: the manifest that pins them, the cache that holds them, and the rows in use."""

import hashlib
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from piper_automl.errors import PiperError
from piper_automl.files.sources import read_source
from piper_automl.files.table_files import FileOptions
from piper_automl.problems.classification import Classification
from piper_automl.problems.labels import labels_from_file
from piper_automl.stages.project import MANIFEST, TABLES, Params, fingerprint, say
from piper_automl.tables import cells
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Features, Kind
from piper_automl.tables.kind_detection import ROW_NUMBER
from piper_automl.utils.atomic_writes import read_json, replacing
from piper_automl.validation.inputs import Inputs
from piper_automl.validation.samples import stratified_sample
from piper_automl.validation.table import Table


@dataclass(frozen=True)
class Dataset:
    """An entry of the manifest."""

    name: str
    source: str
    target: str
    target_was_named: bool
    version: int | None
    rows: int
    features: int
    classes: int
    sha256: str

    @property
    def cached(self) -> Path:
        return TABLES / f"{self.sha256}.parquet"


@dataclass(frozen=True)
class Split:
    """The rows to optimize on, and the test rows, which are encoded in the same way."""

    table: Table
    test_features: Features
    test_labels: np.ndarray


def read_manifest() -> list[Dataset]:
    return [Dataset(**entry) for entry in read_json(MANIFEST)["datasets"]]


def fetch(source: str, target: str | None, params: Params) -> Dataset:
    """Read a table from its source, check it and put it in the cache."""
    named = [target] if target else []
    read = read_source(source, **params["download"], options=FileOptions(needed=named, as_written=named))
    X, column = read.split(target)
    y = labels_from_file(column, joins_spellings=False)
    if unlabelled := int(y.isna().sum()):
        say(f"{read.name}: leaving out {unlabelled} rows without a label")
    X, y = X[y.notna()], y.dropna()
    try:
        classes = table_to_measure(X, y).problem.outputs
    except PiperError as error:
        raise PiperError(f"{source}: {error}") from error
    frame = X.assign(**{str(y.name): y})
    name = re.sub(r"[^\w.-]+", "_", read.name if read.target else Path(read.name).stem)
    dataset = Dataset(
        name, source, str(y.name), target is not None, read.version, len(X), X.shape[1], classes, _content_hash(frame)
    )
    # Parquet keeps a column categorical only if its categories are text.
    categorical = {
        column: frame[column].astype("string").astype("category") for column in frame.select_dtypes("category")
    }
    mixed = {name: column.astype("string") for name, column in frame.items() if "mixed" in infer_dtype(column)}
    TABLES.mkdir(parents=True, exist_ok=True)
    with replacing(dataset.cached) as partial:
        frame.assign(**categorical, **mixed).to_parquet(partial, index=False)
    return dataset


def load_rows(dataset: Dataset, params: Params) -> tuple[pd.DataFrame, np.ndarray]:
    if not dataset.cached.exists() and fetch(dataset.source, dataset.target, params).sha256 != dataset.sha256:
        raise PiperError(
            f"{dataset.source} no longer has the content that the manifest records, so its results do not describe it. "
            "`make relabel` downloads and recomputes everything"
        )
    frame = pd.read_parquet(dataset.cached)
    labels = pd.factorize(frame.pop(dataset.target).astype(str), sort=True)[0]
    return _as_measured(frame), labels


def _as_measured(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the table as the stored results saw it: each spelling is a category, and "NA" is always a missing
    value.
    """
    encoder = Encoder.learn(frame)
    categories = [column.name for column in encoder.columns if column.kind == Kind.CATEGORY]
    # A row number can be told only while the rows are all there.
    row_numbers = [name for name, reason in encoder.left_out.items() if reason == ROW_NUMBER]
    declared = {name: cells.as_text(frame[name]).astype("category") for name in categories}
    return frame.assign(**declared).drop(columns=row_numbers)


def load_split(dataset: Dataset, params: Params) -> Split:
    """Draw the same stratified rows on every call, so that all structures and the meta-features see one table."""
    frame, labels = load_rows(dataset, params)
    seed, settings = params["seed"], params["split"]
    rows = stratified_sample(labels, settings["max_rows"], seed)
    train = rows[stratified_sample(labels[rows], round(len(rows) * (1 - settings["test_share"])), seed + 1)]
    table, test = table_to_measure(frame.iloc[train], labels[train], as_in_paper=True), np.setdiff1d(rows, train)
    return Split(
        table, table.encoder.features_of(frame.iloc[test]), np.searchsorted(table.problem.signature, labels[test])
    )


def split_fingerprint(dataset: Dataset, params: Params) -> str:
    return fingerprint(dataset.sha256, params["seed"], params["split"])


def _content_hash(frame: pd.DataFrame) -> str:
    """A hash of the values, which does not depend on the dtypes that one reader or another gives them."""
    digest = hashlib.sha256()
    for _, column in frame.items():
        numbers, unreadable = cells.as_numbers(column)
        values = cells.as_text(column).fillna("") if unreadable.any() else map(repr, numbers.tolist())
        digest.update("\0".join(values).encode() + b"\n")
    return digest.hexdigest()


def table_to_measure(X: Any, y: Any, sample_weight: Any = None, groups: Any = None, as_in_paper: bool = False) -> Table:
    """Prepare a table as the committed results were measured: every row in the given order, with no regard to
    duplicates.
    """
    inputs = Inputs(X, y, Classification.learn, sample_weight, groups)
    return replace(inputs.prepared(None, Encoder.learn(inputs.frame, as_in_paper)), originals=None)
