"""The description of a generated column. It says how to compute the column, and holds no event."""

from dataclasses import dataclass
from typing import Any, Literal

from piper_automl.related.link import Link

# Times and lengths of time are whole nanoseconds.
MINUTE = 60 * 10**9
HOUR = 60 * MINUTE
DAY = 24 * HOUR
YEAR = 1461 * DAY // 4

Path = tuple[Link, ...]
FieldKind = Literal["number", "category", "text", "date"]


@dataclass(frozen=True)
class Source:
    """The rows of a log or a child table that belong to a row of the main table.

    `path` leads there from the main table. `same` names a further column in which they must agree with the row.
    """

    path: Path
    same: str | None = None

    @property
    def table(self) -> str:
        return self.path[-1].table

    @property
    def has_time(self) -> bool:
        return any(link.time for link in self.path)


@dataclass(frozen=True)
class Field:
    """A column that is read for each event, or for each row of the main table.

    It lies in the table that `lookups` lead to, or without any in the events' own table. A lookup may have a
    time, as a list of prices does. An event then gets the latest row that was known when the event became known.
    """

    column: str
    kind: FieldKind
    lookups: Path = ()


@dataclass(frozen=True)
class Window:
    """The events of a `length` of time that ended `offset` before the row, or those of the `latest` distinct times.

    With neither, it is all of the past. It includes its start and excludes its end.
    """

    length: int | None = None
    offset: int = 0
    latest: int | None = None


ALL = Window()


@dataclass(frozen=True)
class Condition:
    """The events whose category is `value`, whose text has that word, or whose number is above or below it."""

    field: Field
    value: str
    relation: Literal["is", "has", "is above", "is below"] = "is"


@dataclass(frozen=True)
class Feature:
    """One of the `statistics`, taken of a `field` over the events of `source` in `window` that meet the `condition`.

    Without a source, it is a cell of a lookup table. `by` is a second number, for the statistics that read two, and
    `unit` is the unit of a result that is a length of time.
    """

    statistic: str
    source: Source | None = None
    field: Field | None = None
    window: Window = ALL
    condition: Condition | None = None
    by: Field | None = None
    unit: int = DAY

    @property
    def fields(self) -> list[Field]:
        return [each for each in (self.field, self.by, self.condition and self.condition.field) if each]

    @property
    def is_text(self) -> bool:
        return self.statistic == "joined" or bool(self.field and self.field.kind == "text")

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Feature":
        """Undo `dataclasses.asdict`."""
        source, condition = data["source"], data["condition"]
        return cls(
            data["statistic"],
            source and Source(_path_from(source["path"]), source["same"]),
            data["field"] and _field_from(data["field"]),
            Window(**data["window"]),
            condition and Condition(_field_from(condition["field"]), condition["value"], condition["relation"]),
            data["by"] and _field_from(data["by"]),
            data["unit"],
        )


def _path_from(data: list[dict[str, Any]]) -> Path:
    return tuple(map(Link.from_data, data))


def _field_from(data: dict[str, Any]) -> Field:
    return Field(data["column"], data["kind"], _path_from(data["lookups"]))
