"""Random search, which is also how other optimizers start."""

from piper_automl.operators.pipeline import Pipeline
from piper_automl.optimizers.space import Point, Space

# The space counts as exhausted after this many draws in a row that were asked for before.
_PATIENCE = 200


class RandomSearch:
    def __init__(self, space: Space, seed: int) -> None:
        self._space = space
        self._seed = seed
        self._draws = 0
        self._asked: dict[Pipeline, Point] = {}

    def ask(self) -> Pipeline | None:
        for _ in range(_PATIENCE):
            self._draws += 1
            if pipeline := self._if_new(self._space.draw(self._seed, self._draws - 1)):
                return pipeline
        return None

    def tell(self, pipeline: Pipeline, loss: float | None) -> None:
        """Random search learns nothing."""

    def _if_new(self, point: Point) -> Pipeline | None:
        pipeline = self._space.pipeline(point)
        if pipeline in self._asked:
            return None
        self._asked[pipeline] = point
        return pipeline
