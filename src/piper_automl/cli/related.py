"""The commands that make tables: `examples` from a log, and `join` from a model's related tables."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from piper_automl.cli.input_options import InputOptions, reads_data, reads_one_table
from piper_automl.cli.output import FILE, check_output, say
from piper_automl.errors import PiperError

if TYPE_CHECKING:
    import pandas as pd

_output_option = click.option(
    "-o",
    "--output",
    type=FILE,
    help="Write to this .csv, .tsv, .csv.gz, .xlsx or .parquet file instead of standard output.",
)
# A float holds every whole number up to this size.
_LARGEST_EXACT = 2**53


@click.command(short_help="Turn a log of events into a table to learn from.")
@click.argument("log")
@click.option(
    "--key",
    required=True,
    multiple=True,
    metavar="COLUMNS",
    help="The columns that say what to predict for, such as a customer.",
)
@click.option("--time", required=True, metavar="COLUMN", help="The column that says when each event happened.")
@click.option("--horizon", required=True, metavar="LENGTH", help="How far ahead to predict, such as 28D.")
@click.option(
    "--target",
    default="any",
    help="What to predict about the events within the horizon: whether there are any, whether there are none, their "
    "count, or sum:COLUMN.",
)
@click.option("--name", default="target", help="The name of the target's column in the output.")
@click.option(
    "--every",
    metavar="LENGTH",
    help="The time between cutoffs. The default is the horizon, so that the outcomes do not overlap.",
)
@click.option(
    "--cutoff",
    "cutoffs",
    multiple=True,
    metavar="TIME",
    help="A time from which to predict, instead of using --every. Repeat it for several cutoffs.",
)
@click.option(
    "--active-within",
    metavar="LENGTH",
    help="Include a key only if it had an event within this time before the cutoff.",
)
@click.option(
    "--end", metavar="TIME", help="The time up to which LOG is complete. The default is the start of its last day."
)
@click.option("--today", type=FILE, help="Also write this file, with the rows to predict as of the end of LOG.")
@_output_option
@reads_one_table
def examples(
    log: str,
    key: tuple[str, ...],
    time: str,
    horizon: str,
    target: str,
    name: str,
    every: str | None,
    cutoffs: tuple[str, ...],
    active_within: str | None,
    end: str | None,
    today: Path | None,
    output: Path | None,
    reading: InputOptions,
) -> None:
    """Turn a log of events into a table with a target to learn.

    A cutoff is a time in the past from which to predict. For each cutoff and each key, such as a customer, the table
    says what that key did within the horizon after the cutoff. Its columns are the key, the cutoff (named `at`) and the
    target.

    A key gets a row only if it has an event before the cutoff. A cutoff is left out if LOG ends before its horizon
    does.
    """
    from piper_automl.files.prediction_files import write_predictions
    from piper_automl.related.examples import TIME, EventLog, Schedule

    for path in filter(None, (output, today)):
        check_output(path, "predictions", log)
    if output and today and output.resolve() == today.resolve():
        raise PiperError("-o and --today must be different files")
    source = reading.source(log, key)
    keys = source.columns(key)
    if name in (TIME, *keys):
        raise PiperError(f"The table has a column {name!r} already. Give the target another --name")
    events = EventLog.of(source.frame, keys, time, target, source.conventions)
    X, y, latest = events.examples(Schedule(horizon, every, cutoffs or None, active_within, end))
    write_predictions([X.assign(**{name: y})], output)
    first, last = (str(X[TIME].iloc[place]).removesuffix(" 00:00:00") for place in (0, -1))
    say(f"{len(X):,} rows at {X[TIME].nunique()} cutoffs, from {first} to {last}. Their mean target is {y.mean():.4g}")
    if today:
        write_predictions([latest], today)
        say(f"Saved {today}, with {len(latest):,} rows to predict")
    if output:
        problem = [] if y.dtype == bool else ["--problem", "regression"]
        fit = ["piper", "fit", str(output), "--target", name, *problem, "--time", TIME, "--related", log]
        say(f"Saved {output}. Next:\n  {shlex.join(fit)}")


@click.command(short_help="Write DATA with the columns that MODEL generates from its related tables.")
@click.argument("model", type=FILE)
@click.argument("data")
@_output_option
@reads_data
def join(model: Path, data: str, output: Path | None, reading: InputOptions) -> None:
    """Write DATA with the columns that MODEL generates from its related tables.

    MODEL can predict this flat table without the related tables. So can its ONNX file, its exported script and its copy
    in MLflow. Parquet is the format that keeps the columns' types best.
    """
    from piper_automl.files.prediction_files import write_predictions
    from piper_automl.model.file import read_info

    if output:
        check_output(output, "predictions", data, model)
    info = read_info(model)
    if info.related is None:
        raise PiperError(f"{model} was fitted without related tables, so there is nothing to join")
    with reading.in_parts(data, (), info) as parts:
        write_predictions((_with_exact_numbers(part.frame) for part in parts()), output)


def _with_exact_numbers(frame: "pd.DataFrame") -> "pd.DataFrame":
    """A key such as 7 must not become 7.0, and the shortest text of a float32 would be read as another number."""
    floats = frame.select_dtypes("floating").astype(float)
    is_whole = ((floats % 1 == 0) & (floats.abs() < _LARGEST_EXACT) | floats.isna()).all()
    return frame.astype({name: "Int64" if whole else float for name, whole in is_whole.items()})
