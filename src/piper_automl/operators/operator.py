"""What an operator is, and a catalogue of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from piper_automl.operators.ranges import Range, Value


@dataclass(frozen=True)
class Operator:
    """A transformer (`t`) or an estimator (`e`), with the ranges of its parameters.

    `adapt` turns values from the ranges into arguments that suit the data, so that none of them must fail.
    A transformer never sees the labels. `slimmed` turns a fitted estimator into a smaller one that predicts the same.
    For an estimator that `is_random`, the mean of its fold models is better than one fit on all rows. An
    operator that `keeps_rows` needs training rows to predict, so a model's file holds them.
    """

    name: str
    symbol: Literal["t", "e"]
    constructor: Callable[..., Any]
    ranges: Mapping[str, Range] = field(default_factory=dict)
    fixed: Mapping[str, Any] = field(default_factory=dict)
    adapt: Callable[[dict[str, Any], np.ndarray], dict[str, Any]] | None = None
    needs_non_negative: bool = False
    is_calibrated: bool = False
    is_random: bool = False
    keeps_rows: bool = False
    slimmed: Callable[[Any], Any] | None = None

    @property
    def defaults(self) -> dict[str, Value]:
        return {name: values.default for name, values in self.ranges.items()}

    def build(self, parameters: Mapping[str, Value], features: np.ndarray, seed: int) -> Any:
        """An unfitted scikit-learn object that suits the features which it is about to be fitted on."""
        arguments = {**self.fixed, **parameters}
        built = self.constructor(**(self.adapt(arguments, features) if self.adapt else arguments))
        if hasattr(built, "random_state"):
            built.random_state = seed
        return built


@dataclass(frozen=True)
class Catalogue:
    """The operators that a search may use. The first of each kind is the one to start with.

    A `spare` one is never searched. It is there for the small forest that a fit falls back on.
    """

    operators: tuple[Operator, ...]
    spare: tuple[Operator, ...] = ()

    def for_symbol(self, symbol: str) -> list[Operator]:
        return [operator for operator in self.operators if operator.symbol == symbol]

    def __getitem__(self, name: str) -> Operator:
        return {operator.name: operator for operator in (*self.spare, *self.operators)}[name]
