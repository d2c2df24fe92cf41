"""The contract of an operator, and a catalogue of operators."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np

from piper_automl.grammar.families import FAMILIES, HISTORY
from piper_automl.grammar.structure import Structure, families_of, slots
from piper_automl.grammar.terms import SYMBOLS
from piper_automl.operators.batches import in_batches
from piper_automl.operators.condenser import Condenser
from piper_automl.operators.examples import Examples
from piper_automl.operators.fitted import FittedOperator
from piper_automl.operators.ranges import Range, Value
from piper_automl.problems.classification import Classification
from piper_automl.problems.regression import Regression
from piper_automl.tables.features import Block, Features

CLASSIFICATION = (Classification.name,)
REGRESSION = (Regression.name,)


@dataclass(frozen=True)
class Fidelity:
    """How long an operator that `has_rounds` trains.

    If `rounds` is given, it trains for so many. Otherwise it stops when it gains no more or `seconds` have passed.
    """

    seconds: float = math.inf
    rounds: int | None = None


@dataclass(frozen=True)
class Fits:
    """Each fold's model, and its output for the fold's held-out rows. If it `was_cut_short`, time ran out first."""

    models: list[Any]
    outputs: list[np.ndarray]
    was_cut_short: bool = False


@dataclass(frozen=True)
class Job:
    """Everything that an operator is given to fit.

    Each of the `folds` has rows to train on, and held-out rows to give an output for, which may be none. The held-out
    targets may serve only to stop all folds together at one round, or to screen generated features for all folds
    together. An operator that `has_rounds` goes on from the `earlier` models, one for each fold. `all_training` gives
    the features of all folds' training rows, from which a feature generator can choose columns that suit every fold.
    """

    parameters: Mapping[str, Any]
    folds: Iterable[tuple[Examples, Examples]]
    problem: Any
    seed: int
    fidelity: Fidelity
    earlier: Sequence[Any] = ()
    all_training: Callable[[], Features] | None = None

    def fit_each(self, fit: Callable[[Examples], FittedOperator]) -> Fits:
        """Fit each fold by itself, with a function that takes the fold's training rows."""
        fits = Fits([], [])
        for train, held_out in self.folds:
            model = fit(train)
            fits.models.append(model)
            if len(held_out):
                fits.outputs.append(in_batches(model.output, held_out.features))
            else:  # Many estimators refuse to predict no rows.
                fits.outputs.append(model.output(train.features.take(slice(1)))[:0])
        return fits


@dataclass(frozen=True)
class CostEstimate:
    """An operator's own estimate of one fit, which the portfolio's measurements correct where there are any.

    Without `seconds_per_row`, the time is taken from those measurements alone. A transformer also says how much it
    passes on to the next step: the `width` of its dense output, or the `entries` in each row of a sparse one.
    """

    seconds_per_row: float | None = None
    width: int = 0
    entries: float = 0


@dataclass(frozen=True)
class Operator:
    """A transformer (`t`) or a learner (`e`). No value within the `ranges` of its parameters may make it fail.

    The models that `fit` returns declare the rest, such as their ONNX form: see `FittedOperator`.
    """

    name: str
    symbol: Literal["t", "e"]
    fit: Callable[[Job], Fits]
    ranges: Mapping[str, Range] = field(default_factory=dict)
    # The names of the problems that it serves.
    problems: tuple[str, ...] = CLASSIFICATION + REGRESSION
    # It is of use only on a table in which some block meets each of these conditions.
    needs: tuple[Callable[[Block], bool], ...] = ()
    # The word by which a structure asks for it. Without one, it has a family to itself.
    family: str = ""
    # The leader is tried first within its family. Otherwise the catalogue's order counts.
    leads_family: bool = False
    # What is known of the operator of this name counts for this one, where that operator cannot be used.
    stands_in_for: str | None = None
    # From the parameters, the blocks that it reads and the width of a prediction.
    cost: Callable[[Mapping[str, Any], Sequence[Block], int], CostEstimate] | None = None
    # A feature generator adds columns to those of the table, where other transformers replace them.
    is_generator: bool = False
    # From a job on a few rows and their `Screen`: how much of a quick model's errors its features would explain.
    probe: Callable[[Job, Any], float] | None = None
    # A transformer sees the target only if it says so, and is then cross-fitted as a learner is.
    reads_target: bool = False
    # It leads to a weight or a vector for every category, so it pays on the tables on which target means do.
    weighs_each_category: bool = False
    # It follows the job's fidelity, and its models have `rounds` and `training_rows`.
    has_rounds: bool = False
    # The engine corrects its predictions, by those that it made for held-out rows.
    is_calibrated: bool = False
    # Its fits differ by chance, so the mean of its fold models is better than one fit on all rows.
    is_random: bool = False
    # It needs training rows to predict, so a model's file holds them. A `condenser` can replace them afterwards.
    keeps_rows: bool = False
    condenser: Condenser | None = None
    # A learner's output follows `Features.directions` exactly. Transformers need not: they never see such columns.
    obeys_monotone: bool = False
    # A learner can fit rates by the deviance of a `Deviance` problem, as an exposure needs.
    fits_deviance: bool = False
    # These parameters choose a regressor's loss or the shape of its target. An exposure leaves no such choice.
    loss_parameters: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.family:
            object.__setattr__(self, "family", own_family(self.name))

    @property
    def defaults(self) -> dict[str, Value]:
        return {name: values.default for name, values in self.ranges.items()}

    def suits(self, blocks: Sequence[Block]) -> bool:
        if self.symbol == "t":
            blocks = [block for block in blocks if block.is_unconstrained]
        return all(any(map(need, blocks)) for need in self.needs)

    def for_blocks(self, blocks: Sequence[Block]) -> "Operator":
        """Return it without the parameters that would have no effect on such a table."""
        if not (self.loss_parameters and any(block.is_exposure for block in blocks)):
            return self
        return replace(
            self, ranges={name: each for name, each in self.ranges.items() if name not in self.loss_parameters}
        )

    def why_unfit_for(self, blocks: Sequence[Block]) -> str | None:
        """If it is a learner that the table's constraints rule out, say why."""
        if self.symbol == "e" and not self.obeys_monotone and any(block.direction for block in blocks):
            return "cannot obey a monotonic constraint"
        if self.symbol == "e" and not self.fits_deviance and any(block.is_exposure for block in blocks):
            return "cannot fit the deviance that an exposure needs"
        return None


def own_family(operator: str) -> str:
    """The name by which a structure asks for an operator that declares no family."""
    word = re.sub(r"\W+", "_", operator)
    return f"my_{word}" if word in (*FAMILIES, HISTORY, *SYMBOLS) else word


@dataclass(frozen=True)
class Catalogue:
    """The operators that a search may use. The first of each kind is the one to start with.

    A `spare` operator is never searched. It is there for the small forest that a fit falls back on.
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
        operators = (operator for operator in self.operators if operator.family == family)
        return sorted(operators, key=lambda operator: not operator.leads_family)

    def choices_in(self, structure: Structure) -> list[list[Operator]]:
        """For each `t` and `e` of a structure, from left to right, the operators that it may be."""
        return [
            self.for_family(family) if family else self.for_symbol(symbol)
            for symbol, family in zip(slots(structure), families_of(structure), strict=True)
        ]

    def for_blocks(self, blocks: Sequence[Block]) -> "Catalogue":
        """Leave out the learners that the constraints rule out, and the operators that need another kind of column.

        The latter stay if no transformer or no learner would be left without them.
        """
        fit = (each.for_blocks(blocks) for each in self.operators if not each.why_unfit_for(blocks))
        allowed = replace(self, operators=tuple(fit))
        useful = replace(self, operators=tuple(each for each in allowed.operators if each.suits(blocks)))
        return useful if useful.for_symbol("t") and useful.for_symbol("e") else allowed

    def __contains__(self, name: str) -> bool:
        return any(operator.name == name for operator in self.operators)

    def __getitem__(self, name: str) -> Operator:
        return self._by_name[name]

    @cached_property
    def _by_name(self) -> dict[str, Operator]:
        return {operator.name: operator for operator in (*self.spare, *self.operators)}
