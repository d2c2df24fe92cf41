"""A fitted model, and the plain facts about it."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from piper_automl.errors import PiperError
from piper_automl.evaluation.decision import MOST_LIKELY, Decision
from piper_automl.evaluation.fitted import FittedPipeline
from piper_automl.model.assessment import Assessment
from piper_automl.model.history import History
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.frames import as_frame, has_names
from piper_automl.tables.sparse import by_rows, dense_batches

_CELLS_IN_A_BATCH, _FEWEST_ROWS_IN_A_BATCH = 2_000_000, 500


@dataclass(frozen=True)
class Facts:
    """All of a model that is plain data. `columns` are those given at fit, in use or not.

    `holdout` is how the model did on rows that were kept from its fit, and `warnings` what that fit warned of. `time`
    is the column by which it was validated forwards. `row_keepers` are the operators that hold training rows.
    """

    parameters: dict[str, Any]
    target: str | None
    class_names: list[str]
    columns: list[str]
    columns_are_named: bool
    encoder: Encoder
    history: History
    holdout: Assessment | None = None
    decision: Decision = MOST_LIKELY
    warnings: tuple[str, ...] = ()
    time: str | None = None
    row_keepers: tuple[str, ...] = ()
    scorer_recipe: dict[str, Any] | None = None

    def as_data(self) -> dict[str, Any]:
        holdout = self.holdout and vars(self.holdout)
        plain = {"encoder": asdict(self.encoder), "decision": asdict(self.decision), "holdout": holdout}
        return vars(self) | plain | {"history": self.history.as_data()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Facts":
        encoder = Encoder.from_data(data["encoder"])
        history, holdout = History.from_data(data["history"]), Assessment.from_data(data.get("holdout"))
        costs = data["decision"]["costs_of_missing"]
        decision = Decision(costs and tuple(map(float, costs)))
        return replace(cls(**data), encoder=encoder, history=history, holdout=holdout, decision=decision)


@dataclass(frozen=True)
class Model:
    """`summary` says how each column was spread at fit. `own_scorer` is the user's, if it is at hand."""

    facts: Facts
    classes: np.ndarray
    pipeline: FittedPipeline
    summary: np.ndarray | None = None
    own_scorer: Any = None

    def labels_for(self, scores: np.ndarray) -> np.ndarray:
        return self.classes[self.facts.decision(scores)]

    def class_scores(self, X: Any, n_jobs: int | None = -1) -> np.ndarray:
        return np.vstack(list(self.batches_of_scores(X, n_jobs)))

    def batches_of_scores(self, X: Any, n_jobs: int | None) -> Iterator[np.ndarray]:
        for codes in self.batches_of_codes(X):
            yield self.pipeline.class_scores(self.facts.encoder.features(codes), n_jobs)

    def batches_of_codes(self, X: Any) -> Iterator[np.ndarray]:
        encoder = self.facts.encoder
        rows = max(_CELLS_IN_A_BATCH // (encoder.width + len(self.classes)), _FEWEST_ROWS_IN_A_BATCH)
        for frame in self._with_known_names(X):
            yield from encoder.batches_of_codes(frame, rows)

    def _with_known_names(self, X: Any) -> Iterable[pd.DataFrame]:
        """Columns are matched by name if both tables have names, and otherwise by position."""
        table, columns = by_rows(X) if issparse(X) else as_frame(X), self.facts.columns
        if self.facts.columns_are_named and has_names(X):
            return [table]
        if table.shape[1] != len(columns):
            raise PiperError(
                f"X has {table.shape[1]} features, but PiperClassifier is expecting {len(columns)} features as input"
            )
        if not issparse(table):
            return [table.set_axis(columns, axis="columns")]
        names = [column.name for column in self.facts.encoder.columns]
        return dense_batches(table, pd.Index(columns).get_indexer(names), names)
