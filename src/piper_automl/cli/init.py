"""The command that writes a DVC project for a team's own tables."""

import shlex
from importlib.util import find_spec
from pathlib import Path

import click

from piper_automl.cli.output import say
from piper_automl.errors import PiperError


@click.command(short_help="Write a DVC project that learns a surrogate from your tables.")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--table",
    "tables",
    multiple=True,
    required=True,
    metavar="FILE:TARGET",
    help="A file and its column to predict. Repeat it for at least two tables. To name the problem, add :regression or "
    ":classification.",
)
@click.option(
    "--small",
    is_flag=True,
    help="Try fewer structures and pipelines, on at most 1,500 rows of each table. This takes only minutes.",
)
def init(folder: Path, tables: tuple[str, ...], small: bool) -> None:
    """Write a DVC project in DIR. `dvc repro` there measures the tables, and trains and registers a surrogate."""
    if not all(map(find_spec, ("dvc", "mlflow", "matplotlib"))):
        raise PiperError("piper init needs the 'learn' extra: install piper-automl[learn]")
    from piper_automl.cli.project import write_project

    write_project(folder, tables, small)
    say(f"Wrote {folder}. Next:\n  cd {shlex.quote(str(folder))}\n  dvc repro")
