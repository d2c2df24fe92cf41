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

# A gain counts if it is this share of the loss, and of the problem's small loss.
_LEAST_GAIN, _SHARE_OF_A_SMALL_LOSS = 0.002, 1 / 150
# A target without noise gains a little for ever, so after these rounds a gain has to be ever larger, and this much.
_MANY_ROUNDS, _LEAST_LATE_GAIN = 1000, 3e-5


class FoldInProgress(Protocol):
    """`weights` are the validation rows'."""

    @property
    def weights(self) -> np.ndarray: ...

    def advance(self) -> None:
        """Train for one round."""

    def look(self) -> tuple[float, Any]:
        """The validation rows' total loss, and what is needed to come back to this round."""


@dataclass(frozen=True)
class Schedule:
    """It stops after `patience` rounds without a gain, and a tenth of those until then. `done` are an earlier fit's."""

    patience: float
    between_looks: int
    without_validation: int
    done: int = 0


@dataclass(frozen=True)
class Stop:
    """The best round, and what each fold's look at it gave."""

    rounds: int
    states: list[Any]
    was_cut_short: bool


def train_together(folds: Sequence[FoldInProgress], schedule: Schedule, job: Job, stop_at: float) -> Stop:
    validation_weight = 0 if job.fidelity.rounds else sum(fold.weights.sum() for fold in folds)
    most = math.inf if validation_weight else job.fidelity.rounds or schedule.without_validation
    done = best = gained_at = schedule.done
    least, loss_at_gain, is_late = math.inf, math.inf, False
    states: list[Any] = []
    while (may_gain := done < most and done - gained_at < schedule.patience + gained_at / 10) and not is_late:
        for fold in folds:
            fold.advance()
        done += 1
        is_late = time.monotonic() > stop_at
        if not validation_weight:
            best = gained_at = done
        elif is_late or done % schedule.between_looks == 0:
            losses, own_states = zip(*(fold.look() for fold in folds), strict=True)
            loss = sum(losses) / validation_weight
            if loss < least:
                best, least, states = done, loss, list(own_states)
            floor = max(_SHARE_OF_A_SMALL_LOSS * job.problem.small_loss, _LEAST_LATE_GAIN * (done > _MANY_ROUNDS))
            if loss < loss_at_gain * (1 - _LEAST_GAIN * max(done / _MANY_ROUNDS, 1)) - floor:
                gained_at, loss_at_gain = done, loss
    return Stop(best if states else done, states or [fold.look()[1] for fold in folds], may_gain)
