"""Running trials on one table."""

import math
import pickle
import tempfile
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from piper_automl.errors import PiperError
from piper_automl.evaluation.cache import NodeCache
from piper_automl.evaluation.fitted import FittedPipeline
from piper_automl.evaluation.graph import Node, build_graph, output_key
from piper_automl.evaluation.journal import Journal, Trial
from piper_automl.evaluation.launcher_handle import LAUNCHER
from piper_automl.evaluation.scoring import Scorer
from piper_automl.evaluation.store import FolderStore
from piper_automl.evaluation.task import Task, unchecked_and_quiet
from piper_automl.evaluation.workers import Outcome, Workers
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline
from piper_automl.tables.folds import Layout
from piper_automl.tables.table import Table

CACHE_BYTES = 2**30


@dataclass(frozen=True)
class Setup:
    """How to run trials, whatever the table."""

    catalogue: Catalogue
    scoring: Any
    seed: int
    worker_count: int
    cache_bytes: int = CACHE_BYTES
    positive_class: Any = None


class Engine:
    """Takes pipelines, runs them in workers and records each as a trial. Use it in a `with` block.

    The nodes of running trials and of the journal's leaders are never evicted.
    """

    def __init__(
        self,
        table: Table,
        layouts: tuple[Layout, ...],
        setup: Setup,
        journal: Journal | None = None,
        started: float | None = None,
        stack_layouts: tuple[Layout, ...] = (),
    ) -> None:
        self.journal = journal or Journal()
        self._started = time.monotonic() if started is None else started
        scorer = Scorer.for_table(setup.scoring, table, setup.positive_class)
        self._folder = tempfile.TemporaryDirectory(dir=LAUNCHER.scratch())
        store = FolderStore(Path(self._folder.name))
        data_key = str(joblib.hash((table.codes, repr(table.encoder), table.labels, table.weights, setup.seed)))
        spans = table.encoder.category_spans
        self.task = Task(
            store,
            data_key,
            table.labels,
            table.weights,
            layouts,
            setup.catalogue,
            scorer,
            setup.seed,
            spans,
            stack_layouts,
        )
        self._cache = NodeCache(store, setup.cache_bytes)
        self._running: dict[Future[Outcome], tuple[int, Pipeline, int | None]] = {}
        self._submitted = 0
        try:
            self.seconds_to_score = self._try_scorer()
            store.put(data_key, table.encoder.features(table.codes))
            self.workers = Workers(self.task.measure, setup.worker_count)
        except BaseException:
            self._folder.cleanup()
            raise

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *exception: object) -> None:
        self.workers.close()
        self._folder.cleanup()

    @property
    def running(self) -> int:
        return len(self._running)

    def submit(
        self,
        pipeline: Pipeline,
        timeout: float | None = None,
        rows: int | None = None,
        scores_training: bool = False,
        seconds: float = math.inf,
    ) -> int:
        """Start a trial on a sample of `rows` training rows, or on all of them, and return its number.

        Boosting stops of its own accord after `seconds`, with what it has. At the `timeout`, a trial is killed.
        """
        self._submitted += 1
        self.hold(pipeline, rows)
        future = self.workers.submit(pipeline, None, rows, scores_training, seconds, timeout=timeout)
        self._running[future] = self._submitted, pipeline, rows
        return self._submitted

    def collect(self, timeout: float | None = None, in_order: bool = False) -> Trial | None:
        """The next trial to end, or the oldest if `in_order`. None if the timeout passes first."""
        candidates = list(self._running)[:1] if in_order else list(self._running)
        done, _ = wait(candidates, timeout, FIRST_COMPLETED)
        return next((self._record(future) for future in candidates if future in done), None)

    def run_here(self, pipeline: Pipeline, layout: Layout) -> Trial:
        """Run a trial in this process, where nothing can stop it. It is for one that takes a moment."""
        self._submitted += 1
        started = time.monotonic()
        with threadpool_limits(1):
            measured = asdict(self.task.measure(pipeline, [layout]))
        ended = time.monotonic()
        trial = Trial(self._submitted, pipeline, "ok", ended - started, ended - self._started, **measured)
        self.journal.record(trial)
        return trial

    def record(self, pipeline: Pipeline, validation_scores: np.ndarray, cost: float) -> Trial:
        """Record a pipeline that needed no fit, since it only combines the scores of earlier trials."""
        self._submitted += 1
        with unchecked_and_quiet():
            score, loss = self.task.score_all(validation_scores)
        trial = Trial(self._submitted, pipeline, "ok", 0, time.monotonic() - self._started, score, loss, cost)
        self.journal.record(trial)
        return trial

    def refit(self, tried: list[tuple[Pipeline, Layout]], whole: Layout, timeout: float | None) -> list[str | None]:
        """Fit pipelines in another layout than they were tried in, as the last work of a run.

        Returns for each the reason if that failed.
        """
        futures = [self.workers.submit(pipeline, [whole], None, False, math.inf, like) for pipeline, like in tried]
        done, _ = wait(futures, timeout)
        return [future.result().reason if future in done else "time ran out" for future in futures]

    def stop_trials(self) -> None:
        """Kill whatever is running, and record it. Trials that never began leave no record."""
        self.workers.close()
        for future in list(self._running):
            if future.cancelled():
                self.release(*self._running.pop(future)[1:])
            else:
                self._record(future)
        self.workers = Workers(self.task.measure, self.workers.count)

    def hold(self, pipeline: Pipeline, rows: int | None = None) -> None:
        self._cache.hold(self._nodes(pipeline, rows))

    def release(self, pipeline: Pipeline, rows: int | None = None) -> None:
        self._cache.release(self._nodes(pipeline, rows))

    def largest_layout(self) -> Layout:
        return max(self.task.layouts, key=lambda layout: len(layout.fitted))

    def layout_of(self, pipeline: Pipeline, rows: int | None = None) -> Layout:
        """The largest that the pipeline is validated in."""
        return max(self.task.layouts_of(pipeline, rows), key=lambda layout: len(layout.fitted))

    def graph(self, pipeline: Pipeline, layout: Layout) -> list[Node]:
        return build_graph(pipeline, layout, self.task.data_key)

    def validation_scores(self, pipeline: Pipeline, rows: int | None = None) -> np.ndarray:
        """A held pipeline's class scores for the task's validation rows."""
        store, layouts = self.task.store, self.task.layouts_of(pipeline, rows)
        return np.vstack([store.get(output_key(self.graph(pipeline, each)[-1].key))[each.scored] for each in layouts])

    def fitted(self, pipeline: Pipeline, layout: Layout) -> FittedPipeline:
        """Read a pipeline's fitted nodes, which must be in the store."""
        nodes = tuple(self.graph(pipeline, layout))
        fitted = {node.key: self.task.store.get(node.fitted_key) for node in nodes}
        return FittedPipeline(nodes, fitted, len(self.task.scorer.classes))

    def _nodes(self, pipeline: Pipeline, rows: int | None) -> list[Node]:
        return [node for layout in self.task.layouts_of(pipeline, rows) for node in self.graph(pipeline, layout)]

    def _record(self, future: Future[Outcome]) -> Trial:
        number, pipeline, rows = self._running.pop(future)
        outcome = future.result()
        measured = asdict(outcome.value) if outcome.status == "ok" else {"reason": outcome.reason}
        elapsed = outcome.ended - self._started
        trial = Trial(number, pipeline, outcome.status, outcome.seconds, elapsed, rows=rows, **measured)
        held = [*self.journal.leaders, trial]
        self.journal.record(trial)
        for each in held:
            if each not in self.journal.leaders:
                self.release(each.pipeline, each.rows)
        return trial

    def _try_scorer(self) -> float:
        """Score random guesses, so that a scorer that cannot work fails before any trial does. Returns the seconds."""
        classes, started = len(self.task.scorer.classes), time.monotonic()
        try:
            cloudpickle.dumps(self.task.scorer.function)
        except (TypeError, pickle.PicklingError) as error:
            raise PiperError(f"scoring cannot be sent to the worker processes: {error}") from error
        for layout in self.task.layouts:
            guesses = np.random.default_rng(0).dirichlet(np.ones(classes), len(layout.scored))
            try:
                with unchecked_and_quiet():
                    self.task.score(layout, guesses)
            except Exception as error:
                problem = f"{type(error).__name__}: {error}"
                raise PiperError(f"scoring fails on this table's validation rows. {problem}") from error
        return time.monotonic() - started
