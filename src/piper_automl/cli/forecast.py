"""`piper forecast` and `piper update`, and what the other commands do for a forecaster."""

import json
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from piper_automl.cli.input_options import InputOptions, reads_one_table
from piper_automl.cli.output import FILE, check_output, has_content, say
from piper_automl.cli.predict import parse_numbers
from piper_automl.errors import PiperError

if TYPE_CHECKING:
    from piper_automl.forecasting.forecaster import Forecaster
    from piper_automl.forecasting.scores import Scores

_OF_READING = ("data", "target", "encoding", "separator", "decimal", "day_first", "sheet")


@click.command(short_help="Write MODEL's forecasts for the steps after its history.")
@click.argument("model", type=FILE)
@click.argument("future", required=False)
@click.option("--quantiles", type=parse_numbers, metavar="LEVELS", help="Add quantiles, such as 0.1,0.9.")
@click.option(
    "-o", "--output", type=FILE, help="A .csv, .tsv, .csv.gz, .xlsx or .parquet file, in place of standard output."
)
@reads_one_table
def forecast(
    model: Path, future: str | None, quantiles: tuple[float, ...] | None, output: Path | None, reading: InputOptions
) -> None:
    """Write a forecast for each series and each step of MODEL's horizon, as CSV.

    FUTURE has the time, the series and the columns that are known ahead, for those steps. Without the columns of the
    series, it holds for all of them. It may be left out if no column is known ahead.
    """
    from piper_automl.engine.processes.workers import worker_count
    from piper_automl.files.prediction_files import write_predictions
    from piper_automl.forecasting.file import read_forecaster
    from piper_automl.tables.conventions import Conventions

    if output:
        check_output(output, "predictions", future, model)
    fitted = read_forecaster(model)
    source = reading.series_source(future, fitted.layout) if future else None
    frame, conventions = (source.frame, source.conventions) if source else (None, Conventions())
    write_predictions([fitted.forecast(frame, quantiles, conventions, worker_count(-1))], output)


@click.command(short_help="Add the later rows of DATA to a forecaster, with no search.")
@click.argument("model", type=FILE)
@click.argument("data")
@click.option("-o", "--output", type=FILE, required=True, help="Where to write the new forecaster.")
@click.option("--target", metavar="COLUMN", help="The target, if it is not in the column that the fit had.")
@reads_one_table
def update(model: Path, data: str, output: Path, target: str | None, reading: InputOptions) -> None:
    """Add the rows of DATA to the history of the forecaster MODEL. They may bring new series, and correct old values.

    Nothing is searched or trained. The same ensemble then forecasts from the new end of each series.
    """
    from piper_automl.forecasting.file import read_forecaster, write_forecaster

    check_output(output, "model", model, data)
    fitted = read_forecaster(model)
    updated = fitted.updated(*_labelled(fitted, reading, data, target))
    write_forecaster(updated, output)
    series = updated.info.series
    say(f"Saved {output}. It has {series.count:,} series, up to {series.period[1]}")


def fit_series(
    data: str, target: str | None, output: Path, reading: InputOptions, drop: Sequence[str], options: dict[str, Any]
) -> None:
    """Do what `piper fit --horizon` asks for."""
    from piper_automl.estimators.fit import FitArguments
    from piper_automl.estimators.forecaster import PiperForecaster
    from piper_automl.estimators.forecaster_fit import fit_forecaster
    from piper_automl.forecasting.file import write_forecaster
    from piper_automl.forecasting.summary import summary_lines
    from piper_automl.model.fallback import no_trial_succeeded
    from piper_automl.tables.provenance import Provenance

    parameters = {name: options[name] for name in PiperForecaster(1).get_params()}
    refuse_other_options([*parameters, "output", "drop"])
    source = reading.source(data, [*filter(None, [target]), *options["series"]])
    X, y = source.split(target)
    parameters |= {name: source.columns(options[name]) or None for name in ("series", "known")}
    saved = []

    def save(forecaster: "Forecaster") -> None:
        if no_trial_succeeded(forecaster.info.history) and has_content(output):
            raise PiperError(
                f"No trial succeeded, so {output} stays as it was. To save the fallback, give -o a new name"
            )
        write_forecaster(forecaster, output)
        saved.append(forecaster.info)

    X = X.drop(columns=source.columns(drop), errors="ignore")
    run_id = fit_forecaster(parameters, FitArguments(X, y, provenance=Provenance(source.conventions)), keep=save)
    if parameters["verbose"]:
        click.echo("\n".join(summary_lines(saved[0], in_full=False)))
        if run_id:
            click.echo(f"MLflow      {run_address(run_id, parameters['mlflow_whole_model'])}")
        name = shlex.quote(str(output))
        future = " FUTURE" if saved[0].series.known else ""
        say(f"\nSaved {output}. Next:\n  piper forecast {name}{future} --quantiles 0.1,0.9\n  piper report {name}")


def show_forecaster(model: Path, as_json: bool) -> None:
    from piper_automl.forecasting.file import read_forecaster_info
    from piper_automl.forecasting.summary import summary_data, summary_lines

    info = read_forecaster_info(model)
    click.echo(json.dumps(summary_data(info), indent=2) if as_json else "\n".join(summary_lines(info)))


def evaluate_forecaster(model: Path, data: str, target: str | None, as_json: bool, reading: InputOptions) -> None:
    from piper_automl.forecasting.summary import score_lines, scores_data

    scores, fitted = _scored(model, data, target, reading)
    assert scores
    lines = score_lines(scores, fitted.info, are_backtests=False)
    click.echo(json.dumps(scores_data(scores, fitted.info), indent=2) if as_json else "\n".join(lines))


def forecaster_page(model: Path, data: str | None, target: str | None, reading: InputOptions) -> str:
    from piper_automl.forecasting.report import page_of

    scores, fitted = _scored(model, data, target, reading)
    return page_of(fitted, scores)


def run_address(run_id: str, has_model: bool) -> str:
    return f"runs:/{run_id}" + "/model" * has_model


def given_options() -> dict[str, str]:
    """Return the flag of each option that the user gave, by its parameter's name."""
    context = click.get_current_context()
    return {
        each.name: max(each.opts, key=len)
        for each in context.command.params
        if each.name and context.get_parameter_source(each.name) is ParameterSource.COMMANDLINE
    }


def refuse_other_options(allowed: Collection[str]) -> None:
    if others := [flag for name, flag in given_options().items() if name not in (*allowed, *_OF_READING)]:
        raise PiperError(f"{others[0]} does not apply to a forecaster")


def _scored(
    model: Path, data: str | None, target: str | None, reading: InputOptions
) -> "tuple[Scores | None, Forecaster]":
    from piper_automl.engine.processes.workers import worker_count
    from piper_automl.forecasting.file import read_forecaster

    refuse_other_options(["model", "output", "as_json"])
    fitted = read_forecaster(model)
    return fitted.scored_on(*_labelled(fitted, reading, data, target), worker_count(-1)) if data else (None, fitted)


def _labelled(fitted: "Forecaster", reading: InputOptions, data: str, target: str | None) -> tuple[Any, Any, Any]:
    target = target or fitted.info.target
    source = reading.series_source(data, fitted.layout, target)
    return *source.split(target), source.conventions
