"""Greedy ensemble selection (Caruana et al., ICML 2004), with a penalty against overfitting the validation rows."""

from collections.abc import Sequence

import numpy as np

from piper_automl.problems.problem import Problem

# Beside its members, an ensemble chooses among this many of the best other trials. Each keeps its models in the store.
MOST_IN_WAITING = 20
# Few votes make coarse weights, which overfit less. This many make weights that are whole percents.
_VOTES = 20
# The best of many trials is flattered, so a later trial has more to prove. The penalty is in units of evidence over all
# validation rows, so it fades on a large table.
_PENALTY_FOR_LATE_TRIALS = 1.5
# It grows with the logarithm of the trial's number plus this, so the first few trials are treated alike.
_TRIALS_OF_EQUAL_PENALTY = 5
# It also fades where the whole loss is less than this many units of evidence, or it would outweigh the loss.
_EVIDENCE_FOR_FULL_PENALTY = 30


def select_weights(
    problem: Problem,
    loss_inputs: np.ndarray,
    row_weights: np.ndarray,
    trial_numbers: Sequence[int],
    max_members: int | None = None,
    earlier: np.ndarray | None = None,
) -> np.ndarray:
    """Give each vote in turn to the trial that helps most, and return each trial's share of the votes.

    Each trial has a row of the problem's `loss_inputs`, and the `row_weights` sum to 1. Given the `earlier` weights,
    from before the latest trial came, it starts from those and moves votes as long as that helps, which takes a small
    part of the time.
    """
    least = float(np.min(problem.losses(loss_inputs) @ row_weights))
    unit = min(problem.unit_of_evidence(least) / len(row_weights), least / _EVIDENCE_FOR_FULL_PENALTY)
    penalties = unit * _PENALTY_FOR_LATE_TRIALS * np.log(np.add(trial_numbers, _TRIALS_OF_EQUAL_PENALTY))
    # A full ensemble could not take a newcomer by moving one vote at a time.
    if earlier is None or np.count_nonzero(earlier) == max_members:
        earlier = np.zeros(len(loss_inputs))
    votes = np.round(earlier * _VOTES)

    def losses_after(change: int, trials: np.ndarray) -> np.ndarray:
        """Return the penalized loss, but for a constant, if each of the trials in turn gains or loses a vote."""
        count = float(votes.sum() + change)
        members = np.flatnonzero(votes)
        blends = loss_inputs[trials] * (change / count)
        blends += (votes[members] / count).astype(blends.dtype) @ loss_inputs[members]
        return problem.losses(blends) @ row_weights + penalties[trials] * change / count

    def most_helpful() -> int:
        allowed = np.flatnonzero(votes) if np.count_nonzero(votes) == max_members else np.arange(len(votes))
        return int(allowed[losses_after(1, allowed).argmin()])

    if not earlier.any():
        for _ in range(_VOTES):
            votes[most_helpful()] += 1
        return votes / _VOTES
    for _ in range(_VOTES):
        gainer = most_helpful()
        votes[gainer] += 1
        members = np.flatnonzero(votes)
        losses = losses_after(-1, members)
        loser = members[losses.argmin()] if losses.min() < losses[members == gainer][0] else gainer
        votes[loser] -= 1
        if loser == gainer:
            break
    return votes / _VOTES
