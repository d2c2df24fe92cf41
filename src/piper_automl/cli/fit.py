"""`piper fit`."""

import math
import shlex
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any

import click

from piper_automl.cli.decide import cost_option, threshold_option
from piper_automl.cli.forecast import fit_series, given_options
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
@click.option("--target", metavar="COLUMN", help="The column to predict. It is required if DATA is a file.")
@click.option(
    "--problem",
    type=click.Choice(["classification", "regression"]),
    help="The kind of problem. By default the target's values decide.",
)
@click.option("-o", "--output", type=FILE, default="model.piper", help="Where to write the model.")
@click.option(
    "--time-budget",
    type=_seconds,
    default="60",
    metavar="SECONDS",
    help="The time that the fit may take. With 'none' there is no limit, and --max-trials is required.",
)
@click.option(
    "--drop",
    multiple=True,
    metavar="COLUMNS",
    help="Columns to leave out of the features. Separate them by commas, or repeat the option.",
)
@click.option(
    "--groups",
    metavar="COLUMN",
    help="Keep rows with the same value in this column, such as a customer, on the same side of every split.",
)
@weights_option
@click.option(
    "--time",
    type=_column_or_none,
    default="auto",
    metavar="COLUMN",
    help="Score the model on later rows than it was trained on, by this column. 'auto' looks for a date that is in "
    "order, and 'none' shuffles the rows.",
)
@click.option("--horizon", type=click.IntRange(1), metavar="STEPS", help="Forecast series, up to so many steps ahead.")
@click.option("--series", multiple=True, metavar="COLUMNS", help="With --horizon, the columns that tell series apart.")
@click.option("--known", multiple=True, metavar="COLUMNS", help="With --horizon, the columns that are known ahead.")
@click.option(
    "--skipped",
    type=click.Choice(["missing", "zero"]),
    default="missing",
    help="With --horizon, what it means when a series has no row at a step.",
)
@click.option(
    "--gap", metavar="LENGTH", help="The time to leave between the training rows and the scored rows, such as 28D."
)
@click.option(
    "--holdout",
    type=click.FloatRange(0, 0.5),
    default=0.0,
    metavar="SHARE",
    help="The share of the rows to keep out of the fit, and to test the model on.",
)
@click.option(
    "--scoring",
    help="The scikit-learn scorer to optimize. The default is accuracy or RMSE, or the deviance with --exposure.",
)
@click.option(
    "--allow-negative", is_flag=True, help="Allow predictions below 0 even if no training target is negative."
)
@click.option(
    "--monotone",
    multiple=True,
    callback=_as_monotone,
    metavar="COLUMN:+|-",
    help="A monotonic constraint. As the column rises, the prediction or the probability of the positive class never "
    "falls (+) or never rises (-). Repeat it for several columns.",
)
@click.option(
    "--exposure",
    metavar="COLUMN",
    help="Make the predicted count or amount proportional to this column, such as the years insured.",
)
@click.option(
    "--positive",
    "--positive-class",
    "positive_class",
    metavar="CLASS",
    help="The class that --threshold, --monotone and scores such as f1 refer to.",
)
@cost_option
@threshold_option
@click.option("--max-trials", type=int, help="The largest number of pipelines to try.")
@click.option(
    "--search",
    default="auto",
    help="auto builds an ensemble. piper, piper-x and piper-z are the paper's searches, which return one pipeline.",
)
@click.option(
    "--grammar",
    type=click.Choice(["families", "paper", "stacking"]),
    help="The rules that generate structures. The default is the grammar that the surrogate was trained on.",
)
@click.option(
    "--completions", type=int, help="The number of random completions by which the search rates a partial structure."
)
@click.option(
    "--aggregate",
    type=click.Choice(["mean", "max"]),
    help="Whether a partial structure gets the mean or the maximum of its completions' ratings.",
)
@click.option("--structure", help="Skip the search, and optimize this shape of pipeline, such as '(N&words)>boosting'.")
@click.option(
    "--optimizer",
    default="auto",
    help="The algorithm that chooses operators and parameters: auto, hyperopt, admm, admm-blds, blds, blds-2, "
    "blds-warm, cmab, daub, hyperband, mosaic or random.",
)
@click.option(
    "--operators",
    type=_operators,
    default="default",
    metavar="NAMES",
    help="The operators to choose from: default, paper, or operators' names separated by commas.",
)
@click.option(
    "--surrogate",
    help="The model that guides the search: champion (the best one that comes with PIPER, and the default), paper, "
    "fixed-order, random, a path, or models:/NAME@ALIAS.",
)
@click.option(
    "--portfolio",
    help="The list of pipelines to start from, as a path or models:/NAME@ALIAS. The default comes with PIPER.",
)
@click.option(
    "--max-members", type=int, help="The largest number of pipelines in the ensemble. 1 gives a single pipeline."
)
@click.option(
    "--cv",
    type=int,
    help="The number of cross-validation folds. By default it depends on the table and the time budget.",
)
@click.option("--n-jobs", default=-1, help="The number of worker processes. -1 means one for each core.")
@click.option(
    "--memory-limit",
    metavar="SIZE",
    help="The memory that the fit may use, such as 4GB. The default is three quarters of the free memory.",
)
@click.option(
    "--cluster", metavar="ADDRESS", help="The address of a Dask scheduler, whose workers then run the trials."
)
@click.option(
    "--run-dir",
    metavar="FOLDER",
    help="Store the trials in this folder, so that repeating the command resumes the search.",
)
@click.option(
    "--mlflow-experiment", metavar="NAME", help="Log the settings, the scores and the model in this MLflow experiment."
)
@click.option("--mlflow-whole-model", is_flag=True, help="Upload the model itself, even if it holds training rows.")
@click.option(
    "--seed",
    "--random-state",
    "random_state",
    type=int,
    help="The random seed. With --time-budget none, the same seed gives the same model.",
)
@click.option("--verbose", default=1, help="0 is silent, 1 shows progress, and 2 shows every trial.")
@click.option(
    "--trust",
    "trusted",
    multiple=True,
    callback=lambda _, __, names: list(names) or None,
    metavar="NAME",
    help="Allow the surrogate to use this class, which is not PIPER's own. Repeat it for several classes.",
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
    """Search for a model of DATA, and save it.

    --problem chooses between classification and regression. So does an option that only one of them has, such as
    --cost. Otherwise the target decides. Words, and up to ten distinct whole numbers, mean classification. Fractions
    such as 4.99 mean regression. So do more than ten distinct numbers, unless the features show that their order means
    nothing, as with letters that are numbered from 1 to 26.

    With --horizon, DATA is a table of series with a row for each series and time, and the model forecasts them.

    The columns of --drop, --groups and --weights are not used as features. A dropped column can still serve as the
    --time.
    """
    from piper_automl.engine.processes.launcher_handle import LAUNCHER

    check_output(output, "model", data)
    LAUNCHER.start()  # It imports its libraries while this process does.

    if parameters["horizon"] is not None:
        fit_series(data, target, output, reading, drop, parameters)
        return
    if of_series := [flag for name, flag in given_options().items() if name in ("series", "known", "skipped")]:
        raise PiperError(f"{of_series[0]} is for forecasting, so it needs --horizon too")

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
        if y.problem == "regression":
            _tell_of_forecasting(X, saved[0].info.training, source.conventions)


def _tell_of_forecasting(X: Any, training: Any, conventions: Any) -> None:
    from piper_automl.forecasting.layout import looks_like_series

    if training.time and looks_like_series(X, training.time, training.series, conventions):
        series = "".join(f" --series {shlex.quote(name)}" for name in training.series)
        say(
            "\nThis table looks like series over time. To forecast their next steps, which usually does better, add:\n"
            f"  --time {shlex.quote(training.time)}{series} --horizon STEPS"
        )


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
