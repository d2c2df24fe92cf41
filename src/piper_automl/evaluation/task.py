"""What a worker does: run one pipeline's graph, reusing the nodes that the store holds."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sklearn
from scipy.sparse import issparse

from piper_automl.evaluation.classification import Fitting, class_scores, mean_class_scores
from piper_automl.evaluation.deadline import Deadline
from piper_automl.evaluation.graph import SOURCE, Node, build_graph
from piper_automl.evaluation.scoring import Scorer, log_loss
from piper_automl.evaluation.store import FolderStore, output_key
from piper_automl.operators.boosting import Boosting
from piper_automl.operators.categories import Spans
from piper_automl.operators.examples import Examples
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline
from piper_automl.quiet import quietly
from piper_automl.tables.cells import LARGEST
from piper_automl.tables.folds import Layout, has_known_class, sampled_layout
from piper_automl.tables.samples import stratified_sample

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
    """All that the trials of one table share. The features are in the store, under `data_key`.

    If there are `stack_layouts`, a stack is validated in those. They score the same rows as `layouts`.
    """

    store: FolderStore
    data_key: str
    labels: np.ndarray
    weights: np.ndarray | None
    layouts: tuple[Layout, ...]
    catalogue: Catalogue
    scorer: Scorer
    seed: int
    category_spans: Spans
    stack_layouts: tuple[Layout, ...] = ()

    def layouts_of(self, pipeline: Pipeline, rows: int | None) -> tuple[Layout, ...]:
        """Where a pipeline is validated, on a sample of so many training rows or on all of them."""
        layouts = self.stack_layouts if self.stack_layouts and pipeline.is_stack else self.layouts
        if not rows:
            return layouts
        if (key := (layouts is self.layouts, rows)) not in self._samples:
            self._samples[key] = tuple(sampled_layout(each, self.labels, rows, self.seed) for each in layouts)
        return self._samples[key]

    def nodes_of(self, pipeline: Pipeline, layouts: Sequence[Layout] | None, rows: int | None) -> list[Node]:
        layouts = layouts or self.layouts_of(pipeline, rows)
        return [node for layout in layouts for node in build_graph(pipeline, layout, self.data_key)]

    @property
    def table_keys(self) -> list[str]:
        return [self.data_key, self._reordered_key(self.layouts[0])]

    def put_table(self, features: np.ndarray) -> None:
        """One split has its training rows first. Storing them so saves every worker a copy."""
        self.store.put(self.data_key, features)
        if len(self.layouts) == 1 and len(self.layouts[0].held):
            self.store.put(self._reordered_key(self.layouts[0]), features[self.layouts[0].rows])

    def _reordered_key(self, layout: Layout) -> str:
        return f"{self.data_key}-{layout.keys['rows']}"

    @cached_property
    def _samples(self) -> dict[tuple[bool, int], tuple[Layout, ...]]:
        return {}

    @cached_property
    def validation_rows(self) -> np.ndarray:
        """The table's rows that are scored, layout after layout. A sample of the training rows has the same."""
        return np.concatenate([layout.rows[layout.scored] for layout in self.layouts])

    @cached_property
    def has_known_class(self) -> np.ndarray:
        """A mask of the `validation_rows`."""
        return np.concatenate([has_known_class(self.labels[layout.rows], layout.final) for layout in self.layouts])

    def measure(
        self,
        pipeline: Pipeline,
        layouts: Sequence[Layout] | None = None,
        rows: int | None = None,
        scores_training: bool = False,
        seconds: float = math.inf,
        like: Node | None = None,
    ) -> Measurement:
        """Fit the pipeline in each layout, and score the validation rows of each layout together.

        Boosting stops short so that all this takes about `seconds`. For a refit, `like` is the last estimator as
        it was validated.
        """
        cost, reused, outputs, allowance = 0.0, 0, [], Deadline(seconds)
        scored_in, layouts = layouts or self.layouts, layouts or self.layouts_of(pipeline, rows)
        with unchecked_and_quiet():
            for place, layout in enumerate(layouts):
                graph = build_graph(pipeline, layout, self.data_key)
                for node in graph:
                    if self.has(node):
                        reused += 1
                    else:
                        parts = (len(layouts) - place) * max(sum(map(self._has_to_boost, graph)), 1)
                        self._compute(
                            node, graph, layout, allowance.remaining / parts, like if node.role == "final" else None
                        )
                    cost += self.store.get(node.cost_key)
                outputs.append(self.store.get(output_key(graph[-1].key))[layout.scored])
            score, loss = self.score_all(np.vstack(outputs), scored_in)
            training_score = self._training_score(graph, layout) if scores_training else None
        return Measurement(score, loss, cost, reused, training_score)

    def has(self, node: Node) -> bool:
        return bool(self.store.size(node.cost_key))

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

    def score_all(self, scores: np.ndarray, layouts: Sequence[Layout] | None = None) -> tuple[float, float]:
        """The same as a mean over some layouts, or over the task's, from the class scores of one after the other."""
        layouts = layouts or self.layouts
        parts = np.split(scores, np.cumsum([len(layout.scored) for layout in layouts])[:-1])
        score, loss = np.mean(list(map(self.score, layouts, parts)), axis=0).tolist()
        return score, loss

    def _training_score(self, graph: list[Node], layout: Layout) -> float | None:
        """One fold model's score on some of its own training rows, or None if the scorer has none for them."""
        final, train = graph[-1], layout.final[-1][0]
        train = train[stratified_sample(self.labels[layout.rows[train]], _ROWS_FOR_TRAINING_SCORE, self.seed)]
        features = self._input(final, graph, layout)[train]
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

    def _has_to_boost(self, node: Node) -> bool:
        return self.catalogue[node.step.operator].constructor is Boosting and not self.has(node)

    def _compute(self, node: Node, graph: list[Node], layout: Layout, seconds: float, earlier: Node | None) -> None:
        started = time.process_time()
        features = self._input(node, graph, layout)
        examples = Examples(
            features, self.labels[layout.rows], None if self.weights is None else self.weights[layout.rows]
        )
        like = self.store.get(earlier.fitted_key)[0] if earlier else None
        try:
            if node.role == "transformer":
                fitted, output = self._fit_transformer(node, examples, layout)
            else:
                fitted, output = self._cross_fit(node, examples, layout, seconds, like)
        except Exception as error:
            raise RuntimeError(f"{node.step.operator} raised {type(error).__name__}: {error}") from error
        if not np.isfinite(output).all():
            raise ValueError(f"{node.step.operator} emitted NaN")
        self.store.put(node.fitted_key, fitted)
        self.store.put(output_key(node.key), output)
        self.store.put(node.cost_key, time.process_time() - started)

    def _input(self, node: Node, graph: list[Node], layout: Layout) -> np.ndarray:
        return concatenate([self._output(key, graph, layout) for key in node.inputs])

    def _output(self, key: str, graph: list[Node], layout: Layout) -> np.ndarray:
        """A transformer that was fitted on another machine, or in an earlier call, comes without its output."""
        if key == SOURCE:
            return self._source(layout)
        if not self.store.size(output_key(key)):
            node = next(each for each in graph if each.key == key)
            (transformer,) = self.store.get(node.fitted_key)
            self.store.put(output_key(key), transform(transformer, self._input(node, graph, layout)))
        return self.store.get(output_key(key))

    def _source(self, layout: Layout) -> np.ndarray:
        if self.store.size(self._reordered_key(layout)):
            return self.store.get(self._reordered_key(layout))
        features = self.store.get(self.data_key)
        return features if np.array_equal(layout.rows, np.arange(len(features))) else features[layout.rows]

    def _fit_transformer(self, node: Node, examples: Examples, layout: Layout) -> tuple[list[Any], np.ndarray]:
        training = examples.take(layout.fitted).features
        operator = self.catalogue[node.step.operator]
        transformer = operator.build(dict(node.step.parameters), training, self.seed).fit(training)
        return [transformer], transform(transformer, examples.features)

    def _cross_fit(
        self, node: Node, examples: Examples, layout: Layout, seconds: float, like: Any
    ) -> tuple[list[Any], np.ndarray]:
        operator, class_count = self.catalogue[node.step.operator], len(self.scorer.classes)
        spans = self.category_spans if node.inputs[0] == SOURCE else ()
        fitting = Fitting(operator, node.step, class_count, self.seed, spans, seconds, like)
        models, output = fitting.cross_fit(examples, layout.inner if node.role == "inner" else layout.final)
        if node.role == "inner" and len(layout.new):
            output[layout.new] = mean_class_scores(models, examples.features[layout.new], class_count)
        return models, output


def concatenate(outputs: list[np.ndarray]) -> np.ndarray:
    return outputs[0] if len(outputs) == 1 else np.hstack(outputs)


def transform(transformer: Any, features: np.ndarray) -> np.ndarray:
    output = transformer.transform(features)
    return np.ascontiguousarray(output.toarray() if issparse(output) else output).clip(-LARGEST, LARGEST)


@contextmanager
def unchecked_and_quiet() -> Iterator[None]:
    """The engine checks each output itself, and a search is bound to try operators that do not converge."""
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True), quietly():
        yield
