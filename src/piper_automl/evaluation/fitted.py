"""A fitted pipeline: the fold models that a trial left in the store, ready for new rows."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from piper_automl.evaluation.classification import mean_class_scores
from piper_automl.evaluation.graph import SOURCE, Node
from piper_automl.evaluation.task import concatenate, transform, unchecked_and_quiet
from piper_automl.evaluation.threads import one_thread
from piper_automl.evaluation.workers import worker_count
from piper_automl.operators.pipeline import Step

_BATCH_ROWS = 4000
_FEWEST_ROWS_FOR_A_THREAD = 150


@dataclass(frozen=True)
class FittedPipeline:
    """`fitted` holds, by node key, a node's one transformer or its fold models."""

    nodes: tuple[Node, ...]
    fitted: dict[str, list[Any]]
    class_count: int

    @classmethod
    def joining(cls, members: Sequence["FittedPipeline"], step: Step, estimator: Any) -> "FittedPipeline":
        """A fitted estimator on top of the members' class scores. A node that they share is computed once."""
        last = Node("ensemble", "final", step, tuple(member.nodes[-1].key for member in members))
        nodes = {node.key: node for member in members for node in member.nodes}
        fitted = {key: models for member in members for key, models in member.fitted.items()}
        return cls((*nodes.values(), last), fitted | {last.key: [estimator]}, members[0].class_count)

    def class_scores(self, features: np.ndarray, n_jobs: int | None = 1) -> np.ndarray:
        if not len(features):
            return np.empty((0, self.class_count))
        most_threads = len(features) // _FEWEST_ROWS_FOR_A_THREAD
        threads = min(worker_count(n_jobs), most_threads) if most_threads > 1 else 1
        batches = np.array_split(features, threads * math.ceil(len(features) / threads / _BATCH_ROWS))
        if threads == 1:
            scores = np.vstack([self._run(batch) for batch in batches])
        else:
            with ThreadPoolExecutor(threads) as pool:
                scores = np.vstack(list(pool.map(self._run, batches)))
        return scores / scores.sum(axis=1, keepdims=True)

    @one_thread()
    @unchecked_and_quiet()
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
