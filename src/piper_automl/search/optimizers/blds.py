"""Bandit limited discrepancy search (Kishimoto et al.). The poster has no pseudo-code: this is a reconstruction.

A pipeline that has been trained on D rows in all, in a space of L pipelines, has bounds at its last loss plus and minus
radius_scale * sqrt(ln(c L D² / δ) / D). The poster prints this without the logarithm. On all rows the radius is 0.
benchmarks/papers/radius.py calibrates the scale.

1. Take a random pipeline that is neither finished nor ruled out as the incumbent.
2. Give the incumbent its next size.
3. Go through the pipelines that differ from it in one node, and then in two if `discrepancy` is 2. Give each new one
   the first size, and one more if its bounds overlap the incumbent's. The first with a lower upper bound takes over.
4. If none did and the incumbent has had all rows, restart at 1. Otherwise go to 2. Results survive a restart.
"""

import math
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import accumulate, chain
from random import Random
from typing import ClassVar

from piper_automl.errors import PiperError, require_integer, require_positive
from piper_automl.search.optimizers.protocol import Optimizer, Proposal, Result
from piper_automl.search.optimizers.space import Proposer, Selection, Space
from piper_automl.search.optimizers.warm_start import selections_from_experience

# c and δ of the poster's bound, which holds for any c above 4.
_C = 4.01
_DELTA = 0.1

# A selection, and the index of a size in the schedule.
Evaluation = tuple[Selection, int]


@dataclass(frozen=True)
class BLDS:
    """The settings of bandit limited discrepancy search, to pass as `optimizer=`.

    It chooses operators by comparing pipelines on growing samples of the rows. It does not tune their parameters.

    Parameters
    ----------
    discrepancy : int, default=1
        The current pipeline is compared with those that differ from it in at most this many operators. It is 1 or
        2.
    radius_scale : float, default=0.1
        The factor by which the poster's confidence bounds are narrowed. At 1 they rule out almost nothing.
    warm_start : bool, default=False
        Whether to start from the portfolio's pipelines instead of random ones.

    Examples
    --------
    >>> BLDS(2, warm_start=True).discrepancy
    2
    """

    discrepancy: int = 1
    _: KW_ONLY
    radius_scale: float = 0.1
    warm_start: bool = False

    starts_on_samples: ClassVar[bool] = True

    def __post_init__(self) -> None:
        require_integer("discrepancy", self.discrepancy, 1)
        if self.discrepancy > 2:  # The neighbours of a large structure would run into millions.
            raise PiperError(f"discrepancy must be 1 or 2; got {self.discrepancy!r}")
        require_positive("radius_scale", self.radius_scale)
        if not isinstance(self.warm_start, bool):
            raise PiperError(f"warm_start must be True or False; got {self.warm_start!r}")

    def __call__(self, space: Space, seed: int) -> Optimizer:
        return DiscrepancySearch(self, space, seed, space.at_defaults)


def radii(sizes: Sequence[int], pipelines: int) -> list[float]:
    """Return the poster's confidence radius after each size, with the logarithm that the printed formula lacks."""
    seen = accumulate(sizes[:-1])
    return [*(math.sqrt((math.log(_C * rows**2 / _DELTA) + math.log(pipelines)) / rows) for rows in seen), 0]


class DiscrepancySearch:
    """The search itself is sequential: a generator that stops at each evaluation which it needs.

    While it waits, other workers get the evaluations that it will probably need next. It sees those results only when
    it gets to them, so its decisions are the same on any number of workers.
    """

    def __init__(
        self, settings: BLDS, space: Space, seed: int, propose: Proposer, starts: Sequence[Selection] = ()
    ) -> None:
        self._settings = settings
        self._space = space
        self._propose = propose
        self._seed = seed
        self._random = Random(seed)
        self._starts = [*starts, *(selections_from_experience(space) if settings.warm_start else ())]
        self._radii = [settings.radius_scale * radius for radius in radii(space.sizes, space.selection_count)]
        self._asked: set[Evaluation] = set()
        self._losses: dict[Evaluation, float] = {}
        self._steps: dict[Selection, int] = {}
        self._best_finished = math.inf
        self._incumbent: Selection = ()
        self._challengers: deque[Selection] = deque()
        self._later_starts = chain(self._starts, space.selections(seed))
        self._search = self._restart_until_settled()
        self._needed = next(self._search, None)

    def ask(self) -> Proposal | None:
        while self._needed in self._losses:
            self._needed = next(self._search, None)
        if self._needed is not None:
            for selection, size in chain([self._needed], self._probably_next()):
                if (selection, size) not in self._asked:
                    self._asked.add((selection, size))
                    return self._propose(selection, self._space.sizes[size])
        return None

    def tell(self, proposal: Proposal, result: Result) -> None:
        size = self._space.sizes.index(proposal.rows or self._space.sizes[-1])
        self._losses[self._space.selection_of(proposal), size] = result.loss

    def _restart_until_settled(self) -> Iterator[Evaluation]:
        for start in self._starts:
            yield from self._descend(start)
        is_settled = False
        while not is_settled:
            is_settled = True
            for start in self._space.selections(self._seed):
                is_pruned = self._bounds(start, self._steps.get(start, 0))[0] > self._best_finished
                if not (is_pruned or self._is_finished(start)):
                    is_settled = False
                    yield from self._descend(start)

    def _descend(self, start: Selection) -> Iterator[Evaluation]:
        self._incumbent = start
        while True:
            self._challengers = self._shuffled_neighbours()
            yield from self._step(self._incumbent)
            while self._challengers:
                if (yield from self._is_better(self._challengers[0])):
                    self._incumbent = self._challengers[0]
                    break
                self._challengers.popleft()
            else:
                if self._is_finished(self._incumbent):
                    return

    def _is_better(self, challenger: Selection) -> Generator[Evaluation, None, bool]:
        if challenger not in self._steps:
            yield from self._step(challenger)
        if self._overlaps_incumbent(challenger, self._steps[challenger]):
            yield from self._step(challenger)
        return self._upper_bound(challenger) < self._upper_bound(self._incumbent)

    def _step(self, selection: Selection) -> Iterator[Evaluation]:
        if not self._is_finished(selection):
            size = self._steps.get(selection, 0)
            yield selection, size
            self._steps[selection] = size + 1
            if self._is_finished(selection):
                self._best_finished = min(self._best_finished, self._losses[selection, size])

    def _probably_next(self) -> Iterator[Evaluation]:
        """Yield what the search will need if the incumbent stays, and after that the pipelines that it will restart
        from.
        """
        for challenger in self._challengers:
            steps = self._steps.get(challenger, int((challenger, 0) in self._losses))
            if not steps or (not self._is_last(challenger, steps) and self._overlaps_incumbent(challenger, steps)):
                yield challenger, steps
        if not self._is_finished(self._incumbent):
            yield self._incumbent, self._steps.get(self._incumbent, 0)
        for start in self._later_starts:
            yield start, 0

    def _shuffled_neighbours(self) -> deque[Selection]:
        nearest_first = deque[Selection]()
        for distance in range(1, self._settings.discrepancy + 1):
            ring = list(self._space.neighbours(self._incumbent, distance))
            self._random.shuffle(ring)
            nearest_first.extend(ring)
        return nearest_first

    def _overlaps_incumbent(self, challenger: Selection, steps: int) -> bool:
        lower, upper = self._bounds(challenger, steps)
        incumbent_lower, incumbent_upper = self._bounds(self._incumbent, self._steps.get(self._incumbent, 0))
        return incumbent_lower <= upper and lower <= incumbent_upper

    def _upper_bound(self, selection: Selection) -> float:
        return self._bounds(selection, self._steps[selection])[1]

    def _bounds(self, selection: Selection, steps: int) -> tuple[float, float]:
        if not steps:
            return -math.inf, math.inf
        loss, radius = self._losses[selection, steps - 1], self._radii[steps - 1]
        return loss - radius, loss + radius

    def _is_finished(self, selection: Selection) -> bool:
        return selection in self._steps and self._is_last(selection, self._steps[selection])

    def _is_last(self, selection: Selection, steps: int) -> bool:
        """A pipeline that failed gets no more rows."""
        return steps == len(self._radii) or self._losses[selection, steps - 1] == math.inf
