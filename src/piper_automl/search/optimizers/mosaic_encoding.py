"""A structure's pipelines as rows of numbers, for MOSAIC's forest to learn from."""

from collections.abc import Iterator, Sequence

import numpy as np

from piper_automl.operators.ranges import Choice
from piper_automl.search.optimizers.protocol import Proposal
from piper_automl.search.optimizers.space import Setting, Space

_UNUSED = -1
# The number of neighbours and the standard deviation of their steps are those of SMAC's local search, which MOSAIC
# uses.
_NEIGHBOURS_FOR_A_PARAMETER = 4
_STEP = 0.2


class Encoding:
    """A point has the index of the operator at each level of the search tree, and then a position for every parameter
    that any operator may have.

    The first level is the last estimator. The others follow from left to right.
    """

    def __init__(self, space: Space, generator: np.random.Generator) -> None:
        self._space, self._generator = space, generator
        self._levels = [space.choices[-1], *space.choices[:-1]]
        self.counts = [len(operators) for operators in self._levels]
        self._parameters = [
            (level, index, name, values)
            for level, operators in enumerate(self._levels)
            for index, operator in enumerate(operators)
            for name, values in operator.ranges.items()
        ]
        self._level_of, self._index_of = (np.array([each[nth] for each in self._parameters], int) for nth in (0, 1))
        self._defaults = np.array([values.position_of(values.default) for *_, values in self._parameters], np.float32)

    def below(self, path: Sequence[int], count: int) -> np.ndarray:
        """Draw random points that begin with those operators. If nothing is left to choose, there is only one."""
        operators = self._generator.integers(self.counts, size=(count, len(self.counts)))
        operators[:, : len(path)] = path
        points = self._points(operators, self._generator.random((count, len(self._parameters))))
        return points[:1] if (points == points[0]).all() else points

    def at_defaults(self, path: Sequence[int]) -> np.ndarray:
        return self._points(np.array([[*path, *[0] * (len(self.counts) - len(path))]]), self._defaults[None])[0]

    def neighbours(self, point: np.ndarray) -> np.ndarray:
        """Draw points that differ from this one in a single parameter."""
        used = np.flatnonzero(point[len(self.counts) :] != _UNUSED).repeat(_NEIGHBOURS_FOR_A_PARAMETER)
        columns, changed = used + len(self.counts), np.tile(point, (len(used), 1))
        is_choice = [isinstance(self._parameters[each][-1], Choice) for each in used]
        nudged = self._generator.normal(point[columns], _STEP).clip(0, 1)
        changed[np.arange(len(used)), columns] = np.where(is_choice, self._generator.random(len(used)), nudged)
        return changed

    def paths_to(self, point: np.ndarray) -> Iterator[tuple[int, ...]]:
        return (tuple(map(int, point[:depth])) for depth in range(len(self.counts) + 1))

    def proposal(self, point: np.ndarray) -> Proposal:
        positions, by_level = point[len(self.counts) :], [dict[str, float]() for _ in self.counts]
        for place in np.flatnonzero((positions != _UNUSED) & (positions != self._defaults)):
            level, _, name, _ = self._parameters[place]
            by_level[level][name] = float(positions[place])
        last, *others = (Setting(each[int(point[nth])], by_level[nth]) for nth, each in enumerate(self._levels))
        return self._space.proposal((*others, last))

    def _points(self, operators: np.ndarray, positions: np.ndarray) -> np.ndarray:
        is_used = operators[:, self._level_of] == self._index_of
        return np.hstack([operators, np.where(is_used, positions, _UNUSED)]).astype(np.float32)
