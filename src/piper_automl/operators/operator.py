"""The contract of an operator, and a catalogue of them."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Protocol

import numpy as np

from piper_automl.grammar.families import FAMILIES
from piper_automl.grammar.structure import Structure, families_of, slots
from piper_automl.grammar.terms import SYMBOLS
from piper_automl.operators.examples import Examples
from piper_automl.operators.ranges import Range, Value
from piper_automl.problems.classification import Classification
from piper_automl.problems.regression import Regression
from piper_automl.tables.features import Block, Features

CLASSIFICATION, REGRESSION = (Classification.name,), (Regression.name,)


class Fitted(Protocol):
    """What an operator fits on one fold. To be saved, its type is `stored`, or one that skops trusts.

    A maker's model also has `names`, which say in plain words what it makes.
    """

    def output(self, features: Features) -> Any:
        """A learner's predictions, or a transformer's columns. Those may be sparse, unless it reads the target."""


@dataclass(frozen=True)
class Fidelity:
    """How far an operator that `has_rounds` goes: until it gains no more or `seconds` have passed, or else `rounds`."""

    seconds: float = math.inf
    rounds: int | None = None


@dataclass(frozen=True)
class Fits:
    """Each fold's model, and its output for the fold's other rows. If it `was_cut_short`, time ran out first."""

    models: list[Any]
    outputs: list[np.ndarray]
    was_cut_short: bool = False


@dataclass(frozen=True)
class Job:
    """All that an operator is handed. Each of the `folds` has rows to train on, and others to give an output for.

    Those others may be none. Their targets serve only to stop all folds together at one round, or in a maker to screen
    columns for all folds together. An operator that `has_rounds` goes on from the `earlier` models, one for each fold.
    `all_training` gives the features of all folds' training rows, on which a maker can settle its columns.
    """

    parameters: Mapping[str, Value]
    folds: Iterable[tuple[Examples, Examples]]
    problem: Any
    seed: int
    fidelity: Fidelity
    earlier: Sequence[Any] = ()
    all_training: Callable[[], Features] | None = None

    def fit_each(self, fit: Callable[[Examples], Fitted]) -> Fits:
        """For an operator whose folds need not know of each other."""
        fits = Fits([], [])
        for train, others in self.folds:
            fits.models.append(model := fit(train))
            # Many estimators refuse to predict no rows.
            fits.outputs.append(
                model.output(others.features) if len(others) else model.output(train.features.take(slice(1)))[:0]
            )
        return fits


@dataclass(frozen=True)
class CostEstimate:
    """A guess at one fit: its seconds for each row, and the dense columns or the sparse entries a row that it makes."""

    seconds_a_row: float
    width: int = 0
    entries: float = 0


@dataclass(frozen=True)
class Operator:
    """A transformer (`t`) or a learner (`e`), with the ranges of its parameters. No value in them may fail.

    - A structure can name its `family`. With none, the operator has one to itself. The one that `leads_family` is tried
      first, and otherwise the catalogue's order counts.
    - `problems` names those that it serves, and it is of no use unless some block meets each of its `needs`.
    - A transformer that `makes` adds columns to those of the table, where the others replace them.
    - A learner reads the target. A transformer sees it only if it says `reads_target`, and is then cross-fitted too.
    - One that `has_rounds` follows the job's fidelity, and its models have `rounds` and `training_rows`.
    - The engine corrects a learner that `is_calibrated` by its out-of-fold predictions.
    - For one that `is_random`, the mean of its fold models is better than one fit on all rows.
    - One that `keeps_rows` needs training rows to predict, so a model's file holds them.
    - `forecast` takes the parameters, the blocks to read and the width of a prediction. Measured costs come first.
    """

    name: str
    symbol: Literal["t", "e"]
    fit: Callable[[Job], Fits]
    ranges: Mapping[str, Range] = field(default_factory=dict)
    problems: tuple[str, ...] = CLASSIFICATION + REGRESSION
    needs: tuple[Callable[[Block], bool], ...] = ()
    makes: bool = False
    reads_target: bool = False
    has_rounds: bool = False
    is_calibrated: bool = False
    is_random: bool = False
    keeps_rows: bool = False
    forecast: Callable[[Mapping[str, Any], Sequence[Block], int], CostEstimate] | None = None
    family: str = ""
    leads_family: bool = False

    def __post_init__(self) -> None:
        if not self.family:
            object.__setattr__(self, "family", own_family(self.name))

    @property
    def is_generator(self) -> bool:
        return self.makes

    @property
    def defaults(self) -> dict[str, Value]:
        return {name: values.default for name, values in self.ranges.items()}


def own_family(operator: str) -> str:
    """The name by which a structure asks for an operator that declares no family."""
    word = re.sub(r"\W+", "_", operator)
    return f"my_{word}" if word in (*FAMILIES, *SYMBOLS) else word


@dataclass(frozen=True)
class Catalogue:
    """The operators that a search may use. The first of each kind is the one to start with.

    A `spare` one is never searched. It is there for the small forest that a fit falls back on.
    """

    operators: tuple[Operator, ...]
    spare: tuple[Operator, ...] = ()

    @classmethod
    def serving(cls, problem: str, operators: Iterable[Operator]) -> "Catalogue":
        return cls(tuple(operator for operator in operators if problem in operator.problems))

    def for_symbol(self, symbol: str) -> list[Operator]:
        return [operator for operator in self.operators if operator.symbol == symbol]

    @cached_property
    def families(self) -> dict[str, str]:
        """Each family that has an operator here, with its symbol."""
        return {operator.family: operator.symbol for operator in self.operators}

    def for_family(self, family: str) -> list[Operator]:
        members = (operator for operator in self.operators if operator.family == family)
        return sorted(members, key=lambda operator: not operator.leads_family)

    def choices_in(self, structure: Structure) -> list[list[Operator]]:
        """For each `t` and `e` of a structure, from left to right, the operators that it may be."""
        return [
            self.for_family(family) if family else self.for_symbol(symbol)
            for symbol, family in zip(slots(structure), families_of(structure), strict=True)
        ]

    def for_blocks(self, blocks: Sequence[Block]) -> "Catalogue":
        """Without those that need another kind of column, unless no transformer would be left."""
        kept = tuple(each for each in self.operators if all(any(map(need, blocks)) for need in each.needs))
        useful = replace(self, operators=kept)
        return useful if useful.for_symbol("t") else self

    def __contains__(self, name: str) -> bool:
        return any(operator.name == name for operator in self.operators)

    def __getitem__(self, name: str) -> Operator:
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[str, Operator]:
        return {operator.name: operator for operator in (*self.spare, *self.operators)}
