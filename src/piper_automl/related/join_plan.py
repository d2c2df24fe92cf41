"""All that a model remembers of its related tables, which includes no event."""

from dataclasses import asdict, dataclass
from typing import Any

from piper_automl.errors import quoted
from piper_automl.related.coverage import Coverage
from piper_automl.related.history.recipe import HistoryRecipe
from piper_automl.related.link import Link
from piper_automl.related.linked_tables import MatchedLink
from piper_automl.related.periods import Period
from piper_automl.related.prepared_tables import TypedColumn
from piper_automl.related.times import TimeColumn
from piper_automl.tables.durations import length_in_words


@dataclass(frozen=True)
class TableRecord:
    """A related table as it was at fit. A log has a `time` and a `coverage`, and may be dated by a `period`.

    Its links' delays include the wait for such a period to end, and `declared_delay` does not.
    """

    name: str
    rows: int
    links: tuple[MatchedLink, ...]
    columns: tuple[TypedColumn, ...]
    time: TimeColumn | None = None
    coverage: Coverage | None = None
    declared_delay: float = 0
    period: Period | None = None

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "TableRecord":
        links = (
            MatchedLink(Link.from_data(each["link"]), each["share"], tuple(each["found"])) for each in data["links"]
        )
        time = data["time"] and TimeColumn(**data["time"])
        coverage = data["coverage"] and Coverage(**data["coverage"])
        columns = tuple(map(TypedColumn.from_data, data["columns"]))
        period = data["period"] and Period(**data["period"])
        return cls(data["name"], data["rows"], tuple(links), columns, time, coverage, data["declared_delay"], period)

    def in_words(self, row_time: TimeColumn | None) -> list[str]:
        """Describe each of its links in a line."""
        lines = []
        for matched in self.links:
            link = matched.link
            kind = "events" if link.time else "rows to look up" if link.is_lookup else "child rows"
            key = f"by {quoted(link.on)}" if link.on else "to every row"
            key += "" if link.on == link.parent_on else f" = {quoted(link.parent_on)}"
            line = f"{self.name!r}: {self.rows:,} {kind}, linked {key}{' (found)' * ('key' in matched.found)}"
            if self.time and row_time:
                line += f", timed by {self.time.name!r}{' (found)' * ('time' in matched.found)}"
                line += f" and seen before {row_time.name!r}"
                if self.period:
                    line += f" once their {self.period.name} has ended"
                if self.declared_delay:
                    line += " and" * bool(self.period)
                    line += f" after a delay of {length_in_words(self.declared_delay, self.time.unit is None)}"
            rows = f"the rows of {link.parent!r}" if link.parent else "the rows"
            lines.append(f"{line}. {_percent(matched.share)} of {rows} match")
        return lines


@dataclass(frozen=True)
class JoinPlan:
    """`time` is the main table's column of times, if any table has events. `recipe` generates the columns.

    `numeric_keys` are the main table's keys that were numbers at fit, and so matched texts with leading zeros.
    """

    time: TimeColumn | None
    numeric_keys: tuple[str, ...]
    tables: tuple[TableRecord, ...]
    recipe: HistoryRecipe

    @property
    def names(self) -> list[str]:
        return [table.name for table in self.tables]

    def in_words(self) -> list[str]:
        return [line for table in self.tables for line in table.in_words(self.time)]

    def links_data(self) -> list[dict[str, Any]]:
        """Return a record for each link. The delay is in seconds, or in the unit of times that are plain numbers."""
        return [
            {
                "table": table.name,
                "kind": "events" if matched.link.time else "lookup" if matched.link.is_lookup else "children",
                "to": matched.link.parent,
                "on": dict(zip(matched.link.parent_on, matched.link.on, strict=True)),
                "time": matched.link.time,
                "delay": table.declared_delay,
                "matched": matched.share,
                "found": list(matched.found),
            }
            for table in self.tables
            for matched in table.links
        ]

    def as_data(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "JoinPlan":
        tables = tuple(map(TableRecord.from_data, data["tables"]))
        time = data["time"] and TimeColumn(**data["time"])
        return cls(time, tuple(data["numeric_keys"]), tables, HistoryRecipe.from_data(data["recipe"]))


def _percent(share: float) -> str:
    """Only all rows make 100%, and only none make 0%."""
    return f"{share:.0%}" if share in (0, 1) else f"{min(max(share, 0.001), 0.999):.1%}"
