"""`piper fit`."""

import math
import shlex
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any

import click

from piper_automl.cli.decide import cost_option, threshold_option
from piper_automl.cli.input_options import InputOptions, reads_data, weights_option
from piper_automl.cli.output import FILE, check_output, has_content, say
from piper_automl.cli.related_options import LinkOptions, links_tables
from piper_automl.errors import PiperError, warn


def _seconds(text: str) -> float | None:
    return None if text.lower() == "none" else float(text)


def _column_or_none(text: str) -> str | None:
    return None if text.lower() == "none" else text


def _operators(text: str | list[str]) -> str | list[str]:
    return [name.strip() for name in text.split(",")] if isinstance(text, str) and "," in text else text


def _as_monotone(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict[str, int] | None:
    directions = {"+": 1, "+1": 1, "1": 1, "-": -1, "-1": -1}
    monotone: dict[str, int] = {}
    for name, _colon, sign in (each.rpartition(":") for each in given):
        if not name or sign not in directions:
            raise click.BadParameter("give a column and its direction, as in debt:+ or income:-")
        if monotone.setdefault(name, directions[sign]) != directions[sign]:
            raise click.BadParameter(f"two directions are given for {name!r}")
    return monotone or None


@click.command()
@click.argument("data")
@click.option("--target", metavar="COLUMN", help="The column to predict. A file needs it.")
@click.option("--problem", type=click.Choice(["classification", "regression"]), help="If not what the target suggests.")
@click.option("-o", "--output", type=FILE, default="model.piper", help="Where to write the model.")
@click.option("--time-budget", type=_seconds, default="60", metavar="SECONDS", help="For fitting; 'none' is no limit.")
@click.option("--drop", multiple=True, metavar="COLUMNS", help="Not to learn from. Repeatable, or with commas.")
@click.option("--groups", metavar="COLUMN", help="Rows with one value here are never on both sides of a split.")
@weights_option
@click.option(
    "--time",
    type=_column_or_none,
    default="auto",
    metavar="COLUMN",
    help="Validate and hold out forwards by it. 'auto' is a date that runs in order, and 'none' shuffles the rows.",
)
@click.option("--gap", metavar="LENGTH", help="The time between training and scored rows, such as 28D.")
@click.option(
    "--holdout",
    type=click.FloatRange(0, 0.5),
    default=0.0,
    metavar="SHARE",
    help="Of the rows, to keep from the fit for an honest score.",
)
@click.option(
    "--scoring", help="The name of a scikit-learn scorer. By default accuracy, RMSE or, with --exposure, deviance."
)
@click.option("--allow-negative", is_flag=True, help="Predict below 0 even for a number that never was.")
@click.option(
    "--monotone",
    multiple=True,
    callback=_as_monotone,
    metavar="COLUMN:+|-",
    help="As the column rises, the number or the positive class never falls (+) or never rises (-). Repeatable.",
)
@click.option("--exposure", metavar="COLUMN", help="Predict a count or an amount that is proportional to it.")
@click.option(
    "--positive", "--positive-class", "positive_class", metavar="CLASS", help="For f1, --threshold or --monotone."
)
@cost_option
@threshold_option
@click.option("--max-trials", type=int, help="The most pipelines to try.")
@click.option("--search", default="auto", help="auto, piper, piper-x or piper-z.")
@click.option("--grammar", type=click.Choice(["families", "paper", "stacking"]), help="By default the surrogate's own.")
@click.option("--completions", type=int, help="How many random completions rate a partial structure.")
@click.option("--aggregate", type=click.Choice(["mean", "max"]), help="How their ratings become the structure's.")
@click.option("--structure", help="A shape such as '(N&words)>boosting', which skips the search.")
@click.option(
    "--optimizer",
    default="auto",
    help="auto, hyperopt, admm, admm-blds, blds, blds-2, blds-warm, cmab, daub, hyperband, mosaic or random.",
)
@click.option(
    "--operators", type=_operators, default="default", metavar="NAMES", help="default, paper, or names with commas."
)
@click.option("--surrogate", help="champion (the default), paper, fixed-order, random, a path, or models:/NAME@ALIAS.")
@click.option("--portfolio", help="A path or models:/NAME@ALIAS, in place of the packaged one.")
@click.option("--max-members", type=int, help="The most pipelines in the ensemble; 1 gives a single pipeline.")
@click.option("--cv", type=int, help="The number of folds. By default it suits the table and the time.")
@click.option("--n-jobs", default=-1, help="Worker processes; -1 is one on each core.")
@click.option("--memory-limit", metavar="SIZE", help="For the workers and the cache, such as 4GB.")
@click.option("--cluster", metavar="ADDRESS", help="Of a Dask scheduler, whose workers run the trials.")
@click.option("--run-dir", metavar="FOLDER", help="Keeps the run, so that the same command goes on with it.")
@click.option("--mlflow-experiment", metavar="NAME", help="Log the settings, scores and model in this experiment.")
@click.option("--mlflow-whole-model", is_flag=True, help="Upload the model itself, even if it holds training rows.")
@click.option("--seed", "--random-state", "random_state", type=int, help="With --time-budget none, a fit repeats.")
@click.option("--verbose", default=1, help="0 is silent, 1 shows progress, 2 every trial.")
@click.option(
    "--trust",
    "trusted",
    multiple=True,
    callback=lambda _, __, names: list(names) or None,
    metavar="NAME",
    help="A foreign class that the surrogate may use. Repeatable.",
)
@reads_data
@links_tables
def fit(
    data: str,
    target: str | None,
    problem: str | None,
    output: Path,
    reading: InputOptions,
    links: LinkOptions,
    drop: tuple[str, ...],
    groups: str | None,
    weights: str | None,
    **parameters: Any,
) -> None:
    """Find a model for DATA and save it.

    --problem chooses classification or regression, and so does a flag that only one problem has, such as
    --cost. Otherwise plain fractions such as 4.99 are numbers. So are more than ten distinct numbers of any kind,
    unless the features show that their order means nothing, as with letters numbered 1 to 26. Up to ten are classes.

    The columns of --drop, --groups and --weights are not features. One that is dropped can still be the --time.
    """
    from piper_automl.engine.processes.launcher_handle import LAUNCHER

    check_output(output, "model", data)
    LAUNCHER.start()  # It imports its libraries while this process does.

    from piper_automl.engine.processes.workers import worker_count
    from piper_automl.estimators.fit import FitArguments, fit_model
    from piper_automl.estimators.saved_models import ESTIMATORS
    from piper_automl.files.column_roles import features_of, groups_in, weights_in
    from piper_automl.insights.importance import with_some_importance
    from piper_automl.insights.report.summary import result_lines
    from piper_automl.model.fallback import no_trial_succeeded
    from piper_automl.model.file import write_model
    from piper_automl.model.model import Model

    parameters["search"] = _search_asked_for(parameters)
    started = monotonic()
    budget = parameters["time_budget"]
    problem = _problem_asked_for(problem, parameters)
    source, y = reading.to_fit(data, target, problem, [*drop, *filter(None, (groups, weights))])
    X, provenance = features_of(source, drop, groups, weights)
    related = reading.related_tables(links)
    if y.remark and parameters["verbose"]:
        say(y.remark)
    if (seconds := monotonic() - started) > max(budget or math.inf, 1):
        warn(f"Reading {data} took {seconds:.1f} s, longer than the time budget of {budget:g} s, which begins now")

    saved = []

    def save(model: Model) -> None:
        if no_trial_succeeded(model.info.history) and has_content(output):
            raise PiperError(
                f"No trial succeeded, so {output} stays as it was. To save the fallback, give -o a new name"
            )
        model = model.with_info(settings=replace(model.info.settings, problem_was_named=problem is not None))
        model = with_some_importance(model, worker_count(parameters["n_jobs"]))
        write_model(model, output)
        saved.append(model)

    defaults = ESTIMATORS[y.problem]().get_params()
    parameters["scoring"] = parameters["scoring"] or defaults["scoring"]
    provenance = replace(provenance, target_spelling=y.spelling)
    given = FitArguments(X, y.values, weights_in(source, weights), groups_in(source, groups), provenance, related)
    run_id = fit_model(y.problem, {name: parameters[name] for name in defaults}, given, keep=save)
    if parameters["verbose"]:
        click.echo("\n".join(result_lines(saved[0].info, in_full=False)))
        if run_id:
            click.echo(f"MLflow      runs:/{run_id}/model")
        name = shlex.quote(str(output))
        tables = "".join(f" --related {shlex.quote(f'{table}={path}')}" for table, path in reading.related.items())
        say(f"\nSaved {output}. Next:\n  piper predict {name} NEW_DATA{tables}\n  piper report {name}")


def _search_asked_for(parameters: dict[str, Any]) -> Any:
    """Return the parameter `search`, with the flags that set its details."""
    from piper_automl.search.best_first import BestFirst

    details = {
        name: parameters[name] for name in ("grammar", "completions", "aggregate") if parameters[name] is not None
    }
    if details and parameters["search"] == "auto":
        raise PiperError(
            f"--{next(iter(details))} is a setting of --search piper, piper-x or piper-z. Give one of those"
        )
    return BestFirst(parameters["search"], **details) if details else parameters["search"]


def _problem_asked_for(problem: str | None, parameters: dict[str, Any]) -> str | None:
    """Return the problem that --problem names, or that a flag belongs to."""
    from piper_automl.problems.by_name import problem_scored_by
    from piper_automl.problems.scorer import require_scorer_name

    asked = {f"--problem {problem}": problem} if problem else {}
    if scoring := parameters["scoring"]:
        require_scorer_name(scoring)
        asked[f"--scoring {scoring}"] = problem_scored_by(scoring)
    of_classes = {"--positive": "positive_class", "--cost": "costs", "--threshold": "threshold"}
    asked |= {flag: "classification" for flag, name in of_classes.items() if parameters[name] is not None}
    asked |= {"--allow-negative": "regression"} if parameters["allow_negative"] else {}
    asked |= {"--exposure": "regression"} if parameters["exposure"] is not None else {}
    if len(set(asked.values())) > 1:
        raise PiperError(", but ".join(f"{flag} is for {each}" for flag, each in asked.items()))
    return next(iter(asked.values()), None)
