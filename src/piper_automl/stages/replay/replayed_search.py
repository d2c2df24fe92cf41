"""Replaying a search: workers take stored steps in a heuristic's order, and the results are weighed as in a
real fit.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from piper_automl.search.ensemble.selection import MOST_IN_WAITING, select_weights
from piper_automl.stages.record.recording import Recording
from piper_automl.stages.replay.prediction_arrays import PredictionArrays, gains_of
from piper_automl.surrogate.heuristic import COST_OF_A_PLACE
from piper_automl.surrogate.portfolio.portfolio import Portfolio
from piper_automl.surrogate.steps import StartedTrial, StepFeatures, best_first, is_time_to_rate


class ReplayedSearch:
    """The state of one search. `begun` has the places of its trials in the portfolio's order for this table."""

    def __init__(self, recording: Recording, portfolio: Portfolio) -> None:
        order = portfolio.order_for(recording.rows, recording.size.blocks, recording.size.outputs)
        self.recorded = PredictionArrays(recording, order)
        self._predicted_seconds = self.recorded.predicted_seconds(portfolio.costs)
        self._losses = self.recorded.problem.losses(self.recorded.validation).mean(axis=1)
        self.restart()

    def restart(self) -> None:
        self.begun: list[int] = []
        self._ended: list[int] = []
        self._weighed, self._last_weights = 0, dict[int, float]()

    @property
    def open(self) -> list[int]:
        return sorted(set(range(len(self.recorded.pipelines))) - set(self.begun))

    def steps(self) -> pd.DataFrame:
        """Return the features of the steps that have not begun, as a heuristic sees them."""
        pipelines, places = self.recorded.pipelines, self.open
        losses, weights = {each: self._losses[each] for each in self._ended}, self._weights()
        tried = [StartedTrial(pipelines[each], losses.get(each), weights.get(each, 0)) for each in self.begun]
        return self._steps.frame([pipelines[place] for place in places], places, self.expected_seconds(), tried)

    def expected_seconds(self) -> np.ndarray:
        """Return what the cost model predicts for each open step."""
        return self.recorded.prices(self._predicted_seconds, self.begun)[self.open]

    def gains(self, rows: np.ndarray) -> np.ndarray:
        """Return what each open step would gain on those rows. Until a trial has ended, the first pipeline is the
        ensemble.
        """
        return gains_of(rows[self.open], self._ensemble(rows), self.recorded.problem)[0]

    def end(self, place: int) -> None:
        if self.recorded.succeeded[place]:
            self._ended.append(place)

    def test_loss(self) -> float:
        problem = self.recorded.problem
        loss = float(problem.losses(self._ensemble(self.recorded.test)).mean())
        return problem.in_users_unit(loss + problem.small_loss)

    def run(self, rate: "Rate", seconds: Sequence[float], workers: int, delay: float = 0) -> list[float]:
        """Return the test loss after each of so many seconds, or after the first step if that takes longer.

        Each worker's first step is the portfolio's, and no other begins before the `delay`.
        """
        recorded, running, now, losses = self.recorded, list[tuple[float, int]](), 0.0, list[float]()
        self.restart()
        opened, ranked, since_rating = recorded.prices(recorded.true_seconds)[0], self.open, math.inf
        while len(losses) < len(seconds):
            while len(running) < workers and ranked:
                if len(self.begun) >= workers and is_time_to_rate(since_rating, len(self.begun)):
                    ranked, since_rating = np.array(self.open)[best_first(rate(self))].tolist(), 0
                price = recorded.prices(recorded.true_seconds, self.begun)[place := ranked.pop(0)]
                since_rating += price
                heapq.heappush(running, (max(now, delay * (len(self.begun) >= workers)) + price, place))
                self.begun.append(place)
            now, place = heapq.heappop(running) if running else (math.inf, -1)
            losses += [self.test_loss() for each in seconds[len(losses) :] if max(each, opened) < now]
            if now < math.inf:
                self.end(place)
        return losses

    def _weights(self) -> dict[int, float]:
        """A fit weighs after every trial. That would be most of a replay's work, so this waits until it is asked."""
        if new := self._ended[self._weighed :]:
            recorded, rows = self.recorded, self.recorded.validation.shape[1]
            waiting = sorted(set(self._ended) - self._last_weights.keys(), key=self._losses.__getitem__)
            members = sorted({*self._last_weights, *waiting[:MOST_IN_WAITING], *new})
            numbers = [self.begun.index(each) + 1 for each in members]
            row_weights = np.full(rows, 1 / rows, np.float32)
            weights = select_weights(recorded.problem, recorded.validation[members], row_weights, numbers)
            self._last_weights = {each: float(weight) for each, weight in zip(members, weights, strict=True) if weight}
            self._weighed = len(self._ended)
        return self._last_weights

    def _ensemble(self, rows: np.ndarray) -> np.ndarray:
        weights = self._weights() or {0: 1}
        return np.array(list(weights.values()), np.float32) @ rows[list(weights)]

    @cached_property
    def _steps(self) -> StepFeatures:
        recorded, recording = self.recorded, self.recorded.recording
        usual = float(np.median(recorded.prices(self._predicted_seconds)))
        return StepFeatures(recorded.problem, recording.size.blocks, recording.described, usual)


# A rating for each open step, of which the greatest goes first.
Rate = Callable[[ReplayedSearch], np.ndarray]


def in_portfolio_order(replay: ReplayedSearch) -> np.ndarray:
    return np.zeros(len(replay.open))


def at_random(seed: int) -> Rate:
    return lambda replay: np.random.default_rng([seed, len(replay.begun)]).random(len(replay.open))


def as_oracle(replay: ReplayedSearch) -> np.ndarray:
    """Rate the steps with knowledge of every step's cost and validation result, and none of the test rows."""
    recorded = replay.recorded
    seconds = recorded.prices(recorded.true_seconds, replay.begun)[replay.open]
    usual = np.median(recorded.prices(recorded.true_seconds))
    return replay.gains(recorded.validation) / (seconds / usual + COST_OF_A_PLACE)
