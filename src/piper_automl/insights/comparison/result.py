"""The result of comparing two models: as a sentence, as tables and as plain data."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from piper_automl.errors import figure, quoted
from piper_automl.insights.comparison.differences import ROWS, Difference
from piper_automl.insights.comparison.ties import PERIODS
from piper_automl.insights.report.score_tables import aligned

_HEADER = ("Champion", "Challenger", "Difference", "95% interval")
# With no more periods than this, Student's t alone makes an interval more than half as wide again.
_FEW_PERIODS = 4


@dataclass(frozen=True, repr=False)
class Comparison:
    """How a challenger did against the champion, on the `rows` that were new to both. It is true if `promote` is.

    `scoring` names the score that decides. Greater is better for every score, so a difference above 0 favours the
    challenger. It must also not be clearly worse by the score `safeguard`, if there is one. `lacks` names the
    champion's constraints or threshold if the challenger is without them, and it is then not promoted.
    """

    name: str
    rows_given: int
    rows_seen: tuple[int | None, int | None]
    rows: int
    scoring: str
    safeguard: str | None
    lacks: tuple[str, ...]
    overall: dict[str, Difference]
    by: str | None
    by_segment: dict[str, tuple[int, Difference | None]]

    @property
    def promote(self) -> bool:
        """Whether the challenger is clearly better, and keeps the champion's constraints."""
        return self.overall[self.scoring].is_clearly_better and not self._fails_the_safeguard and not self.lacks

    @property
    def difference(self) -> float:
        """The challenger's score less the champion's."""
        return self.overall[self.scoring].difference

    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% interval of the difference, or None if there are too few rows or groups for one."""
        return self.overall[self.scoring].interval

    @property
    def verdict(self) -> str:
        """One sentence that says whether to promote the challenger, and why."""
        found = self.overall[self.scoring]
        rows = f"{self.rows:,} new {'row' if self.rows == 1 else 'rows'}"
        if found.interval is None:
            return f"Keep the champion: with {rows}, there are too few rows or groups to tell the two apart"
        evidence = f"by {self.scoring} on {rows} ({_signed(found.difference)}, 95% interval {_span(found)})"
        if self.promote:
            return f"Promote the challenger: it is clearly better {evidence}"
        if found.is_clearly_better and self.lacks:
            return f"Keep the champion: the challenger is better {evidence}, but lacks {' and '.join(self.lacks)}"
        if found.is_clearly_better:
            return f"Keep the champion: the challenger is better {evidence}, but clearly worse by {self.safeguard}"
        judgement = "clearly worse" if found.is_clearly_worse else "not clearly better"
        return f"Keep the champion: the challenger is {judgement} {evidence}"

    @property
    def scores(self) -> pd.DataFrame:
        """A row for each score, with the columns `old`, `new`, `difference`, `lower` and `upper`."""
        return pd.DataFrame.from_dict(self.to_dict()["scores"], "index", dtype=float).rename_axis("score")

    @property
    def segments(self) -> pd.DataFrame:
        """A row for each value or band of `by`, with its `rows`, and the columns of `scores` for the deciding one."""
        columns = ["rows", *_as_data(None)]
        table = pd.DataFrame.from_dict(self.to_dict()["segments"], "index", dtype=float, columns=columns)
        return table.astype({"rows": int}).rename_axis(self.by)

    def to_dict(self) -> dict[str, Any]:
        """Return what `piper compare --json` prints."""
        return {
            "promote": self.promote,
            "verdict": self.verdict,
            "scoring": self.scoring,
            "difference": self.difference,
            "interval": self.interval,
            "lacks": list(self.lacks),
            "resampled": self.overall[self.scoring].limited_by,
            "rows": self.rows,
            "rows_given": self.rows_given,
            "rows_seen_by_old": self.rows_seen[0],
            "rows_seen_by_new": self.rows_seen[1],
            "scores": {name: _as_data(each) for name, each in self.overall.items()},
            "by": self.by,
            "segments": {name: {"rows": rows, **_as_data(each)} for name, (rows, each) in self.by_segment.items()},
        }

    def __bool__(self) -> bool:
        return self.promote

    def __repr__(self) -> str:
        scores = [["Score", *_HEADER], *([name, *_cells(each)] for name, each in self.overall.items())]
        segments = ([name, f"{rows:,}", *_cells(each)] for name, (rows, each) in self.by_segment.items())
        paragraphs = [
            aligned(scores),
            aligned([[self.by, "Rows", *_HEADER], *segments]) if self.by else [],
            [f"{sentence}." for sentence in self._remarks()],
            [f"{self.verdict}."],
        ]
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)

    @property
    def _fails_the_safeguard(self) -> bool:
        return self.safeguard in self.overall and self.overall[self.safeguard].is_clearly_worse

    def _remarks(self) -> list[str]:
        found = self.overall[self.scoring]
        remarks = []
        if any(self.rows_seen):
            remarks.append(
                f"Of the {self.rows_given:,} rows of {self.name}, the champion knows {self.rows_seen[0] or 0:,} and "
                f"the challenger {self.rows_seen[1] or 0:,}, by row or by period. That leaves {self.rows:,}"
            )
        if self.lacks and not found.is_clearly_better:  # Otherwise the verdict says so.
            remarks.append(f"The challenger lacks {' and '.join(self.lacks)}")
        if found.limited_by != ROWS:
            remarks.append(
                f"The interval comes from resampling whole {found.limited_by}, of which there are {found.units:,}"
            )
        if found.limited_by == PERIODS and found.units <= _FEW_PERIODS and not self.promote:
            remarks.append("If no period favours either model, ignore_periods (--ignore-periods) gives a narrower one")
        if worse := [name for name, (_, each) in self.by_segment.items() if each and each.is_clearly_worse]:
            remarks.append(f"The challenger is clearly worse where {self.by!r} is {quoted(worse)}")
        return remarks


def _as_data(found: Difference | None) -> dict[str, float | None]:
    values = [found.old, found.new, found.difference, *(found.interval or (None, None))] if found else [None] * 5
    return dict(zip(("old", "new", "difference", "lower", "upper"), values, strict=True))


def _cells(found: Difference | None) -> list[str]:
    if found is None:
        return [""] * len(_HEADER)
    return [figure(found.old + 0.0), figure(found.new + 0.0), _signed(found.difference), _span(found)]


def _span(found: Difference) -> str:
    return " to ".join(map(_signed, found.interval or ()))


def _signed(value: float) -> str:
    """A small difference keeps to four decimals, as long as those show two digits."""
    text = f"{value:.4f}" if 0.001 <= abs(value) < 10 else f"{value:.2g}" if 0 < abs(value) < 1 else figure(value + 0.0)
    return f"+{text}" if value > 0 else text
