"""What a worker does for a trial: fit the nodes that the store lacks, and score the validation rows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import joblib
import numpy as np
import pyarrow as pa

from piper_automl.engine.graph import Graph, Node, Role, build_graph
from piper_automl.engine.graph_fit import GraphFitter
from piper_automl.engine.node_parts import Part
from piper_automl.engine.processes.stored_work import WORK
from piper_automl.engine.step_fit import ValidatedSettings
from piper_automl.engine.store import FolderStore
from piper_automl.engine.validation_rows import Validation
from piper_automl.operators.form_cache import FormCache
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline
from piper_automl.tables.features import Features
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.quiet import unchecked_and_quiet
from piper_automl.validation.folds import FoldPlan, as_companions, sampled_plan
from piper_automl.validation.samples import stratified_sample
from piper_automl.validation.table import Table

_TABLE = "table"
# A smaller table leaves little memory unused, and its quick trials would lose time in getting it again.
_FEWEST_ROWS_TO_RETURN_MEMORY = 100_000
# A training score only guides an optimizer, so it must cost little beside the fit.
_ROWS_FOR_TRAINING_SCORE = 1000


@dataclass(frozen=True)
class Request:
    """A pipeline to fit in the `fold_plans`, or else in those that validate it on a sample of `rows` or on all rows.

    Steps that train in rounds stop early enough for it to take about `seconds`. For a refit, `validated` is the last
    node as it was validated. `continues` has the last node, in each plan, of a trial whose training it goes on from.
    """

    pipeline: Pipeline
    rows: int | None = None
    scores_training: bool = False
    seconds: float = math.inf
    fold_plans: tuple[FoldPlan, ...] = ()
    validated: Node | None = None
    continues: tuple[Node, ...] = ()


@dataclass(frozen=True)
class Measurement:
    """The fields of a `Trial` that a worker measures. Plans that score no row give a score and a loss of NaN."""

    score: float
    loss: float
    cost: float
    reused_nodes: int
    training_score: float | None = None
    was_cut_short: bool = False


@dataclass(frozen=True)
class TrialRunner:
    """All that the trials of one table share. Each worker reads it, and the table, from the store.

    A pipeline in which more than the last step reads the target is validated in the `nested` plans. `data_key` is part
    of every node's key.
    """

    store: FolderStore
    data_key: str
    strata: np.ndarray
    validation: Validation
    nested: tuple[FoldPlan, ...]
    nests_stacks: bool
    catalogue: Catalogue
    seed: int

    @property
    def fitter(self) -> GraphFitter:
        validation = self.validation
        return GraphFitter(
            self.store,
            lambda: self._features,
            validation.table_target,
            validation.table_weights,
            validation.problem,
            self.seed,
            self._forms,
        )

    def fold_plans_of(self, pipeline: Pipeline, rows: int | None = None) -> tuple[FoldPlan, ...]:
        """Return the plans that validate a pipeline, on a sample of so many training rows or on all of them."""
        is_nested = pipeline.has_supervised_generator(self.catalogue) or (pipeline.is_stack and self.nests_stacks)
        plans = self.nested if is_nested else self.validation.plans
        if not rows:
            return plans
        # One split is nested already, so its samples serve both kinds of pipeline.
        key = plans is self.validation.plans, rows
        if key not in self._sampled_plans:
            sampled = tuple(sampled_plan(each, self.strata, rows, self.seed) for each in plans)
            self._sampled_plans[key] = as_companions(sampled)
            self._return_free_memory()
        return self._sampled_plans[key]

    def graph(self, pipeline: Pipeline, plan: FoldPlan) -> list[Node]:
        return build_graph(pipeline, plan, self.data_key, self.catalogue)

    def nodes_of(self, pipeline: Pipeline, rows: int | None = None) -> list[Node]:
        return [node for plan in self.fold_plans_of(pipeline, rows) for node in self.graph(pipeline, plan)]

    def has(self, node: Node) -> bool:
        return self.fitter.has(node)

    @property
    def table_keys(self) -> list[str]:
        """The keys of what every trial needs from the store."""
        return [_TABLE, WORK]

    def share(self, table: Table) -> None:
        """Store the table and this runner, so that the workers and this process map one copy of their arrays."""
        self.store.share(_TABLE, table.features())
        table.use_stored(self.store.shared(_TABLE))
        self.store.share(WORK, self)
        self._return_free_memory()

    def keys_to_carry(self, request: Request) -> dict[str, list[str]]:
        """Return, for each node of a request, the keys of its parts that go between machines.

        A transformer's output is as large as the table, so it is computed again where it is needed.
        """
        nodes = [node for graph in self._graphs(request) for node in graph.nodes]
        nodes += filter(None, [request.validated, *request.continues])
        return {
            node.key: [part.of(node.key) for part in Part if (node.role, part) != (Role.TRANSFORMER, Part.OUTPUT)]
            for node in nodes
        }

    def run(self, request: Request) -> Measurement:
        """Fit the pipeline in each plan, and score the validation rows of all plans together."""
        graphs = self._graphs(request)
        nodes = [node for graph in graphs for node in graph.nodes]
        reused = sum(map(self.has, nodes))
        self._fit(graphs, request)
        self._return_free_memory()
        plans = [graph.plan for graph in graphs]
        scored_rows = np.concatenate([plan.rows[plan.scored] for plan in plans])
        with unchecked_and_quiet():
            score, loss = self.validation.score_and_loss(self.predictions(request.pipeline, plans), scored_rows)
            training_score = self._training_score(graphs[-1]) if request.scores_training else None
        was_cut_short = self.fitter.was_cut_short(node.key for node in nodes)
        return Measurement(score, loss, self.fitter.cost_of(nodes), reused, training_score, was_cut_short)

    def predictions(self, pipeline: Pipeline, plans: Sequence[FoldPlan]) -> np.ndarray:
        """Read a pipeline's predictions for the validation rows from the store."""
        by_plan = []
        for plan in plans:
            output = self.store[Part.OUTPUT.of(self.graph(pipeline, plan)[-1].key)]
            output = output[plan.scored] if len(output) == len(plan.rows) else output
            by_plan.append(self.validation.times_exposure(output, plan.rows[plan.scored]))
        return by_plan[0] if len(by_plan) == 1 else np.vstack(by_plan)

    def discard_outdated_refit(self, refit: Node, validated: Node, whole: FoldPlan) -> None:
        """Delete an earlier call's refit if validation has since decided on other rounds or another calibration.

        A node's key does not cover those, because they are known only once its trial has run.
        """
        if not self.has(refit):
            return
        stored = ValidatedSettings.of(self.fitter.models_of(refit)[0])
        if joblib.hash(stored) != joblib.hash(self._settings_of_refit(validated, whole)):
            self.store.discard_node(refit.key)

    def _fit(self, graphs: list[Graph], request: Request) -> None:
        deadline = Deadline(request.seconds)

        def seconds_for(count: int) -> float:
            """Share the time that is left equally among the nodes that have yet to train in rounds."""
            nodes = (node for graph in graphs for node in graph.nodes)
            waiting = sum(self.catalogue[node.step.operator].has_rounds and not self.has(node) for node in nodes)
            return deadline.remaining * count / max(waiting, count)

        for graph in graphs:
            for node in graph.nodes[:-1]:
                if not self.has(node):
                    self.fitter.fit(self.catalogue[node.step.operator], [(graph, node)], seconds_for(1))
        # The last step is fitted in all plans at once. Otherwise each would suit its rounds and its calibration to its
        # own validation rows.
        last = [(graph, graph.nodes[-1]) for graph in graphs]
        if all(self.has(node) for _, node in last):
            return
        settled = self._settings_of_refit(request.validated, graphs[0].plan) if request.validated else None
        continues = request.continues if all(map(self.has, request.continues)) else ()
        operator = self.catalogue[request.pipeline.steps[-1].operator]
        self.fitter.fit(operator, last, seconds_for(len(last)), settled, continues)

    def _settings_of_refit(self, validated: Node, whole: FoldPlan) -> ValidatedSettings:
        return ValidatedSettings.for_final_fit(self.fitter.models_of(validated)[0], len(whole.fitted))

    def _return_free_memory(self) -> None:
        """The C library keeps freed arrays of up to 32 MB for later use, and Arrow knows how to make it let go."""
        if len(self.strata) >= _FEWEST_ROWS_TO_RETURN_MEMORY:
            pa.system_memory_pool().release_unused()

    def _graphs(self, request: Request) -> list[Graph]:
        plans = request.fold_plans or self.fold_plans_of(request.pipeline, request.rows)
        return [Graph(plan, self.graph(request.pipeline, plan)) for plan in plans]

    def _training_score(self, graph: Graph) -> float | None:
        """Score one fold's model on some of its own training rows. Return None if the scorer cannot score them."""
        last = graph.nodes[-1]
        train = graph.plan.final[-1][0]
        train = train[stratified_sample(self.strata[graph.plan.rows[train]], _ROWS_FOR_TRAINING_SCORE, self.seed)]
        predictions = self.fitter.models_of(last)[-1].output(self.fitter.input_of(graph, last).take(train))
        rows = graph.plan.rows[train]
        return self.validation.score_or_none(self.validation.times_exposure(predictions, rows), rows)

    @cached_property
    def _sampled_plans(self) -> dict[tuple[bool, int], tuple[FoldPlan, ...]]:
        return {}

    @cached_property
    def _features(self) -> Features:
        return self.store.shared(_TABLE)

    @cached_property
    def _forms(self) -> FormCache:
        return FormCache()
