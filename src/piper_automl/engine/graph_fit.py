"""Fitting the nodes of a graph into a store. Trials, refits and exported scripts all fit their nodes here."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.graph import SOURCE, Graph, Node
from piper_automl.engine.node_inputs import input_of
from piper_automl.engine.node_parts import Part
from piper_automl.engine.step_fit import NotFinite, StepInPlan, ValidatedSettings, fit_step, mean_output
from piper_automl.errors import PiperError
from piper_automl.operators.examples import Examples
from piper_automl.operators.form_cache import FormCache
from piper_automl.operators.operator import Operator
from piper_automl.problems.problem import Problem
from piper_automl.tables.features import Features, as_slice_if_consecutive
from piper_automl.utils.quiet import unchecked_and_quiet


class Store(Protocol):
    """Where the parts of nodes are kept: a `FolderStore` for trials, and a dict where nothing is shared."""

    def __contains__(self, key: str, /) -> bool: ...

    def __getitem__(self, key: str, /) -> Any: ...

    def __setitem__(self, key: str, value: Any, /) -> None: ...

    def __delitem__(self, key: str, /) -> None: ...


@dataclass(frozen=True)
class GraphFitter:
    """Fits nodes on one table. `features` gives its features, which are read only if a node has to be fitted.

    `forms` keeps what learners convert their inputs to, for later nodes with the same inputs.
    """

    store: Store
    features: Callable[[], Features]
    target: np.ndarray
    weights: np.ndarray | None
    problem: Problem
    seed: int
    forms: FormCache | None = None

    def has(self, node: Node) -> bool:
        return Part.COST.of(node.key) in self.store

    def models_of(self, node: Node) -> list[Any]:
        return self.store[Part.MODELS.of(node.key)]

    def cost_of(self, nodes: Iterable[Node]) -> float:
        """Return the CPU seconds that fitting the nodes took."""
        return sum(self.store[Part.COST.of(node.key)] for node in nodes)

    def was_cut_short(self, node_keys: Iterable[str]) -> bool:
        return any(Part.CUT_SHORT.of(key) in self.store for key in node_keys)

    def fitted_pipeline(self, nodes: Sequence[Node]) -> FittedPipeline:
        return FittedPipeline(tuple(nodes), {node.key: self.models_of(node) for node in nodes}, self.problem)

    def fit(
        self,
        operator: Operator,
        places: Sequence[tuple[Graph, Node]],
        seconds: float = math.inf,
        settled: ValidatedSettings | None = None,
        continues: Sequence[Node] = (),
    ) -> None:
        """Fit one step whose inputs are in the store, and store it. It has a node in each of one or more graphs.

        A step that trains in rounds stops after `seconds`. It goes on from the models of the nodes that it `continues`.
        """
        if operator.symbol == "e" and (flaw := operator.why_unfit_for(self.features().blocks)):
            raise PiperError(f"{operator.name} {flaw}")
        started = time.process_time()
        nodes = [node for _, node in places]
        parts = [StepInPlan(graph.plan, partial(self._examples, graph, node)) for graph, node in places]
        earlier = [model for node in continues for model in self.models_of(node)]
        problem = self.problem.for_operators
        try:
            with unchecked_and_quiet():
                results = fit_step(operator, nodes[0], parts, problem, self.seed, seconds, settled, earlier)
        except (NotFinite, PiperError):
            raise
        except Exception as error:
            raise RuntimeError(f"{operator.name} raised {type(error).__name__}: {error}") from error
        reads_a_cut_node = self.was_cut_short(key for node in nodes for key in node.inputs)
        for node, result in zip(nodes, results, strict=True):
            self.store[Part.MODELS.of(node.key)] = result.models
            self.store[Part.OUTPUT.of(node.key)] = result.output
            if reads_a_cut_node or result.was_cut_short:
                self.store[Part.CUT_SHORT.of(node.key)] = True
            elif self.was_cut_short([node.key]):
                del self.store[Part.CUT_SHORT.of(node.key)]
        cost = time.process_time() - started + self.cost_of(continues)
        for node in nodes:
            self.store[Part.COST.of(node.key)] = cost / len(nodes)

    def input_of(self, graph: Graph, node: Node) -> Features:
        return input_of(node, graph.nodes, partial(self._output, graph))

    def _examples(self, graph: Graph, node: Node) -> Examples:
        plan = graph.plan
        rows = as_slice_if_consecutive(plan.rows)
        weights = None if self.weights is None else self.weights[rows]
        forms = None
        # The cache is of no use to a final fit, which scores no rows and is the last. Nor may it hold the output of a
        # node that was cut short, since that node may be fitted again.
        if self.forms and len(plan.scored) and not self.was_cut_short(node.inputs):
            forms = self.forms.under((plan.keys["rows"], node.inputs, node.is_learner))
        name = self.problem.exposure
        exposure = None if name is None else self.features().values(name)[rows]
        target, weights = self.problem.per_exposure(self.target[rows], weights, exposure)
        return Examples(self.input_of(graph, node), target, weights, forms)

    def _output(self, graph: Graph, key: str) -> Features:
        if key == SOURCE:
            return self.features().take(graph.plan.rows)
        node = next(each for each in graph.nodes if each.key == key)
        # A transformer that was fitted on another machine, or in an earlier call, comes without its output.
        if Part.OUTPUT.of(key) not in self.store:
            self.store[Part.OUTPUT.of(key)] = mean_output(self.models_of(node), self.input_of(graph, node))
        return Features.of_numbers(node.step.operator, self.store[Part.OUTPUT.of(key)])
