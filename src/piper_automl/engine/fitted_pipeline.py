"""A fitted pipeline: the fold models that a trial left in the store, ready for new rows."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from piper_automl.engine.graph import SOURCE, Node, Role
from piper_automl.engine.node_inputs import input_of
from piper_automl.engine.step_fit import mean_output
from piper_automl.operators.pipeline import Step
from piper_automl.problems.problem import Problem
from piper_automl.tables.features import Features
from piper_automl.utils.quiet import unchecked_and_quiet
from piper_automl.utils.threads import one_thread

# Rows are predicted in batches, so that the memory for the nodes' outputs does not grow with the table.
_BATCH_ROWS = 4000
# On fewer rows, most of the time goes to Python's own work, which threads cannot share.
_FEWEST_ROWS_FOR_A_THREAD = 150


@dataclass(frozen=True)
class FittedPipeline:
    """Each of the `nodes` comes after its inputs, and the last one predicts. `fitted` has their models by key."""

    nodes: tuple[Node, ...]
    fitted: dict[str, list[Any]]
    problem: Problem

    @classmethod
    def joining(cls, members: Sequence["FittedPipeline"], step: Step, model: Any) -> "FittedPipeline":
        """Put a fitted step on top of the predictions of an ensemble's members. A shared node is computed once."""
        last = Node("ensemble", Role.FINAL_LEARNER, step, tuple(member.nodes[-1].key for member in members))
        nodes = {node.key: node for member in members for node in member.nodes}
        fitted = {key: models for member in members for key, models in member.fitted.items()}
        return cls((*nodes.values(), last), fitted | {last.key: [model]}, members[0].problem)

    def up_to(self, key: str) -> "FittedPipeline":
        """Return the pipeline that ends in the node with that key."""
        needed = {key}
        for node in reversed(self.nodes):
            if node.key in needed:
                needed.update(node.inputs)
        nodes = tuple(node for node in self.nodes if node.key in needed)
        return FittedPipeline(nodes, {node.key: self.fitted[node.key] for node in nodes}, self.problem)

    def predict(self, features: Features, threads: int = 1) -> np.ndarray:
        if not len(features):
            return np.empty((0, self.problem.outputs))
        threads = max(min(threads, len(features) // _FEWEST_ROWS_FOR_A_THREAD), 1)
        if threads == 1 and len(features) <= _BATCH_ROWS:
            return self._run(features)
        batches_for_each_thread = math.ceil(len(features) / threads / _BATCH_ROWS)
        edges = np.linspace(0, len(features), 1 + threads * batches_for_each_thread).astype(int)
        batches = [features.take(slice(start, stop)) for start, stop in pairwise(edges)]
        if threads == 1:
            return np.vstack([self._run(batch) for batch in batches])
        # OpenBLAS may ignore a limit that is set within one of the pool's threads.
        with one_thread(), ThreadPoolExecutor(threads) as pool:
            return np.vstack(list(pool.map(self._run, batches)))

    def generated_features(self) -> dict[str, list[str]]:
        """Return the names of the generated features, by the operator that generates them."""
        generated: dict[str, dict[str, None]] = {}
        for node in self.nodes:
            if names := getattr(self.fitted[node.key][0], "names", None):
                generated.setdefault(node.step.operator, {}).update(dict.fromkeys(names))
        return {operator: list(names) for operator, names in generated.items()}

    def outputs(self, source: Features) -> dict[str, Features]:
        """Return the output of each node, by its key. With an exposure, a learner's output is a rate."""
        outputs = {SOURCE: source}
        with one_thread(), unchecked_and_quiet():
            for node in self.nodes:
                output = mean_output(self.fitted[node.key], self.input_of(node, outputs))
                if node.is_learner:
                    output = self.problem.for_operators.repaired(output)
                outputs[node.key] = Features.of_numbers(node.step.operator, output)
        return outputs

    def input_of(self, node: Node, outputs: dict[str, Any]) -> Any:
        """Return what a node reads, given the table and the earlier nodes' outputs."""
        return input_of(node, self.nodes, outputs.__getitem__)

    @property
    def of_rates(self) -> "FittedPipeline":
        """The same pipeline, but that it does not multiply by any exposure."""
        return replace(self, problem=self.problem.for_operators)

    def times_exposure(self, rates: np.ndarray, source: Features) -> np.ndarray:
        name = self.problem.exposure
        return rates if name is None else self.problem.times_exposure(rates, source.numbers(name))

    def _run(self, source: Features) -> np.ndarray:
        return self.times_exposure(self.outputs(source)[self.nodes[-1].key].dense, source)
