"""The trials that may yet join the ensemble, and the ensemble that they make so far."""

import math
from dataclasses import dataclass

import numpy as np

from piper_automl.evaluation.engine import Engine
from piper_automl.evaluation.journal import Trial
from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.auto.selection import LEAST_PROBABILITY, mean_loss, select_weights

_MOST_MEMBERS_IN_WAITING = 20
_MOST_ROWS = 20_000
# A stack is slower to refit and to ask.
_HANDICAP_OF_STACKS = 0.015
# The best of many trials is flattered, so a later one has more to prove, and weight is spread. Both are in nats over
# all validation rows, and so fade on a large table. They also fade where the whole loss is small, as its noise does.
_DOUBT, _CROWDING, _NATS_FOR_FULL_CAUTION = 1.5, 2, 30
_TRIALS_OF_LIKE_DOUBT = 5
# Differences in log loss matter less and less below this.
_SMALL_LOSS = 0.03


@dataclass(frozen=True, eq=False)
class Member:
    trial: Trial
    of_truth: np.ndarray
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
        rows = engine.task.validation_rows
        weights = np.ones(len(rows)) if engine.task.weights is None else engine.task.weights[rows]
        if weights[engine.task.has_known_class].any():
            weights = weights * engine.task.has_known_class
        self._positions = np.flatnonzero(weights)[:: 1 + np.count_nonzero(weights) // _MOST_ROWS]
        self._labels = engine.task.labels[rows[self._positions]]
        self._row_weights = (weights[self._positions] / weights[self._positions].sum()).astype(np.float32)
        for trial in engine.journal.trials:
            self._note(trial, trial.log_loss or 0)
        for trial in engine.inherited.members:
            self._admit(trial)
        if self.members:
            self._select()

    @property
    def row_count(self) -> int:
        return len(self._positions)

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
        scores = self._engine.validation_scores(trial.pipeline, trial.rows)
        of_truth = scores[self._positions, self._labels].clip(LEAST_PROBABILITY).astype(np.float32)
        if trial.pipeline.is_stack:
            of_truth **= 1 + _HANDICAP_OF_STACKS
        member = Member(trial, of_truth, float(mean_loss(of_truth, self._row_weights)))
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
        lag = math.log((self._least_by_family[family] + _SMALL_LOSS) / (self.members[0].loss + _SMALL_LOSS))
        weight = sum(weight for member, weight in self.weights.items() if family_of(member.pipeline) == family)
        return lag * max(1 - 3 * weight, 0)

    def _select(self) -> None:
        of_truth = np.array([member.of_truth for member in self.members])
        nat = min(1 / self.row_count, self.members[0].loss / _NATS_FOR_FULL_CAUTION)
        doubts = _DOUBT * np.log([member.trial.number + _TRIALS_OF_LIKE_DOUBT for member in self.members])
        weights = select_weights(of_truth, self._row_weights, self._max_members, nat * doubts, nat * _CROWDING)
        heaviest_first = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights)]
        self.weights = {self.members[place]: float(weights[place]) for place in heaviest_first}
        self.loss = float(mean_loss(weights.astype(np.float32) @ of_truth, self._row_weights))
