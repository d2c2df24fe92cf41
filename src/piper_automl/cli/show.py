"""The commands that describe a saved model: `evaluate`, `show` and `report`."""

import json
from pathlib import Path

import click

from piper_automl.cli.decide import Rule, takes_a_rule
from piper_automl.cli.forecast import evaluate_forecaster, forecaster_page, show_forecaster
from piper_automl.cli.input_options import InputOptions, reads_data, trust_option
from piper_automl.cli.output import FILE, check_output, say
from piper_automl.errors import PiperError
from piper_automl.utils.atomic_writes import write_text

target_option = click.option(
    "--target", metavar="COLUMN", help="The column of the target, if its name is not the same as in the fit."
)
by_option = click.option(
    "--by", metavar="COLUMN", help="Also score each category of this column separately, or each range of its numbers."
)
weights_option = click.option(
    "--weights",
    metavar="COLUMN",
    help="The column of sample weights. The default is the fit's column, and 'none' counts all rows equally.",
)
_reference_option = click.option(
    "--reference",
    metavar="GROUP",
    help="The group of --by that the others are compared with. The default is the largest.",
)
_all_rows_option = click.option(
    "--all-rows",
    is_flag=True,
    help="Also score training rows and rows of the training period. The model then gets no verdict.",
)


@click.command()
@click.argument("model", type=FILE)
@click.argument("data")
@target_option
@weights_option
@by_option
@_reference_option
@_all_rows_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON. For a classifier, it includes the confusion matrix.")
@trust_option
@takes_a_rule
@reads_data
def evaluate(
    model: Path,
    data: str,
    target: str | None,
    weights: str | None,
    by: str | None,
    reference: str | None,
    all_rows: bool,
    as_json: bool,
    trust: tuple[str, ...],
    rule: Rule,
    reading: InputOptions,
) -> None:
    """Score MODEL on the labelled rows of DATA that are new to it.

    Rows that lie in the training period are left out. So are rows that match training rows, which get a separate score.
    The fit's columns of weights, groups and time are used if DATA has them.

    The scores are compared with a baseline. For a classifier, it predicts the shares of the classes in the scored rows,
    and for a regressor the best constant. If there is a time column, repeating the last known value is a second
    baseline.

    A row of a class that MODEL does not know counts as an error. A score on under 20 rows has no confidence interval.
    If MODEL was fitted with a scorer of your own, that score is null unless you give --trust MODULE.FUNCTION.

    --by takes any column, even one that is not a feature. If it has over 30 categories, the rarest are pooled. If it
    has over 12 distinct numbers or dates, they are cut into five ranges. Each group gets its scores, selection rate,
    error rates and calibration, and their ratios to those of a reference group.

    --json includes the keys `intervals`, `segments` and `fairness`. For two classes, it also has `decision` and
    `deciles`.
    """
    from piper_automl.cli.evaluation import evaluation_of
    from piper_automl.insights.report.data import assessment_data
    from piper_automl.insights.report.score_tables import aligned, score_rows, segment_rows
    from piper_automl.insights.report.validation_sentences import resampling_in_words
    from piper_automl.insights.report.verdict import cautions, verdict
    from piper_automl.model.file import holds_forecaster, read_model

    if holds_forecaster(model):
        evaluate_forecaster(model, data, target, as_json, reading)
        return
    fitted = rule.applied_to(read_model(model, trust), positive_has_a_use=bool(by))
    *_, evaluation = evaluation_of(fitted, reading, data, target, weights, by, all_rows, rule.positive, reference)
    info = fitted.info
    overall = evaluation.overall
    segments = evaluation.segments
    if overall is None:
        raise PiperError(
            f"{'. '.join(evaluation.in_words()[:2])}. Give other rows, or see the fit's own scores with piper show. "
            "To score these all the same, give --all-rows"
        )
    sentences = [*verdict(overall, info), *cautions(overall, info)] if evaluation.has_only_new_rows_scored else []
    if as_json:
        found = {
            key: {name: assessment_data(each, info, info.decision) for name, each in parts.items()}
            for key, parts in {"segments": segments, "by_matching": evaluation.by_matching}.items()
        }
        scored = assessment_data(overall, info, info.decision) | evaluation.as_data()
        click.echo(json.dumps(scored | {"verdict": sentences} | found, indent=2))
        return
    header, *rows = score_rows(overall)
    if overall.intervals and overall.resampled != ("rows",):
        sentences.append(resampling_in_words(overall))
    paragraphs = [
        aligned([[f"{overall.rows} rows", *header[1:]], *rows]),
        [f"{sentence}." for sentence in (*evaluation.in_words(), *sentences)],
        aligned(segment_rows("", evaluation.by_matching, overall)) if evaluation.by_matching else [],
        aligned(segment_rows(by, segments, overall)) if by else [],
        [str(evaluation.fairness)] if evaluation.fairness else [],
    ]
    click.echo("\n\n".join("\n".join(lines) for lines in paragraphs if lines))


@click.command()
@click.argument("model", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every structure that was rated.")
def show(model: Path, as_json: bool) -> None:
    """Print a summary of MODEL.

    It says how good the model is, which columns it relies on, what it was made with and how it was found. This reads
    only the plain data in the file, so it needs no --trust.
    """
    from piper_automl.insights.report.data import summary_data
    from piper_automl.insights.report.summary import record_lines, result_lines, search_lines
    from piper_automl.model.file import holds_forecaster, read_info

    if holds_forecaster(model):
        show_forecaster(model, as_json)
        return
    info = read_info(model)
    if as_json:
        click.echo(json.dumps(summary_data(info), indent=2))
    else:
        click.echo("\n".join([*result_lines(info), "", *record_lines(info), "", *search_lines(info)]))


@click.command(short_help="Write one HTML page about MODEL.")
@click.argument("model", type=FILE)
@click.argument("data", required=False)
@click.option("-o", "--output", type=FILE, default="report.html", help="Where to write the page.")
@target_option
@weights_option
@by_option
@_reference_option
@_all_rows_option
@trust_option
@takes_a_rule
@reads_data
def report(
    model: Path,
    data: str | None,
    output: Path,
    target: str | None,
    weights: str | None,
    by: str | None,
    reference: str | None,
    all_rows: bool,
    trust: tuple[str, ...],
    rule: Rule,
    reading: InputOptions,
) -> None:
    """Write one HTML page about MODEL.

    If you give DATA, the figures come from its labelled rows that are new to MODEL. Otherwise they come from the fit's
    held-out rows, or failing that from its validation rows. In that case, the figures for other costs or another
    threshold are read from curves that the model has stored.
    """
    from piper_automl.cli.evaluation import evaluation_of
    from piper_automl.insights.report.page import EvaluatedRows, page_of
    from piper_automl.insights.report.score_tables import segment_rows
    from piper_automl.model.file import holds_forecaster, read_model

    if (by or reference) and not data:
        raise PiperError("--by needs DATA, since a model holds no rows to divide")
    check_output(output, "report", model, data)
    if holds_forecaster(model):
        write_text(output, forecaster_page(model, data, target, reading))
        say(f"Saved {output}")
        return
    fitted = rule.applied_to(read_model(model, trust), positive_has_a_use=bool(by))
    rows = None
    if data:
        fitted, given, evaluation = evaluation_of(
            fitted, reading, data, target, weights, by, all_rows, rule.positive, reference
        )
        overall = evaluation.overall
        segments = segment_rows(by, evaluation.segments, overall) if by and overall else []
        rows = EvaluatedRows(given.X, evaluation, segments)
    write_text(output, page_of(fitted, rows))
    say(f"Saved {output}")
