"""The options that name the files of related tables, and say how they are linked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from piper_automl.errors import PiperError, quoted, suggestion

if TYPE_CHECKING:
    from piper_automl.files.table_files import FileOptions
    from piper_automl.related.declaration import GivenTable, Related

_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zip", ".zst")


def _named_files(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, Path]:
    """A table is named after its file, unless NAME= comes first."""
    files: dict[str, Path] = {}
    for text in given:
        name, has_name, rest = text.partition("=")
        path = Path(rest if has_name and not Path(text).exists() else text)
        if path == Path(text):
            name = Path(path.stem if path.suffix.lower() in _COMPRESSIONS else path).stem
        if name in files:
            raise click.BadParameter(f"two tables are named {name!r}. Give each a name of its own, as NAME=FILE")
        files[name] = path
    return files


def _by_table(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for text in given:
        name, has_name, value = text.partition("=")
        if not has_name or name in values:
            raise click.BadParameter(f"it takes TABLE=VALUE, once for each table; got {text!r}")
        values[name] = value
    return values


related_option = click.option(
    "--related",
    multiple=True,
    callback=_named_files,
    metavar="[NAME=]FILE",
    help="A related table, such as a lookup table or a log of events. By default it is named after its file. Repeat it "
    "for several tables.",
)
_LINK_OPTIONS = {
    "on": (
        "TABLE=KEY",
        "The key that links a related table: a column, or several separated by commas. If the names differ, write "
        "MAIN_COLUMN:RELATED_COLUMN. By default the key is detected.",
    ),
    "time": (
        "TABLE=COLUMN",
        "The column that says when each row of a related table became known, or 'none' if all were known beforehand. "
        "By default it is detected.",
    ),
    "delay": ("TABLE=LENGTH", "How long events take to arrive in a related table, such as 1D."),
    "to": ("TABLE=OTHER", "Link a related table to another related table instead of to DATA."),
}


@dataclass(frozen=True)
class LinkOptions:
    """The parameters of `Related`, each by the name of its table."""

    on: dict[str, str] = field(default_factory=dict)
    time: dict[str, str] = field(default_factory=dict)
    delay: dict[str, str] = field(default_factory=dict)
    to: dict[str, str] = field(default_factory=dict)

    def require_tables(self, names: Sequence[str]) -> None:
        for option, values in vars(self).items():
            for name in values.keys() - set(names):
                hint = suggestion(name, names) or (f" They are {quoted(names)}" if names else " Give it with --related")
                raise PiperError(f"--related-{option} names {name!r}, which is not among the related tables.{hint}")

    def declared(self, name: str, columns: Sequence[str]) -> "Related":
        from piper_automl.related.declaration import AUTO, Related

        on = self.on.get(name)
        parts = [] if not on else [on] if on in columns else on.split(",")
        pairs = ((part, part) if part in columns or ":" not in part else part.split(":", 1) for part in parts)
        time = self.time.get(name, AUTO)
        return Related(
            None,
            None if on is None else {theirs.strip(): own.strip() for theirs, own in pairs},
            time=None if time.lower() == "none" and time not in columns else time,
            delay=self.delay.get(name),
            to=self.to.get(name),
        )


def links_tables(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that say how related tables are linked, which the command gets as one `links`."""

    @wraps(command)
    def with_links(**given: Any) -> None:
        links = LinkOptions(**{each.name: given.pop(f"related_{each.name}") for each in fields(LinkOptions)})
        command(links=links, **given)

    for name, (metavar, text) in reversed(_LINK_OPTIONS.items()):
        click.option(f"--related-{name}", multiple=True, callback=_by_table, metavar=metavar, help=text)(with_links)
    return with_links


def read_related(files: dict[str, Path], options: "FileOptions", links: LinkOptions) -> "dict[str, GivenTable]":
    """Read the files with the options that describe DATA. Of a workbook, a sheet with the table's name is taken."""
    from piper_automl.files.sources import read_source
    from piper_automl.related.declaration import GivenTable

    links.require_tables(list(files))
    tables = {}
    for name, path in files.items():
        source = read_source(str(path), options=replace(options, sheet=_sheet_named(name, path)))
        tables[name] = GivenTable(name, source.frame, links.declared(name, source.frame.columns), source.conventions)
    return tables


def _sheet_named(name: str, path: Path) -> str | None:
    from piper_automl.files.table_files import is_workbook
    from piper_automl.tables.frames import same_name

    if not (path.is_file() and is_workbook(path)):
        return None
    from python_calamine import CalamineError, CalamineWorkbook  # Only a workbook is worth this import's time.

    try:
        with path.open("rb") as file:
            return same_name(name, CalamineWorkbook.from_filelike(file).sheet_names)
    except CalamineError as error:
        raise PiperError(f"Cannot read {path} as a table: {error}") from error
