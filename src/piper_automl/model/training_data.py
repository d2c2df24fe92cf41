"""What a model records about its training data. None of it tells of a single row."""

from dataclasses import dataclass, replace
from typing import Any


@dataclass(frozen=True)
class TrainingData:
    """`period` has the first and the last time of the training rows, in the unit of a `Timeline`.

    `weights` and `groups` name the columns that had those roles. The `series` columns tell apart the series that share
    the time column, such as a store and a product.
    """

    period: tuple[float, float] | None = None
    weights: str | None = None
    groups: str | None = None
    series: tuple[str, ...] = ()

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "TrainingData":
        return replace(cls(**data), period=data["period"] and tuple(data["period"]), series=tuple(data["series"]))

    @classmethod
    def from_roles(cls, reasons: dict[str, str]) -> "TrainingData":
        """From the reason why each column is no feature."""
        columns = {reason: name for name, reason in reasons.items()}
        return cls(weights=columns.get("weights"), groups=columns.get("groups"))

    def with_weights_named(self, name: object, target: str | None) -> "TrainingData":
        """Given the name of a `sample_weight` series. Weights that were computed from the target carry its name."""
        return replace(self, weights=name) if isinstance(name, str) and name != target else self
