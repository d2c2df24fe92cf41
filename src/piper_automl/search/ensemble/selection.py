"""Greedy ensemble selection (Caruana et al., ICML 2004)."""

from collections.abc import Callable, Sequence

import numpy as np

from piper_automl.operators.pipeline import Pipeline
from piper_automl.problems.problem import Problem

# Beside its members, an ensemble chooses among so many of the best other trials.
MOST_IN_WAITING = 20
# A stack is slower to refit and to ask.
_HANDICAP_OF_STACKS = 0.003
# The best of many trials is flattered, so a later one has more to prove, and weight is spread. Both penalties are in
# units of evidence over all validation rows, and fade on a large table. They fade too where the whole loss is small.
_PENALTY_FOR_LATE_TRIALS, _PENALTY_FOR_HEAVY_WEIGHTS, _EVIDENCE_FOR_FULL_CAUTION = 1.5, 2, 30
_TRIALS_OF_EQUAL_PENALTY = 5
# Each makes weights that are whole percents. Finer ones need many candidates to be of use, and many rows to tell apart.
_ROUNDS, _ROWS_A_ROUND = (20, 50, 100), 40


def handicap_of(pipeline: Pipeline) -> float:
    return _HANDICAP_OF_STACKS * pipeline.is_stack


def cautious_weights(
    problem: Problem,
    loss_inputs: np.ndarray,
    row_weights: np.ndarray,
    entrants: Sequence[tuple[int, Pipeline]],
    max_members: int | None = None,
) -> np.ndarray:
    """As a fit and a replay weigh their trials. `entrants` has each one's number and pipeline."""
    numbers, rows = np.array([number for number, _ in entrants]), len(row_weights)
    handicaps = np.array([handicap_of(pipeline) for _, pipeline in entrants])
    least = float(np.min(problem.losses(loss_inputs) @ row_weights * (1 + handicaps)))
    unit = min(problem.unit_of_evidence(least) / rows, least / _EVIDENCE_FOR_FULL_CAUTION)
    penalties = unit * _PENALTY_FOR_LATE_TRIALS * np.log(numbers + _TRIALS_OF_EQUAL_PENALTY) + least * handicaps
    rounds = max(each for each in _ROUNDS if each == _ROUNDS[0] or each <= min(numbers.max(), rows / _ROWS_A_ROUND))
    return select_weights(
        loss_inputs, problem.losses, row_weights, max_members, penalties, unit * _PENALTY_FOR_HEAVY_WEIGHTS, rounds
    )


def select_weights(
    loss_inputs: np.ndarray,
    losses: Callable[[np.ndarray], np.ndarray],
    row_weights: np.ndarray,
    max_members: int | None = None,
    penalties: np.ndarray | float = 0,
    penalty_for_heavy_weights: float = 0,
    rounds: int = 20,
) -> np.ndarray:
    """A weight for each candidate, from its row of a problem's `loss_inputs`. The `row_weights` sum to 1.

    Each round gives one vote to the candidate that helps most. Few rounds make coarse weights, which overfit less.
    Added to the loss are each candidate's penalty times its weight, and the other penalty times the squared weights.
    """
    votes, total = np.zeros(len(loss_inputs)), np.zeros_like(loss_inputs[0])
    for count in range(1, rounds + 1):
        is_full = np.count_nonzero(votes) == max_members
        allowed = np.flatnonzero(votes) if is_full else np.arange(len(votes))
        added = penalties / count + penalty_for_heavy_weights * (2 * votes + 1) / count**2
        chosen = allowed[np.argmin(losses((total + loss_inputs[allowed]) / count) @ row_weights + added[allowed])]
        votes[chosen] += 1
        total += loss_inputs[chosen]
    return votes / rounds
