"""How a table is written, where its cells alone leave that open."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Conventions:
    """None means that nobody has said."""

    decimal_comma: bool | None = None
    day_first: bool | None = None
