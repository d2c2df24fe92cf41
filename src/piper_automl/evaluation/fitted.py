"""A fitted pipeline: the fold models that a trial left in the store, ready for new rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from piper_automl.evaluation.classification import mean_class_scores
from piper_automl.evaluation.graph import SOURCE, Node
from piper_automl.evaluation.task import concatenate, transform, unchecked_and_quiet

_BATCH_ROWS = 10_000


@dataclass(frozen=True)
class FittedPipeline:
    """`fitted` holds, by node key, a node's one transformer or its fold models."""

    nodes: tuple[Node, ...]
    fitted: dict[str, list[Any]]
    class_count: int

    def class_scores(self, features: np.ndarray) -> np.ndarray:
        scores = np.empty((len(features), self.class_count))
        with unchecked_and_quiet():
            for start in range(0, len(features), _BATCH_ROWS):
                batch = slice(start, start + _BATCH_ROWS)
                scores[batch] = self._run(features[batch])
        return scores / scores.sum(axis=1, keepdims=True)

    def _run(self, source: np.ndarray) -> np.ndarray:
        outputs = {SOURCE: source}
        for node in self.nodes:
            features, fitted = concatenate([outputs[key] for key in node.inputs]), self.fitted[node.key]
            if node.role == "transformer":
                outputs[node.key] = transform(fitted[0], features)
            else:
                # A row far outside the training data can overflow an estimator, which then has no opinion on it.
                scores = mean_class_scores(fitted, features, self.class_count)
                scores[~np.isfinite(scores).all(axis=1)] = 1 / self.class_count
                outputs[node.key] = scores
        return outputs[self.nodes[-1].key]
