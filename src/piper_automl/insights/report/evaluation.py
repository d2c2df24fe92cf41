"""How a model did on a file of labelled rows, and which of them were scored."""

from dataclasses import dataclass
from typing import Any

from piper_automl.insights.fairness.result import Fairness
from piper_automl.problems.scorer import Assessment


@dataclass(frozen=True)
class Evaluation:
    """Of the file's `rows`, so many are `matching` training rows, and so many others lie `in_period` of the training.

    A count is None if the model cannot tell. `overall` is None if no row is left to score. If any row matches,
    `by_matching` has the scores of the "matching" rows and of the "new" ones.
    """

    name: str
    rows: int
    matching: int | None
    in_period: int | None
    scores_all_rows: bool
    weights: str | None
    overall: Assessment | None
    segments: dict[str, Assessment]
    fairness: Fairness | None
    by_matching: dict[str, Assessment]

    @property
    def seen(self) -> int:
        return (self.matching or 0) + (self.in_period or 0)

    @property
    def has_only_new_rows_scored(self) -> bool:
        return not (self.scores_all_rows and self.seen)

    def in_words(self) -> list[str]:
        weights = [f"Each row counts by its {self.weights!r}"] if self.weights else []
        unknown = f"The model keeps no hashes of its training rows, so any of them in {self.name} count as new"
        if self.matching is None and self.in_period is None:
            return [unknown, *weights]
        counts = [] if self.matching is None else [f"{self.matching:,} match training rows"]
        if self.in_period is not None:
            counts.append(f"{self.in_period:,}{' more' if self.matching else ''} lie in the training period")
        sentences = [f"Of the {self.rows:,} rows of {self.name}, {' and '.join(counts)}"]
        if self.overall is None:
            sentences.append("No new row is left to score")
        elif self.seen and self.scores_all_rows:
            sentences.append("All rows are scored, so these figures flatter the model and it gets no verdict")
        elif self.seen:
            sentences.append(f"The figures are of the other {self.rows - self.seen:,}")
        return [*sentences, *weights]

    def as_data(self) -> dict[str, Any]:
        return {
            "rows_given": self.rows,
            "rows_matching_training": self.matching,
            "rows_in_training_period": self.in_period,
            "weights": self.weights,
            "fairness": self.fairness and self.fairness.to_dict(),
        }
