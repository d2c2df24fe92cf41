"""The record of every trial of a run."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any

from piper_automl.engine.status import Status
from piper_automl.operators.pipeline import Pipeline


@dataclass(frozen=True)
class Trial:
    """One pipeline that was tried. If it did not succeed, it has a `reason`, and only the fallback then has a score.

    `seconds` is the wall time that it took, `cost` the CPU seconds that it takes without a cache, and `elapsed` the
    time from the start of the run to its end. `rows` is the size of the sample that it was trained on, or None for all
    training rows. It has a `training_score` only if the optimizer asked for one. If it `was_cut_short`, the deadline
    stopped its rounds of training.
    """

    number: int
    pipeline: Pipeline
    status: Status
    seconds: float
    elapsed: float
    score: float | None = None
    loss: float | None = None
    cost: float | None = None
    reused_nodes: int = 0
    reason: str | None = None
    rows: int | None = None
    training_score: float | None = None
    was_cut_short: bool = False

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Trial":
        """Read a stored trial. Damaged data raises one of the errors in `errors.DAMAGE`."""
        plain = dict(data)
        pipeline = Pipeline.from_data(plain.pop("structure"), plain.pop("steps"))
        trial = cls(pipeline=pipeline, status=Status(plain.pop("status")), **plain)
        numbers: list[float | None] = [trial.number, trial.seconds, trial.elapsed]
        numbers += [each for each in (trial.rows, trial.training_score) if each is not None]
        if trial.status in (Status.OK, Status.FALLBACK):
            numbers += [trial.score, trial.loss, trial.cost]
        if not all(isinstance(each, Real) for each in numbers):
            raise TypeError("a trial lacks a number")
        if trial.rows is not None and not trial.rows > 0:
            raise ValueError("a sample has no rows")
        return trial

    def as_data(self) -> dict[str, Any]:
        plain = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "pipeline"}
        return plain | {"structure": str(self.pipeline.structure), "steps": self.pipeline.steps_as_data()}

    @property
    def succeeded(self) -> bool:
        return self.status is Status.OK

    @property
    def rank(self) -> tuple[float, float, float, int]:
        """A sort key that puts first the best of the trials on the most rows. The loss breaks ties in the score."""
        if self.score is None or self.loss is None:
            return math.inf, math.inf, math.inf, self.number
        return -(self.rows or math.inf), -self.score, self.loss, self.number

    def outdated(self, reason: str) -> "Trial":
        """Return the trial without its score, which no longer compares with those of new trials."""
        return replace(self, status=Status.OUTDATED, score=None, loss=None, was_cut_short=False, reason=reason)


@dataclass(frozen=True)
class TrialReason:
    """Why the default strategy ran a trial. A gain is the share by which it lowered the ensemble's validation loss.

    There is an `expected_gain` only where a surrogate predicted one. The first trial to succeed has no `gain`.
    """

    trial: int
    origin: str
    expected_gain: float | None
    gain: float | None


class Journal:
    """The trials of one run, in the order in which they were first recorded. A `listener` hears of each.

    There are up to two leaders. Among the pipelines that were tried on samples, the leader is the best one at the
    largest size. The other pipelines got all rows without winning any comparison, so they have a leader of their own.
    `best` is the leader with the better score.
    """

    def __init__(self, listener: Callable[[Trial, "Journal"], None] | None = None) -> None:
        self.best: Trial | None = None
        self.listener = listener
        self._trials: dict[int, Trial] = {}
        self._reopened: set[int] = set()
        self._sampled: set[Pipeline] = set()
        self._leader_by_sampling: dict[bool, Trial] = {}

    @property
    def trials(self) -> list[Trial]:
        return list(self._trials.values())

    @property
    def standing(self) -> list[Trial]:
        """The trials whose results a search can rely on: those that are neither outdated nor due to be run again."""
        trials = (trial for number, trial in self._trials.items() if number not in self._reopened)
        return [trial for trial in trials if trial.status is not Status.OUTDATED]

    @property
    def leaders(self) -> list[Trial]:
        return list(self._leader_by_sampling.values())

    def record(self, trial: Trial, may_lead: bool = True) -> None:
        """Add a trial, in the place of any earlier one with its number."""
        self._trials[trial.number] = trial
        self._reopened.discard(trial.number)
        if trial.rows:
            self._sampled.add(trial.pipeline)
        if trial.score is not None and may_lead:
            was_sampled = trial.pipeline in self._sampled
            leader = self._leader_by_sampling.get(was_sampled, trial)
            self._leader_by_sampling[was_sampled] = min(leader, trial, key=lambda each: each.rank)
            self.best = min(self.leaders, key=lambda each: each.rank[1:])
        if self.listener:
            self.listener(trial, self)

    def reopen(self, trial: Trial) -> None:
        """Note that a recorded trial has to be run again. It stays on record until then."""
        self._reopened.add(trial.number)
