"""A pipeline as a graph of nodes, each keyed by everything that decides its output."""

import hashlib
from dataclasses import dataclass
from typing import Literal

from piper_automl.grammar.structure import term_of
from piper_automl.grammar.terms import CHAIN, UNION, Term
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.validation.folds import FoldPlan

SOURCE = "source"
# A maker is a transformer that reads the target. Like an inner learner, it is cross-fitted.
Role = Literal["transformer", "maker", "inner", "final"]


@dataclass(frozen=True)
class Node:
    """A step that reads the concatenated outputs of `inputs`, which are keys of other nodes or `SOURCE`."""

    key: str
    role: Role
    step: Step
    inputs: tuple[str, ...]

    @property
    def is_learner(self) -> bool:
        return self.role in ("inner", "final")

    @property
    def fitted_key(self) -> str:
        return f"{self.key}-fitted"

    @property
    def cost_key(self) -> str:
        return f"{self.key}-cost"


def is_of_transformer(node_key: str) -> bool:
    return node_key.startswith("t")


def build_graph(pipeline: Pipeline, fold_plan: FoldPlan, data_key: str, catalogue: Catalogue) -> list[Node]:
    """The distinct nodes, each after its inputs, with the final estimator last."""
    return list({node.key: node for node in node_of_each_step(pipeline, fold_plan, data_key, catalogue)}.values())


def node_of_each_step(pipeline: Pipeline, fold_plan: FoldPlan, data_key: str, catalogue: Catalogue) -> list[Node]:
    nodes: list[Node] = []
    steps = iter(enumerate(pipeline.steps, start=1))
    context = (data_key, fold_plan.keys["rows"], fold_plan.keys["fitted"])

    def add(term: Term, inputs: tuple[str, ...]) -> tuple[str, ...]:
        if term.kind == "N":
            return inputs
        if term.kind == UNION:
            return tuple(key for branch in term.parts for key in add(branch, inputs))
        if term.kind == CHAIN:
            for part in term.parts:
                inputs = add(part, inputs)
            return inputs
        number, step = next(steps)
        role: Role = "final" if number == len(pipeline.steps) else "inner"
        if term.kind == "t":
            role = "maker" if catalogue[step.operator].reads_target else "transformer"
        key = hashlib.sha256(repr((context, fold_plan.keys.get(role), step, inputs)).encode()).hexdigest()[:32]
        key = ("t" if role == "transformer" else "e") + key
        nodes.append(Node(key, role, step, inputs))
        return (key,)

    add(term_of(pipeline.structure), (SOURCE,))
    return nodes
