"""The order in which the default strategy tries the portfolio's pipelines."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from piper_automl.errors import PiperError, warn
from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.auto.prices import Prices
from piper_automl.search.guidance import Guidance
from piper_automl.surrogate.heuristic import Heuristic
from piper_automl.surrogate.steps import Steps, Tried, best_first


class Order:
    """The portfolio's own, until it has a heuristic to `follow`. The first `fixed` pipelines stay first."""

    def __init__(
        self, pipelines: Sequence[Pipeline], fixed: int, prices: Prices, tried: Callable[[], list[Tried]]
    ) -> None:
        self._first, self._pipelines = pipelines[:fixed], pipelines[fixed:]
        self._prices, self._tried = prices, tried
        self._rated: tuple[Heuristic, Steps] | None = None

    def follow(self, guidance: Guidance) -> None:
        if isinstance(guidance.surrogate, Heuristic) and self._pipelines:
            usual = float(np.median(list(map(self._prices.of, self._pipelines))))
            self._rated = guidance.surrogate, guidance.steps(self._pipelines, usual)

    def __call__(self) -> Iterator[Pipeline]:
        yield from self._first
        tried = self._tried()
        begun = {each.pipeline for each in tried}
        places = [place for place, each in enumerate(self._pipelines) if each not in begun]
        yield from (self._pipelines[place] for place in self._ranked(places, tried))

    def _ranked(self, places: list[int], tried: list[Tried]) -> list[int]:
        if not self._rated or not places:
            return places
        heuristic, steps = self._rated
        seconds = np.array([self._prices.of(self._pipelines[place]) for place in places])
        try:
            return [places[each] for each in best_first(heuristic.predict(steps.frame(places, seconds, tried)))]
        except PiperError as error:  # The trials so far are worth more than the order of the rest.
            warn(f"The surrogate failed after {len(tried)} trials, so the rest follow the portfolio's order: {error}")
            self._rated = None
            return places
