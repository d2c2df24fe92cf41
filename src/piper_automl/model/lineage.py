"""What has been done to a model since its search."""

from dataclasses import dataclass
from typing import Any, Literal

from piper_automl.errors import figure


@dataclass(frozen=True)
class Cost:
    """The loss before and after compacting, in the user's unit, on rows that were `given` or those of `validation`."""

    measured_on: Literal["given", "validation"]
    rows: int
    full_loss: float
    compact_loss: float

    def __str__(self) -> str:
        change = f", by {self.compact_loss / self.full_loss - 1:+.1%}" if self.full_loss else ""
        rows = "new rows" if self.measured_on == "given" else "rows that each member predicted out of fold"
        losses = f"from {figure(self.full_loss)} to {figure(self.compact_loss)}{change}"
        return f"The loss went {losses}, on {self.rows} {rows}"


@dataclass(frozen=True)
class Lineage:
    """Of a model that was refitted or compacted, to which no score of the search applies.

    `sentences` tell people what was done, and what it cost.
    """

    sentences: tuple[str, ...]
    is_compact: bool = False
    cost: Cost | None = None

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Lineage":
        return cls(tuple(data["sentences"]), data["is_compact"], data["cost"] and Cost(**data["cost"]))
