"""Greedy ensemble selection (Caruana et al., ICML 2004)."""

from collections.abc import Callable

import numpy as np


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
