"""`piper compare`."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from piper_automl.cli.decide import Rule, takes_a_rule
from piper_automl.cli.exit_status import NO, answers_by_status
from piper_automl.cli.input_options import InputOptions, reads_data, trust_option
from piper_automl.cli.show import by_option, target_option, weights_option
from piper_automl.errors import PiperError

if TYPE_CHECKING:
    from piper_automl.model.model import Model


@click.command(short_help="Say whether NEW is clearly better than OLD, on rows that neither has seen.")
@click.argument("old")
@click.argument("new")
@click.argument("data")
@target_option
@weights_option
@click.option(
    "--groups",
    metavar="COLUMN",
    help="Count rows with the same value in this column as one piece of evidence. The default is the fit's column of "
    "groups. With 'none', every row counts separately.",
)
@by_option
@click.option(
    "--scoring",
    metavar="NAME",
    help="The scikit-learn scorer that decides. The default is the one that OLD was fitted for.",
)
@click.option(
    "--ignore-periods", is_flag=True, help="Treat the rows of one period of time as independent of each other."
)
@click.option(
    "--assume-new",
    is_flag=True,
    help="Assume that the rows of DATA are new to a model that cannot tell, such as a compact one.",
)
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@trust_option
@takes_a_rule
@reads_data
@answers_by_status
def compare(
    old: str,
    new: str,
    data: str,
    target: str | None,
    weights: str | None,
    groups: str | None,
    by: str | None,
    scoring: str | None,
    ignore_periods: bool,
    assume_new: bool,
    as_json: bool,
    trust: tuple[str, ...],
    rule: Rule,
    reading: InputOptions,
) -> None:
    """Say whether the model NEW is clearly better than OLD, on the labelled rows of DATA that neither was trained on.

    OLD is the model in use, which the output calls the champion. NEW might replace it, and is called the challenger.
    Each is a file, or an address in MLflow's registry such as models:/credit@champion.

    If either model has costs, the two are compared by cost. Otherwise they are compared by the score that OLD was
    fitted for, with the log loss in place of accuracy. NEW is clearly better if the whole 95% interval of the
    difference is above 0. --cost and --threshold apply to both models.

    The exit status is 0 if NEW is clearly better and keeps OLD's constraints, 1 if not, and 2 after any error.
    """
    import numpy as np

    from piper_automl.cli.evaluation import labelled_rows
    from piper_automl.files.table_files import rereadable
    from piper_automl.insights.comparison.contest import comparison_of, require_comparable, takes_related_tables

    champion, challenger = (rule.applied_to(_read(address, trust)) for address in (old, new))
    require_comparable(champion, challenger)
    target = target or _common_target(champion, challenger)
    for_old, for_new = (
        reading if needs_them else replace(reading, related={})
        for needs_them in takes_related_tables(champion, challenger)
    )
    # Each model reads the cells as it did at its own fit, so the file is read twice.
    with rereadable(Path(data)) as path:
        address = data if path == Path(data) else str(path)
        named_groups = None if groups == "none" else groups
        champion, given, _ = labelled_rows(champion, for_old, address, target, weights, by, named_groups)
        source, _ = for_new.to_score(address, target, challenger.info)
    if groups == "none":
        given = replace(given, groups=np.arange(len(given.y)))
    challenger = challenger.with_conventions(source.conventions)
    result = comparison_of(
        champion, challenger, given, replace(given, X=source.frame), scoring, ignore_periods, assume_new
    )
    click.echo(json.dumps(result.to_dict(), indent=2) if as_json else str(result))
    if not result.promote:
        click.get_current_context().exit(NO)


def _read(address: str, trust: tuple[str, ...]) -> "Model":
    from piper_automl.model.file import read_model
    from piper_automl.utils.mlflow_store import is_registered, read_registered

    if is_registered(address):
        return read_registered(address, "model.piper", partial(read_model, trusted=trust))[0]
    return read_model(Path(address), trust)


def _common_target(old: "Model", new: "Model") -> str | None:
    from piper_automl.tables.frames import same_name

    first, second = old.info.schema.target, new.info.schema.target
    if first and second and not same_name(first, [second]):
        raise PiperError(f"OLD predicts {first!r} and NEW {second!r}. If they are the same, name it with --target")
    return first or second
