"""What a worker does: run one pipeline's graph, reusing the nodes that the store holds."""

import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sklearn

from piper_automl.evaluation.classification import Examples, class_scores, fit_estimator, mean_class_scores
from piper_automl.evaluation.graph import SOURCE, Node, build_graph, output_key
from piper_automl.evaluation.scoring import Scorer, log_loss
from piper_automl.evaluation.store import FolderStore
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline
from piper_automl.tables.cells import LARGEST
from piper_automl.tables.folds import Layout, sampled_layout, stratified_sample

_ROWS_FOR_TRAINING_SCORE = 1000


@dataclass(frozen=True)
class Measurement:
    """`cost` is the CPU seconds that the pipeline takes without a cache. A layout that scores no row gives NaN."""

    score: float
    log_loss: float
    cost: float
    reused_nodes: int
    training_score: float | None = None


@dataclass(frozen=True)
class Task:
    """All that the trials of one table share. The features are in the store, under `data_key`."""

    store: FolderStore
    data_key: str
    labels: np.ndarray
    weights: np.ndarray | None
    layouts: tuple[Layout, ...]
    catalogue: Catalogue
    scorer: Scorer
    seed: int

    def layouts_on(self, rows: int | None) -> tuple[Layout, ...]:
        """The layouts for a sample of so many training rows, or for all of them."""
        if rows and rows not in self._samples:
            self._samples[rows] = tuple(sampled_layout(each, self.labels, rows, self.seed) for each in self.layouts)
        return self._samples[rows] if rows else self.layouts

    @cached_property
    def _samples(self) -> dict[int, tuple[Layout, ...]]:
        return {}

    def measure(
        self,
        pipeline: Pipeline,
        layouts: Sequence[Layout] | None = None,
        rows: int | None = None,
        scores_training: bool = False,
    ) -> Measurement:
        """Fit the pipeline in each layout, and score the validation rows of each layout together."""
        cost, reused, results = 0.0, 0, []
        with unchecked_and_quiet():
            for layout in layouts or self.layouts_on(rows):
                graph = build_graph(pipeline, layout, self.data_key)
                for node in graph:
                    # The cost is written last, so it also says that the node is whole.
                    if self.store.size(node.cost_key):
                        reused += 1
                    else:
                        self._compute(node, layout)
                    cost += self.store.get(node.cost_key)
                results.append(self.score(layout, self.store.get(output_key(graph[-1].key))[layout.scored]))
            training_score = self._training_score(graph[-1], layout) if scores_training else None
        score, loss = np.mean(results, axis=0).tolist()
        return Measurement(score, loss, cost, reused, training_score)

    def score(self, layout: Layout, scores: np.ndarray) -> tuple[float, float]:
        """The user's score and the log loss of the class scores for a layout's validation rows."""
        rows = layout.rows[layout.scored]
        if not len(rows):
            return np.nan, np.nan
        labels, weights = self.labels[rows], None if self.weights is None else self.weights[rows]
        score = self.scorer(rows, scores, labels, weights)
        if not np.isfinite(score):
            raise ValueError(f"the scorer returned {score}")
        return score, log_loss(scores, labels, weights)

    def _training_score(self, final: Node, layout: Layout) -> float | None:
        """One fold model's score on some of its own training rows, or None if the scorer has none for them."""
        train = layout.final[-1][0]
        train = train[stratified_sample(self.labels[layout.rows[train]], _ROWS_FOR_TRAINING_SCORE, self.seed)]
        features = concatenate([self._output(key, layout)[train] for key in final.inputs])
        scores = class_scores(self.store.get(final.fitted_key)[-1], features, len(self.scorer.classes))
        return self._score_or_none(layout.rows[train], scores)

    @cached_property
    def perfect_score(self) -> float:
        """What predicting every label with certainty scores, or 0 if the scorer has no score for that."""
        rows = self.layouts[0].rows[self.layouts[0].scored]
        certain = np.eye(len(self.scorer.classes))[self.labels[rows]]
        with unchecked_and_quiet():
            return self._score_or_none(rows, certain) or 0

    def _score_or_none(self, rows: np.ndarray, scores: np.ndarray) -> float | None:
        """For scores that only guide an optimizer, and so must not fail a trial."""
        try:
            score = self.scorer(rows, scores, self.labels[rows], None if self.weights is None else self.weights[rows])
        except Exception:  # The scorer may be the user's.
            return None
        return score if np.isfinite(score) else None

    def _compute(self, node: Node, layout: Layout) -> None:
        started = time.process_time()
        features = concatenate([self._output(key, layout) for key in node.inputs])
        examples = Examples(
            features, self.labels[layout.rows], None if self.weights is None else self.weights[layout.rows]
        )
        fit = self._fit_transformer if node.role == "transformer" else self._cross_fit
        try:
            fitted, output = fit(node, examples, layout)
        except Exception as error:
            raise RuntimeError(f"{node.step.operator} raised {type(error).__name__}: {error}") from error
        if not np.isfinite(output).all():
            raise ValueError(f"{node.step.operator} emitted NaN")
        self.store.put(node.fitted_key, fitted)
        self.store.put(output_key(node.key), output)
        self.store.put(node.cost_key, time.process_time() - started)

    def _output(self, key: str, layout: Layout) -> np.ndarray:
        if key != SOURCE:
            return self.store.get(output_key(key))
        features = self.store.get(self.data_key)
        return features if np.array_equal(layout.rows, np.arange(len(features))) else features[layout.rows]

    def _fit_transformer(self, node: Node, examples: Examples, layout: Layout) -> tuple[list[Any], np.ndarray]:
        training = examples.take(layout.fitted).features
        operator = self.catalogue[node.step.operator]
        transformer = operator.build(dict(node.step.parameters), training, self.seed).fit(training)
        return [transformer], transform(transformer, examples.features)

    def _cross_fit(self, node: Node, examples: Examples, layout: Layout) -> tuple[list[Any], np.ndarray]:
        """No row's output comes from a model that saw its label. Rows that no fold validates get equal scores."""
        operator, class_count = self.catalogue[node.step.operator], len(self.scorer.classes)
        output = mean_class_scores([], examples.features, class_count)
        models = []
        for train, valid in layout.inner if node.role == "inner" else layout.final:
            models.append(fit_estimator(operator, node.step, examples.take(train), self.seed))
            if len(valid):
                output[valid] = class_scores(models[-1], examples.features[valid], class_count)
            else:
                models = models[-1:]
        if node.role == "inner" and len(layout.new):
            output[layout.new] = mean_class_scores(models, examples.features[layout.new], class_count)
        return models, output


def concatenate(outputs: list[np.ndarray]) -> np.ndarray:
    return outputs[0] if len(outputs) == 1 else np.hstack(outputs)


def transform(transformer: Any, features: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(transformer.transform(features)).clip(-LARGEST, LARGEST)


@contextmanager
def unchecked_and_quiet() -> Iterator[None]:
    """The engine checks each output itself, and a search is bound to try operators that do not converge."""
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
