"""Running trials on one table."""

import math
import pickle
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ALL_COMPLETED, FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import cloudpickle
import numpy as np

from piper_automl.engine.eviction import NodeCache
from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.graph import Node, is_transformer_key
from piper_automl.engine.journal import Journal, Trial
from piper_automl.engine.node_parts import Part
from piper_automl.engine.processes.cluster import ClusterWorkers
from piper_automl.engine.processes.launcher_handle import LAUNCHER
from piper_automl.engine.processes.stored_work import StoredWork
from piper_automl.engine.processes.workers import CallOutcome, Workers
from piper_automl.engine.resumption import Inheritance, inherit
from piper_automl.engine.run_folder import RunFolder
from piper_automl.engine.runner import Request, TrialRunner
from piper_automl.engine.setup import Setup
from piper_automl.engine.status import Status
from piper_automl.engine.store import FolderStore
from piper_automl.engine.validation_rows import Validation
from piper_automl.errors import Halted, PiperError
from piper_automl.operators.pipeline import Pipeline
from piper_automl.tables.features import Features
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.threads import one_thread
from piper_automl.validation.folds import FoldPlan, as_companions, nested_plans
from piper_automl.validation.table import Table

# A wait wakes this often, to see whether a signal has ended the run.
_SECONDS_BETWEEN_CHECKS = 0.1


@dataclass(frozen=True)
class _RunningTrial:
    number: int
    pipeline: Pipeline
    rows: int | None


class Engine:
    """Takes pipelines, runs them in workers and records each as a trial. Use it in a `with` block.

    The nodes of running trials and of the journal's leaders are never evicted. With a `folder`, the journal goes on
    from the trials in that folder.
    """

    def __init__(
        self,
        table: Table,
        fold_plans: tuple[FoldPlan, ...],
        setup: Setup,
        listener: Callable[[Trial, Journal], None] | None = None,
        deadline: Deadline | None = None,
        folder: RunFolder | None = None,
    ) -> None:
        self.table = table
        self.folder = folder
        self.catalogue = setup.catalogue
        self.seed = setup.seed
        self.journal = Journal()
        self.validation = Validation(
            table.scorer(setup.scoring), table.target, table.learning_weights, as_companions(fold_plans)
        )
        self._deadline = deadline or Deadline(None)
        earlier = folder.trials if folder else []
        self._started = self._deadline.started - max((trial.elapsed for trial in earlier), default=0)
        self._last_number = max((trial.number for trial in earlier), default=0)
        self._running: dict[Future[CallOutcome], _RunningTrial] = {}
        self._node_keys: dict[tuple[Pipeline, str, int | None], list[str]] = {}
        with ExitStack() as opened:
            path = folder.nodes if folder else opened.enter_context(_temporary_folder())
            store = FolderStore(path, is_temporary=not folder)
            self.runner = TrialRunner(
                store=store,
                # A temporary store never meets another table, which spares the time to hash this one.
                data_key=f"{table.digest}-{setup.seed}" if folder else "",
                strata=table.strata,
                validation=self.validation,
                nested=as_companions(nested_plans(table, fold_plans, setup.seed)),
                nests_stacks=setup.nests_stacks,
                catalogue=setup.catalogue,
                seed=setup.seed,
            )
            self._cache = NodeCache.within(store, setup.memory_bytes, setup.cache_bytes)
            self.inherited = self._take_over(folder) if folder else Inheritance()
            self._numbers_to_reuse = {(trial.pipeline, trial.rows): trial.number for trial in self.inherited.to_repeat}
            self.journal.listener = listener
            if folder:
                opened.callback(self._tidy_folder)
            self.seconds_to_score = self._try_scorer()
            self.runner.share(table)
            self.bytes_of_table = sum(map(store.size, self.runner.table_keys))
            self.workers = opened.enter_context(closing(self._start_workers(setup)))
            self._opened = opened.pop_all()

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *exception: object) -> None:
        self._opened.close()

    @property
    def elapsed(self) -> float:
        """The seconds since the run began, including those of earlier calls in the same folder."""
        return time.monotonic() - self._started

    @property
    def is_short_of_memory(self) -> bool:
        return self._cache.is_overfull

    @property
    def bytes_in_store(self) -> int:
        return self.bytes_of_table + self._cache.bytes

    @property
    def nodes_in_store(self) -> int:
        return len(self._cache)

    @property
    def running(self) -> int:
        """The number of trials that were submitted and not yet collected."""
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

        Steps that train in rounds stop after `seconds` and keep what they have. At the `timeout`, a trial is killed.
        """
        number = self._numbers_to_reuse.pop((pipeline, rows), None) or self._next_number()
        self.hold(pipeline, rows)
        request = Request(pipeline, rows, scores_training, seconds, continues=self._nodes_to_continue(pipeline, rows))
        self._running[self.workers.submit(request, timeout=timeout)] = _RunningTrial(number, pipeline, rows)
        return number

    def collect(self, timeout: float | None = None, in_order: bool = False) -> Trial | None:
        """Wait for the next trial to end, or for the oldest if `in_order`. Return None if the timeout passes first.

        Raises `Halted` if no further trial can succeed.
        """
        awaited = list(self._running)[:1] if in_order else list(self._running)
        done = self._wait(awaited, timeout, FIRST_COMPLETED)
        return next((self._record(future) for future in awaited if future in done), None)

    def run_fallback(self, pipeline: Pipeline, fold_plan: FoldPlan) -> Trial:
        """Run a trial in this process. Nothing can stop it here, so it has to take only a moment."""
        started = time.monotonic()
        with one_thread():
            measured = vars(self.runner.run(Request(pipeline, fold_plans=(fold_plan,))))
        seconds = time.monotonic() - started
        trial = Trial(
            self._next_number(),
            pipeline,
            Status.FALLBACK,
            seconds,
            self.elapsed,
            reason="no trial succeeded",
            **measured,
        )
        self.journal.record(trial)
        return trial

    def record(self, pipeline: Pipeline, predictions: np.ndarray, cost: float) -> Trial:
        """Record a pipeline that needed no fit, since it only combines the predictions of earlier trials."""
        score, loss = self.validation.score_and_loss(predictions)
        trial = Trial(self._next_number(), pipeline, Status.OK, 0, self.elapsed, score, loss, cost)
        self.journal.record(trial)
        return trial

    def refit(self, tried: list[tuple[Pipeline, FoldPlan]], whole: FoldPlan, timeout: float | None) -> list[str | None]:
        """Fit pipelines in another plan than they were tried in, as the last work of a run.

        Returns for each pipeline the reason why that failed, or None if it succeeded.
        """
        futures = []
        for pipeline, plan in tried:
            nodes = self.graph(pipeline, whole)
            self._cache.hold(node.key for node in nodes)
            validated = self.graph(pipeline, plan)[-1]
            self.runner.discard_outdated_refit(nodes[-1], validated, whole)
            futures.append(self.workers.submit(Request(pipeline, fold_plans=(whole,), validated=validated)))
        done = self._wait(futures, timeout, ALL_COMPLETED)
        return [future.result().reason if future in done else "time ran out" for future in futures]

    def stop_trials(self) -> None:
        """Kill whatever is running, and record it. Trials that never began leave no record."""
        self.workers.stop()
        for future in list(self._running):
            if future.cancelled():
                cancelled = self._running.pop(future)
                self.release(cancelled.pipeline, cancelled.rows)
            else:
                with suppress(Halted):
                    self._record(future)

    def hold(self, pipeline: Pipeline, rows: int | None = None) -> None:
        """Keep a trial's nodes in the store until a matching `release`."""
        self._cache.hold(self._keys_of(pipeline, rows))

    def release(self, pipeline: Pipeline, rows: int | None = None) -> None:
        self._cache.release(self._keys_of(pipeline, rows))

    def largest_fold_plan(self) -> FoldPlan:
        return max(self.validation.plans, key=lambda plan: len(plan.fitted))

    def fold_plan_of(self, pipeline: Pipeline, rows: int | None = None) -> FoldPlan:
        """Return the largest of the plans that the pipeline is validated in."""
        return max(self.runner.fold_plans_of(pipeline, rows), key=lambda plan: len(plan.fitted))

    def graph(self, pipeline: Pipeline, fold_plan: FoldPlan) -> list[Node]:
        return self.runner.graph(pipeline, fold_plan)

    def bytes_of(self, nodes: Iterable[Node]) -> int:
        """Return the size of the nodes' fitted models in the store."""
        return sum(self.runner.store.size(Part.MODELS.of(node.key)) for node in nodes)

    def cost_of(self, nodes: Iterable[Node]) -> float:
        """Return the CPU seconds that fitting the nodes took. They must be in the store."""
        return self.runner.fitter.cost_of(nodes)

    def predictions(self, pipeline: Pipeline, rows: int | None = None) -> np.ndarray:
        """Return a held pipeline's predictions for the validation rows."""
        return self.runner.predictions(pipeline, self.runner.fold_plans_of(pipeline, rows))

    def fitted(self, pipeline: Pipeline, fold_plan: FoldPlan) -> FittedPipeline:
        """Read a pipeline's fitted nodes, which must be in the store."""
        return self.runner.fitter.fitted_pipeline(self.graph(pipeline, fold_plan))

    def predict(self, pipeline: Pipeline, features: Features) -> np.ndarray:
        """Predict new rows by the mean of all of a held pipeline's fold models."""
        plans = self.runner.fold_plans_of(pipeline)
        return np.mean([self.fitted(pipeline, plan).predict(features) for plan in plans], axis=0)

    def _next_number(self) -> int:
        self._last_number += 1
        return self._last_number

    def _nodes_to_continue(self, pipeline: Pipeline, rows: int | None) -> tuple[Node, ...]:
        """Return the last nodes of the trial whose training the pipeline goes on from, if there is one."""
        continuations = pipeline.steps[-1].continuations
        if not continuations:
            return ()
        before = pipeline.with_continuations(continuations - 1)
        for trial in reversed(self.journal.standing):
            # On other rows, earlier steps would have other outputs, so only a lone step can go on there.
            if trial.pipeline == before and trial.succeeded and (trial.rows == rows or len(pipeline.steps) == 1):
                return tuple(self.graph(before, plan)[-1] for plan in self.runner.fold_plans_of(before, trial.rows))
        return ()

    def _keys_of(self, pipeline: Pipeline, rows: int | None) -> list[str]:
        # The parameters 1 and 1.0 are equal, but give other keys.
        trial = pipeline, repr(pipeline.steps), rows
        if trial not in self._node_keys:
            self._node_keys[trial] = [node.key for node in self.runner.nodes_of(pipeline, rows)]
        return self._node_keys[trial]

    def _start_workers(self, setup: Setup) -> Workers | ClusterWorkers:
        if setup.cluster:
            return ClusterWorkers(setup.cluster, self.runner, setup.memory_limit)
        bytes_beside_table = setup.memory_bytes - self.bytes_of_table
        cache = self._cache
        return Workers(StoredWork(self.runner.store), setup.worker_count, lambda: bytes_beside_table - cache.bytes)

    def _wait(self, futures: list[Future[CallOutcome]], timeout: float | None, until: str) -> set[Future[CallOutcome]]:
        patience = Deadline(timeout)
        while True:
            done, waiting = wait(futures, min(max(patience.remaining, 0), _SECONDS_BETWEEN_CHECKS), until)
            has_enough = not waiting or (done and until == FIRST_COMPLETED)
            if has_enough or patience.remaining <= 0 or self._deadline.cut_by:
                return done

    def _record(self, future: Future[CallOutcome]) -> Trial:
        ended = self._running.pop(future)
        outcome = future.result()
        measured = vars(outcome.value) if outcome.status is Status.OK else {"reason": outcome.reason}
        elapsed = outcome.ended - self._started
        trial = Trial(
            ended.number, ended.pipeline, outcome.status, outcome.seconds, elapsed, rows=ended.rows, **measured
        )
        if self.folder and trial.status is not Status.STOPPED:
            self.folder.add(trial)
        held = [*self.journal.leaders, trial]
        self.journal.record(trial)
        self._cache.weigh(self._keys_of(trial.pipeline, trial.rows))
        for each in held:
            if each not in self.journal.leaders:
                self.release(each.pipeline, each.rows)
        if outcome.halts:
            raise Halted(outcome.reason)
        return trial

    def _take_over(self, folder: RunFolder) -> Inheritance:
        """Count the folder's nodes, and hold those of its leaders and of its candidates for the ensemble."""
        inherited = inherit(folder, self.runner, self.journal, self._deadline.remaining)
        stored = self.runner.store.node_keys()
        self._cache.hold(stored)
        self._cache.weigh(stored)
        for trial in [*self.journal.leaders, *inherited.members]:
            self.hold(trial.pipeline, trial.rows)
        self._cache.release(stored)
        return inherited

    def _tidy_folder(self) -> None:
        """Leave in the folder what a later call needs, and no copy of the table."""
        self._cache.evict_unheld()
        store = self.runner.store
        store.discard_all_but_nodes()
        for key in filter(is_transformer_key, store.node_keys()):
            del store[Part.OUTPUT.of(key)]

    def _try_scorer(self) -> float:
        """Score random guesses, so that a scorer that cannot work fails before any trial does. Return the seconds."""
        started = time.monotonic()
        try:
            cloudpickle.dumps(self.validation.scorer.function)
        except (TypeError, pickle.PicklingError) as error:
            raise PiperError(f"scoring cannot be sent to the worker processes: {error}") from error
        try:
            self.validation.score_and_loss(self.validation.problem.guesses(len(self.validation.rows)))
        except Exception as error:
            raise PiperError(
                f"scoring fails on this table's validation rows. {type(error).__name__}: {error}"
            ) from error
        return time.monotonic() - started


@contextmanager
def _temporary_folder() -> Iterator[Path]:
    """Deleting a large store can take seconds, so a thread does it and the fit does not wait."""
    folder = LAUNCHER.temporary_folder()
    try:
        yield Path(folder.name)
    finally:
        threading.Thread(target=folder.cleanup, name="piper-cleanup").start()
