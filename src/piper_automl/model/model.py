"""A fitted model, and the plain facts about it."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError
from piper_automl.evaluation.fitted import FittedPipeline
from piper_automl.model.history import History
from piper_automl.tables.columns import Column
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.frames import as_frame, has_names


@dataclass(frozen=True)
class Facts:
    """All of a model that is plain data. `columns` are those given at fit, in use or not."""

    parameters: dict[str, Any]
    target: str | None
    class_names: list[str]
    columns: list[str]
    columns_are_named: bool
    encoder: Encoder
    history: History

    def as_data(self) -> dict[str, Any]:
        return vars(self) | {"encoder": asdict(self.encoder), "history": self.history.as_data()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Facts":
        columns = tuple(Column(**column | {"levels": tuple(column["levels"])}) for column in data["encoder"]["columns"])
        encoder = Encoder(columns, data["encoder"]["left_out"])
        return replace(cls(**data), encoder=encoder, history=History.from_data(data["history"]))


@dataclass(frozen=True)
class Model:
    facts: Facts
    classes: np.ndarray
    pipeline: FittedPipeline

    def class_scores(self, X: Any, n_jobs: int | None = -1) -> np.ndarray:
        encoder = self.facts.encoder
        features = encoder.features(encoder.codes(self._with_known_names(X)))
        return self.pipeline.class_scores(features, n_jobs)

    def _with_known_names(self, X: Any) -> pd.DataFrame:
        """Columns are matched by name if both tables have names, and otherwise by position."""
        frame, columns = as_frame(X), self.facts.columns
        if self.facts.columns_are_named and has_names(X):
            # Reading a CSV file strips the spaces around names.
            absent = set(columns).difference(frame.columns.tolist())
            renamed = {name.strip(): name for name in columns if name in absent and name.strip() not in columns}
            return frame.rename(columns=renamed) if renamed else frame
        if frame.shape[1] != len(columns):
            raise PiperError(
                f"X has {frame.shape[1]} features, but PiperClassifier is expecting {len(columns)} features as input"
            )
        return frame.set_axis(columns, axis="columns")
