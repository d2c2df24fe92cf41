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

from piper_automl.errors import PiperError
from piper_automl.evaluation.classification import Fitting, class_scores, class_shares, mean_class_scores
from piper_automl.evaluation.deadline import Deadline
from piper_automl.evaluation.decision import MOST_LIKELY, Decision
from piper_automl.evaluation.graph import SOURCE, Node, build_graph
from piper_automl.evaluation.scoring import Scorer, log_loss
from piper_automl.evaluation.store import FolderStore, cut_key, output_key
from piper_automl.operators.boosting import Boosting
from piper_automl.operators.categories import Spans
from piper_automl.operators.examples import Examples
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline
from piper_automl.quiet import quietly
from piper_automl.tables.cells import LARGEST
from piper_automl.tables.folds import Layout, as_companions, has_known_class, sampled_layout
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
    was_cut_short: bool = False


@dataclass(frozen=True)
class _Site:
    """A pipeline's nodes in one layout."""

    layout: Layout
    graph: list[Node]


@dataclass(frozen=True)
class Task:
    """All that the trials of one table share. The features are in the store, under `data_key`.

    A stack is validated in `stack_layouts`, which score the same rows as `layouts`.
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
    stack_layouts: tuple[Layout, ...]

    def layouts_of(self, pipeline: Pipeline, rows: int | None) -> tuple[Layout, ...]:
        """Where a pipeline is validated, on a sample of so many training rows or on all of them."""
        layouts = self.stack_layouts if pipeline.is_stack else self.layouts
        if not rows:
            return layouts
        if (key := (layouts is self.layouts, rows)) not in self._samples:
            self._samples[key] = as_companions(
                tuple(sampled_layout(each, self.labels, rows, self.seed) for each in layouts)
            )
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
        """Fit the pipeline in each layout, and score the validation rows of all together.

        Boosting stops short so that all this takes about `seconds`. For a refit, `like` is the last estimator as
        it was validated.
        """
        layouts, allowance = layouts or self.layouts_of(pipeline, rows), Deadline(seconds)
        sites = [_Site(layout, build_graph(pipeline, layout, self.data_key)) for layout in layouts]
        nodes = [node for site in sites for node in site.graph]
        reused = sum(map(self.has, nodes))
        # Fitted apart, each layout's last estimator would suit its rounds and calibration to its own validation rows.
        jobs = [[(site, node)] for site in sites for node in site.graph[:-1]]
        jobs.append([(site, site.graph[-1]) for site in sites])
        with unchecked_and_quiet():
            for job in jobs:
                if not all(self.has(node) for _, node in job):
                    share = len(job) / max(sum(map(self._has_to_boost, nodes)), len(job))
                    self._compute(job, allowance.remaining * share, like if job is jobs[-1] else None)
            scores = np.vstack([self.store.get(output_key(site.graph[-1].key))[site.layout.scored] for site in sites])
            score, loss = self.score(scores, np.concatenate([each.rows[each.scored] for each in layouts]))
            training_score = self._training_score(sites[-1]) if scores_training else None
        cost = sum(self.store.get(node.cost_key) for node in nodes)
        return Measurement(score, loss, cost, reused, training_score, any(map(self.was_cut_short, nodes)))

    def has(self, node: Node) -> bool:
        return bool(self.store.size(node.cost_key))

    def was_cut_short(self, node: Node) -> bool:
        """Whether the deadline stopped its fit, or that of a node which it reads."""
        return bool(self.store.size(cut_key(node.key)))

    def score(
        self, scores: np.ndarray, rows: np.ndarray | None = None, decision: Decision = MOST_LIKELY
    ) -> tuple[float, float]:
        """The user's score and the log loss of the class scores for some rows, or else for the validation rows."""
        rows = self.validation_rows if rows is None else rows
        if not len(rows):
            return np.nan, np.nan
        labels, weights = self.labels[rows], None if self.weights is None else self.weights[rows]
        score = self.scorer(rows, scores, labels, weights, decision)
        if not np.isfinite(score):
            raise ValueError(f"the scorer returned {score}")
        return score, log_loss(scores, labels, weights)

    @cached_property
    def baseline_scores(self) -> np.ndarray:
        """For each validation row, the classes' shares among the rows that its fold trains on."""
        folds = [(each.rows[train], len(valid)) for each in self.layouts for train, valid in each.final]
        shares = [
            class_shares(
                self.labels[rows], None if self.weights is None else self.weights[rows], len(self.scorer.classes)
            )
            for rows, _ in folds
        ]
        return np.repeat(shares, [count for _, count in folds], axis=0)

    def _training_score(self, site: _Site) -> float | None:
        """One fold model's score on some of its own training rows, or None if the scorer has none for them."""
        final, rows, train = site.graph[-1], site.layout.rows, site.layout.final[-1][0]
        train = train[stratified_sample(self.labels[rows[train]], _ROWS_FOR_TRAINING_SCORE, self.seed)]
        features = self._input(site, final)[train]
        scores = class_scores(self.store.get(final.fitted_key)[-1], features, len(self.scorer.classes))
        return self._score_or_none(rows[train], scores)

    @cached_property
    def perfect_score(self) -> float:
        """What predicting every label with certainty scores, or 0 if the scorer has no score for that."""
        rows = self.validation_rows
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

    def _compute(self, job: list[tuple[_Site, Node]], seconds: float, earlier: Node | None) -> None:
        """One step, in one layout or in several at once."""
        started, step = time.process_time(), job[0][1].step
        like = self.store.get(earlier.fitted_key)[0] if earlier else None
        try:
            if job[0][1].role == "transformer":
                results, is_cut = [self._fit_transformer(*job[0])], False
            else:
                results, is_cut = self._cross_fit(job, seconds, like)
        except PiperError:  # The store's.
            raise
        except Exception as error:
            raise RuntimeError(f"{step.operator} raised {type(error).__name__}: {error}") from error
        if not all(np.isfinite(output).all() for _, output in results):
            raise ValueError(f"{step.operator} emitted NaN")
        is_cut = is_cut or any(self.store.size(cut_key(key)) for _, node in job for key in node.inputs)
        for (_, node), (fitted, output) in zip(job, results, strict=True):
            self.store.put(node.fitted_key, fitted)
            self.store.put(output_key(node.key), output)
            self.store.put(cut_key(node.key), True) if is_cut else self.store.discard(cut_key(node.key))
        cost = (time.process_time() - started) / len(job)
        for _, node in job:
            self.store.put(node.cost_key, cost)

    def _examples(self, site: _Site, node: Node) -> Examples:
        rows = site.layout.rows
        return Examples(
            self._input(site, node), self.labels[rows], None if self.weights is None else self.weights[rows]
        )

    def _input(self, site: _Site, node: Node) -> np.ndarray:
        return concatenate([self._output(site, key) for key in node.inputs])

    def _output(self, site: _Site, key: str) -> np.ndarray:
        """A transformer that was fitted on another machine, or in an earlier call, comes without its output."""
        if key == SOURCE:
            return self._source(site.layout)
        if not self.store.size(output_key(key)):
            node = next(each for each in site.graph if each.key == key)
            (transformer,) = self.store.get(node.fitted_key)
            self.store.put(output_key(key), transform(transformer, self._input(site, node)))
        return self.store.get(output_key(key))

    def _source(self, layout: Layout) -> np.ndarray:
        if self.store.size(self._reordered_key(layout)):
            return self.store.get(self._reordered_key(layout))
        features, count = self.store.get(self.data_key), len(layout.rows)
        return features[:count] if np.array_equal(layout.rows, np.arange(count)) else features[layout.rows]

    def _fit_transformer(self, site: _Site, node: Node) -> tuple[list[Any], np.ndarray]:
        examples = self._examples(site, node)
        training = examples.to_train_on(site.layout.fitted).features
        operator = self.catalogue[node.step.operator]
        transformer = operator.build(dict(node.step.parameters), training, self.seed).fit(training)
        return [transformer], transform(transformer, examples.features)

    def _cross_fit(
        self, job: list[tuple[_Site, Node]], seconds: float, like: Any
    ) -> tuple[list[tuple[list[Any], np.ndarray]], bool]:
        """No row's output comes from a model that was trained on it. Rows that no fold validates get equal scores."""
        first, class_count = job[0][1], len(self.scorer.classes)
        folds = [site.layout.inner if first.role == "inner" else site.layout.final for site, _ in job]

        def examples_of_folds() -> Iterator[tuple[Examples, Examples]]:
            for (site, node), own in zip(job, folds, strict=True):
                examples = self._examples(site, node)
                yield from ((examples.to_train_on(train), examples.take(valid)) for train, valid in own)

        spans = self.category_spans if first.inputs[0] == SOURCE else ()
        operator, in_time = self.catalogue[first.step.operator], job[0][0].layout.in_time
        fitting = Fitting(operator, first.step, class_count, self.seed, spans, seconds, like, in_time)
        fit = fitting.cross_fit(examples_of_folds())
        results, by_fold = [], zip(fit.models, fit.scores, strict=True)
        for (site, node), own in zip(job, folds, strict=True):
            models, output = list[Any](), np.full((len(site.layout.rows), class_count), 1 / class_count)
            for (_, valid), (model, scores) in zip(own, by_fold, strict=False):
                models = [*models, model] if len(valid) else [model]
                output[valid] = scores
            if node.role == "inner" and len(new := site.layout.new):
                output[new] = mean_class_scores(models, self._input(site, node)[new], class_count)
            results.append((models, output))
        return results, fit.was_cut_short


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
