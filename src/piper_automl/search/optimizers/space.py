"""The pipelines that one structure allows, and the numbers of rows to try them on.

Samples are stratified and nested, and the validation rows are the same at every size. Under cross-validation, each fold
trains on its part of the sample.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from numbers import Real
from random import Random

from piper_automl.errors import PiperError, require_integer, require_one_of
from piper_automl.grammar.structure import Structure, families_of, slots
from piper_automl.operators.operator import Catalogue, Operator
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.search.optimizers.protocol import Optimizer, Proposal

# The schedule of row counts that BLDS, DAUB and Hyperband share: b and η of the BLDS poster.
FIRST_SIZE = 100
GROWTH = 2
# The ends of the ranges suit few tables and are slow, so only a search that has time for many draws goes there.
_FIRST_REACH, _DRAWS_TO_FULL_REACH = 0.6, 12


@dataclass(frozen=True)
class Setting:
    """One node's operator, and where its parameters lie in their ranges, from 0 to 1. The rest are at defaults."""

    operator: Operator
    positions: Mapping[str, float]

    @property
    def step(self) -> Step:
        values = {name: self.operator.ranges[name].at(position) for name, position in self.positions.items()}
        return Step.of(self.operator.name, self.operator.defaults | values)


Point = tuple[Setting, ...]
# For each node, the index of its operator among its choices.
Selection = tuple[int, ...]


class Space:
    """For each `t` and `e` of a structure, from left to right, the operators that it may be.

    `rows` is the number of training rows, and `experience` holds pipelines that did well on other tables.
    Users' optimizers may rely on `structure`, `operators`, `parameters`, `sizes` and `propose`.
    """

    def __init__(
        self, structure: Structure, catalogue: Catalogue, rows: int = FIRST_SIZE, experience: Sequence[Pipeline] = ()
    ) -> None:
        self.structure = structure
        self.experience = experience
        self._catalogue = catalogue
        symbols = slots(structure)
        self.choices = catalogue.choices_in(structure)
        self._shape = structure.shape
        # A role names a node in a way that means the same in every structure: "t0", "e0", "e1", ..., "final".
        self._roles = [f"{symbol}{symbols[:place].count(symbol)}" for place, symbol in enumerate(symbols[:-1])]
        self._roles.append("final")
        samples = (FIRST_SIZE * GROWTH**step for step in range(rows.bit_length()))
        self.sizes = (*(size for size in samples if size < rows), rows)

    @property
    def operators(self) -> list[list[str]]:
        return [[operator.name for operator in operators] for operators in self.choices]

    def parameters(self, operator: str) -> list[str]:
        require_one_of("operator", operator, [known.name for known in self._catalogue.operators])
        return list(self._catalogue[operator].ranges)

    def propose(
        self, operators: Sequence[str], positions: Sequence[Mapping[str, float]] | None = None, rows: int | None = None
    ) -> Proposal:
        """Make a proposal from each node's operator and the positions of its parameters, and check all of them."""
        nodes = len(self.choices)
        positions = [{}] * nodes if positions is None else positions
        for name, given in {"operators": operators, "positions": positions}.items():
            if isinstance(given, str | Mapping) or len(given) != nodes:
                raise PiperError(f"{name} must list one entry for each of {nodes} nodes of {self.structure}: {given!r}")
        if rows is not None:
            require_integer("rows", rows, 2)
        point = tuple(self._checked(node, operators[node], positions[node]) for node in range(nodes))
        return self.proposal(point, None if rows is None else int(rows))

    def proposal(self, point: Point, rows: int | None = None) -> Proposal:
        pipeline = Pipeline(self._shape, tuple(setting.step for setting in point))
        return Proposal(pipeline, rows if rows and rows < self.sizes[-1] else None)

    def at_defaults(self, selection: Selection, rows: int | None = None) -> Proposal:
        point = (Setting(operators[index], {}) for operators, index in zip(self.choices, selection, strict=True))
        return self.proposal(tuple(point), rows)

    def selection_of(self, proposal: Proposal) -> Selection:
        return tuple(names.index(name) for names, name in zip(self.operators, proposal.operators, strict=True))

    @property
    def selection_count(self) -> int:
        return math.prod(map(len, self.choices))

    def selections(self, seed: int) -> Iterator[Selection]:
        """Yield every selection once, in a random order, without listing them first."""
        random, seen = Random(seed), set[Selection]()
        while len(seen) < self.selection_count:
            selection = tuple(random.randrange(len(operators)) for operators in self.choices)
            if selection not in seen:
                seen.add(selection)
                yield selection

    def neighbours(self, selection: Selection, distance: int) -> Iterator[Selection]:
        """The selections that differ in exactly `distance` nodes."""
        others = [
            [other for other in range(len(each)) if other != index]
            for each, index in zip(self.choices, selection, strict=True)
        ]
        for changed in combinations(range(len(selection)), distance):
            yield from product(*(others[node] if node in changed else [index] for node, index in enumerate(selection)))

    def draw(self, seed: int, number: int) -> Point:
        """The numbered random point of a seed.

        A node's draws depend on its role and not on the structure, so structures are compared on the same luck and
        share cached nodes. Each node goes through all its operators before it repeats one.

        A node that names a family is often tuned in a few trials, so its first draws stay near the default parameters.
        """
        point = []
        for role, operators, family in zip(self._roles, self.choices, families_of(self.structure), strict=True):
            deal, card = divmod(number, len(operators))
            operator = Random(f"{seed} {role} deal {deal}").sample(operators, len(operators))[card]
            random = Random(f"{seed} {role} draw {number}")
            positions = {name: random.random() for name in operator.ranges}
            reach = _FIRST_REACH + (1 - _FIRST_REACH) * number / _DRAWS_TO_FULL_REACH
            point.append(_towards_defaults(operator, positions, reach if family else 1))
        return tuple(point)

    def _checked(self, node: int, name: str, positions: Mapping[str, float]) -> Setting:
        require_one_of(f"The operator of node {node}", name, self.operators[node])
        operator = self._catalogue[name]
        if not isinstance(positions, Mapping):
            raise PiperError(f"The positions of node {node} must be a dict, which may be empty; got {positions!r}")
        for parameter, position in positions.items():
            if parameter not in operator.ranges:
                raise PiperError(f"{name} has no parameter {parameter!r}. It has {list(operator.ranges)}")
            if not isinstance(position, Real) or not 0 <= float(position) <= 1:
                raise PiperError(f"The position of {name}'s {parameter} must be from 0 to 1; got {position!r}")
        return Setting(operator, {parameter: float(position) for parameter, position in positions.items()})


def _towards_defaults(operator: Operator, positions: dict[str, float], reach: float) -> Setting:
    """Each parameter goes only a share of the way from its default to its position."""
    if reach >= 1:
        return Setting(operator, positions)
    defaults = {name: values.position_of(values.default) for name, values in operator.ranges.items()}
    return Setting(operator, {name: (1 - reach) * defaults[name] + reach * positions[name] for name in positions})


OptimizerFactory = Callable[[Space, int], Optimizer]
# Makes a proposal of a selection and a number of rows, and so decides the parameters.
Proposer = Callable[[Selection, int | None], Proposal]
