"""What a worker does: run one pipeline's graph, reusing the nodes that the store holds."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, get_args

import numpy as np

from piper_automl.engine.graph import SOURCE, Node, build_graph
from piper_automl.engine.step_fit import NotFinite, Settled, StepInPlan, fit_step, mean_output
from piper_automl.engine.store import FolderStore, cut_key, keys_of_node, output_key
from piper_automl.engine.validation_rows import Validation
from piper_automl.errors import PiperError
from piper_automl.operators.examples import Examples
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline
from piper_automl.tables.features import Block, Features, View
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.quiet import unchecked_and_quiet
from piper_automl.validation.folds import FoldPlan, as_companions, sampled_plan
from piper_automl.validation.samples import stratified_sample

_ROWS_FOR_TRAINING_SCORE = 1000


@dataclass(frozen=True)
class Request:
    """A pipeline to fit in the `fold_plans`, or else in those that validate it on a sample of `rows` or on all.

    Steps that have rounds stop short so that it takes about `seconds`. For a refit, `validated` is the last node as it
    was validated. `earlier` has the last node in each plan of a trial to go on from.
    """

    pipeline: Pipeline
    rows: int | None = None
    scores_training: bool = False
    seconds: float = math.inf
    fold_plans: tuple[FoldPlan, ...] = ()
    validated: Node | None = None
    earlier: tuple[Node, ...] = ()


@dataclass(frozen=True)
class Measurement:
    """`cost` is the CPU seconds that the pipeline takes without a cache. A plan that scores no row gives NaN."""

    score: float
    loss: float
    cost: float
    reused_nodes: int
    training_score: float | None = None
    was_cut_short: bool = False


@dataclass(frozen=True)
class _Graph:
    """A pipeline's nodes in one plan of folds."""

    plan: FoldPlan
    nodes: list[Node]


@dataclass(frozen=True)
class TrialRunner:
    """All that the trials of one table share. The features are in the store, under `data_key`.

    A pipeline in which more than the last step reads the target is validated in the `nested` plans.
    """

    store: FolderStore
    data_key: str
    blocks: tuple[Block, ...]
    strata: np.ndarray
    validation: Validation
    nested: tuple[FoldPlan, ...]
    nests_stacks: bool
    catalogue: Catalogue
    seed: int

    def fold_plans_of(self, pipeline: Pipeline, rows: int | None = None) -> tuple[FoldPlan, ...]:
        """Where a pipeline is validated, on a sample of so many training rows or on all of them."""
        is_nested = pipeline.has_maker_of_target(self.catalogue) or (pipeline.is_stack and self.nests_stacks)
        plans = self.nested if is_nested else self.validation.plans
        if rows and (is_nested, rows) not in self._samples:
            sampled = tuple(sampled_plan(each, self.strata, rows, self.seed) for each in plans)
            self._samples[is_nested, rows] = as_companions(sampled)
        return self._samples[is_nested, rows] if rows else plans

    def graph(self, pipeline: Pipeline, plan: FoldPlan) -> list[Node]:
        return build_graph(pipeline, plan, self.data_key, self.catalogue)

    def nodes_of(self, pipeline: Pipeline, rows: int | None = None) -> list[Node]:
        return [node for plan in self.fold_plans_of(pipeline, rows) for node in self.graph(pipeline, plan)]

    @property
    def shared_keys(self) -> list[str]:
        """Of the table."""
        return [self.data_key, *map(self._cells_key, get_args(View)), self._reordered_key(self.validation.plans[0])]

    def keys_to_carry(self, request: Request) -> dict[str, list[str]]:
        """For each node of a request, its parts that go between machines.

        A transformer's output is as large as the table, and is computed again where it is needed.
        """
        nodes = [node for graph in self._graphs(request) for node in graph.nodes]
        nodes += filter(None, [request.validated, *request.earlier])
        return {
            node.key: [
                key for key in keys_of_node(node.key) if node.role != "transformer" or key != output_key(node.key)
            ]
            for node in nodes
        }

    def put_table(self, features: Features) -> None:
        """One split has its training rows first. Storing them so saves every worker a copy."""
        first, *others = self.validation.plans
        self.store.put(self.data_key, features.dense)
        read = [each for each in self.blocks if each.kind not in ("number", "vector")]
        self.store.put(self._cells_key("values"), {each.name: features.values(each.name) for each in read})
        self.store.put(
            self._cells_key("texts"), {each.name: features.texts(each.name) for each in read if each.has_texts}
        )
        if not others and len(first.held):
            self.store.put(self._reordered_key(first), features.dense[first.rows])

    def run(self, request: Request) -> Measurement:
        """Fit the pipeline in each plan, and score the validation rows of all together."""
        graphs, allowance = self._graphs(request), Deadline(request.seconds)
        nodes = [node for graph in graphs for node in graph.nodes]
        reused = sum(map(self.has, nodes))
        # Fitted apart, each plan's last step would suit its rounds and calibration to its own validation rows.
        jobs = [[(graph, node)] for graph in graphs for node in graph.nodes[:-1]]
        jobs.append([(graph, graph.nodes[-1]) for graph in graphs])
        with unchecked_and_quiet():
            for job in jobs:
                if not all(self.has(node) for _, node in job):
                    share = len(job) / max(sum(map(self._has_rounds_to_go, nodes)), len(job))
                    self._compute(job, allowance.remaining * share, request if job is jobs[-1] else None)
            plans = [graph.plan for graph in graphs]
            scored = np.concatenate([plan.rows[plan.scored] for plan in plans])
            score, loss = self.validation.score_and_loss(self.predictions(request.pipeline, plans), scored)
            training_score = self._training_score(graphs[-1]) if request.scores_training else None
        cost = sum(self.store.get(node.cost_key) for node in nodes)
        was_cut_short = any(self.store.size(cut_key(node.key)) for node in nodes)
        return Measurement(score, loss, cost, reused, training_score, was_cut_short)

    def predictions(self, pipeline: Pipeline, plans: Sequence[FoldPlan]) -> np.ndarray:
        """For the validation rows, from the store."""
        return np.vstack(
            [self.store.get(output_key(self.graph(pipeline, plan)[-1].key))[plan.scored] for plan in plans]
        )

    def has(self, node: Node) -> bool:
        return bool(self.store.size(node.cost_key))

    @cached_property
    def _samples(self) -> dict[tuple[bool, int], tuple[FoldPlan, ...]]:
        return {}

    def _cells_key(self, view: View) -> str:
        return f"{self.data_key}-{view}"

    def _reordered_key(self, plan: FoldPlan) -> str:
        return f"{self.data_key}-{plan.keys['rows']}"

    def _graphs(self, request: Request) -> list[_Graph]:
        plans = request.fold_plans or self.fold_plans_of(request.pipeline, request.rows)
        return [_Graph(plan, self.graph(request.pipeline, plan)) for plan in plans]

    def _has_rounds_to_go(self, node: Node) -> bool:
        return self.catalogue[node.step.operator].has_rounds and not self.has(node)

    def _training_score(self, graph: _Graph) -> float | None:
        """One fold model's score on some of its own training rows, or None if the scorer has none for them."""
        final, rows, train = graph.nodes[-1], graph.plan.rows, graph.plan.final[-1][0]
        train = train[stratified_sample(self.strata[rows[train]], _ROWS_FOR_TRAINING_SCORE, self.seed)]
        predictions = self.store.get(final.fitted_key)[-1].output(self._input(graph, final).take(train))
        return self.validation.score_or_none(predictions, rows[train])

    def _compute(self, job: list[tuple[_Graph, Node]], seconds: float, request: Request | None) -> None:
        """One step, in one plan or in several at once. Only the last step has the `request`."""
        started, (first_graph, first) = time.process_time(), job[0]
        rows, validated = len(first_graph.plan.fitted), request and request.validated
        gone_on_from = request.earlier if request and all(map(self.has, request.earlier)) else ()
        earlier = [model for node in gone_on_from for model in self.store.get(node.fitted_key)]
        settled = Settled.of(self.store.get(validated.fitted_key)[0], rows) if validated else None
        parts = [StepInPlan(graph.plan, partial(self._examples, graph, node)) for graph, node in job]
        operator = self.catalogue[first.step.operator]
        try:
            results = fit_step(operator, first, parts, self.validation.problem, self.seed, seconds, settled, earlier)
        except (NotFinite, PiperError):
            raise
        except Exception as error:
            raise RuntimeError(f"{operator.name} raised {type(error).__name__}: {error}") from error
        reads_cut_node = any(self.store.size(cut_key(key)) for _, node in job for key in node.inputs)
        for (_, node), result in zip(job, results, strict=True):
            self.store.put(node.fitted_key, result.models)
            self.store.put(output_key(node.key), result.output)
            if reads_cut_node or result.was_cut_short:
                self.store.put(cut_key(node.key), True)
            else:
                self.store.discard(cut_key(node.key))
        cost = (time.process_time() - started + sum(self.store.get(each.cost_key) for each in gone_on_from)) / len(job)
        for _, node in job:
            self.store.put(node.cost_key, cost)

    def _examples(self, graph: _Graph, node: Node) -> Examples:
        rows, validation = graph.plan.rows, self.validation
        return Examples(self._input(graph, node), validation.table_target[rows], validation.weights_of(rows))

    def _input(self, graph: _Graph, node: Node) -> Features:
        return Features.side_by_side([self._output(graph, key) for key in node.inputs])

    def _output(self, graph: _Graph, key: str) -> Features:
        """A transformer that was fitted on another machine, or in an earlier call, comes without its output."""
        if key == SOURCE:
            return self._source(graph.plan)
        node = next(each for each in graph.nodes if each.key == key)
        if not self.store.size(output_key(key)):
            self.store.put(output_key(key), mean_output(self.store.get(node.fitted_key), self._input(graph, node)))
        return Features.of_numbers(node.step.operator, self.store.get(output_key(key)))

    def _source(self, plan: FoldPlan) -> Features:
        if self.store.size(key := self._reordered_key(plan)):
            return Features(self.store.get(key), self.blocks, lambda name, view: self._read(name, view)[plan.rows])
        return Features(self.store.get(self.data_key), self.blocks, self._read).take(plan.rows)

    def _read(self, name: str, view: View) -> np.ndarray:
        if view not in self._cells:
            self._cells[view] = self.store.get(self._cells_key(view))
        return self._cells[view][name]

    @cached_property
    def _cells(self) -> dict[View, dict[str, Any]]:
        return {}
