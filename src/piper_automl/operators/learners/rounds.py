"""Training all folds at once, so that they stop early at the same round.

If each fold stopped where its own validation rows looked best, its predictions for them would be flattered.
"""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from piper_automl.operators.operator import Job

# A gain counts if it is this share of the loss, and also this share of the loss that the problem calls small.
_LEAST_GAIN = 0.002
_SHARE_OF_A_SMALL_LOSS = 1 / 150
# A target without noise gains a little for ever. So after many rounds a gain has to be ever larger, and has a floor.
_MANY_ROUNDS = 1000
_LEAST_LATE_GAIN = 3e-5


class FoldInProgress(Protocol):
    """One fold's model while it trains. The `weights` are those of its validation rows."""

    @property
    def weights(self) -> np.ndarray: ...

    def advance(self) -> None:
        """Train for one round."""

    def look(self) -> tuple[float, Any]:
        """Return the validation rows' total loss, and what is needed to come back to this round."""


@dataclass(frozen=True)
class Schedule:
    """Training stops when the rounds without a gain exceed `patience` by a tenth of those before them.

    All fields count rounds. An earlier fit trained those that are `done`, and no validated fit exceeds the `most`.
    """

    patience: float
    between_looks: int
    without_validation: int
    done: int = 0
    most: float = math.inf


@dataclass(frozen=True)
class Stop:
    """The best round, and the state that each fold's `look` returned at it."""

    rounds: int
    states: list[Any]
    was_cut_short: bool


def train_together(folds: Sequence[FoldInProgress], schedule: Schedule, job: Job, stop_at: float) -> Stop:
    """Train until the folds' joint loss stops falling, or `time.monotonic()` passes `stop_at`."""
    validation_weight = 0 if job.fidelity.rounds else sum(fold.weights.sum() for fold in folds)
    most = schedule.most if validation_weight else job.fidelity.rounds or schedule.without_validation
    done = best = gained_at = schedule.done
    least_loss = loss_at_gain = math.inf
    states: list[Any] = []
    is_late = False

    def may_gain() -> bool:
        return done < most and done - gained_at < schedule.patience + gained_at / 10

    while may_gain() and not is_late:
        for fold in folds:
            fold.advance()
        done += 1
        is_late = time.monotonic() > stop_at
        if not validation_weight:
            best = gained_at = done
        elif is_late or done % schedule.between_looks == 0:
            losses, own_states = zip(*(fold.look() for fold in folds), strict=True)
            loss = sum(losses) / validation_weight
            if loss < least_loss:
                best = done
                least_loss = loss
                states = list(own_states)
            if _is_gain(loss, loss_at_gain, done, job.problem.small_loss):
                gained_at = done
                loss_at_gain = loss
    return Stop(best if states else done, states or [fold.look()[1] for fold in folds], may_gain())


def _is_gain(loss: float, loss_before: float, rounds: int, small_loss: float) -> bool:
    floor = max(_SHARE_OF_A_SMALL_LOSS * small_loss, _LEAST_LATE_GAIN if rounds > _MANY_ROUNDS else 0)
    return loss < loss_before * (1 - _LEAST_GAIN * max(rounds / _MANY_ROUNDS, 1)) - floor
