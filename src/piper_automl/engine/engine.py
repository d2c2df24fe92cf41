"""Running trials on one table."""

import math
import pickle
import time
from collections.abc import Callable
from concurrent.futures import ALL_COMPLETED, FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict
from pathlib import Path

import cloudpickle
import numpy as np

from piper_automl.engine.eviction import NodeCache
from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.graph import Node, is_of_transformer
from piper_automl.engine.journal import Journal, Trial
from piper_automl.engine.processes.cluster import ClusterWorkers
from piper_automl.engine.processes.launcher_handle import LAUNCHER
from piper_automl.engine.processes.workers import CallOutcome, Workers
from piper_automl.engine.resumption import Inheritance, inherit
from piper_automl.engine.run_folder import RunFolder
from piper_automl.engine.runner import Request, TrialRunner
from piper_automl.engine.setup import Setup
from piper_automl.engine.store import FolderStore, output_key
from piper_automl.engine.validation_rows import Validation
from piper_automl.errors import Halted, PiperError
from piper_automl.operators.pipeline import LEG, Pipeline
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.threads import one_thread
from piper_automl.validation.folds import FoldPlan, as_companions, nested_plans
from piper_automl.validation.table import Table

# A wait wakes this often, to see whether the deadline was cut.
_SECONDS_BETWEEN_LOOKS = 0.1
_SHARE_OF_MEMORY_FOR_NODES = 1 / 3


class Engine:
    """Takes pipelines, runs them in workers and records each as a trial. Use it in a `with` block.

    The nodes of running trials and of the journal's leaders are never evicted. With a `folder`, the journal goes on
    from that one's trials.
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
        self.journal, self.table, self.folder = Journal(), table, folder
        self._deadline, earlier = deadline or Deadline(None), folder.trials if folder else []
        self._started = self._deadline.started - max((trial.elapsed for trial in earlier), default=0)
        self._submitted = max((trial.number for trial in earlier), default=0)
        self._running: dict[Future[CallOutcome], tuple[int, Pipeline, int | None]] = {}
        self.validation = Validation(
            table.scorer(setup.scoring), table.target, table.learning_weights, as_companions(fold_plans)
        )
        nested = as_companions(nested_plans(table, fold_plans, setup.seed))
        with ExitStack() as opened:
            scratch = folder.nodes if folder else opened.enter_context(LAUNCHER.temporary_folder())
            store, data_key = FolderStore(Path(scratch), is_temporary=not folder), f"{table.digest}-{setup.seed}"
            of_table = table.encoder.blocks, table.strata, self.validation, nested
            self.runner = TrialRunner(store, data_key, *of_table, setup.nests_stacks, setup.catalogue, setup.seed)
            self._cache = NodeCache(store, int(_SHARE_OF_MEMORY_FOR_NODES * setup.memory_bytes), setup.cache_bytes)
            self.inherited = self._take_over(folder) if folder else Inheritance()
            self._numbers = {(trial.pipeline, trial.rows): trial.number for trial in self.inherited.to_repeat}
            self.journal.listener = listener
            if folder:
                opened.callback(self._tidy)
            self.seconds_to_score = self._try_scorer()
            self.runner.put_table(table.features())
            self.bytes_of_table = sum(map(store.size, self.runner.shared_keys))
            self.workers = opened.enter_context(closing(self._workers(setup)))
            self._opened = opened.pop_all()

    def __enter__(self) -> "Engine":
        return self

    def __exit__(self, *exception: object) -> None:
        self._opened.close()

    @property
    def elapsed(self) -> float:
        """With the time of earlier calls in the same folder."""
        return time.monotonic() - self._started

    @property
    def is_short_of_memory(self) -> bool:
        return self._cache.is_overfull

    @property
    def bytes_in_store(self) -> int:
        return self.bytes_of_table + self._cache.bytes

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
        if not (number := self._numbers.pop((pipeline, rows), None)):
            number = self._submitted = self._submitted + 1
        self.hold(pipeline, rows)
        request = Request(pipeline, rows, scores_training, seconds, earlier=self._leg_before(pipeline, rows))
        future = self.workers.submit(request, timeout=timeout)
        self._running[future] = number, pipeline, rows
        return number

    def collect(self, timeout: float | None = None, in_order: bool = False) -> Trial | None:
        """The next trial to end, or the oldest if `in_order`. None if the timeout passes first.

        Raises `Halted` if no further trial can succeed.
        """
        candidates = list(self._running)[:1] if in_order else list(self._running)
        done = self._wait(candidates, timeout, FIRST_COMPLETED)
        return next((self._record(future) for future in candidates if future in done), None)

    def run_fallback(self, pipeline: Pipeline, fold_plan: FoldPlan) -> Trial:
        """Run it in this process, where nothing can stop it, so it has to take only a moment."""
        self._submitted += 1
        started = time.monotonic()
        with one_thread():
            measured = asdict(self.runner.run(Request(pipeline, fold_plans=(fold_plan,))))
        ended = time.monotonic()
        times, reason = (ended - started, ended - self._started), "no trial succeeded"
        trial = Trial(self._submitted, pipeline, "fallback", *times, **measured, reason=reason)
        self.journal.record(trial)
        return trial

    def record(self, pipeline: Pipeline, predictions: np.ndarray, cost: float) -> Trial:
        """Record a pipeline that needed no fit, since it only combines the predictions of earlier trials."""
        self._submitted += 1
        score, loss = self.validation.score_and_loss(predictions)
        trial = Trial(self._submitted, pipeline, "ok", 0, self.elapsed, score, loss, cost)
        self.journal.record(trial)
        return trial

    def refit(self, tried: list[tuple[Pipeline, FoldPlan]], whole: FoldPlan, timeout: float | None) -> list[str | None]:
        """Fit pipelines in another plan than they were tried in, as the last work of a run.

        Returns for each the reason if that failed.
        """
        futures = []
        for pipeline, plan in tried:
            self._cache.hold(node.key for node in self.graph(pipeline, whole))
            validated = self.graph(pipeline, plan)[-1]
            futures.append(self.workers.submit(Request(pipeline, fold_plans=(whole,), validated=validated)))
        done = self._wait(futures, timeout, ALL_COMPLETED)
        return [future.result().reason if future in done else "time ran out" for future in futures]

    def stop_trials(self) -> None:
        """Kill whatever is running, and record it. Trials that never began leave no record."""
        self.workers.stop()
        for future in list(self._running):
            if future.cancelled():
                self.release(*self._running.pop(future)[1:])
            else:
                with suppress(Halted):
                    self._record(future)

    def hold(self, pipeline: Pipeline, rows: int | None = None) -> None:
        self._cache.hold(self._nodes(pipeline, rows))

    def release(self, pipeline: Pipeline, rows: int | None = None) -> None:
        self._cache.release(self._nodes(pipeline, rows))

    def largest_fold_plan(self) -> FoldPlan:
        return max(self.validation.plans, key=lambda fold_plan: len(fold_plan.fitted))

    def fold_plan_of(self, pipeline: Pipeline, rows: int | None = None) -> FoldPlan:
        """The largest that the pipeline is validated in."""
        return max(self.runner.fold_plans_of(pipeline, rows), key=lambda fold_plan: len(fold_plan.fitted))

    def graph(self, pipeline: Pipeline, fold_plan: FoldPlan) -> list[Node]:
        return self.runner.graph(pipeline, fold_plan)

    def predictions(self, pipeline: Pipeline, rows: int | None = None) -> np.ndarray:
        """A held pipeline's, for the validation rows."""
        return self.runner.predictions(pipeline, self.runner.fold_plans_of(pipeline, rows))

    def fitted(self, pipeline: Pipeline, fold_plan: FoldPlan) -> FittedPipeline:
        """Read a pipeline's fitted nodes, which must be in the store."""
        nodes = tuple(self.graph(pipeline, fold_plan))
        fitted = {node.key: self.runner.store.get(node.fitted_key) for node in nodes}
        return FittedPipeline(nodes, fitted, self.table.problem)

    def _leg_before(self, pipeline: Pipeline, rows: int | None) -> tuple[Node, ...]:
        """Its last nodes. On other rows, earlier steps would have other outputs, so only a lone step can go on."""
        leg = pipeline.steps[-1].count(LEG, 1)
        before = pipeline.at_leg(leg - 1)
        for trial in reversed(self.journal.trials if leg > 1 else ()):
            if (trial.pipeline, trial.status) == (before, "ok") and (trial.rows == rows or len(pipeline.steps) == 1):
                plans = self.runner.fold_plans_of(trial.pipeline, trial.rows)
                return tuple(self.graph(trial.pipeline, plan)[-1] for plan in plans)
        return ()

    def _nodes(self, pipeline: Pipeline, rows: int | None) -> list[str]:
        return [node.key for node in self.runner.nodes_of(pipeline, rows)]

    def _workers(self, setup: Setup) -> Workers | ClusterWorkers:
        if setup.cluster:
            return ClusterWorkers(setup.cluster, self.runner, setup.memory_limit)
        beside_table, cache = setup.memory_bytes - self.bytes_of_table, self._cache
        return Workers(self.runner.run, setup.worker_count, lambda: beside_table - cache.bytes)

    def _wait(self, futures: list[Future[CallOutcome]], timeout: float | None, until: str) -> set[Future[CallOutcome]]:
        patience = Deadline(timeout)
        while True:
            done, waiting = wait(futures, min(max(patience.remaining, 0), _SECONDS_BETWEEN_LOOKS), until)
            if not waiting or (done and until == FIRST_COMPLETED) or patience.remaining <= 0 or self._deadline.cut_by:
                return done

    def _record(self, future: Future[CallOutcome]) -> Trial:
        number, pipeline, rows = self._running.pop(future)
        outcome = future.result()
        measured = asdict(outcome.value) if outcome.status == "ok" else {"reason": outcome.reason}
        elapsed = outcome.ended - self._started
        trial = Trial(number, pipeline, outcome.status, outcome.seconds, elapsed, rows=rows, **measured)
        if self.folder and trial.status != "stopped":
            self.folder.add(trial)
        held = [*self.journal.leaders, trial]
        self.journal.record(trial)
        self._cache.weigh(self._nodes(pipeline, rows))
        for each in held:
            if each not in self.journal.leaders:
                self.release(each.pipeline, each.rows)
        if outcome.halts:
            raise Halted(outcome.reason)
        return trial

    def _take_over(self, folder: RunFolder) -> Inheritance:
        """Count the folder's nodes, and hold those of its leaders and of the kept trials."""
        inherited = inherit(folder, self.runner, self.journal, self._deadline.remaining)
        stored = self.runner.store.node_keys()
        self._cache.hold(stored)
        self._cache.weigh(stored)
        for trial in [*self.journal.leaders, *inherited.members]:
            self.hold(trial.pipeline, trial.rows)
        self._cache.release(stored)
        return inherited

    def _tidy(self) -> None:
        """Leave in the folder what a later call needs, and no copy of the table."""
        self._cache.evict_unheld()
        transformers = filter(is_of_transformer, self.runner.store.node_keys())
        for key in [*self.runner.shared_keys, *map(output_key, transformers)]:
            self.runner.store.discard(key)

    def _try_scorer(self) -> float:
        """Score random guesses, so that a scorer that cannot work fails before any trial does. Returns the seconds."""
        validation, started = self.validation, time.monotonic()
        try:
            cloudpickle.dumps(validation.scorer.function)
        except (TypeError, pickle.PicklingError) as error:
            raise PiperError(f"scoring cannot be sent to the worker processes: {error}") from error
        try:
            validation.score_and_loss(validation.problem.guesses(len(validation.rows)))
        except Exception as error:
            raise PiperError(
                f"scoring fails on this table's validation rows. {type(error).__name__}: {error}"
            ) from error
        return time.monotonic() - started
