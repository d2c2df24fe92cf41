"""The features of a table. Sizes come from all of it, and pymfe's measures from a sample that bounds their cost."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from piper_automl.errors import PiperError, quoted, require_integer
from piper_automl.tables.features import Kind
from piper_automl.utils.quiet import quietly
from piper_automl.validation.samples import stratified_sample
from piper_automl.validation.table import Table

# The version of how the values are computed. A surrogate records it, so that it never reads values of another meaning.
VERSION = 1

SIZES = ("rows", "columns", "classes", "columns_per_row", "gap_share", "category_share")
# pymfe's default of ten folds would take three times as long.
_LANDMARK_FOLDS = 3


@dataclass(frozen=True)
class MetaFeatures:
    """The settings by which tables are described. `measures` names pymfe's measures, by group.

    pymfe needs classes, so in regression it gets bins of the target.
    """

    version: int
    max_rows: int
    max_columns: int
    max_classes: int
    measures: dict[str, list[str]]

    def __post_init__(self) -> None:
        if self.version != VERSION:
            raise PiperError(f"The meta-features are of version {self.version}, and this PIPER computes {VERSION}")
        for name, least in {"max_rows": 20, "max_columns": 1, "max_classes": 2}.items():
            require_integer(f"meta_features.{name}", getattr(self, name), least)

    def check_measures(self) -> None:
        for group, names in self.measures.items():
            from pymfe.mfe import MFE

            known = MFE.valid_metafeatures(group) if group in MFE.valid_groups() else ()
            if unknown := [name for name in names if name not in known]:
                raise PiperError(f"pymfe has no measures {quoted(unknown)} in the group {group!r}")

    def describe(self, table: Table) -> dict[str, float]:
        """Compute the features. One that the table does not define, such as the correlation of a single column,
        is NaN.
        """
        rows, columns = table.codes.shape
        categories = np.mean([column.kind == Kind.CATEGORY for column in table.encoder.columns])
        sizes = rows, columns, table.strata.max() + 1, columns / rows, table.codes.missing_share, categories
        values: dict[str, float] = dict(zip(SIZES, map(float, sizes), strict=True))
        if self.measures:
            values |= self._measure(*self._sample(table))
        # Six digits are the same on every machine.
        return {name: float(f"{value:.6g}") if np.isfinite(value) else np.nan for name, value in values.items()}

    def _sample(self, table: Table) -> tuple[np.ndarray, np.ndarray]:
        """Draw the rows and columns for pymfe. Categories are numbered by frequency, and a missing value becomes its
        column's most frequent value.
        """
        largest = np.argsort(-np.bincount(table.strata), kind="stable")[: self.max_classes]
        rows = np.flatnonzero(np.isin(table.strata, largest))
        rows = rows[stratified_sample(table.strata[rows], self.max_rows, seed=0)]
        columns = []
        for place in np.random.default_rng(0).permutation(table.codes.shape[1]):
            column = table.codes.column(place, rows)
            values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
            if len(values) > 1:
                columns.append(np.nan_to_num(column, nan=values[counts.argmax()]))
            if len(columns) == self.max_columns:
                break
        return np.column_stack(columns or [np.zeros(len(rows))]), table.strata[rows]

    def _measure(self, features: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        wanted = [name for names in self.measures.values() for name in names]
        try:
            return self._extract(wanted, features, labels)
        except IndexError:  # What discriminant analysis raises on a fold in which nothing varies within a class.
            others = [name for name in wanted if name != "linear_discr"]
            return self._extract(others, features, labels) | {"linear_discr.mean": np.nan}

    def _extract(self, wanted: list[str], features: np.ndarray, labels: np.ndarray) -> dict[str, float]:
        from pymfe.mfe import MFE  # Slow to import, and a fit with a fixed structure never needs it.

        with _global_generator_kept(), threadpool_limits(1), quietly():
            # Without shuffling, the landmarks would measure how the file happens to be sorted.
            folds = {"num_cv_folds": _LANDMARK_FOLDS, "shuffle_cv_folds": True}
            extractor = MFE(list(self.measures), wanted, ("mean",), random_state=0, **folds)
            extractor.fit(features, labels, cat_cols=[], precomp_groups=None, suppress_warnings=True)
            names, values = extractor.extract(suppress_warnings=True)
        return dict(zip(names, values, strict=True))


@contextmanager
def _global_generator_kept() -> Iterator[None]:
    """pymfe reseeds numpy's global generator, which belongs to the user."""
    state = np.random.get_state()
    try:
        yield
    finally:
        np.random.set_state(state)
