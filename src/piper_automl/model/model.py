"""A fitted model, and all about it that is plain data."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.processes.workers import worker_count
from piper_automl.errors import PiperError
from piper_automl.insights.drift import Watch
from piper_automl.model.batch import Batch
from piper_automl.model.history import History
from piper_automl.model.last_values import LastValues
from piper_automl.model.lineage import Lineage
from piper_automl.model.row_hashes import RowHashes
from piper_automl.model.training_data import TrainingData
from piper_automl.problems.by_name import assessment_from, problem_from, scorer_for
from piper_automl.problems.decision import PLAIN_DECISION, Decision
from piper_automl.problems.prediction_intervals import Intervals, required
from piper_automl.problems.problem import Problem
from piper_automl.problems.scoring import Assessment, Scorer
from piper_automl.tables.conventions import Conventions, Spelling
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Features
from piper_automl.tables.frames import as_frame, has_names
from piper_automl.tables.sparse import by_rows, dense_batches

_CELLS_IN_A_BATCH, _FEWEST_ROWS_IN_A_BATCH = 1_500_000, 500


@dataclass(frozen=True)
class ModelInfo:
    """All of a model that can be read without its fitted objects. `columns` are those given at fit, in use or not.

    `holdout` is how the model did on rows that were kept from its fit, and `warnings` what that fit warned of. `time`
    is the column by which it was validated forwards. `row_keepers` are the operators that hold training rows, and
    `made_features` has the names of what each maker in use makes. `scored_decision` is the rule that its scores are of,
    if the user has set another since. `importance` was measured on `importance_rows` real rows, or on made-up ones.
    A model that was refitted or compacted has a `lineage`. `problem_was_named` if a flag of `piper fit` settled it.
    """

    parameters: dict[str, Any]
    target: str | None
    problem: Problem
    columns: list[str]
    columns_are_named: bool
    encoder: Encoder
    history: History
    holdout: Assessment | None = None
    decision: Decision = PLAIN_DECISION
    warnings: tuple[str, ...] = ()
    time: str | None = None
    row_keepers: tuple[str, ...] = ()
    made_features: dict[str, list[str]] = field(default_factory=dict)
    scorer_recipe: dict[str, Any] | None = None
    target_spelling: Spelling | None = None
    scored_decision: Decision | None = None
    intervals: Intervals | None = None
    importance: dict[str, float] = field(default_factory=dict)
    importance_rows: int = 0
    lineage: Lineage | None = None
    training: TrainingData = field(default_factory=TrainingData)
    problem_was_named: bool = False

    def as_data(self) -> dict[str, Any]:
        own = {"problem": self.problem.as_data(), "history": self.history.as_data()}
        others = {name: value for name, value in vars(self).items() if name not in own}
        return own | {name: asdict(value) if is_dataclass(value) else value for name, value in others.items()}  # type: ignore[arg-type]

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "ModelInfo":
        return replace(
            cls(**data),
            problem=problem_from(data["problem"]),
            encoder=Encoder.from_data(data["encoder"]),
            history=History.from_data(data["history"]),
            holdout=assessment_from(data["holdout"]),
            decision=Decision.from_data(data["decision"]),
            target_spelling=data["target_spelling"] and Spelling(**data["target_spelling"]),
            scored_decision=Decision.from_data(scored) if (scored := data.get("scored_decision")) else None,
            intervals=Intervals.from_data(intervals) if (intervals := data.get("intervals")) else None,
            lineage=Lineage.from_data(lineage) if (lineage := data.get("lineage")) else None,
            training=TrainingData.from_data(data["training"])
            if "training" in data
            else TrainingData.from_roles(data["encoder"]["left_out"]),
        )


@dataclass(frozen=True)
class Model:
    """`summary` says how each column was spread at fit. `own_scorer` is the user's, if it is at hand.

    A compact model has no `row_hashes` and no `last_values`, and neither has one from a file of format 5 or earlier.
    """

    info: ModelInfo
    pipeline: FittedPipeline
    summary: np.ndarray | None = None
    own_scorer: Any = None
    row_hashes: RowHashes | None = None
    last_values: LastValues | None = None

    @property
    def scorer(self) -> Scorer:
        return scorer_for(self.info.problem, self.own_scorer or self.info.parameters["scoring"])

    @property
    def focus(self) -> int | None:
        """The column of the predictions to explain and to rank rows by. None if that is each row's own answer."""
        return self.scorer.focus if self.info.decision.threshold is None else self.info.decision.positive

    def told(self, conventions: Conventions) -> "Model":
        """With the conventions that the user or the file has given for the table at hand."""
        return replace(self, info=replace(self.info, encoder=self.info.encoder.told(conventions)))

    def focus_of_rows(self, predictions: np.ndarray, focus: int | None) -> np.ndarray:
        return self.info.decision(predictions) if focus is None else np.full(len(predictions), focus)

    def outcomes(self, features: Features, threads: int) -> np.ndarray:
        return self.info.problem.outcomes(self.pipeline.predict(features, threads))

    def intervals(self, batch: Batch, predictions: np.ndarray, coverage: float) -> np.ndarray:
        info = self.info
        return required(info.intervals, info.problem).around(
            info.problem, info.encoder, batch.codes, predictions, coverage
        )

    def watch(self) -> Watch:
        if self.summary is None:
            raise PiperError("This model's file is too old to say what its training rows were like. Fit it again")
        return Watch(self.info.encoder, self.summary, self.info.history.rows)

    def drift(self, X: Any) -> pd.DataFrame:
        watch = self.watch()
        for batch in self.batches(X):
            watch.add(batch.codes, batch.cells)
        return watch.table()

    def answers(self, predictions: np.ndarray) -> np.ndarray:
        return self.info.problem.answers(predictions, self.info.decision)

    def predictions(self, X: Any, n_jobs: int | None = -1) -> np.ndarray:
        return np.vstack([predictions for _, predictions in self.predicted_batches(X, n_jobs)])

    def predicted_batches(self, X: Any, n_jobs: int | None) -> Iterator[tuple[Batch, np.ndarray]]:
        for batch in self.batches(X):
            # Counting the cores takes longer than predicting one row.
            yield batch, self.pipeline.predict(batch.features, worker_count(n_jobs) if len(batch) > 1 else 1)

    def batches(self, X: Any) -> Iterator[Batch]:
        encoder = self.info.encoder
        rows = max(_CELLS_IN_A_BATCH // (encoder.width + self.info.problem.outputs), _FEWEST_ROWS_IN_A_BATCH)
        for frame in self._with_known_names(X):
            for nth, codes in enumerate(encoder.batches_of_codes(frame, rows)):
                cells = frame if len(frame) <= rows else frame.iloc[nth * rows : (nth + 1) * rows]
                yield Batch.of(encoder, codes, cells)

    def _with_known_names(self, X: Any) -> Iterable[pd.DataFrame]:
        """Columns are matched by name if both tables have names, and otherwise by position."""
        if self.info.columns_are_named and type(X) is pd.DataFrame and len(X) == 1:
            return [X]  # The encoder checks its names, and a lone row needs no index.
        table, columns = by_rows(X) if issparse(X) else as_frame(X), self.info.columns
        if self.info.columns_are_named and has_names(X):
            return [table]
        if table.shape[1] != len(columns):
            raise PiperError(
                f"X has {table.shape[1]} features, but PIPER is expecting {len(columns)} features as input"
            )
        names = [column.name for column in self.info.encoder.columns]
        has_entries = any(column.kind == "entries" for column in self.info.encoder.columns)
        if not issparse(table) and not has_entries:
            return [table.set_axis(columns, axis="columns")]
        return dense_batches(table if issparse(table) else csr_array(table), names, columns)
