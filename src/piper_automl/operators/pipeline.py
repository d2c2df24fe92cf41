"""A pipeline: a structure with its operators and parameters chosen. It is plain data, with nothing fitted."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import cycle
from typing import Any

from piper_automl.errors import PiperError
from piper_automl.grammar.structure import Structure, families_of, slots, term_of
from piper_automl.grammar.terms import CHAIN
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.ranges import Value
from piper_automl.utils import limits

# Files and the leaderboard write a step's seed offset and its count of trainings among its parameters, by these names.
_SEED_OFFSET = "nth_seed"
_TRAININGS = "nth_leg"


@dataclass(frozen=True)
class Step:
    """An operator's name with its parameters, which are sorted pairs so that a step can be hashed.

    `seed_offset` is added to the fit's seed. `continuations` counts how often the training has gone on from the models
    of an earlier trial. Only the last step of a pipeline has either.
    """

    operator: str
    parameters: tuple[tuple[str, Any], ...] = ()
    seed_offset: int = 0
    continuations: int = 0

    @classmethod
    def of(cls, operator: str, parameters: Mapping[str, Any]) -> "Step":
        return cls(operator, tuple(sorted(parameters.items())))

    @classmethod
    def from_data(cls, operator: str, data: Mapping[str, Any]) -> "Step":
        """Read a step as `as_data` gives it, or as any release stored it."""
        parameters: dict[str, Any] = {name: tuple(v) if isinstance(v, list) else v for name, v in data.items()}
        seed_offset = int(parameters.pop(_SEED_OFFSET, 0))
        continuations = int(parameters.pop(_TRAININGS, 1)) - 1
        if operator == "Blend" and isinstance(parameters.get("weights"), str):  # Up to model format 5.
            parameters["weights"] = tuple(map(float, parameters["weights"].split()))
        return cls(operator, tuple(sorted(parameters.items())), seed_offset, continuations)

    def as_data(self) -> dict[str, Any]:
        data = dict(self.parameters)
        if self.seed_offset:
            data[_SEED_OFFSET] = self.seed_offset
        if self.continuations:
            data[_TRAININGS] = self.continuations + 1
        return dict(sorted(data.items()))

    @property
    def arguments(self) -> dict[str, Any]:
        return dict(self.parameters)

    def __str__(self) -> str:
        return f"{self.operator}({', '.join(f'{name}={value!r}' for name, value in self.as_data().items())})"


@dataclass(frozen=True)
class Pipeline:
    """`steps` holds one step for each `t` and `e` of the structure, from left to right.

    The structure names no family, since the steps say more than families would.
    """

    structure: Structure
    steps: tuple[Step, ...]

    @classmethod
    def at_defaults(cls, structure: Structure, catalogue: Catalogue) -> "Pipeline":
        """Fill a structure with the catalogue's operators in order, from its last node backwards, at their defaults.

        A node that names a family gets the first operator of that family.
        """
        upcoming = {symbol: cycle(catalogue.for_symbol(symbol)) for symbol in "te"}
        nodes = reversed(list(zip(slots(structure), families_of(structure), strict=True)))
        operators = [catalogue.for_family(family)[0] if family else next(upcoming[symbol]) for symbol, family in nodes]
        return cls(structure.shape, tuple(Step.of(each.name, each.defaults) for each in reversed(operators)))

    @classmethod
    def from_data(cls, structure: str, steps: Iterable[Any]) -> "Pipeline":
        return cls(Structure.parse(structure), tuple(Step.from_data(*step) for step in steps))

    def steps_as_data(self) -> list[Any]:
        return [[step.operator, step.as_data()] for step in self.steps]

    @property
    def is_stack(self) -> bool:
        return self.structure.count("e") > 1

    def has_supervised_generator(self, catalogue: Catalogue) -> bool:
        """Return whether a transformer in the pipeline reads the target."""
        return any(catalogue[step.operator].reads_target for step in self.steps)

    def with_last(self, **changes: Value) -> "Pipeline":
        """Return the pipeline with those parameters in its last step, which starts afresh with the fit's own seed."""
        last = self.steps[-1]
        return self._ending_in(Step.of(last.operator, last.arguments | changes))

    def with_seed_offset(self, offset: int) -> "Pipeline":
        return self._ending_in(replace(self.steps[-1], seed_offset=offset, continuations=0))

    def with_continuations(self, count: int) -> "Pipeline":
        return self._ending_in(replace(self.steps[-1], continuations=count))

    @property
    def outline(self) -> str:
        """The pipeline as text, without its parameters."""
        return self._written_with(step.operator for step in self.steps).removeprefix("N > ")

    def __str__(self) -> str:
        return self._written_with(map(str, self.steps))

    def _written_with(self, steps: Iterator[str]) -> str:
        spaced = {">": " > ", "&": " & "}
        return "".join(next(steps) if sign in "te" else spaced.get(sign, sign) for sign in str(self.structure))

    def _ending_in(self, last: Step) -> "Pipeline":
        return Pipeline(self.structure, (*self.steps[:-1], last))


def simplest_structure(catalogue: Catalogue) -> Structure:
    return Structure.parse("t>e" if catalogue.for_symbol("t") else "N>e")


def require_fit_for_trials(structure: Structure) -> None:
    limits.require_within(structure.length, limits.STRUCTURE_LENGTH, "The structure", "nodes on its longest path")
    term = term_of(structure)
    last = term.parts[-1] if term.kind == CHAIN else term
    if last.kind != "e":
        raise PiperError(f"A structure to fit must end in one estimator, as '({structure})>e' does; got '{structure}'")
