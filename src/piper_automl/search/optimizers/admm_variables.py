"""ADMM's variables: the parameters of every operator that each node may be."""

import numpy as np

from piper_automl.operators.ranges import Real
from piper_automl.search.optimizers.space import Point, Selection, Setting, Space


class Relaxation:
    """`positions` is θ of Liu et al., with every range scaled to run from 0 to 1, and starts at the defaults.

    Integers and choices move freely in it. Each also has a copy δ that is a whole value, and a multiplier λ that
    draws the two together.
    """

    def __init__(self, space: Space, rho: float) -> None:
        self._space = space
        self._rho = rho
        owners = [
            (node, index, values)
            for node, operators in enumerate(space.choices)
            for index, operator in enumerate(operators)
            for values in operator.ranges.values()
        ]
        self._nodes = np.array([node for node, _, _ in owners], dtype=int)
        self._operators = np.array([index for _, index, _ in owners], dtype=int)
        self._ranges = [values for _, _, values in owners]
        self._is_discrete = np.array([not isinstance(values, Real) for values in self._ranges], dtype=bool)
        self.positions = np.array([values.position_of(values.default) for values in self._ranges])
        self.copies = self.positions.copy()
        self.multipliers = np.zeros(len(owners))

    def active(self, selection: Selection) -> np.ndarray:
        """Which variables belong to the selected operators."""
        return np.array(selection)[self._nodes] == self._operators

    def point(self, selection: Selection, positions: np.ndarray) -> Point:
        """The point that has these positions for its active variables."""
        upcoming = iter(positions.tolist())
        operators = (choices[index] for choices, index in zip(self._space.choices, selection, strict=True))
        return tuple(Setting(operator, {name: next(upcoming) for name in operator.ranges}) for operator in operators)

    def penalty(self, selection: Selection, points: np.ndarray) -> np.ndarray:
        """The augmented Lagrangian's term for each row of positions of the active variables."""
        active = self.active(selection)
        return self._rho / 2 * ((points - self._targets[active]) ** 2 @ self._is_discrete[active])

    def settle(self, selection: Selection, positions: np.ndarray) -> None:
        """Take the active variables' solution. The others do not touch the loss, so theirs is known. Then update δ."""
        self.positions = np.where(self._is_discrete, self._targets.clip(0, 1), self.positions)
        self.positions[self.active(selection)] = positions
        self.copies = self._rounded((self.positions + self.multipliers / self._rho).clip(0, 1))

    def update_multipliers(self) -> None:
        self.multipliers += self._rho * (self.positions - self.copies) * self._is_discrete

    def redraw_inactive(self, selection: Selection, generator: np.random.Generator) -> None:
        inactive, drawn = ~self.active(selection), self._rounded(generator.random(len(self.positions)))
        self.positions[inactive] = self.copies[inactive] = drawn[inactive]
        self.multipliers[inactive] = 0

    @property
    def _targets(self) -> np.ndarray:
        """b of Liu et al."""
        return self.copies - self.multipliers / self._rho

    def _rounded(self, positions: np.ndarray) -> np.ndarray:
        pairs = zip(self._ranges, positions.tolist(), strict=True)
        return np.array([values.position_of(values.at(position)) for values, position in pairs])
