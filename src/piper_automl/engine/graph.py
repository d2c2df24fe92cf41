"""A pipeline as a graph of nodes, each with a key that covers everything that decides its output."""

import hashlib
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from piper_automl.grammar.structure import term_of
from piper_automl.grammar.terms import CHAIN, UNION, Term
from piper_automl.operators.operator import Catalogue, Operator
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.validation.folds import FoldPlan
from piper_automl.validation.splits import Fold

# The key of the table's own features.
SOURCE = "source"


class Role(StrEnum):
    """The place of a step in its pipeline, which decides the rows that it is fitted on. Model files hold the values."""

    TRANSFORMER = "transformer"  # It never sees the target, so it is fitted once.
    SUPERVISED_TRANSFORMER = "maker"  # It reads the target, so it is cross-fitted.
    INNER_LEARNER = "inner"  # Later steps learn from its predictions, so it is cross-fitted.
    FINAL_LEARNER = "final"  # It is fitted and scored on the validation folds.

    @classmethod
    def of(cls, operator: Operator, is_final: bool) -> "Role":
        if operator.symbol == "t":
            return cls.SUPERVISED_TRANSFORMER if operator.reads_target else cls.TRANSFORMER
        return cls.FINAL_LEARNER if is_final else cls.INNER_LEARNER

    def folds_in(self, plan: FoldPlan) -> tuple[Fold, ...]:
        """Return, for each model to fit, the rows to train it on and the rows that it gives an output for."""
        if self is Role.TRANSFORMER:
            return ((plan.fitted, np.arange(len(plan.rows))),)
        folds = plan.final if self is Role.FINAL_LEARNER else plan.inner
        return folds or ((plan.fitted, plan.fitted[:0]),)


@dataclass(frozen=True)
class Node:
    """A step that reads the outputs of its `inputs` side by side. Those are keys of other nodes, or `SOURCE`."""

    key: str
    role: Role
    step: Step
    inputs: tuple[str, ...]

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Node":
        step = Step.from_data(data["step"]["operator"], dict(data["step"]["parameters"]))
        return cls(data["key"], Role(data["role"]), step, tuple(data["inputs"]))

    def as_data(self) -> dict[str, Any]:
        step = {"operator": self.step.operator, "parameters": self.step.as_data()}
        return {"key": self.key, "role": self.role.value, "step": step, "inputs": self.inputs}

    @property
    def is_learner(self) -> bool:
        return self.role in (Role.INNER_LEARNER, Role.FINAL_LEARNER)


@dataclass(frozen=True)
class Graph:
    """A pipeline's nodes in one plan of folds. Each node comes after its inputs, and the last one predicts."""

    plan: FoldPlan
    nodes: list[Node]


def build_graph(pipeline: Pipeline, fold_plan: FoldPlan, data_key: str, catalogue: Catalogue) -> list[Node]:
    """Return the distinct nodes of a pipeline, each after its inputs."""
    return list({node.key: node for node in node_of_each_step(pipeline, fold_plan, data_key, catalogue)}.values())


def node_of_each_step(pipeline: Pipeline, fold_plan: FoldPlan, data_key: str, catalogue: Catalogue) -> list[Node]:
    """Return a node for each step, from left to right. Equal steps that read the same inputs give equal nodes."""
    nodes: list[Node] = []

    def add(term: Term, inputs: tuple[str, ...]) -> tuple[str, ...]:
        """Add the nodes of a term that reads the inputs, and return the keys of its outputs."""
        if term.kind == "N":
            return inputs
        if term.kind == UNION:
            return tuple(key for branch in term.parts for key in add(branch, inputs))
        if term.kind == CHAIN:
            for part in term.parts:
                inputs = add(part, inputs)
            return inputs
        step = pipeline.steps[len(nodes)]
        role = Role.of(catalogue[step.operator], is_final=len(nodes) + 1 == len(pipeline.steps))
        nodes.append(Node(_key(step, role, inputs, fold_plan, data_key), role, step, inputs))
        return (nodes[-1].key,)

    add(term_of(pipeline.structure), (SOURCE,))
    return nodes


def is_transformer_key(node_key: str) -> bool:
    return node_key.startswith("t")


def _key(step: Step, role: Role, inputs: tuple[str, ...], plan: FoldPlan, data_key: str) -> str:
    """Run folders name their nodes by these keys, so the text that is hashed must never change."""
    rows = data_key, plan.keys["rows"], plan.keys["fitted"]
    folds = None if role is Role.TRANSFORMER else plan.keys["final" if role is Role.FINAL_LEARNER else "inner"]
    settings = f"Step(operator={step.operator!r}, parameters={tuple(step.as_data().items())!r})"
    digest = hashlib.sha256(f"({rows!r}, {folds!r}, {settings}, {inputs!r})".encode()).hexdigest()
    return ("t" if role is Role.TRANSFORMER else "e") + digest[:32]
