"""A pipeline: a structure with its operators and parameters chosen. Plain data, with nothing fitted."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import cycle
from typing import Any

from piper_automl.errors import PiperError
from piper_automl.grammar.structure import Structure, families_of, slots, term_of
from piper_automl.grammar.terms import CHAIN
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.ranges import Value
from piper_automl.utils import limits

# Any last step may have these beside its operator's parameters. The seed is added to the fit's, and a leg from 2 up
# goes on from the models of the leg before it, if those are at hand.
SEED, LEG = "nth_seed", "nth_leg"


@dataclass(frozen=True)
class Step:
    operator: str
    parameters: tuple[tuple[str, Value], ...] = ()

    @classmethod
    def of(cls, operator: str, parameters: Mapping[str, Value]) -> "Step":
        return cls(operator, tuple(sorted(parameters.items())))

    @classmethod
    def from_data(cls, operator: str, data: Mapping[str, Value]) -> "Step":
        return cls.of(operator, data)

    def as_data(self) -> dict[str, Value]:
        return dict(self.parameters)

    @property
    def seed_offset(self) -> int:
        return self.count(SEED, 0)

    @property
    def continuations(self) -> int:
        return self.count(LEG, 1) - 1

    @property
    def own_parameters(self) -> dict[str, Value]:
        return {name: value for name, value in self.parameters if name not in (SEED, LEG)}

    def count(self, name: str, default: int) -> int:
        return int(dict(self.parameters).get(name, default))

    def __str__(self) -> str:
        return f"{self.operator}({', '.join(f'{name}={value!r}' for name, value in self.parameters)})"


@dataclass(frozen=True)
class Pipeline:
    """`steps` holds one step for each `t` and `e` of the structure, from left to right.

    The structure names no family, since the steps say more than families would.
    """

    structure: Structure
    steps: tuple[Step, ...]

    @classmethod
    def at_defaults(cls, structure: Structure, catalogue: Catalogue) -> "Pipeline":
        """The catalogue's operators in order, from the last node backwards, each with its default parameters.

        A node that names a family gets the first operator of that family.
        """
        upcoming = {symbol: cycle(catalogue.for_symbol(symbol)) for symbol in "te"}
        nodes = reversed(list(zip(slots(structure), families_of(structure), strict=True)))
        operators = [catalogue.for_family(family)[0] if family else next(upcoming[symbol]) for symbol, family in nodes]
        return cls(structure.shape, tuple(Step.of(each.name, each.defaults) for each in reversed(operators)))

    @classmethod
    def from_data(cls, structure: str, steps: Iterable[Any]) -> "Pipeline":
        return cls(Structure.parse(structure), tuple(Step.of(*step) for step in steps))

    @property
    def is_stack(self) -> bool:
        return self.structure.count("e") > 1

    def has_maker_of_target(self, catalogue: Catalogue) -> bool:
        return any(catalogue[step.operator].reads_target for step in self.steps)

    def with_last(self, **changes: Value) -> "Pipeline":
        """With those parameters in its last step, and otherwise with no `SEED` or `LEG`."""
        last = self.steps[-1]
        return Pipeline(self.structure, (*self.steps[:-1], Step.of(last.operator, last.own_parameters | changes)))

    def with_seed_offset(self, offset: int) -> "Pipeline":
        return self.with_last(**{SEED: offset})

    def with_continuations(self, count: int) -> "Pipeline":
        return self.at_leg(count + 1)

    def has_supervised_generator(self, catalogue: Catalogue) -> bool:
        return self.has_maker_of_target(catalogue)

    def at_leg(self, leg: int) -> "Pipeline":
        counts = {SEED: self.steps[-1].count(SEED, 0), LEG: leg if leg > 1 else 0}
        return self.with_last(**{name: count for name, count in counts.items() if count})

    def steps_as_data(self) -> list[Any]:
        return [[step.operator, dict(step.parameters)] for step in self.steps]

    @property
    def outline(self) -> str:
        """Without the parameters."""
        return self._spelt(step.operator for step in self.steps).removeprefix("N > ")

    def __str__(self) -> str:
        return self._spelt(map(str, self.steps))

    def _spelt(self, steps: Iterator[str]) -> str:
        spelt = {">": " > ", "&": " & "}
        return "".join(next(steps) if c in "te" else spelt.get(c, c) for c in str(self.structure))


def simplest_structure(catalogue: Catalogue) -> Structure:
    return Structure.parse("t>e" if catalogue.for_symbol("t") else "N>e")


def require_fit_for_trials(structure: Structure) -> None:
    limits.require_within(structure.length, limits.STRUCTURE_LENGTH, "The structure", "nodes on its longest path")
    term = term_of(structure)
    last = term.parts[-1] if term.kind == CHAIN else term
    if last.kind != "e":
        raise PiperError(f"A structure to fit must end in one estimator, as '({structure})>e' does; got '{structure}'")
