"""The commands that tell of a saved model."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from piper_automl.cli.deciding import Rule, takes_a_rule
from piper_automl.cli.output import FILE, check_output, say
from piper_automl.cli.reading import Reading, reads_data, trust_option, weights_option
from piper_automl.errors import PiperError
from piper_automl.files import write_text

if TYPE_CHECKING:
    from piper_automl.model.model import Model
    from piper_automl.problems.scoring import Assessment
    from piper_automl.tables.sources import Source

_target_option = click.option("--target", metavar="COLUMN", help="The target, if not in the column that fit had.")
_by_option = click.option("--by", metavar="COLUMN", help="Also score each of its levels, or bands of its numbers.")


@click.command()
@click.argument("model", type=FILE)
@click.argument("data")
@_target_option
@weights_option
@_by_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON, for classes with the confusion matrix.")
@trust_option
@takes_a_rule
@reads_data
def evaluate(
    model: Path,
    data: str,
    target: str | None,
    weights: str | None,
    by: str | None,
    as_json: bool,
    trust: tuple[str, ...],
    rule: Rule,
    reading: Reading,
) -> None:
    """Score MODEL on the labelled rows of DATA.

    The baseline always predicts the classes' shares in those rows, or the best constant. A row of a class that MODEL
    lacks counts as an error. A scorer of your own code needs --trust MODULE.FUNCTION, and is null without it.

    --by takes any column. Beyond 30 levels the rarest go together, and more than 12 numbers or dates are cut into five
    bands. Under 20 rows a score has no interval. --json has `intervals` and `segments`, and for two classes `decision`
    and `deciles`.
    """
    from piper_automl.model.file import read_model
    from piper_automl.report.data import assessment_data
    from piper_automl.report.score_tables import aligned, score_rows, segment_rows
    from piper_automl.report.verdict import cautions, verdict

    fitted = rule.applied_to(read_model(model, trust))
    info, (_, overall, segments) = fitted.info, _scored(fitted, reading, data, target, weights, by)
    if as_json:
        found = {name: assessment_data(each, info, info.decision) for name, each in segments.items()}
        click.echo(json.dumps(assessment_data(overall, info, info.decision) | {"segments": found}, indent=2))
        return
    header, *rows = score_rows(overall)
    paragraphs = [
        aligned([[f"{overall.rows} rows", *header[1:]], *rows]),
        [f"{sentence}." for sentence in (*verdict(overall, info), *cautions(overall, info))],
        aligned(segment_rows(by, segments, overall)) if by else [],
    ]
    click.echo("\n\n".join("\n".join(lines) for lines in paragraphs if lines))


@click.command()
@click.argument("model", type=FILE)
@click.option("--json", "as_json", is_flag=True, help="Print JSON, with every structure that was weighed.")
def show(model: Path, as_json: bool) -> None:
    """Tell how good MODEL is, what it goes by and how it was found.

    It builds none of the model's objects, so it needs no --trust.
    """
    from piper_automl.model.file import read_info
    from piper_automl.report.data import summary_data
    from piper_automl.report.summary import result_lines, search_lines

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
@_by_option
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
    trust: tuple[str, ...],
    rule: Rule,
    reading: Reading,
) -> None:
    """Write one HTML page about MODEL. With DATA, its figures come from those labelled rows.

    Without DATA they come from the fit's holdout, or else from its validation rows. After a change of costs or
    threshold they are then read from the stored curves.
    """
    from piper_automl.model.file import read_model
    from piper_automl.report.page import NewRows, page_of
    from piper_automl.report.score_tables import segment_rows

    if by and not data:
        raise PiperError("--by needs DATA, since a model holds no rows to part")
    check_output(output, "report", model, data)
    fitted, rows = rule.applied_to(read_model(model, trust)), None
    if data:
        source, overall, segments = _scored(fitted, reading, data, target, weights, by)
        fitted = fitted.told(source.conventions)
        rows = NewRows(source.name, source.frame, overall, segment_rows(by, segments, overall) if by else [])
    write_text(output, page_of(fitted, rows))
    say(f"Saved {output}")


def _scored(
    model: "Model", reading: Reading, data: str, target: str | None, weights: str | None, by: str | None
) -> "tuple[Source, Assessment, dict[str, Assessment]]":
    from piper_automl.model.testing import Tested
    from piper_automl.tables.frames import same_name
    from piper_automl.tables.roles import weights_in
    from piper_automl.tables.segments import segments_of

    source, y = reading.to_score(data, target, model.info, [by] if by else [])
    segments = {}
    if by:
        categories = [column.name for column in model.info.encoder.columns if column.kind == "category"]
        segments = segments_of(source.frame, source.column(by), source.conventions, bool(same_name(by, categories)))
    tested = Tested.on(model.told(source.conventions), source.frame, y, weights_in(source, weights))
    return source, tested.overall(), tested.by_segment(segments)
