"""Scores as rows of text, for `piper evaluate` and the page. The first row is the header."""

from collections.abc import Sequence

from piper_automl.errors import figure
from piper_automl.problems.classification_scores import COST
from piper_automl.problems.scorer import Assessment

_INTERVAL = "95% interval"


def score_rows(assessment: Assessment) -> list[list[str]]:
    columns = [
        ["Score", "Model", "Baseline", _INTERVAL],
        *([name, *_cells(assessment, name)] for name in assessment.scores),
    ]
    rows = [row if assessment.intervals else row[:-1] for row in columns]
    if last_known := assessment.last_known:
        added = [
            "Last known value",
            *(figure(last_known[name]) if name in last_known else "" for name in assessment.scores),
        ]
        return [[*row[:3], cell, *row[3:]] for row, cell in zip(rows, added, strict=True)]
    return rows


def segment_rows(column: str, segments: dict[str, Assessment], overall: Assessment) -> list[list[str]]:
    """Show the score that matters most with its baseline and interval, and then two other scores."""
    first, *others = sorted(overall.scores, key=lambda name: name != COST)
    del others[1:-1]
    rows = (
        [name, f"{each.rows:,}", *_cells(each, first), *(_cells(each, other)[0] for other in others)]
        for name, each in segments.items()
    )
    return [[column, "Rows", first, "Baseline", _INTERVAL, *others], *rows]


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Align the columns. A user's cell is escaped if it could begin a line or control the terminal."""
    rows = [[cell if cell.isprintable() else repr(cell) for cell in row] for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["   ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip() for name, *cells in rows]


def _cells(assessment: Assessment, name: str) -> list[str]:
    figures = (figure(each[name]) if name in each else "" for each in (assessment.scores, assessment.baseline))
    return [*figures, " to ".join(map(figure, assessment.intervals.get(name, ())))]
