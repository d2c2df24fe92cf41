"""A fitted model, and all about it that is plain data."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, issparse

from piper_automl.engine.fitted import FittedPipeline
from piper_automl.errors import PiperError
from piper_automl.model.history import History
from piper_automl.problems.decision import PLAIN_DECISION, Decision
from piper_automl.problems.named import assessment_from, problem_from, scorer_for
from piper_automl.problems.problem import Problem
from piper_automl.problems.scoring import Assessment, Scorer
from piper_automl.runtime.workers import worker_count
from piper_automl.tables.conventions import Spelling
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
    `made_features` has the names of what each maker in use makes.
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

    def as_data(self) -> dict[str, Any]:
        records = {name: getattr(self, name) for name in ("encoder", "holdout", "decision", "target_spelling")}
        plain = {name: record and asdict(record) for name, record in records.items()}
        return vars(self) | plain | {"problem": self.problem.as_data(), "history": self.history.as_data()}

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
        )


@dataclass(frozen=True)
class Model:
    """`summary` says how each column was spread at fit. `own_scorer` is the user's, if it is at hand."""

    info: ModelInfo
    pipeline: FittedPipeline
    summary: np.ndarray | None = None
    own_scorer: Any = None

    @property
    def scorer(self) -> Scorer:
        return scorer_for(self.info.problem, self.own_scorer or self.info.parameters["scoring"])

    def answers(self, predictions: np.ndarray) -> np.ndarray:
        return self.info.problem.answers(predictions, self.info.decision)

    def predictions(self, X: Any, n_jobs: int | None = -1) -> np.ndarray:
        return np.vstack(list(self.batches_of_predictions(X, n_jobs)))

    def batches_of_predictions(self, X: Any, n_jobs: int | None) -> Iterator[np.ndarray]:
        for features in self.batches_of_features(X):
            # Counting the cores takes longer than predicting one row.
            yield self.pipeline.predict(features, worker_count(n_jobs) if len(features) > 1 else 1)

    def batches_of_features(self, X: Any) -> Iterator[Features]:
        encoder = self.info.encoder
        rows = max(_CELLS_IN_A_BATCH // (encoder.width + self.info.problem.outputs), _FEWEST_ROWS_IN_A_BATCH)
        for frame in self._with_known_names(X):
            for nth, codes in enumerate(encoder.batches_of_codes(frame, rows)):
                yield encoder.features(
                    codes, frame if len(frame) <= rows else frame.iloc[nth * rows : (nth + 1) * rows]
                )

    def _with_known_names(self, X: Any) -> Iterable[pd.DataFrame]:
        """Columns are matched by name if both tables have names, and otherwise by position."""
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
