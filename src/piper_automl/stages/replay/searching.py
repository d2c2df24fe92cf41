"""Replaying a search: workers take recorded steps in a heuristic's order, and a fit's own rule weighs the results."""

import heapq
import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from piper_automl.portfolio.portfolio import Portfolio
from piper_automl.search.auto.selection import MOST_IN_WAITING, cautious_weights
from piper_automl.stages.record.recording import Recording
from piper_automl.stages.replay.recorded import Recorded, gains_of
from piper_automl.surrogate.heuristic import COST_OF_A_PLACE
from piper_automl.surrogate.steps import Steps, Tried, best_first


class Replay:
    """The state of one search. `begun` has the places of its trials in the portfolio's order for this table."""

    def __init__(self, recording: Recording, portfolio: Portfolio) -> None:
        self.recorded = Recorded(recording, portfolio.order_for(recording.rows, recording.size.blocks))
        self._predicted_seconds = self.recorded.predicted_seconds(portfolio.costs)
        self._losses = self.recorded.problem.losses(self.recorded.validation).mean(axis=1)
        self.restart()

    def restart(self) -> None:
        self.begun: list[int] = []
        self._ended: list[int] = []
        self._weights: dict[int, float] = {}

    @property
    def open(self) -> list[int]:
        return sorted(set(range(len(self.recorded.pipelines))) - set(self.begun))

    def steps(self) -> pd.DataFrame:
        """The open ones, as a heuristic sees them."""
        pipelines, places = self.recorded.pipelines, self.open
        tried = [
            Tried(pipelines[each], self._losses[each] if each in self._ended else None, self._weights.get(each, 0))
            for each in self.begun
        ]
        return self._steps.frame(places, self.recorded.prices(self._predicted_seconds, self.begun)[places], tried)

    def gains(self, rows: np.ndarray) -> np.ndarray:
        """What each open step would gain on those rows. Until a trial has ended, that is beside the first one."""
        return gains_of(rows[self.open], self._ensemble(rows), self.recorded.problem)[0]

    def end(self, place: int) -> None:
        recorded = self.recorded
        if not recorded.succeeded[place]:
            return
        self._ended.append(place)
        waiting = sorted(set(self._ended) - self._weights.keys(), key=self._losses.__getitem__)[:MOST_IN_WAITING]
        members, rows = sorted({*self._weights, *waiting, place}), recorded.validation.shape[1]
        entrants = [(self.begun.index(each) + 1, recorded.pipelines[each]) for each in members]
        row_weights = np.full(rows, 1 / rows, np.float32)
        weights = cautious_weights(recorded.problem, recorded.validation[members], row_weights, entrants)
        self._weights = {each: float(weight) for each, weight in zip(members, weights, strict=True) if weight}

    def test_loss(self) -> float:
        problem = self.recorded.problem
        loss = float(problem.losses(self._ensemble(self.recorded.test)).mean())
        return problem.in_users_unit(loss + problem.small_loss)

    def run(self, rate: "Rate", seconds: Sequence[float], workers: int) -> list[float]:
        """The test loss after each of so many seconds, or when the first step ends. First steps are the portfolio's."""
        recorded, running, now, losses = self.recorded, list[tuple[float, int]](), 0.0, list[float]()
        self.restart()
        opened = recorded.prices(recorded.true_seconds)[0]
        while len(losses) < len(seconds):
            while len(running) < workers and (places := self.open):
                place = places[best_first(rate(self))[0] if len(self.begun) >= workers else 0]
                heapq.heappush(running, (now + recorded.prices(recorded.true_seconds, self.begun)[place], place))
                self.begun.append(place)
            now, place = heapq.heappop(running) if running else (math.inf, -1)
            losses += [self.test_loss() for each in seconds[len(losses) :] if max(each, opened) < now]
            if now < math.inf:
                self.end(place)
        return losses

    def _ensemble(self, rows: np.ndarray) -> np.ndarray:
        weights = self._weights or {0: 1}
        return np.array(list(weights.values()), np.float32) @ rows[list(weights)]

    @cached_property
    def _steps(self) -> Steps:
        recorded, recording = self.recorded, self.recorded.recording
        usual = float(np.median(recorded.prices(self._predicted_seconds)))
        return Steps(recorded.pipelines, recorded.problem, recording.size.blocks, recording.described, usual)


# A rating for each open step, of which the greatest goes first.
Rate = Callable[[Replay], np.ndarray]


def in_portfolio_order(replay: Replay) -> np.ndarray:
    return np.zeros(len(replay.open))


def at_random(seed: int) -> Rate:
    return lambda replay: np.random.default_rng([seed, len(replay.begun)]).random(len(replay.open))


def as_oracle(replay: Replay) -> np.ndarray:
    """It knows every step's cost and validation result, and nothing of the test rows."""
    recorded = replay.recorded
    seconds = recorded.prices(recorded.true_seconds, replay.begun)[replay.open]
    usual = np.median(recorded.prices(recorded.true_seconds))
    return replay.gains(recorded.validation) / (seconds / usual + COST_OF_A_PLACE)
