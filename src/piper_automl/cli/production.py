"""The commands that take a saved model into production."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from piper_automl.cli.input_options import InputOptions, reads_data, trust_option, weights_option
from piper_automl.cli.output import FILE, check_output, say
from piper_automl.utils.atomic_writes import write_bytes, write_text

if TYPE_CHECKING:
    from piper_automl.model.model import Model

_target_option = click.option("--target", metavar="COLUMN", help="The target, if not in the column that fit had.")
_output_option = click.option("-o", "--output", type=FILE, required=True, help="Where to write the new model.")


@click.command(short_help="Fit MODEL's pipelines on DATA, with no search.")
@click.argument("model", type=FILE)
@click.argument("data")
@_output_option
@_target_option
@click.option("--groups", metavar="COLUMN", help="Rows with one value here stay together in inner folds.")
@weights_option
@click.option("--allow-fewer-rows", is_flag=True, help="Refit even on under a quarter of the rows that MODEL had.")
@click.option("--n-jobs", default=-1, help="Threads; -1 is one on each core.")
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
    """Fit MODEL's pipelines on the rows of DATA alone, with no search. Time, groups and weights are as at its fit."""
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
@click.option("--for-onnx", is_flag=True, help="Do without all that cannot go into ONNX.")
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
    """Make MODEL small, fast and free of training rows, and tell what that cost.

    DATA with the target measures the cost and the intervals, on the rows that are new to MODEL, and nothing is trained
    on it. Without the target it shows what rows are like.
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
@click.option("-o", "--output", type=FILE, default="model.py", help="A .py or .onnx file.")
@trust_option
def export(model: Path, output: Path, trust: tuple[str, ...]) -> None:
    """Write MODEL as a fitted ONNX graph, or as a Python script whose build() gives its pipeline, unfitted.

    The script needs NumPy, pandas, pyarrow, SciPy, scikit-learn and perhaps LightGBM, and holds no row of the table.
    Fitted on the same rows, sample_weight and groups, it predicts what MODEL does, unless MODEL was fitted on a sample
    or is the mean of a splitter's own folds. Its calibrations and rounds were learned from those rows, so a
    cross-validation on them is a little optimistic.

    An operator of your own is imported from its module, so one that a script or notebook defines is refused.
    """
    from piper_automl.model.file import read_model
    from piper_automl.serving.production import onnx_content
    from piper_automl.serving.script.script import script_of

    is_graph = output.suffix.lower() == ".onnx"
    check_output(output, "graph" if is_graph else "script", model)
    fitted = read_model(model, trust)
    joined = ", from the table that piper join writes" if fitted.info.related else ""
    if is_graph:
        write_bytes(output, onnx_content(fitted))
        say(f"Saved {output}. onnxruntime serves it" + (joined or ", from the model's raw columns"))
    else:
        write_text(output, script_of(fitted))
        say(f"Saved {output}. Its build().fit(X, y) trains the pipeline{joined}")


@click.command(short_help="Log MODEL in MLflow.")
@click.argument("model", type=FILE)
@click.option("--mlflow-experiment", required=True, metavar="NAME", help="It is created if there is none.")
@click.option("--mlflow-whole-model", is_flag=True, help="Upload the model itself, even if it holds training rows.")
@trust_option
def log(model: Path, mlflow_experiment: str, mlflow_whole_model: bool, trust: tuple[str, ...]) -> None:
    """Log MODEL as a new run in MLflow, and print the address from which MLflow loads and serves it.

    No training row is uploaded. If MODEL holds rows, the run gets a condensed copy, and says what that cost.
    """
    from piper_automl.model.file import read_model
    from piper_automl.serving.production import upload_model

    click.echo(f"runs:/{upload_model(read_model(model, trust), mlflow_experiment, mlflow_whole_model)}/model")


def _save(model: "Model", output: Path) -> None:
    from piper_automl.insights.importance import with_some_importance
    from piper_automl.model.file import write_model

    write_model(with_some_importance(model, 1), output)
    assert model.info.lineage
    click.echo("\n".join(model.info.lineage.sentences))
    say(f"Saved {output}")
