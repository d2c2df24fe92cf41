"""What passes between an optimizer and whoever runs its trials."""

from dataclasses import dataclass
from typing import Protocol

from piper_automl.operators.pipeline import Pipeline


@dataclass(frozen=True)
class Proposal:
    """A pipeline to try on a sample of `rows` training rows, or on all of them if that is None."""

    pipeline: Pipeline
    rows: int | None = None
    wants_training_loss: bool = False

    @property
    def operators(self) -> tuple[str, ...]:
        return tuple(step.operator for step in self.pipeline.steps)


@dataclass(frozen=True)
class Result:
    """A loss is how far a score falls short of perfect predictions, and is infinite if the trial failed."""

    loss: float
    training_loss: float | None = None


class Optimizer(Protocol):
    def ask(self) -> Proposal | None:
        """What to try next, even while answers are outstanding. None waits for one, or ends if none is outstanding."""

    def tell(self, proposal: Proposal, result: Result) -> None:
        """Called once for each time that the proposal was asked for, in any order."""
