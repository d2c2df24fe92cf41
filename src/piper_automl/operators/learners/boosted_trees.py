"""One fold's fitted LightGBM model."""

import math
import re
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from piper_automl.operators.batches import in_batches
from piper_automl.operators.fitted import FittedOperator, OmitsCaches, PredictionTime
from piper_automl.operators.graph_features import GraphFeatures
from piper_automl.operators.learners.boosting_onnx import raw_scores_in_onnx
from piper_automl.operators.learners.reshaping import Reshaping
from piper_automl.operators.learners.tree_inputs import TreeInputs
from piper_automl.tables.features import Features
from piper_automl.utils.onnx_graph.tensor import NotPortable, softmax
from piper_automl.utils.stored_types import stored

if TYPE_CHECKING:
    import lightgbm

# LightGBM learns the logarithm of the prediction under these objectives.
OBJECTIVES_OF_COUNTS = ("poisson", "tweedie", "gamma")


@stored("codes")
class Codes(OmitsCaches):
    """How a released model reads the dense form: one column for each category, and then the `others`.

    `spans` says where each category's indicators start and stop. An unknown category is 0. No fit makes one.
    """

    spans: np.ndarray
    others: np.ndarray

    def transform(self, X: np.ndarray) -> np.ndarray:
        codes = np.add.reduceat(X[:, : len(self._ranks)] * self._ranks, self.spans[:, 0], axis=1)
        return np.concatenate([codes, X.take(self.others, axis=1)], axis=1)

    def onnx(self, dense: Any) -> Any:
        codes = [dense[:, np.arange(start, stop)] @ self._ranks[start:stop] for start, stop in self.spans]
        return np.hstack([*codes, dense[:, self.others]] if len(self.others) else codes)

    @cached_property
    def _ranks(self) -> np.ndarray:
        """The rank of each indicator within its category, and 0 for the other columns up to the last category."""
        ranks = np.zeros(self.spans[-1, 1])
        for start, stop in self.spans:
            ranks[start:stop] = np.arange(1, stop - start + 1)
        return ranks


@stored("boosted trees")
class BoostedTrees(FittedOperator):
    """The trees are stored as LightGBM's `text`, which is parsed at the first prediction.

    A released model has no `inputs`. It reads the dense form, through its `recoding` if it has one. Only a regressor
    has a `reshaping`.
    """

    inputs: TreeInputs | None = None
    recoding: Any = None

    def __init__(
        self, text: str, rounds: int, training_rows: int, inputs: TreeInputs, reshaping: Reshaping | None
    ) -> None:
        self.text = text
        self.rounds = rounds
        self.training_rows = training_rows
        self.inputs = inputs
        self.reshaping = reshaping

    def output(self, features: Features) -> np.ndarray:
        return as_predictions(self.scores(features, are_raw=False), self.reshaping)

    def scores(self, features: Features, are_raw: bool) -> np.ndarray:
        """Return what LightGBM predicts, or the sums of the leaves if they `are_raw`."""
        options: dict[str, Any] = {"num_iteration": self.rounds, "raw_score": are_raw, "num_threads": 1}
        return np.asarray(in_batches(lambda batch: self.booster.predict(self.matrix(batch), **options), features))

    def matrix(self, features: Features) -> np.ndarray:
        """Return the columns that the trees split on."""
        if self.inputs:
            return self.inputs.matrix(features)
        return self.recoding.transform(features.dense) if self.recoding else features.dense

    def from_raw(self, raw: Any) -> Any:
        """Turn the sums of the leaves, with a column for each tree of a round, into predictions."""
        raw = raw[:, None] if raw.ndim == 1 else raw
        if self.reshaping:
            return self.reshaping.backward(np.exp(raw) if self._objective in OBJECTIVES_OF_COUNTS else raw)
        return softmax(np.hstack([raw * 0, raw]) if self._objective == "binary" else raw)

    def onnx(self, features: GraphFeatures) -> Any:
        if self.inputs:
            matrix = self.inputs.onnx(features)
        elif self.recoding and not isinstance(self.recoding, Codes):
            raise NotPortable("it encodes the target in the way of an earlier release")
        else:
            matrix = self.recoding.onnx(features.dense) if self.recoding else features.dense
        return self.from_raw(raw_scores_in_onnx(self.booster.dump_model(num_iteration=self.rounds), matrix))

    def prediction_time(self, features: Features) -> PredictionTime:
        trees, leaves = self.size
        steps = trees * math.log2(leaves / trees + 1)
        has_categories = bool(self.inputs.categories if self.inputs else self.recoding)
        return PredictionTime(120 + 0.03 * steps + 30 * has_categories, 0.014 * steps + 0.008 * features.width)

    def without_traces(self) -> Self:
        """LightGBM lists each feature's least and greatest value, which only its training needs."""
        (ranges,) = re.findall(r"(?m)^feature_infos=.*", self.text)
        new = copy(self)
        new.text = self.text.replace(ranges, re.sub(r"\[[^\]]*\]", "[0:0]", ranges), 1)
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
    def booster(self) -> "lightgbm.Booster":
        import lightgbm  # An exported script without boosted trees does not need it.

        return lightgbm.Booster(model_str=self.text)

    @cached_property
    def _objective(self) -> str:
        return str(re.findall(r"(?m)^objective=(\w+)", self.text)[0])


def as_predictions(scores: np.ndarray, reshaping: Reshaping | None) -> np.ndarray:
    """Turn what LightGBM predicts into a column for each class, or into one column of the target."""
    if reshaping:
        return reshaping.backward(scores[:, None])
    return np.column_stack([1 - scores, scores]) if scores.ndim == 1 else scores


def with_earlier_trees(earlier: str, later: str) -> str:
    """Join two of LightGBM's texts, of which the later was trained on the errors that the earlier left."""
    header, trees = later.split("\nTree=0\n", 1)
    earlier_trees = earlier[earlier.index("\nTree=0\n") : earlier.index("\nend of trees")]
    # Without the trees' sizes in bytes, LightGBM reads them one after the other, whatever their numbers are.
    return re.sub(r"(?m)^tree_sizes=.*\n", "", header) + earlier_trees + "\nTree=0\n" + trees
