"""A fitted LightGBM model."""

import math
import re
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from piper_automl.operators.fitted import FittedOperator, OmitsCaches, PredictionTime
from piper_automl.operators.graph_features import GraphFeatures
from piper_automl.operators.learners.boosting_onnx import boosted_trees_in_onnx
from piper_automl.operators.learners.reshaping import Reshaping
from piper_automl.tables.features import Features
from piper_automl.utils.onnx_graph.tensor import NotPortable
from piper_automl.utils.stored_types import stored


@stored("codes")
class Codes(OmitsCaches):
    """Puts one column for each category first, and the other columns after them. An unknown category is 0."""

    def __init__(self, spans: list[tuple[int, int]], width: int) -> None:
        self.spans = np.array(spans, dtype=int).reshape(-1, 2)
        self.others = np.setdiff1d(np.arange(width), [column for span in spans for column in range(*span)])

    def transform(self, X: np.ndarray) -> np.ndarray:
        codes = np.add.reduceat(X[:, : len(self._ranks)] * self._ranks, self.spans[:, 0], axis=1)
        return np.concatenate([codes, X.take(self.others, axis=1)], axis=1)

    def onnx(self, X: Any) -> Any:
        codes = [X[:, np.arange(start, stop)] @ self._ranks[start:stop] for start, stop in self.spans]
        return np.hstack([*codes, X[:, self.others]] if len(self.others) else codes)

    @cached_property
    def _ranks(self) -> np.ndarray:
        """The rank of each indicator within its category, and 0 for the other columns up to the last category."""
        ranks = np.zeros(self.spans[-1, 1])
        for start, stop in self.spans:
            ranks[start:stop] = np.arange(1, stop - start + 1)
        return ranks


@stored("boosted trees")
class BoostedTrees(FittedOperator):
    """One fold's model. It is stored as LightGBM's text, which is parsed at the first prediction."""

    def __init__(self, booster: Any, rounds: int, recoding: Any, reshaping: Reshaping | None) -> None:
        self.training_rows = booster.train_set.num_data()
        self.text = booster.model_to_string(num_iteration=rounds)
        self.rounds = rounds
        self.recoding = recoding
        self.reshaping = reshaping
        self.__dict__["booster"] = booster

    def output(self, features: Features) -> np.ndarray:
        raw = np.asarray(self.booster.predict(self.matrix(features), num_iteration=self.rounds, num_threads=1))
        return as_predictions(raw, self.reshaping)

    def matrix(self, features: Features) -> np.ndarray:
        """Return the columns that the trees split on."""
        return self.recoding.transform(features.dense) if self.recoding else features.dense

    def onnx(self, features: GraphFeatures) -> Any:
        if self.recoding and not isinstance(self.recoding, Codes):
            raise NotPortable("it encodes the target in the way of an earlier release")
        matrix = self.recoding.onnx(features.dense) if self.recoding else features.dense
        return boosted_trees_in_onnx(self.booster.dump_model(num_iteration=self.rounds), matrix, self.reshaping)

    def prediction_time(self, features: Features) -> PredictionTime:
        trees, leaves = self.size
        steps = trees * math.log2(leaves / trees + 1)
        return PredictionTime(120 + 0.03 * steps + 30 * bool(self.recoding), 0.014 * steps + 0.008 * features.width)

    def without_traces(self) -> Self:
        """LightGBM lists each feature's least and greatest value, which only its training needs."""
        (line,) = re.findall(r"(?m)^feature_infos=.*", self.text)
        new = copy(self)  # A copy leaves the parsed booster behind.
        new.text = self.text.replace(line, re.sub(r"\[[^\]]*\]", "[0:0]", line), 1)
        return new

    def rounded(self) -> Self:
        new = copy(self)
        new.reshaping = self.reshaping and self.reshaping.rounded()
        return new

    @property
    def size(self) -> tuple[int, int]:
        """How many trees it has, and how many leaves in all."""
        leaves = re.findall(r"\nnum_leaves=(\d+)", self.text)
        return len(leaves), sum(map(int, leaves))

    @cached_property
    def booster(self) -> Any:
        import lightgbm  # A saved model or a script that has no boosting does without it.

        return lightgbm.Booster(model_str=self.text)


def as_predictions(raw: np.ndarray, reshaping: Reshaping | None) -> np.ndarray:
    if reshaping:
        return reshaping.backward(raw[:, None])
    return np.column_stack([1 - raw, raw]) if raw.ndim == 1 else raw
