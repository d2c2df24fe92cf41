"""Random search, which is also how hyperopt starts."""

from piper_automl.search.optimizers.protocol import Proposal, Result
from piper_automl.search.optimizers.space import Point, Space
from piper_automl.search.optimizers.warm_start import openings

# The space counts as exhausted after this many draws in a row that were asked for before.
_PATIENCE = 200


class RandomSearch:
    def __init__(self, space: Space, seed: int) -> None:
        self._space = space
        self._seed = seed
        self._openings = openings(space)
        self._draws = 0
        self._asked: dict[Proposal, Point] = {}

    def ask(self) -> Proposal | None:
        while self._openings:
            if proposal := self._if_new(self._openings.pop(0)):
                return proposal
        for _ in range(_PATIENCE):
            self._draws += 1
            if proposal := self._if_new(self._space.draw(self._seed, self._draws - 1)):
                return proposal
        return None

    def tell(self, proposal: Proposal, result: Result) -> None:
        """Random search learns nothing."""

    def _if_new(self, point: Point) -> Proposal | None:
        proposal = self._space.proposal(point)
        if proposal in self._asked:
            return None
        self._asked[proposal] = point
        return proposal
