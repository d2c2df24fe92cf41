"""Hyperband (Li et al. 2018), with rows as the resource."""

import math
from collections import deque
from itertools import count, cycle

from piper_automl.search.optimizers.protocol import Proposal, Result
from piper_automl.search.optimizers.space import GROWTH, Point, Space


class Hyperband:
    """Runs brackets of successive halving in turn. While one waits for the last of a size, the next one starts."""

    starts_on_samples = True

    def __init__(self, space: Space, seed: int) -> None:
        self._space = space
        self._points = (space.draw(seed, number) for number in count())
        self._halvings = cycle(reversed(range(len(space.sizes))))
        self._brackets: list[_Bracket] = []

    def ask(self) -> Proposal:
        self._brackets = [bracket for bracket in self._brackets if bracket.points]
        bracket = next((bracket for bracket in self._brackets if bracket.unasked), None) or self._open_bracket()
        return bracket.ask()

    def tell(self, proposal: Proposal, result: Result) -> None:
        for bracket in self._brackets:
            bracket.tell(proposal, result.loss)

    def _open_bracket(self) -> "_Bracket":
        sizes, halvings = self._space.sizes, next(self._halvings)
        entrants = math.ceil(len(sizes) / (halvings + 1) * GROWTH**halvings)
        points = [next(self._points) for _ in range(entrants)]
        self._brackets.append(_Bracket(self._space, points, sizes[-halvings - 1 :]))
        return self._brackets[-1]


class _Bracket:
    """Tries its points on one size, and the better half of them on the next. It is over when it has none left."""

    def __init__(self, space: Space, points: list[Point], sizes: tuple[int, ...]) -> None:
        self._space = space
        self._sizes = deque(sizes)
        self._begin_size(points)

    def ask(self) -> Proposal:
        proposal = self.unasked.popleft()
        self._outstanding.add(proposal)
        return proposal

    def tell(self, proposal: Proposal, loss: float) -> None:
        if proposal not in self._outstanding:
            return
        self._outstanding.remove(proposal)
        self._losses[proposal] = loss
        if len(self._losses) == len(self.points):
            best = sorted(self.points, key=self._losses.__getitem__)[: max(len(self.points) // GROWTH, 1)]
            self._begin_size([self.points[each] for each in best if self._losses[each] < math.inf])

    def _begin_size(self, points: list[Point]) -> None:
        rows = self._sizes.popleft() if self._sizes else None
        self.points = {self._space.proposal(point, rows): point for point in points} if rows else {}
        self.unasked = deque(self.points)
        self._outstanding: set[Proposal] = set()
        self._losses: dict[Proposal, float] = {}
