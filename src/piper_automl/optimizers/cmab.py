"""The combinatorial bandit of Liu et al. (2020): Thompson sampling with one arm for each operator of each node."""

from bisect import bisect_left, bisect_right, insort
from dataclasses import dataclass

import numpy as np

from piper_automl.errors import require_one_of
from piper_automl.optimizers.protocol import Optimizer, Proposal, Result
from piper_automl.optimizers.space import Proposer, Space

_PRIOR = 10
# A loss this large never earns a reward.
_WORST_LOSS = 0.7


@dataclass(frozen=True, kw_only=True)
class CMAB:
    """The settings of the combinatorial bandit, to pass as `optimizer=`. It chooses operators, and tunes nothing.

    With `reward="loss"`, a trial is rewarded with probability 1 - loss / 0.7, as published. With "rank", the
    probability is the share of earlier trials that it beats, which tells close losses apart.
    """

    reward: str = "loss"

    def __post_init__(self) -> None:
        require_one_of("reward", self.reward, ("loss", "rank"))

    def __call__(self, space: Space, seed: int) -> Optimizer:
        return Bandit(self, space, seed, space.at_defaults)


class Bandit:
    def __init__(self, settings: CMAB, space: Space, seed: int, propose: Proposer) -> None:
        self._settings = settings
        self._space = space
        self._propose = propose
        self._generator = np.random.default_rng(seed)
        self._successes = [np.zeros(len(operators)) for operators in space.choices]
        self._failures = [np.zeros(len(operators)) for operators in space.choices]
        self._losses: list[float] = []

    def ask(self) -> Proposal:
        draws = (
            self._generator.beta(_PRIOR + successes, _PRIOR + failures)
            for successes, failures in zip(self._successes, self._failures, strict=True)
        )
        return self._propose(tuple(int(draw.argmax()) for draw in draws), None)

    def tell(self, proposal: Proposal, result: Result) -> None:
        insort(self._losses, result.loss)
        counts = self._successes if self._generator.random() < self._chance(result.loss) else self._failures
        for node, operator in enumerate(self._space.selection_of(proposal)):
            counts[node][operator] += 1

    def _chance(self, loss: float) -> float:
        if self._settings.reward == "loss":
            return 1 - min(max(loss / _WORST_LOSS, 0), 1)
        middle_of_ties = (bisect_left(self._losses, loss) + bisect_right(self._losses, loss)) / 2
        return 1 - middle_of_ties / len(self._losses)
