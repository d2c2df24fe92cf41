"""What a command knows about a table beyond its features."""

from dataclasses import dataclass, field

import pandas as pd

from piper_automl.tables.conventions import ColumnFormat, Conventions


@dataclass(frozen=True)
class Provenance:
    """How a table's file is written, and which columns the command has set aside, with the reason for each.

    `target_spelling` says how a target of numbers was written.
    """

    conventions: Conventions = field(default_factory=Conventions)
    set_aside: pd.DataFrame | None = None
    reasons: dict[str, str] = field(default_factory=dict)
    target_spelling: ColumnFormat | None = None
