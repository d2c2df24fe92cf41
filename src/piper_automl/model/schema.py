"""The layout of the table that a model was fitted on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from piper_automl.tables.conventions import ColumnFormat


@dataclass(frozen=True)
class Schema:
    """`columns` are all those that the fit was given, in use or not. Without `has_names`, they are positions as text.

    `target` is the name of the target's column, and `target_spelling` says how a file wrote its numbers.
    """

    columns: list[str]
    has_names: bool
    target: str | None = None
    target_spelling: ColumnFormat | None = None

    @property
    def labels(self) -> Sequence[Any]:
        """The columns' names, or their positions if they had no names."""
        return self.columns if self.has_names else range(len(self.columns))

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Schema":
        spelling = data["target_spelling"] and ColumnFormat(**data["target_spelling"])
        return replace(cls(**data), target_spelling=spelling)
