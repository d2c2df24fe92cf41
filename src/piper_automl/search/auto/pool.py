"""The trials that may yet join the ensemble, and the ensemble that they make so far."""

import math
from dataclasses import dataclass

import numpy as np

from piper_automl.engine.engine import Engine
from piper_automl.engine.journal import Trial
from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.auto.selection import select_weights

_MOST_MEMBERS_IN_WAITING = 20
_MOST_ROWS = 20_000
# A stack is slower to refit and to ask.
_HANDICAP_OF_STACKS = 0.003
# The best of many trials is flattered, so a later one has more to prove, and weight is spread. Both penalties are in
# units of evidence over all validation rows, and fade on a large table. They fade too where the whole loss is small.
_PENALTY_FOR_LATE_TRIALS, _PENALTY_FOR_HEAVY_WEIGHTS, _EVIDENCE_FOR_FULL_CAUTION = 1.5, 2, 30
_TRIALS_OF_EQUAL_PENALTY = 5
# Each makes weights that are whole percents.
_ROUNDS, _ROWS_A_ROUND = (20, 50, 100), 40


@dataclass(frozen=True, eq=False)
class Member:
    """`loss` has a stack's handicap in it."""

    trial: Trial
    loss_inputs: np.ndarray
    loss: float

    @property
    def pipeline(self) -> Pipeline:
        return self.trial.pipeline


def family_of(pipeline: Pipeline) -> str:
    return pipeline.steps[-1].operator


class Pool:
    """It keeps the nodes of its members in the store. `weights` is the ensemble, the heaviest member first."""

    def __init__(self, engine: Engine, max_members: int | None) -> None:
        self.members: list[Member] = []
        self.weights: dict[Member, float] = {}
        self.loss = math.inf
        self._engine = engine
        self._max_members = max_members
        self._least_by_family: dict[str, float] = {}
        self._problem, weights = engine.validation.problem, engine.validation.teaching_weights
        self._positions = np.flatnonzero(weights)[:: 1 + np.count_nonzero(weights) // _MOST_ROWS]
        self._target = engine.validation.target[self._positions]
        self._row_weights = (weights[self._positions] / weights[self._positions].sum()).astype(np.float32)
        for trial in engine.journal.trials:
            self._note(trial, trial.loss or 0)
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
    def top_scorer(self) -> Member:
        """By the user's score, on whatever number of rows it was trained."""
        return min(self.members, key=lambda member: member.trial.rank[1:])

    def add(self, trial: Trial) -> None:
        """The trial has succeeded, and its nodes are in the store."""
        self._engine.hold(trial.pipeline, trial.rows)
        self._admit(trial)
        self._select()
        engine, needed = self._engine, {*self.weights, self.top_scorer}
        waiting = [each for each in self.members if each not in needed]
        while len(waiting) > _MOST_MEMBERS_IN_WAITING or (waiting and engine.is_short_of_memory):
            self.members.remove(surplus := waiting.pop())
            engine.release(surplus.pipeline, surplus.trial.rows)
        if engine.folder:
            engine.folder.keep([member.trial for member in self.members])

    def _admit(self, trial: Trial) -> None:
        predictions = self._engine.predictions(trial.pipeline, trial.rows)[self._positions]
        loss_inputs = self._problem.loss_inputs(predictions, self._target).astype(np.float32)
        member = Member(trial, loss_inputs, self._mean_loss(loss_inputs) * (1 + _handicap_of(trial)))
        self._note(trial, member.loss)
        self.members = sorted([*self.members, member], key=lambda each: each.loss)

    def _note(self, trial: Trial, loss: float) -> None:
        if trial.status == "ok" and not trial.pipeline.is_stack:
            family = family_of(trial.pipeline)
            self._least_by_family[family] = min(self._least_by_family.get(family, math.inf), loss)

    def has_tried(self, family: str) -> bool:
        return family in self._least_by_family

    def regret_of(self, family: str) -> float:
        """How far a family's best lags behind the best of all, as a log ratio. Weight in the ensemble forgives it."""
        if family not in self._least_by_family or not self.members:
            return 0
        small = self._problem.small_loss
        lag = math.log((self._least_by_family[family] + small) / (self.members[0].loss + small))
        weight = sum(weight for member, weight in self.weights.items() if family_of(member.pipeline) == family)
        return lag * max(1 - 3 * weight, 0)

    def _mean_loss(self, loss_inputs: np.ndarray) -> float:
        return float(self._problem.losses(loss_inputs) @ self._row_weights)

    @property
    def _rounds(self) -> int:
        """Finer weights need many candidates to be of use, and many rows to be told apart."""
        trials = max(each.trial.number for each in self.members)
        return max(
            each for each in _ROUNDS if each == _ROUNDS[0] or each <= min(trials, self.row_count / _ROWS_A_ROUND)
        )

    def _select(self) -> None:
        loss_inputs, least = np.array([member.loss_inputs for member in self.members]), self.members[0].loss
        unit, trials = (
            min(self.unit_of_evidence, least / _EVIDENCE_FOR_FULL_CAUTION),
            [each.trial for each in self.members],
        )
        lateness = np.log([trial.number + _TRIALS_OF_EQUAL_PENALTY for trial in trials])
        penalties = unit * _PENALTY_FOR_LATE_TRIALS * lateness + least * np.array(list(map(_handicap_of, trials)))
        weights = select_weights(
            loss_inputs,
            self._problem.losses,
            self._row_weights,
            self._max_members,
            penalties,
            unit * _PENALTY_FOR_HEAVY_WEIGHTS,
            self._rounds,
        )
        heaviest_first = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        self.weights = {self.members[place]: float(weights[place]) for place in heaviest_first}
        self.loss = self._mean_loss(weights.astype(np.float32) @ loss_inputs)


def _handicap_of(trial: Trial) -> float:
    return _HANDICAP_OF_STACKS * trial.pipeline.is_stack
