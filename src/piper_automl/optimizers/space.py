"""The pipelines that one structure allows."""

from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from typing import Protocol

from piper_automl.grammar.structure import Structure, slots
from piper_automl.operators.operator import Catalogue, Operator
from piper_automl.operators.pipeline import Pipeline, Step


@dataclass(frozen=True)
class Setting:
    """One node's operator, and where each of its parameters lies in its range, from 0 to 1."""

    operator: Operator
    positions: Mapping[str, float]

    @property
    def step(self) -> Step:
        values = {name: self.operator.ranges[name].at(position) for name, position in self.positions.items()}
        return Step.of(self.operator.name, values)


Point = tuple[Setting, ...]


class Space:
    """For each `t` and `e` of a structure, from left to right, the operators that it may be."""

    def __init__(self, structure: Structure, catalogue: Catalogue) -> None:
        self.structure = structure
        symbols = slots(structure)
        self.choices = [catalogue.for_symbol(symbol) for symbol in symbols]
        # A role names a node in a way that means the same in every structure: "t0", "e0", "e1", ..., "final".
        self._roles = [f"{symbol}{symbols[:place].count(symbol)}" for place, symbol in enumerate(symbols[:-1])]
        self._roles.append("final")

    def pipeline(self, point: Point) -> Pipeline:
        return Pipeline(self.structure, tuple(setting.step for setting in point))

    def draw(self, seed: int, number: int) -> Point:
        """The numbered random point of a seed.

        A node's draws depend on its role and not on the structure, so structures are compared on the same luck and
        share cached nodes. Each node goes through all its operators before it repeats one.
        """
        point = []
        for role, operators in zip(self._roles, self.choices, strict=True):
            deal, card = divmod(number, len(operators))
            operator = Random(f"{seed} {role} deal {deal}").sample(operators, len(operators))[card]
            random = Random(f"{seed} {role} draw {number}")
            point.append(Setting(operator, {name: random.random() for name in operator.ranges}))
        return tuple(point)


class Optimizer(Protocol):
    def ask(self) -> Pipeline | None:
        """A pipeline that has not been asked for before, or None if there is none. Answers may be outstanding."""

    def tell(self, pipeline: Pipeline, loss: float | None) -> None:
        """The loss of a pipeline that was asked for, or None if its trial failed."""
