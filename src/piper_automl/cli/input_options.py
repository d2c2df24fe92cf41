"""The options that say how to read DATA and MODEL."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from piper_automl.cli.related_options import LinkOptions, read_related, related_option
from piper_automl.errors import warn

if TYPE_CHECKING:
    import pandas as pd

    from piper_automl.files.sources import Source
    from piper_automl.files.table_files import FileOptions
    from piper_automl.forecasting.layout import Layout
    from piper_automl.model.info import ModelInfo
    from piper_automl.model.streaming import Parts
    from piper_automl.problems.targets import FileTarget
    from piper_automl.related.declaration import GivenTable

trust_option = click.option(
    "--trust",
    multiple=True,
    metavar="NAME",
    help="Allow the model to use this class, which is not PIPER's own. Repeat it for several classes.",
)
weights_option = click.option(
    "--weights", metavar="COLUMN", help="The column of sample weights, which say how much each row counts."
)
_READING_OPTIONS = (
    click.option("--encoding", default="utf-8", help="The encoding of a text file, such as cp1252."),
    click.option(
        "--separator",
        metavar="CHARACTER",
        help="The character between the columns, or 'tab'. By default it is detected.",
    ),
    click.option(
        "--decimal",
        type=click.Choice([".", ","]),
        help="The decimal mark, in case a number such as 1,234 is ambiguous.",
    ),
    click.option(
        "--day-first/--month-first",
        default=None,
        help="The order of day and month, in case a date such as 01/02/2020 is ambiguous.",
    ),
    click.option(
        "--sheet", metavar="NAME", help="The sheet of a workbook to read, in case several have the needed columns."
    ),
)


@dataclass(frozen=True)
class InputOptions:
    """The flags that describe DATA, and the ways in which the commands read it.

    Where DATA is read for a model, it comes with the columns that the model generates from the `related` files.
    """

    encoding: str
    separator: str | None
    decimal: str | None
    day_first: bool | None
    sheet: str | None
    related: dict[str, Path] = field(default_factory=dict)

    def source(self, data: str, named: Sequence[str] = (), info: "ModelInfo | None" = None) -> "Source":
        from piper_automl.files.sources import read_source

        source = read_source(data, options=self._options(named, info))
        return self._joining(info)(source) if info else source

    def series_source(self, data: str, layout: "Layout", target: str | None = None) -> "Source":
        """Read a table for a forecaster. Its keys stay as they are written, and its numbers are read as at the fit."""
        from piper_automl.files.sources import read_source
        from piper_automl.tables.features import Kind

        columns = layout.encoder.columns
        options = self._options([target] if target else [], None)
        as_written = [*options.as_written, *layout.keys, *(each.name for each in columns if each.kind != Kind.NUMBER)]
        commas = {each.name: way for each in columns if (way := each.spelling.is_european) is not None}
        needed = [*options.needed, *layout.known]
        return read_source(data, options=replace(options, needed=needed, as_written=as_written, commas=commas))

    @contextmanager
    def in_parts(self, data: str, named: Sequence[str], info: "ModelInfo") -> "Iterator[Parts]":
        from piper_automl.files.sources import source_in_parts

        joined = self._joining(info)
        with source_in_parts(data, self._options(named, info)) as parts:
            yield lambda: map(joined, parts())

    def related_tables(self, links: LinkOptions) -> "dict[str, GivenTable]":
        return read_related(self.related, self._options((), None), links)

    @cached_property
    def _bare_tables(self) -> "dict[str, GivenTable]":
        return self.related_tables(LinkOptions())

    def _joining(self, info: "ModelInfo") -> "Callable[[Source], Source]":
        from piper_automl.related.joiner import joining

        joined = joining(info.related, self._bare_tables)
        return lambda source: replace(source, frame=joined(source.frame, source.conventions))

    def _options(self, named: Sequence[str], info: "ModelInfo | None") -> "FileOptions":
        """The `named` columns stay as they are written, and so do those that a model's `info` read from text."""
        from piper_automl.files.table_files import FileOptions
        from piper_automl.tables.conventions import Conventions
        from piper_automl.tables.features import Kind

        columns = info.encoder.columns if info else ()
        by_position = bool(info and not info.schema.has_names)
        of_text = [column.name for column in columns if column.kind != Kind.NUMBER]
        generated = info.generated_columns if info else ()
        needed = [each.name for each in columns if not by_position and each.name not in generated]
        return FileOptions(
            self.encoding,
            "\t" if self.separator == "tab" else self.separator,
            self.sheet,
            Conventions(None if self.decimal is None else self.decimal == ",", self.day_first),
            needed=[*(name for name in named if "," not in name), *needed],
            as_written=[*named, *(part for name in named for part in name.split(",")), *of_text],
            commas={each.name: way for each in columns if (way := each.spelling.is_european) is not None},
            by_position=by_position,
        )

    def to_fit(
        self, data: str, target: str | None, problem: str | None, no_features: Sequence[str] = ()
    ) -> "tuple[Source, FileTarget]":
        """Return the rows that have a target, and that target. With no `problem`, the rows tell which one it is."""
        from piper_automl.problems.targets import target_to_fit

        source = self.source(data, [target] if target else [])
        X = source.split(target)[0].drop(columns=source.columns(no_features), errors="ignore")
        return _labelled(source, target, partial(target_to_fit, problem=problem, X=X))

    def to_score(
        self, data: str, target: str | None, info: "ModelInfo", named: Sequence[str] = ()
    ) -> "tuple[Source, pd.Series]":
        target = target or info.schema.target
        return _to_score(self.source(data, [target, *named] if target else named, info), target, info)

    def to_score_if_labelled(
        self, data: str, target: str | None, info: "ModelInfo"
    ) -> "tuple[Source, pd.Series | None]":
        """Unless the user names a `target`, DATA may lack it."""
        from piper_automl.files.sources import read_source
        from piper_automl.tables.frames import same_name

        if target:
            return self.to_score(data, target, info)
        options = self._options((), info)
        source = read_source(data, options=replace(options, as_written=[*options.as_written, info.schema.target or ""]))
        source = self._joining(info)(source)
        is_labelled = source.target or same_name(info.schema.target or "", source.frame.columns)
        return _to_score(source, info.schema.target, info) if is_labelled else (source, None)


def _to_score(source: "Source", target: str | None, info: "ModelInfo") -> "tuple[Source, pd.Series]":
    from piper_automl.problems.targets import target_to_score

    source, y = _labelled(
        source, target, partial(target_to_score, problem=info.problem, spelling=info.schema.target_spelling)
    )
    return source, y.values


def _labelled(source: "Source", target: str | None, read: "Callable[..., FileTarget]") -> "tuple[Source, FileTarget]":
    from piper_automl.tables.value_reader import ValueReader

    X, column = source.split(target)
    y = read(column, ValueReader(source.frame, source.conventions))
    is_known = y.values.notna()
    if is_known.all():
        return replace(source, frame=X), y
    warn(f"Leaving out {(~is_known).sum()} of {len(X)} rows, which have no value in {column.name!r}")
    weights = None if source.weights is None else source.weights[is_known]
    return replace(source, frame=X[is_known], weights=weights), replace(y, values=y.values[is_known])


def reads_data(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that describe DATA and name its related tables, which the command gets as one `reading`."""
    return related_option(reads_one_table(command))


def reads_one_table(command: Callable[..., None]) -> Callable[..., None]:
    """Add only the options that describe DATA."""

    @wraps(command)
    def with_reading(**given: Any) -> None:
        reading = InputOptions(
            **{each.name: given.pop(each.name) for each in fields(InputOptions) if each.name in given}
        )
        command(reading=reading, **given)

    for option in reversed(_READING_OPTIONS):
        option(with_reading)
    return with_reading
