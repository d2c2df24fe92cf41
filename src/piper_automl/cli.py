"""The `piper` command. Each command imports what it needs, so that `--help` is quick."""

import json
import os
import shlex
import warnings
from pathlib import Path
from typing import Any

import click

from piper_automl.errors import PiperError, PiperWarning

_FILE = click.Path(dir_okay=False, path_type=Path)


class _Mistake(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """A mistake or a warning is one message, with no traceback."""
        with warnings.catch_warnings(action="default", category=PiperWarning):
            warnings.showwarning = lambda message, *_, **__: _say(f"Warning: {message}")
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # click ends quietly when a reader such as `head` has had enough.
            except (PiperError, OSError) as error:
                raise _Mistake(str(error)) from error


def _seconds(text: str) -> float | None:
    return None if text.lower() == "none" else float(text)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="piper-automl")
def main() -> None:
    """AutoML for tables. DATA is a CSV or Parquet file, openml:ID or sklearn:NAME."""


@main.command()
@click.argument("data")
@click.option("--target", metavar="COLUMN", help="The column to predict. A file needs it.")
@click.option("-o", "--output", type=_FILE, default="model.piper", help="Where to write the model.")
@click.option("--time-budget", type=_seconds, default="60", metavar="SECONDS", help="For fitting; 'none' is no limit.")
@click.option("--max-trials", type=int, help="The most pipelines to try.")
@click.option("--scoring", default="accuracy", help="The name of a scikit-learn scorer.")
@click.option("--search", default="auto", help="auto, piper, piper-x or piper-z.")
@click.option("--structure", help="A shape such as '(t&e)>e', which skips the search.")
@click.option(
    "--optimizer",
    default="auto",
    help="auto, hyperopt, admm, admm-blds, blds, blds-2, blds-warm, cmab, daub, hyperband or random.",
)
@click.option("--operators", default="default", help="default or paper.")
@click.option("--surrogate", help="champion (the default), paper, a path, or models:/NAME@ALIAS.")
@click.option("--portfolio", help="A path or models:/NAME@ALIAS, in place of the packaged one.")
@click.option("--max-members", type=int, help="The most pipelines in the ensemble; 1 gives a single pipeline.")
@click.option("--cv", type=int, help="The number of folds. By default it suits the table and the time.")
@click.option("--n-jobs", default=-1, help="Worker processes; -1 is one on each core.")
@click.option("--mlflow-experiment", metavar="NAME", help="Log the settings, scores and model in this experiment.")
@click.option("--seed", "--random-state", "random_state", type=int, help="With --time-budget none, a fit repeats.")
@click.option("--verbose", default=1, help="0 is silent, 1 shows progress, 2 every trial.")
def fit(data: str, target: str | None, output: Path, **parameters: Any) -> None:
    """Find a model for DATA and save it."""
    from piper_automl.evaluation.launcher_handle import LAUNCHER

    _check_output(output, data)
    LAUNCHER.start()  # It imports its libraries while this process does.

    from piper_automl.estimator import PiperClassifier
    from piper_automl.model.summary import result_lines
    from piper_automl.tables.sources import read_source

    X, y = read_source(data).split(target)
    if gaps := int(y.isna().sum()):
        _say(f"Warning: Leaving out {gaps} of {len(y)} rows, which have no label in {y.name!r}")
    model = PiperClassifier(**parameters).fit(X[y.notna()], y.dropna())
    model.save(output)
    if parameters["verbose"]:
        click.echo("\n".join(result_lines(model._model.facts)))
        if model.mlflow_experiment is not None:
            click.echo(f"MLflow      runs:/{model.mlflow_run_id_}/model")
        _say(f"Saved {output}. Next: piper predict {shlex.quote(str(output))} NEW_DATA")


@main.command()
@click.argument("model", type=_FILE)
@click.argument("data")
@click.option("--proba", is_flag=True, help="Put each class's probability before the label.")
@click.option("-o", "--output", type=_FILE, help="A CSV file to write, in place of standard output.")
@click.option("--trust", multiple=True, metavar="NAME", help="A foreign class that the model may use. Repeatable.")
def predict(model: Path, data: str, proba: bool, output: Path | None, trust: tuple[str, ...]) -> None:
    """Write a prediction for each row of DATA, as CSV."""
    import pandas as pd

    from piper_automl.files import write_text
    from piper_automl.model.file import read_model
    from piper_automl.tables.sources import read_source

    if output:
        _check_output(output, data, model)
    fitted = read_model(model, trust)
    scores = fitted.class_scores(read_source(data).frame)
    table = pd.DataFrame(scores, columns=[f"probability_{name}" for name in fitted.facts.class_names])
    table = table.assign(prediction=fitted.classes[scores.argmax(axis=1)])
    text = (table if proba else table[["prediction"]]).to_csv(index=False, lineterminator="\n")
    if output:
        write_text(output, text)
    else:
        click.echo(text.encode(), nl=False)


@main.command()
@click.argument("model", type=_FILE)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every structure that was weighed.")
def show(model: Path, as_json: bool) -> None:
    """Tell what MODEL is and how it was found."""
    from piper_automl.model.file import read_facts
    from piper_automl.model.summary import result_lines, search_lines, summary_data

    facts = read_facts(model)
    if as_json:
        click.echo(json.dumps(summary_data(facts), indent=2))
    else:
        click.echo("\n".join([*result_lines(facts), "", *search_lines(facts)]))


def _check_output(output: Path, *inputs: str | Path) -> None:
    """Fail before the work and not after it."""
    is_stream = output.exists() and not output.is_file()
    if not is_stream and not (output.parent.is_dir() and os.access(output.parent, os.W_OK)):
        raise PiperError(f"Cannot write {output}: {output.parent} is not a folder that you can write to")
    if output.exists() and any(Path(given).exists() and output.samefile(given) for given in inputs):
        raise PiperError(f"{output} is an input of this command. Choose another file for the output")


def _say(message: str) -> None:
    click.echo(message, err=True)
