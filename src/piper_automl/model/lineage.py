"""What has been done to a model since its search."""

from dataclasses import dataclass
from typing import Any, Literal

from piper_automl.errors import figure

_ROWS_IN_WORDS = {
    "given": "new rows",
    "validation": "rows that each member predicted out of fold",
    "held_out": "of its own rows, which were held out from it in turn",
}


@dataclass(frozen=True)
class CompactionCost:
    """The loss before and after compacting, in the user's unit.

    It is measured on rows that were `given`, on those of the search's `validation`, or on training rows that were
    `held_out` from a kernel model for that purpose.
    """

    measured_on: Literal["given", "validation", "held_out"]
    rows: int
    full_loss: float
    compact_loss: float

    @property
    def change_in_words(self) -> str:
        change = f", by {self.compact_loss / self.full_loss - 1:+.1%}" if self.full_loss else ""
        losses = f"from {figure(self.full_loss)} to {figure(self.compact_loss)}{change}"
        return f"{losses}, on {self.rows} {_ROWS_IN_WORDS[self.measured_on]}"

    def __str__(self) -> str:
        return f"The loss went {self.change_in_words}"


@dataclass(frozen=True)
class Lineage:
    """The record of a model that was refitted or compacted, to which no score of the search applies.

    `sentences` tell people what was done, and what it cost.
    """

    sentences: tuple[str, ...]
    is_compact: bool = False
    cost: CompactionCost | None = None

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Lineage":
        return cls(tuple(data["sentences"]), data["is_compact"], data["cost"] and CompactionCost(**data["cost"]))
