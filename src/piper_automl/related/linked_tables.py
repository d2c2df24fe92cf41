"""Related tables whose links are decided."""

from dataclasses import dataclass

import pandas as pd

from piper_automl.related.declaration import GivenTable
from piper_automl.related.key_search import Key, share_repeated
from piper_automl.related.link import Link
from piper_automl.related.periods import Period
from piper_automl.related.times import Instants, TimeColumn

MAIN = "the main table"


@dataclass(frozen=True)
class MatchedLink:
    """A link, and the `share` of its parent's rows whose key its table has. `found` lists what was not declared."""

    link: Link
    share: float
    found: tuple[str, ...]


@dataclass
class LinkedTable:
    """A table as it is to be joined. `times` are those of its events, which may be dated by a `period`."""

    given: GivenTable
    links: list[MatchedLink]
    time: TimeColumn | None = None
    times: Instants | None = None
    period: Period | None = None


@dataclass(frozen=True)
class Parent:
    """The main table, which has no `table`, or one that is linked to it."""

    frame: pd.DataFrame
    table: LinkedTable | None = None

    @property
    def name(self) -> str | None:
        return self.table.given.name if self.table else None

    def has_events_with_one(self, key: Key) -> bool:
        """Whether it is a log or a child table in which that key repeats, so that it can only look the key up."""
        has_events = self.table is not None and not self.table.links[0].link.is_lookup
        return has_events and bool(share_repeated(self.frame, {name: name for name in key}))

    def __str__(self) -> str:
        return repr(self.name) if self.table else MAIN
