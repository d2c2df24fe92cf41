"""The memory that reading a file would take, which is checked before it is read."""

from dataclasses import dataclass
from pathlib import Path

from piper_automl.errors import PiperError
from piper_automl.utils import limits


@dataclass(frozen=True)
class ReadingCost:
    """The bytes of memory that a format takes for each cell, and for each byte of its unpacked file."""

    per_cell: int
    per_byte: int


# A file of text is read in parts. Its values are in memory twice while the parts are joined.
TEXT = ReadingCost(per_cell=16, per_byte=2)
# One part, which a long line can make as large as the file, is also in memory as strings and as bytes.
TEXT_AT_ONCE = ReadingCost(per_cell=32, per_byte=5)
PARQUET = ReadingCost(per_cell=40, per_byte=3)
# The cells of workbooks and of ARFF pass through Python's objects.
OBJECTS = ReadingCost(per_cell=200, per_byte=2)


def require_room(path: Path, cost: ReadingCost, rows: int = 0, columns: int = 0, size: int = 0) -> None:
    """Refuse a file with so many rows, columns and unpacked bytes, as far as those are known, if it would not fit."""
    limits.require_within(columns, limits.COLUMNS, path, "columns")
    room = min(limits.usable_memory(), limits.usable_address_space())
    if cost.per_cell * rows * columns + cost.per_byte * size > room:
        amounts = {"bytes": size, "cells": rows * columns}
        at_least = " and ".join(f"{amount:,} {unit}" for unit, amount in amounts.items() if amount)
        raise PiperError(
            f"{path} is too large for the {room / 1e9:.2f} GB of memory that PIPER can use here: unpacked, it has at "
            f"least {at_least}. Give it fewer rows or columns"
        )
