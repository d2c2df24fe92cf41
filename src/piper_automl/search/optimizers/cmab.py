"""The combinatorial bandit of Liu et al. (2020): Thompson sampling with one arm for each operator of each node.

One success or failure is credited to all chosen arms, which over a few dozen trials is close to random choice. Unlike
the published bandit it never repeats a pipeline, whose loss would be the same. After ten draws that were all tried, it
takes an untried neighbour of the last, or else any untried pipeline.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from piper_automl.errors import require_one_of
from piper_automl.search.optimizers.protocol import Optimizer, Proposal, Result
from piper_automl.search.optimizers.space import Proposer, Selection, Space

# Both parameters of each arm's Beta prior, as published.
_PRIOR = 10
# After this many draws that were all tried already, the bandit counts as settled.
_DRAWS = 10
# A loss this large never earns a reward, as published.
_WORST_LOSS = 0.7


@dataclass(frozen=True, kw_only=True)
class CMAB:
    """The settings of the combinatorial multi-armed bandit, to pass as `optimizer=`.

    It chooses operators, and does not tune their parameters.

    Parameters
    ----------
    reward : str, default="loss"
        With "loss", a trial is rewarded with the probability 1 - loss / 0.7, as published. With "rank", the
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
        self._asked: set[Proposal] = set()

    def ask(self) -> Proposal | None:
        proposals = (self._propose(selection, None) for selection in self._by_preference())
        proposal = next((proposal for proposal in proposals if proposal not in self._asked), None)
        if proposal:
            self._asked.add(proposal)
        return proposal

    def _by_preference(self) -> Iterator[Selection]:
        """A trial always gives the same loss, so a bandit that has settled tries what is near its favourite."""
        for _ in range(_DRAWS):
            arms = zip(self._successes, self._failures, strict=True)
            draws = (self._generator.beta(_PRIOR + successes, _PRIOR + failures) for successes, failures in arms)
            yield (selection := tuple(int(draw.argmax()) for draw in draws))
        yield from map(tuple, self._generator.permutation(list(self._space.neighbours(selection, 1))).tolist())
        yield from self._space.selections(int(self._generator.integers(2**32)))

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
