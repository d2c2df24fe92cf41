"""How a related table is attached to the main table, or to another related table."""

from dataclasses import dataclass, replace
from typing import Any

from piper_automl.utils.stored_types import stored


@stored("link")
@dataclass(frozen=True)
class Link:
    """The rows of `table` belong to those rows of `parent` whose columns `parent_on` equal their own columns `on`.

    A `parent` of None is the main table. With a `time` column the rows are events, and a row of the main table sees an
    event only if the event's time plus `delay` nanoseconds is strictly before its own time. A lookup table has no
    time, and one row for each key.
    """

    table: str
    on: tuple[str, ...]
    parent_on: tuple[str, ...]
    parent: str | None = None
    time: str | None = None
    delay: int = 0
    is_lookup: bool = False

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Link":
        return replace(cls(**data), on=tuple(data["on"]), parent_on=tuple(data["parent_on"]))
