"""What has been done to a model since its search."""

import re
from dataclasses import dataclass
from typing import Any, Literal

from piper_automl.errors import figure

_ROWS_IN_WORDS = {
    "given": "new rows",
    "validation": "rows that each member predicted out of fold",
    "held_out": "of its own rows, which were held out from it in turn",
}
# Errors that are this much larger take a 90% interval to about 88%.
_TOLERATED_GROWTH = 1.05


@dataclass(frozen=True)
class Cost:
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
    """Of a model that was refitted or compacted, to which no score of the search applies.

    `sentences` tell people what was done, and what it cost.
    """

    sentences: tuple[str, ...]
    is_compact: bool = False
    cost: Cost | None = None

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Lineage":
        return cls(tuple(data["sentences"]), data["is_compact"], data["cost"] and Cost(**data["cost"]))


def without_inherited_figures(info: dict[str, Any]) -> dict[str, Any]:
    """The `info` of a file of format 5, in which a refitted or compact model has the intervals of the original.

    They stay only if the file itself shows that the errors hardly grew. A cost from validation goes if rare categories
    were merged, since it did not count that.
    """
    if not (lineage := info.get("lineage")):
        return info
    cost, story = lineage["cost"], ". ".join(lineage["sentences"])
    merged_categories = "no longer tells the rare levels" in story
    if merged_categories and not (cost and cost["measured_on"] == "given"):
        sentences = [each for each in lineage["sentences"] if not re.search("loss (went|grows)", each)]
        return info | {"intervals": None, "lineage": lineage | {"cost": None, "sentences": sentences}}
    growth = 1.0
    for percent in re.findall(r"(?:adds about|grows by about|, by) ([+-]?[\d.]+)%", story):
        growth *= 1 + float(percent) / 100
    is_alike = not merged_categories and "Refitted" not in story and growth <= _TOLERATED_GROWTH
    return info if is_alike else info | {"intervals": None}
