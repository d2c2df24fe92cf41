"""The commands that go through new rows, however many."""

import gc
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from piper_automl.cli.decide import Rule, takes_a_rule
from piper_automl.cli.exit_status import NO, answers_by_status
from piper_automl.cli.input_options import InputOptions, reads_data, trust_option
from piper_automl.cli.output import FILE, check_output, say
from piper_automl.errors import PiperError, quoted


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Imports and a model make many objects and hardly any garbage, so searching them would only delay the start."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def parse_numbers(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise click.BadParameter(f"Give numbers with commas between them, such as 0.1,0.5,0.9; got {text!r}") from None


quantiles_option = click.option(
    "--quantiles",
    type=parse_numbers,
    metavar="LEVELS",
    help="In regression, add these quantiles of the target, such as 0.1,0.5,0.9.",
)


@click.command()
@click.argument("model", type=FILE)
@click.argument("data")
@click.option("--proba", is_flag=True, help="Add a column with the probability of each class.")
@click.option(
    "--interval",
    type=float,
    metavar="COVERAGE",
    help="In regression, add a prediction interval with this coverage, such as 0.9.",
)
@quantiles_option
@click.option(
    "--reasons", type=click.IntRange(1), metavar="N", help="Add the N columns that affect each prediction most."
)
@click.option(
    "--adverse",
    is_flag=True,
    help="Give only reasons that raise the prediction, or the probability of the positive class.",
)
@click.option(
    "--top",
    type=click.IntRange(1),
    metavar="N",
    help="Write only the N rows with the highest probability or prediction, starting with the highest.",
)
@click.option(
    "--keep",
    multiple=True,
    metavar="COLUMNS",
    help="Columns to copy from DATA, such as an id. Separate them by commas, or repeat the option.",
)
@click.option(
    "-o",
    "--output",
    type=FILE,
    help="Write to this .csv, .tsv, .csv.gz, .xlsx or .parquet file instead of standard output.",
)
@trust_option
@takes_a_rule
@reads_data
def predict(
    model: Path,
    data: str,
    proba: bool,
    interval: float | None,
    quantiles: tuple[float, ...] | None,
    reasons: int | None,
    adverse: bool,
    top: int | None,
    keep: tuple[str, ...],
    output: Path | None,
    trust: tuple[str, ...],
    rule: Rule,
    reading: InputOptions,
) -> None:
    """Write a prediction for each row of DATA, as CSV.

    Labels and the cells of --keep are written unchanged, with a warning if a spreadsheet would take one for a formula.
    With --top, the column `row` gives each row's position in DATA, counted from 1.

    Nothing is written until all rows are predicted. A workbook is held in memory whole. Any other file is processed in
    parts, so it may have any length.
    """
    if adverse and not reasons:
        raise PiperError("--adverse needs the number of reasons, as in --reasons 4")
    with _without_garbage_collection():
        from piper_automl.cli.prediction_tables import OutputOptions, prediction_tables
        from piper_automl.files.prediction_files import write_predictions
        from piper_automl.model.file import read_model

        if output:
            check_output(output, "predictions", data, model)
        fitted = rule.applied_to(read_model(model, trust), positive_has_a_use=bool(top or reasons))
    options = OutputOptions(keep, proba, interval, quantiles, reasons, adverse, top, rule.positive)
    with reading.in_parts(data, keep, fitted.info) as parts:
        write_predictions(prediction_tables(fitted, parts, options), output)


@click.command(short_help="Name the columns of DATA that are unlike MODEL's training rows.")
@click.argument("model", type=FILE)
@click.argument("data")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option("--fail-on-drift", is_flag=True, help="Exit with status 1 if a column has drifted. An error gives 2.")
@trust_option
@reads_data
@answers_by_status
def drift(
    model: Path, data: str, as_json: bool, fail_on_drift: bool, trust: tuple[str, ...], reading: InputOptions
) -> None:
    """Compare each column of DATA with the rows that MODEL was fitted on, and list the most changed columns first."""
    with _without_garbage_collection():
        from piper_automl.insights.drift import DriftMonitor, unexpected_drift
        from piper_automl.insights.report.score_tables import aligned
        from piper_automl.model.file import read_model
        from piper_automl.model.streaming import batches_in_parts

        fitted = read_model(model, trust)
    monitor = DriftMonitor(fitted)
    with reading.in_parts(data, (), fitted.info) as parts:
        for batch, _ in batches_in_parts(fitted, parts):
            monitor.add(batch.codes, batch.cells)
    table = monitor.table()
    if as_json:
        click.echo(json.dumps(table.reset_index().to_dict("records"), indent=2))
    else:
        rows = ([each.Index, "yes" if each.drifted else "no", f"{each.change:.2f}"] for each in table.itertuples())
        details = ["", *table["detail"].where(table["drifted"], "")]
        for line, detail in zip(aligned([["Column", "Drifted", "Change"], *rows]), details, strict=True):
            click.echo(f"{line}   {detail}".rstrip())
    if fail_on_drift and (drifted := unexpected_drift(table)):
        say(f"These columns have drifted: {quoted(drifted)}")
        click.get_current_context().exit(NO)
