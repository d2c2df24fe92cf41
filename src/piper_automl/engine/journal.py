"""The record of every trial."""

import math
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from numbers import Real
from typing import Any, get_args

from piper_automl.engine.processes.workers import Status
from piper_automl.operators.pipeline import Pipeline


@dataclass(frozen=True)
class Trial:
    """One pipeline that was tried. One that is not `ok` has a reason, and no score unless it is the `fallback`.

    `seconds` is the wall time that it took, `cost` the CPU seconds that it takes without a cache, and `elapsed` the
    time from the start of the run to its end. `rows` is the size of the sample that it was trained on, or None for all
    training rows. It has a `training_score` only if the optimizer asked for one. If it `was_cut_short`, the deadline
    stopped its boosting.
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

    def __post_init__(self) -> None:
        """Trials are also read from files."""
        given = (each for each in (self.rows, self.training_score) if each is not None)
        numbers = self.number, self.seconds, self.elapsed, *given
        measured = (self.score, self.loss, self.cost) if self.status in ("ok", "fallback") else ()
        if not all(isinstance(each, Real) for each in (*numbers, *measured)) or self.status not in get_args(Status):
            raise TypeError("not a trial")
        if self.rows is not None and not self.rows > 0:
            raise ValueError("a sample has no rows")

    @property
    def rank(self) -> tuple[float, float, float, int]:
        """Least for the best of the trials on the most rows. The loss breaks the ties that are common in accuracy."""
        if self.score is None or self.loss is None:
            return math.inf, math.inf, math.inf, self.number
        return -(self.rows or math.inf), -self.score, self.loss, self.number

    def outdated(self, reason: str) -> "Trial":
        """Its score no longer compares with those of new trials."""
        return replace(self, status="outdated", score=None, loss=None, was_cut_short=False, reason=reason)

    def as_data(self) -> dict[str, Any]:
        plain = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "pipeline"}
        return plain | {"structure": str(self.pipeline.structure), "steps": self.pipeline.steps_as_data()}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Trial":
        plain = dict(data)
        return cls(pipeline=Pipeline.from_data(plain.pop("structure"), plain.pop("steps")), **plain)


@dataclass(frozen=True)
class TrialReason:
    """Why the default strategy ran a trial. A gain is the share by which it lowered the ensemble's validation loss.

    Only a forest of gains has an `expected_gain`, and the first trial to succeed had no loss to lower.
    """

    trial: int
    origin: str
    expected_gain: float | None
    gain: float | None


class Journal:
    """The trials of one run, in the order in which they were recorded. A listener hears of each.

    Among the pipelines that were tried on samples, the leader is the best at the largest size. The others, such as
    opening trials, earned their rows by no comparison and have a leader of their own. The leader with the
    better score is best.
    """

    def __init__(self, listener: Callable[[Trial, "Journal"], None] | None = None) -> None:
        self.best: Trial | None = None
        self.listener = listener
        self._trials: dict[int, Trial] = {}
        self._sampled: set[Pipeline] = set()
        self._leaders: dict[bool, Trial] = {}

    @property
    def trials(self) -> list[Trial]:
        return list(self._trials.values())

    @property
    def leaders(self) -> list[Trial]:
        return list(self._leaders.values())

    def record(self, trial: Trial, may_lead: bool = True) -> None:
        """It takes the place of an earlier trial of that number."""
        self._trials[trial.number] = trial
        if trial.rows:
            self._sampled.add(trial.pipeline)
        if trial.score is not None and may_lead:
            kind = trial.pipeline in self._sampled
            self._leaders[kind] = min(self._leaders.get(kind, trial), trial, key=lambda each: each.rank)
            self.best = min(self.leaders, key=lambda leader: leader.rank[1:])
        if self.listener:
            self.listener(trial, self)


def with_present_keys(stored: dict[str, Any]) -> dict[str, Any]:
    """Of a trial in a model of format 1 to 4, or in a run folder of format 1."""
    return {"loss" if key == "log_loss" else key: value for key, value in dict(stored).items()}
