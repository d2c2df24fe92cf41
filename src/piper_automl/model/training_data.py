"""What a model records about its training data as a whole. None of it describes a single row."""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class TrainingData:
    """The number of training `rows`, and the names of the columns that had a special role.

    The model was validated forwards by the column `time`, and `period` has the first and the last time, in the unit of
    a `Timeline`. The `series` columns tell apart the series that share those times, such as a store and a product.
    `remembered_rows` counts the distinct rows in the model's memory of repeats.
    """

    rows: int
    time: str | None = None
    period: tuple[float, float] | None = None
    series: tuple[str, ...] = ()
    weights: str | None = None
    groups: str | None = None
    remembered_rows: int = 0

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "TrainingData":
        return replace(cls(**data), period=data["period"] and tuple(data["period"]), series=tuple(data["series"]))

    @classmethod
    def from_roles(cls, rows: int, reasons: dict[str, str]) -> "TrainingData":
        """Find the columns of weights and groups, given the reason why each column is not a feature."""
        columns = {reason: name for name, reason in reasons.items()}
        return cls(rows, weights=columns.get("weights"), groups=columns.get("groups"))
