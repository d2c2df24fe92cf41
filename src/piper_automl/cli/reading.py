"""The options that say how to read DATA and MODEL."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from piper_automl.errors import warn

if TYPE_CHECKING:
    import pandas as pd

    from piper_automl.tables.sources import Source

trust_option = click.option(
    "--trust", multiple=True, metavar="NAME", help="A foreign class that the model may use. Repeatable."
)
weights_option = click.option("--weights", metavar="COLUMN", help="How much each row counts.")
_READING_OPTIONS = (
    click.option("--encoding", default="utf-8", help="Of a text file, such as cp1252."),
    click.option("--separator", metavar="CHARACTER", help="Between the columns, or 'tab'. Found if not given."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, if the file leaves it open."),
    click.option("--day-first/--month-first", default=None, help="How to read 01/02/2020, if the file leaves it open."),
    click.option("--sheet", metavar="NAME", help="Of a workbook, in place of the first."),
)


@dataclass(frozen=True)
class Reading:
    encoding: str
    separator: str | None
    decimal: str | None
    day_first: bool | None
    sheet: str | None

    def source(self, data: str) -> "Source":
        from piper_automl.tables.files import FileOptions
        from piper_automl.tables.sources import read_source

        separator = "\t" if self.separator in ("tab", r"\t") else self.separator
        return read_source(data, options=FileOptions(self.encoding, separator, self.sheet))

    def respelt(self, source: "Source") -> "Source":
        return source.respelt(None if self.decimal is None else self.decimal == ",", self.day_first)

    def labelled(self, data: str, target: str | None) -> "tuple[Source, pd.Series]":
        """The rows that have a label, without the target, and their labels."""
        source = self.source(data)
        X, y = source.split(target)
        if gaps := int(y.isna().sum()):
            warn(f"Leaving out {gaps} of {len(y)} rows, which have no label in {y.name!r}")
        return self.respelt(replace(source, frame=X[y.notna()])), y.dropna()


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options that describe DATA, which the command gets as one `reading`."""

    @wraps(command)
    def with_reading(**given: Any) -> None:
        reading = Reading(**{field.name: given.pop(field.name) for field in fields(Reading)})
        command(reading=reading, **given)

    for option in reversed(_READING_OPTIONS):
        option(with_reading)
    return with_reading
