"""Greedy ensemble selection on log loss (Caruana et al., ICML 2004)."""

import numpy as np

_ROUNDS = 20
# No row may cost more than 14 nats, or one that every member gets wrong would decide the weights.
LEAST_PROBABILITY = 1e-6


def mean_loss(of_truth: np.ndarray, row_weights: np.ndarray) -> np.ndarray:
    """Along the last axis. The rows' weights sum to 1."""
    return -(np.log(of_truth) @ row_weights)


def select_weights(
    of_truth: np.ndarray,
    row_weights: np.ndarray,
    max_members: int | None = None,
    doubts: np.ndarray | float = 0,
    crowding: float = 0,
) -> np.ndarray:
    """A weight for each candidate, from the probability that it gave to each validation row's true class.

    Each round gives one vote to the candidate that helps most. Few rounds make coarse weights, which overfit less.
    Added to the loss are each candidate's doubt times its weight, and `crowding` times the sum of squared weights.
    """
    votes, total = np.zeros(len(of_truth)), np.zeros_like(of_truth[0])
    for count in range(1, _ROUNDS + 1):
        is_full = np.count_nonzero(votes) == max_members
        allowed = np.flatnonzero(votes) if is_full else np.arange(len(votes))
        penalties = doubts / count + crowding * (2 * votes + 1) / count**2
        chosen = allowed[np.argmin(mean_loss(total + of_truth[allowed], row_weights) + penalties[allowed])]
        votes[chosen] += 1
        total += of_truth[chosen]
    return votes / _ROUNDS
