"""The trials that may yet join the ensemble, and the ensemble that they make so far."""

import math
from dataclasses import dataclass

import numpy as np

from piper_automl.engine.engine import Engine
from piper_automl.engine.journal import Trial
from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.ensemble.selection import MOST_IN_WAITING, select_weights

# The ensemble is selected on about this many validation rows at most, since that is done after every trial.
_MOST_ROWS = 20_000


def learner_of(pipeline: Pipeline) -> str:
    return pipeline.steps[-1].operator


def thinned(positions: np.ndarray, strata: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Choose the positions to select on, and return them with the number of rows that each stands for.

    A rare class may hold most of the loss, so it stays whole.
    """
    _, stratum_of_row, counts = np.unique(strata[positions], return_inverse=True, return_counts=True)
    strides = 1 + np.minimum(len(positions), counts * len(counts)) // _MOST_ROWS
    by_stratum = [np.flatnonzero(stratum_of_row == stratum)[::stride] for stratum, stride in enumerate(strides)]
    kept = np.sort(np.concatenate(by_stratum))
    stands_for = counts / np.bincount(stratum_of_row[kept])
    return positions[kept], stands_for[stratum_of_row[kept]]


@dataclass(frozen=True, eq=False)
class _Candidate:
    trial: Trial
    loss_inputs: np.ndarray
    loss: float


class Pool:
    """It keeps the nodes of its trials in the store. `weights` is the ensemble, with the heaviest member first."""

    def __init__(self, engine: Engine, max_members: int | None) -> None:
        self.weights: dict[Trial, float] = {}
        self.loss = math.inf
        self._engine = engine
        self._max_members = max_members
        self._candidates: list[_Candidate] = []
        self._members: dict[_Candidate, float] = {}
        validation = engine.validation
        self._problem = validation.problem
        counted = np.flatnonzero(validation.learnable_weights)
        self._positions, stands_for = thinned(counted, engine.table.strata[validation.rows])
        row_weights = validation.learnable_weights[self._positions] * stands_for
        factors = self._problem.loss_factors(validation.target[self._positions])
        self._row_weights = (factors * row_weights / row_weights.sum()).astype(np.float32)
        for trial in engine.inherited.members:
            self._admit(trial)
        if self._candidates:
            self._select()

    @property
    def trials(self) -> list[Trial]:
        """The members and the trials that wait, with the least loss first."""
        return [each.trial for each in self._candidates]

    @property
    def unit_of_evidence(self) -> float:
        """The gain in the mean loss that makes the validation rows e times as likely."""
        if not self._candidates:
            return 0
        return self._problem.unit_of_evidence(self._candidates[0].loss) / len(self._positions)

    @property
    def top_scorer(self) -> Trial:
        """The best trial by the user's score, on whatever number of rows it was trained."""
        return min(self.trials, key=lambda trial: trial.rank[1:])

    def add(self, trial: Trial) -> float | None:
        """Take a trial that has succeeded, and return the share by which it lowers the ensemble's loss.

        The first trial has no loss to lower, and returns None.
        """
        before = self._loss_in_users_unit
        self._engine.hold(trial.pipeline, trial.rows)
        self._admit(trial)
        self._select()
        self._drop_surplus()
        if self._engine.folder:
            self._engine.folder.keep(self.trials)
        return 1 - self._loss_in_users_unit / before if 0 < before < math.inf else None

    @property
    def _loss_in_users_unit(self) -> float:
        return self._problem.in_users_unit(self.loss + self._problem.small_loss)

    def _admit(self, trial: Trial) -> None:
        predictions = self._engine.predictions(trial.pipeline, trial.rows)
        loss_inputs = self._problem.loss_inputs(predictions, self._engine.validation.target)
        loss_inputs = loss_inputs[self._positions].astype(np.float32)
        self._candidates.append(_Candidate(trial, loss_inputs, self._mean_loss(loss_inputs)))
        self._candidates.sort(key=lambda each: each.loss)

    def _select(self) -> None:
        candidates = self._candidates
        loss_inputs = np.array([each.loss_inputs for each in candidates])
        numbers = [each.trial.number for each in candidates]
        earlier = np.array([self._members.get(each, 0) for each in candidates])
        weights = select_weights(self._problem, loss_inputs, self._row_weights, numbers, self._max_members, earlier)
        heaviest_first = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        self._members = {candidates[place]: float(weights[place]) for place in heaviest_first}
        self.weights = {member.trial: weight for member, weight in self._members.items()}
        self.loss = self._mean_loss(weights.astype(np.float32) @ loss_inputs)

    def _drop_surplus(self) -> None:
        top_scorer = self.top_scorer
        waiting = [each for each in self._candidates if each not in self._members and each.trial is not top_scorer]
        while len(waiting) > MOST_IN_WAITING or (waiting and self._engine.is_short_of_memory):
            worst = waiting.pop()
            self._candidates.remove(worst)
            self._engine.release(worst.trial.pipeline, worst.trial.rows)

    def _mean_loss(self, loss_inputs: np.ndarray) -> float:
        return float(self._problem.losses(loss_inputs) @ self._row_weights)
