"""The commands that use a saved model."""

import json
from pathlib import Path

import click

from piper_automl.cli.output import FILE, check_output, say
from piper_automl.cli.reading import Reading, for_source, reads_data, trust_option, weights_option
from piper_automl.files import write_text

_target_option = click.option("--target", metavar="COLUMN", help="The target, if not in the column that fit had.")


@click.command()
@click.argument("model", type=FILE)
@click.argument("data")
@click.option("--proba", is_flag=True, help="Put each class's probability before the label.")
@click.option("--keep", multiple=True, metavar="COLUMNS", help="To copy from DATA. Repeatable, or with commas.")
@click.option(
    "-o", "--output", type=FILE, help="A .csv, .tsv, .csv.gz, .xlsx or .parquet file, in place of standard output."
)
@trust_option
@reads_data
def predict(
    model: Path,
    data: str,
    proba: bool,
    keep: tuple[str, ...],
    output: Path | None,
    trust: tuple[str, ...],
    reading: Reading,
) -> None:
    """Write a prediction for each row of DATA, as CSV."""
    from piper_automl.cli.predictions import as_csv, predictions, write_predictions
    from piper_automl.model.file import read_model

    if output:
        check_output(output, "predictions", data, model)
    fitted = read_model(model, trust)
    source = reading.source(data, keep, fitted.info)
    kept = source.frame[source.columns(keep)]
    table = predictions(for_source(fitted, source), source.frame, kept, proba)
    if output:
        write_predictions(table, output)
    else:
        click.echo(as_csv(table).encode(), nl=False)


@click.command()
@click.argument("model", type=FILE)
@click.argument("data")
@_target_option
@weights_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for classes with the confusion matrix.")
@trust_option
@reads_data
def evaluate(
    model: Path,
    data: str,
    target: str | None,
    weights: str | None,
    as_json: bool,
    trust: tuple[str, ...],
    reading: Reading,
) -> None:
    """Score MODEL on the labelled rows of DATA."""
    from piper_automl.model.file import read_model
    from piper_automl.model.testing import assess
    from piper_automl.report.summary import assessment_data, assessment_lines
    from piper_automl.tables.roles import weights_in

    fitted = read_model(model, trust)
    source, y = reading.to_score(data, target, fitted.info)
    assessment = assess(for_source(fitted, source), source.frame, y, weights_in(source, weights))
    if as_json:
        click.echo(json.dumps(assessment_data(assessment, fitted.info), indent=2))
    else:
        click.echo("\n".join(assessment_lines(assessment)))


@click.command()
@click.argument("model", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every structure that was weighed.")
def show(model: Path, as_json: bool) -> None:
    """Tell what MODEL is and how it was found."""
    from piper_automl.model.file import read_info
    from piper_automl.report.summary import result_lines, search_lines, summary_data

    info = read_info(model)
    if as_json:
        click.echo(json.dumps(summary_data(info), indent=2))
    else:
        click.echo("\n".join([*result_lines(info), "", *search_lines(info)]))


@click.command(short_help="Write one HTML page about MODEL.")
@click.argument("model", type=FILE)
@click.argument("data", required=False)
@click.option("-o", "--output", type=FILE, default="report.html", help="Where to write the page.")
@_target_option
@weights_option
@trust_option
@reads_data
def report(
    model: Path,
    data: str | None,
    output: Path,
    target: str | None,
    weights: str | None,
    trust: tuple[str, ...],
    reading: Reading,
) -> None:
    """Write one HTML page about MODEL. With DATA, its figures come from those labelled rows."""
    from piper_automl.model.file import read_model
    from piper_automl.report.page import NewRows, page_of
    from piper_automl.tables.roles import weights_in

    check_output(output, "report", model, data)
    fitted, rows = read_model(model, trust), None
    if data:
        source, y = reading.to_score(data, target, fitted.info)
        fitted, rows = for_source(fitted, source), NewRows(source.name, source.frame, y, weights_in(source, weights))
    write_text(output, page_of(fitted, rows))
    say(f"Saved {output}")


@click.command(short_help="Write a script that rebuilds MODEL without PIPER.")
@click.argument("model", type=FILE)
@click.option("-o", "--output", type=FILE, default="model.py", help="Where to write the script.")
@trust_option
def export(model: Path, output: Path, trust: tuple[str, ...]) -> None:
    """Write a Python script whose build() gives MODEL's pipeline, unfitted, from public libraries alone."""
    from piper_automl.export.script import script_of
    from piper_automl.model.file import read_model

    check_output(output, "script", model)
    write_text(output, script_of(read_model(model, trust)))
    say(f"Saved {output}. Its build().fit(X, y) trains the pipeline")
