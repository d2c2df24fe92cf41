"""The trials that may yet join the ensemble, and the ensemble that they make so far."""

import math
from dataclasses import dataclass

import numpy as np

from piper_automl.engine.engine import Engine
from piper_automl.engine.journal import Trial
from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.ensemble.selection import MOST_IN_WAITING, cautious_weights, handicap_of

_MOST_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class EnsembleCandidate:
    """`loss` has a stack's handicap in it."""

    trial: Trial
    loss_inputs: np.ndarray
    loss: float

    @property
    def pipeline(self) -> Pipeline:
        return self.trial.pipeline


def family_of(pipeline: Pipeline) -> str:
    return pipeline.steps[-1].operator


def thinned(positions: np.ndarray, strata: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those to select on, and how many each stands for. A rare class may hold most of the loss, so it stays whole."""
    _, own, counts = np.unique(strata[positions], return_inverse=True, return_counts=True)
    strides = 1 + np.minimum(len(positions), counts * len(counts)) // _MOST_ROWS
    kept = np.sort(np.concatenate([np.flatnonzero(own == nth)[::stride] for nth, stride in enumerate(strides)]))
    return positions[kept], (counts / np.bincount(own[kept]))[own[kept]]


class Pool:
    """It keeps the nodes of its members in the store. `weights` is the ensemble, the heaviest member first."""

    def __init__(self, engine: Engine, max_members: int | None) -> None:
        self.members: list[EnsembleCandidate] = []
        self.weights: dict[EnsembleCandidate, float] = {}
        self.loss = math.inf
        self._engine = engine
        self._max_members = max_members
        self._problem, weights = engine.validation.problem, engine.validation.teaching_weights
        self._positions, stands_for = thinned(np.flatnonzero(weights), engine.table.strata[engine.validation.rows])
        self._target, weights = engine.validation.target[self._positions], weights[self._positions] * stands_for
        self._row_weights = (weights / weights.sum()).astype(np.float32)
        for trial in engine.inherited.members:
            self._admit(trial)
        if self.members:
            self._select()

    @property
    def row_count(self) -> int:
        return len(self._positions)

    @property
    def unit_of_evidence(self) -> float:
        """The gain in the mean loss that makes the validation rows e times as likely."""
        return self._problem.unit_of_evidence(self.members[0].loss) / self.row_count if self.members else 0

    @property
    def top_scorer(self) -> EnsembleCandidate:
        """By the user's score, on whatever number of rows it was trained."""
        return min(self.members, key=lambda member: member.trial.rank[1:])

    def add(self, trial: Trial) -> float | None:
        """The trial has succeeded, and its nodes are in the store.

        Returns the share by which the ensemble's loss fell, or None for the first member.
        """
        before = self._loss_for_users
        self._engine.hold(trial.pipeline, trial.rows)
        self._admit(trial)
        self._select()
        engine, needed = self._engine, {*self.weights, self.top_scorer}
        waiting = [each for each in self.members if each not in needed]
        while len(waiting) > MOST_IN_WAITING or (waiting and engine.is_short_of_memory):
            self.members.remove(surplus := waiting.pop())
            engine.release(surplus.pipeline, surplus.trial.rows)
        if engine.folder:
            engine.folder.keep([member.trial for member in self.members])
        return 1 - self._loss_for_users / before if 0 < before < math.inf else None

    @property
    def _loss_for_users(self) -> float:
        return self._problem.in_users_unit(self.loss + self._problem.small_loss)

    def _admit(self, trial: Trial) -> None:
        predictions = self._engine.predictions(trial.pipeline, trial.rows)[self._positions]
        loss_inputs = self._problem.loss_inputs(predictions, self._target).astype(np.float32)
        member = EnsembleCandidate(trial, loss_inputs, self._mean_loss(loss_inputs) * (1 + handicap_of(trial.pipeline)))
        self.members = sorted([*self.members, member], key=lambda each: each.loss)

    def _mean_loss(self, loss_inputs: np.ndarray) -> float:
        return float(self._problem.losses(loss_inputs) @ self._row_weights)

    def _select(self) -> None:
        loss_inputs = np.array([member.loss_inputs for member in self.members])
        entrants = [(each.trial.number, each.pipeline) for each in self.members]
        weights = cautious_weights(self._problem, loss_inputs, self._row_weights, entrants, self._max_members)
        heaviest_first = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        self.weights = {self.members[place]: float(weights[place]) for place in heaviest_first}
        self.loss = self._mean_loss(weights.astype(np.float32) @ loss_inputs)
