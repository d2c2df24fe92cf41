"""Greedy ensemble selection (Caruana et al., ICML 2004), with penalties against overfitting the validation rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from piper_automl.operators.pipeline import Pipeline
from piper_automl.problems.problem import Problem

# Beside its members, an ensemble chooses among this many of the best other trials. Each keeps its models in the store.
MOST_IN_WAITING = 20
# A stack is slower to refit and to predict with, so its loss counts as this much greater.
_HANDICAP_OF_STACKS = 0.003
# Both penalties are in units of evidence over all validation rows, so they fade on a large table.
# The best of many trials is flattered, so a later trial has more to prove.
_PENALTY_FOR_LATE_TRIALS = 1.5
# That penalty grows with the logarithm of the trial's number plus this, so the first few trials are treated alike.
_TRIALS_OF_EQUAL_PENALTY = 5
# Weights that are spread over several members vary less by chance.
_PENALTY_FOR_HEAVY_WEIGHTS = 2
# The penalties also fade where the whole loss is less than this many units of evidence, or they would outweigh it.
_EVIDENCE_FOR_FULL_PENALTIES = 30
# Each of these numbers of votes makes weights that are whole percents. Finer weights need as many candidates as votes.
_VOTES = (20, 50, 100)
# They also need this many validation rows for each vote, to tell them apart.
_ROWS_A_VOTE = 40


def cautious_weights(
    problem: Problem,
    loss_inputs: np.ndarray,
    row_weights: np.ndarray,
    entrants: Sequence[tuple[int, Pipeline]],
    max_members: int | None = None,
    earlier: np.ndarray | None = None,
) -> np.ndarray:
    """Weigh trials as a fit does. `entrants` has the number and the pipeline of each. See `select_weights`."""
    numbers = np.array([number for number, _ in entrants])
    handicaps = np.array([handicap_of(pipeline) for _, pipeline in entrants])
    rows = len(row_weights)
    least = float(np.min(problem.losses(loss_inputs) @ row_weights * (1 + handicaps)))
    unit = min(problem.unit_of_evidence(least) / rows, least / _EVIDENCE_FOR_FULL_PENALTIES)
    penalties = unit * _PENALTY_FOR_LATE_TRIALS * np.log(numbers + _TRIALS_OF_EQUAL_PENALTY) + least * handicaps
    objective = Objective(loss_inputs, problem.losses, row_weights, penalties, unit * _PENALTY_FOR_HEAVY_WEIGHTS)
    votes = max((each for each in _VOTES if each <= min(numbers.max(), rows / _ROWS_A_VOTE)), default=_VOTES[0])
    return select_weights(objective, votes, max_members, earlier)


def handicap_of(pipeline: Pipeline) -> float:
    return _HANDICAP_OF_STACKS if pipeline.is_stack else 0


@dataclass(frozen=True)
class Objective:
    """What the weights minimize: the ensemble's mean loss, plus each candidate's penalty times its weight, plus the
    other penalty times the sum of the squared weights.

    Each candidate has a row of the problem's `loss_inputs`. The `row_weights` sum to 1.
    """

    loss_inputs: np.ndarray
    losses: Callable[[np.ndarray], np.ndarray]
    row_weights: np.ndarray
    penalties: np.ndarray | float = 0
    penalty_for_heavy_weights: float = 0

    def after_change(self, votes: np.ndarray, candidates: np.ndarray, change: int) -> np.ndarray:
        """Return its value, but for a constant, if each candidate in turn gains a vote (1) or loses one (-1)."""
        count = float(votes.sum() + change)
        members = np.flatnonzero(votes)
        blends = self.loss_inputs[candidates]
        blends *= change / count
        blends += (votes[members] / count).astype(blends.dtype) @ self.loss_inputs[members]
        heavy = self.penalty_for_heavy_weights * (2 * change * votes + 1) / count**2
        return self.losses(blends) @ self.row_weights + (change * self.penalties / count + heavy)[candidates]


def select_weights(
    objective: Objective,
    total_votes: int = _VOTES[0],
    max_members: int | None = None,
    earlier: np.ndarray | None = None,
) -> np.ndarray:
    """Give each vote in turn to the candidate that helps most, and return each candidate's share of the votes.

    Few votes make coarse weights, which overfit less. Given the `earlier` weights, from before the latest candidate
    came, it starts from those and moves votes as long as that helps, which takes a small part of the time.
    """
    # A full ensemble could not take a newcomer by moving one vote at a time.
    if earlier is None or np.count_nonzero(earlier) == max_members:
        earlier = np.zeros(len(objective.loss_inputs))
    votes = np.floor(np.round(earlier * total_votes, 6))
    while votes.sum() < total_votes:
        votes[_most_helpful(objective, votes, max_members)] += 1
    for _ in range(total_votes if earlier.any() else 0):
        gainer = _most_helpful(objective, votes, max_members)
        votes[gainer] += 1
        members = np.flatnonzero(votes)
        values = objective.after_change(votes, members, -1)
        loser = members[values.argmin()] if values.min() < values[members == gainer][0] else gainer
        votes[loser] -= 1
        if loser == gainer:
            break
    return votes / total_votes


def _most_helpful(objective: Objective, votes: np.ndarray, max_members: int | None) -> int:
    is_full = np.count_nonzero(votes) == max_members
    allowed = np.flatnonzero(votes) if is_full else np.arange(len(votes))
    return int(allowed[objective.after_change(votes, allowed, 1).argmin()])
