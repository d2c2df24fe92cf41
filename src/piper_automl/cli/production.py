"""The commands that take a saved model into production."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from piper_automl.cli.forecast import run_address
from piper_automl.cli.input_options import InputOptions, reads_data, trust_option, weights_option
from piper_automl.cli.output import FILE, check_output, say
from piper_automl.cli.predict import quantiles_option
from piper_automl.errors import PiperError
from piper_automl.utils.atomic_writes import write_bytes, write_text

if TYPE_CHECKING:
    from piper_automl.model.model import Model

_target_option = click.option(
    "--target", metavar="COLUMN", help="The column of the target, if its name is not the same as in the fit."
)
_output_option = click.option("-o", "--output", type=FILE, required=True, help="Where to write the new model.")


@click.command(short_help="Fit MODEL's pipelines on DATA, with no search.")
@click.argument("model", type=FILE)
@click.argument("data")
@_output_option
@_target_option
@click.option(
    "--groups",
    metavar="COLUMN",
    help="Keep rows with the same value in this column together in the folds that the refit uses internally.",
)
@weights_option
@click.option(
    "--allow-fewer-rows",
    is_flag=True,
    help="Refit even if DATA has under a quarter as many rows as MODEL was fitted on.",
)
@click.option("--n-jobs", default=-1, help="The number of threads. -1 means one for each core.")
@trust_option
@reads_data
def refit(
    model: Path,
    data: str,
    output: Path,
    target: str | None,
    groups: str | None,
    weights: str | None,
    allow_fewer_rows: bool,
    n_jobs: int,
    trust: tuple[str, ...],
    reading: InputOptions,
) -> None:
    """Fit MODEL's pipelines again on the rows of DATA alone, without a search.

    The columns of the time, the groups and the weights are the same as in MODEL's own fit.
    """
    from piper_automl.cli.evaluation import weights_column
    from piper_automl.files.column_roles import groups_in, weights_in
    from piper_automl.model.file import read_model
    from piper_automl.serving.production import refit_model
    from piper_automl.tables.provenance import Provenance

    check_output(output, "model", model, data)
    fitted = read_model(model, trust)
    source, y = reading.to_score(data, target, fitted.info)
    at_fit = fitted.info.training
    weights = weights_column(source, weights, at_fit.weights)
    groups = groups or at_fit.groups
    by_row = weights_in(source, weights), groups_in(source, groups)
    roles = {source.column(name): role for role, name in {"groups": groups, "weights": weights}.items() if name}
    provenance = Provenance(source.conventions, reasons=roles)
    _save(refit_model(fitted, source.frame, y, *by_row, provenance, n_jobs, allow_fewer_rows), output)


@click.command(short_help="Make MODEL small, fast and free of training rows.")
@click.argument("model", type=FILE)
@click.argument("data", required=False)
@_output_option
@click.option("--for-onnx", is_flag=True, help="Also leave out everything that cannot be exported to ONNX.")
@_target_option
@weights_option
@trust_option
@reads_data
def compact(
    model: Path,
    data: str | None,
    output: Path,
    for_onnx: bool,
    target: str | None,
    weights: str | None,
    trust: tuple[str, ...],
    reading: InputOptions,
) -> None:
    """Save a small, fast copy of MODEL that holds no training rows, and say how much accuracy that costs.

    DATA is optional. If it has the target, its rows that are new to MODEL are used to measure the copy's loss and its
    prediction intervals, and nothing is trained on them. If it lacks the target, its rows are used to make the copy
    predict more like MODEL.
    """
    from piper_automl.cli.evaluation import weights_column
    from piper_automl.files.column_roles import weights_in
    from piper_automl.model.file import read_model
    from piper_automl.serving.compaction.compact_copy import compacted

    check_output(output, "model", model, data)
    fitted = read_model(model, trust)
    X = y = by_row = None
    if data:
        source, y = reading.to_score_if_labelled(data, target, fitted.info)
        if y is not None:
            by_row = weights_in(source, weights_column(source, weights, fitted.info.training.weights))
        fitted = fitted.with_conventions(source.conventions)
        X = source.frame
    _save(compacted(fitted, X, y, by_row, for_onnx), output)


@click.command(short_help="Write MODEL as ONNX, or as a script that needs no PIPER.")
@click.argument("model", type=FILE)
@click.option("-o", "--output", type=FILE, default="model.py", help="The file to write. Its name ends in .py or .onnx.")
@quantiles_option
@trust_option
def export(model: Path, output: Path, quantiles: tuple[float, ...] | None, trust: tuple[str, ...]) -> None:
    """Write MODEL as a fitted ONNX graph, or as a Python script whose build() returns its pipeline, unfitted.

    The script contains no row of the table. It needs NumPy, pandas, pyarrow, SciPy and scikit-learn, and LightGBM if
    the pipeline uses it.

    If you fit the script's pipeline on the same rows, weights and groups, it predicts what MODEL does. There are two
    exceptions: a MODEL that was fitted on a sample of the rows, and one that averages the fold models of a splitter
    that you gave. The script's calibrations and numbers of training rounds were learned from MODEL's training rows, so
    a cross-validation on those rows is a little optimistic.

    The script imports an operator of your own from its module. An operator that is defined in a script or a notebook
    cannot be exported.
    """
    from piper_automl.model.file import read_model
    from piper_automl.serving.production import onnx_content
    from piper_automl.serving.script.script import script_of

    is_graph = output.suffix.lower() == ".onnx"
    if quantiles and not is_graph:
        raise PiperError("--quantiles is for an .onnx file. In a script, set gives_quantiles to True")
    check_output(output, "graph" if is_graph else "script", model)
    fitted = read_model(model, trust)
    joined = ", from the table that piper join writes" if fitted.info.related else ""
    if is_graph:
        write_bytes(output, onnx_content(fitted, quantiles))
        say(f"Saved {output}. onnxruntime serves it" + (joined or ", from the model's raw columns"))
    else:
        write_text(output, script_of(fitted))
        say(f"Saved {output}. Its build().fit(X, y) trains the pipeline{joined}")


@click.command(short_help="Log MODEL in MLflow.")
@click.argument("model", type=FILE)
@click.option(
    "--mlflow-experiment",
    required=True,
    metavar="NAME",
    help="The MLflow experiment to log in. It is created if it does not exist.",
)
@click.option("--mlflow-whole-model", is_flag=True, help="Upload the model itself, even if it holds training rows.")
@trust_option
def log(model: Path, mlflow_experiment: str, mlflow_whole_model: bool, trust: tuple[str, ...]) -> None:
    """Log MODEL as a new run in MLflow, and print the address from which MLflow loads and serves it.

    By default no training row is uploaded. If MODEL holds training rows, the run gets a copy without them, and its
    description says how much accuracy that cost.
    """
    from piper_automl.forecasting.file import read_forecaster
    from piper_automl.forecasting.tracking import log_forecaster
    from piper_automl.model.file import holds_forecaster, read_model
    from piper_automl.serving.production import upload_model

    if holds_forecaster(model):
        run_id = log_forecaster(read_forecaster(model, trust), mlflow_experiment, mlflow_whole_model)
        click.echo(run_address(run_id, has_model=mlflow_whole_model))
        return
    click.echo(f"runs:/{upload_model(read_model(model, trust), mlflow_experiment, mlflow_whole_model)}/model")


def _save(model: "Model", output: Path) -> None:
    from piper_automl.insights.importance import with_some_importance
    from piper_automl.model.file import write_model

    write_model(with_some_importance(model, 1), output)
    assert model.info.lineage
    click.echo("\n".join(model.info.lineage.sentences))
    say(f"Saved {output}")
