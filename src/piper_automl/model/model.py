"""A fitted model, and how it predicts a user's table."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.processes.workers import worker_count
from piper_automl.errors import PiperError
from piper_automl.model.batch import Batch
from piper_automl.model.info import ModelInfo
from piper_automl.model.last_values import LastValues
from piper_automl.model.repeats import RepeatMemory
from piper_automl.model.row_hashes import RowHashes, hash_features
from piper_automl.problems.by_name import scorer_for
from piper_automl.problems.prediction_intervals import codes_by_column, required
from piper_automl.problems.scorer import Scorer
from piper_automl.tables.conventions import Conventions
from piper_automl.tables.features import Features, Kind
from piper_automl.tables.frames import as_frame, has_names
from piper_automl.tables.sparse import by_rows, dense_batches

# A batch bounds the memory that predicting takes. With fewer rows, the cost of each call would dominate.
_CELLS_IN_A_BATCH = 1_500_000
_FEWEST_ROWS_IN_A_BATCH = 500


@dataclass(frozen=True)
class Model:
    """The plain data in `info`, the fitted `pipeline`, and what the model remembers of its training rows.

    `summary` says how each column was distributed at fit. `own_scorer` is the user's scorer, if it is available.
    A compact model has no `row_hashes`, `last_values` or `repeats`, and neither has one of format 5 or earlier.
    """

    info: ModelInfo
    pipeline: FittedPipeline
    summary: np.ndarray | None = None
    own_scorer: Any = None
    row_hashes: RowHashes | None = None
    last_values: LastValues | None = None
    repeats: RepeatMemory | None = None

    def with_info(self, **parts: Any) -> "Model":
        """Return the model with those parts of its `info` replaced."""
        return replace(self, info=replace(self.info, **parts))

    def with_conventions(self, conventions: Conventions) -> "Model":
        """Return the model, set to read numbers and dates as the user or the next table's file says."""
        return self.with_info(encoder=self.info.encoder.with_conventions(conventions))

    @property
    def scoring(self) -> Any:
        """The score as scikit-learn takes it: a name or a scorer."""
        return self.own_scorer or self.info.settings.scoring

    @property
    def scorer(self) -> Scorer:
        return scorer_for(self.info.problem, self.scoring)

    @property
    def focus(self) -> int | None:
        """The column of the predictions to explain and to rank rows by. None means each row's predicted class."""
        return self.scorer.focus if self.info.decision.threshold is None else self.info.decision.positive

    def focus_for(self, label: Any, argument: str) -> int | None:
        """Return the column of a class that the user named in that `argument`, or else the model's own `focus`."""
        return self.focus if label is None else self.info.problem.position_of(label, argument)

    def focus_to_rank_by(self, label: Any, argument: str) -> int:
        focus = self.focus_for(label, argument)
        if focus is None:
            raise PiperError(f"Among more than two classes, name the one to rank the rows by with {argument}")
        return focus

    def focus_of_rows(self, predictions: np.ndarray, focus: int | None) -> np.ndarray:
        return self.info.decision(predictions) if focus is None else np.full(len(predictions), focus)

    def outcomes(self, features: Features, threads: int) -> np.ndarray:
        return self.info.problem.outcomes(self.pipeline.predict(features, threads))

    def intervals(self, batch: Batch, predictions: np.ndarray, coverage: float) -> np.ndarray:
        errors = required(self.info.intervals, self.info.problem).errors
        return self.quantiles(batch, predictions, errors.levels_of_interval(coverage))

    def quantiles(self, batch: Batch, predictions: np.ndarray, quantiles: Any) -> np.ndarray:
        info = self.info
        intervals = required(info.intervals, info.problem)
        levels = intervals.errors.checked_levels(quantiles)
        codes = codes_by_column(info.encoder, batch.codes)
        return intervals.quantiles(info.problem, info.encoder, codes, predictions, levels)

    def answers(self, predictions: np.ndarray) -> np.ndarray:
        return self.info.problem.answers(predictions, self.info.decision)

    def predictions(self, X: Any, n_jobs: int | None = -1) -> np.ndarray:
        return np.vstack([predictions for _, predictions in self.predicted_batches(X, n_jobs)])

    def predicted_batches(self, X: Any, n_jobs: int | None) -> Iterator[tuple[Batch, np.ndarray]]:
        for batch in self.batches(X):
            # Counting the cores takes longer than predicting one row.
            yield batch, self.predict_batch(batch, worker_count(n_jobs) if len(batch) > 1 else 1)

    def predict_batch(self, batch: Batch, threads: int) -> np.ndarray:
        """Return the pipeline's predictions, corrected by the memory for the rows that repeat a training row."""
        predictions = self.pipeline.predict(batch.features, threads)
        if self.repeats is None or not len(batch):
            return predictions
        return self.repeats.corrected(predictions, hash_features(self.info.encoder, batch.codes, batch.features))

    def batches(self, X: Any) -> Iterator[Batch]:
        encoder = self.info.encoder
        rows = max(_CELLS_IN_A_BATCH // (encoder.width + self.info.problem.outputs), _FEWEST_ROWS_IN_A_BATCH)
        for frame in self._with_known_names(X):
            for nth, codes in enumerate(encoder.batches_of_codes(frame, rows)):
                cells = frame if len(frame) <= rows else frame.iloc[nth * rows : (nth + 1) * rows]
                yield Batch.of(encoder, codes, cells)

    def _with_known_names(self, X: Any) -> Iterable[pd.DataFrame]:
        """Columns are matched by name if both tables have names, and otherwise by position."""
        if self.info.schema.has_names and type(X) is pd.DataFrame and len(X) == 1:
            return [X]  # The encoder checks its names, and a lone row needs no index.
        table = by_rows(X) if issparse(X) else as_frame(X)
        columns = self.info.schema.columns
        if self.info.schema.has_names and has_names(X):
            return [table]
        if table.shape[1] != len(columns):
            raise PiperError(
                f"X has {table.shape[1]} features, but PIPER is expecting {len(columns)} features as input"
            )
        names = [column.name for column in self.info.encoder.columns]
        has_entries = any(column.kind == Kind.ENTRIES for column in self.info.encoder.columns)
        if not issparse(table) and not has_entries:
            return [table.set_axis(columns, axis="columns")]
        return dense_batches(table if issparse(table) else csr_array(table), names, columns)
