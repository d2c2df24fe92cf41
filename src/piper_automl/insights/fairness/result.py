"""Each group's measures and their ratios: as tables, as sentences and as plain data."""

import math
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, figure, quoted
from piper_automl.insights.fairness.estimates import TAIL, Estimate, Interval, Measure, interval_of_ratio
from piper_automl.insights.fairness.measures import measures_of
from piper_automl.insights.labelled_rows import LabelledRows
from piper_automl.insights.report.score_tables import aligned
from piper_automl.insights.report.verdict import class_names
from piper_automl.model.scored_rows import PredictedRows
from piper_automl.problems.labels import positions_among
from piper_automl.problems.score_intervals import FEWEST_ROWS

_LOWEST_TO_HIGHEST = "Lowest / highest"
# The printed tables leave out what follows from their other columns, so that they fit on a screen.
_NOT_AMONG_RATES = ("non_selection_rate", "base_rate", "error_rate")
_NOT_AMONG_RATIOS = ("base_rate", "error_rate", "mean_actual")


@dataclass(frozen=True)
class Ratio:
    """The value of the group `above` over that of the group `below`. It is None if the latter is 0."""

    above: str
    below: str
    value: float | None
    interval: Interval | None

    @property
    def is_clear(self) -> bool:
        return self.interval is not None and not self.interval[0] <= 1 <= self.interval[1]


@dataclass(frozen=True, repr=False)
class Fairness:
    """How a model treats each group of the column `by`. Ratios are to the group `reference`.

    `positive` is the class that counts as selected, and `rows` has the size of each group.
    """

    by: str
    positive: str | None
    reference: str
    rows: dict[str, int]
    measures: dict[str, Measure]
    estimates: dict[str, dict[str, Estimate]]

    @classmethod
    def of(
        cls, predicted: PredictedRows, given: LabelledRows, rows: np.ndarray, positive: int | None, reference: Any
    ) -> "Fairness":
        """Measure those of the `rows` that the scorer counts. Without a `reference`, it is the largest group."""
        assert given.by is not None
        weights = np.ones(len(given.y)) if predicted.scorer.weights is None else predicted.scorer.weights
        groups = predicted.dependence.groups if given.groups is None else given.groups
        counted = rows[weights[rows] > 0]
        parts = {name: np.intersect1d(own, counted, assume_unique=True) for name, own in given.segments.items()}
        sizes = {name: len(own) for name, own in parts.items() if len(own)}
        measures = measures_of(predicted, positive)
        estimates = {
            key: {name: found for name in sizes if (found := measure.estimate(parts[name], weights, groups))}
            for key, measure in measures.items()
        }
        names = class_names(predicted.model.info)
        label = names[positive] if names and positive is not None else None
        return cls(given.by, label, _reference_among(sizes, reference), sizes, measures, estimates)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each measure and group, with its `value` and its `ratio` to the reference, and their intervals."""
        groups = self.to_dict()["groups"]
        rows = {(key, name): groups[name][key] for key in self.measures for name in self.estimates[key]}
        return _as_frame(rows).rename_axis(["measure", self.by])

    @property
    def lowest_to_highest(self) -> pd.DataFrame:
        """A row for each measure, with the `lowest` and the `highest` group, their `ratio` and its interval."""
        return _as_frame(self.to_dict()["lowest_to_highest"]).rename_axis("measure")

    def to_dict(self) -> dict[str, Any]:
        """Return what `piper evaluate --by COLUMN --json` prints under "fairness". An end without a bound is None."""
        extremes = {key: ratio for key in self.measures if (ratio := self._extremes(key))}
        return {
            "by": self.by,
            "positive": self.positive,
            "reference": self.reference,
            "groups": {
                name: {"rows": rows} | {key: self._as_data(key, name) for key in self.measures}
                for name, rows in self.rows.items()
            },
            "lowest_to_highest": {
                key: {"lowest": ratio.above, "highest": ratio.below} | _ratio_as_data(ratio)
                for key, ratio in extremes.items()
            },
        }

    def rate_rows(self) -> list[list[str]]:
        """Return the groups' values as rows of text. The first row is the header."""
        keys = [key for key in self.measures if key not in _NOT_AMONG_RATES or self.positive is None]
        rows = (
            [name, f"{size:,}", *(_estimate_in_words(self.estimates[key].get(name), key) for key in keys)]
            for name, size in self.rows.items()
        )
        return [[self.by, "Rows", *(self.measures[key].title for key in keys)], *rows]

    def ratio_rows(self) -> list[list[str]]:
        """Return the ratios as rows of text. A star marks those whose interval leaves out 1."""
        keys = self._keys_of_ratios
        if len(self.rows) < 2:
            return []
        return [
            [f"Ratio to {self.reference!r}", *(self.measures[key].title for key in keys)],
            *(
                [name, *(_ratio_in_words(self._ratio(key, name, self.reference)) for key in keys)]
                for name in self.rows
                if name != self.reference
            ),
            [_LOWEST_TO_HIGHEST, *(_ratio_in_words(self._extremes(key)) for key in keys)],
        ]

    def sentences(self) -> list[str]:
        """Say in which measures the groups clearly differ."""
        if len(self.rows) < 2:
            return [f"All rows have one value of {self.by!r}, so there are no groups to compare"]
        found = [
            f"The groups clearly differ in {self.measures[key].phrase}. For {ratio.above!r} it is "
            f"{ratio.value:.2f} times what it is for {ratio.below!r}"
            for key in self._keys_of_ratios
            if (ratio := self._extremes(key)) and ratio.is_clear
        ] or [f"The groups of {self.by!r} do not clearly differ on these rows. The intervals say by how much they may"]
        if self.positive is None and "error_rate" in self.measures:
            found.append("For selection rates, name one of the classes with --positive or label")
        return found

    def __repr__(self) -> str:
        ratios = self.ratio_rows()
        paragraphs = [
            aligned(self.rate_rows()),
            aligned(ratios) if ratios else [],
            ["The brackets hold 95% intervals, and * marks a ratio that is clearly not 1."],
            [f"{sentence}." for sentence in self.sentences()],
        ]
        return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)

    @property
    def _keys_of_ratios(self) -> list[str]:
        hidden = ("mean_actual",) if self.positive is None else _NOT_AMONG_RATIOS
        return [key for key, measure in self.measures.items() if measure.has_ratios and key not in hidden]

    def _ratio(self, key: str, above: str, below: str) -> Ratio | None:
        first, second = (self.estimates[key].get(name) for name in (above, below))
        if not (first and second and self.measures[key].has_ratios):
            return None
        value = first.value / second.value if second.value else None
        return Ratio(above, below, value, None if above == below else interval_of_ratio(first, second))

    def _extremes(self, key: str) -> Ratio | None:
        """Compare the lowest group with the highest, among those with enough rows.

        Of many equal groups, two will be far apart by chance. So the interval is made to hold for all pairs at once.
        """
        large = {name: each for name, each in self.estimates[key].items() if each.rows >= FEWEST_ROWS}
        if len(large) < 2 or not self.measures[key].has_ratios:
            return None
        lowest, *_, highest = sorted(large, key=lambda name: large[name].value)
        tail = TAIL / math.comb(len(large), 2)
        pairs = [interval_of_ratio(above, below, tail) for above, below in permutations(large.values(), 2)]
        known = [each for each in pairs if each]
        interval = (min(low for low, _ in known), min(1, *(high for _, high in known))) if known else None
        value = large[lowest].value / large[highest].value if large[highest].value else None
        return Ratio(lowest, highest, value, interval if len(known) == len(pairs) else None)

    def _as_data(self, key: str, name: str) -> dict[str, Any] | None:
        if (found := self.estimates[key].get(name)) is None:
            return None
        lower, upper = found.interval() or (None, None)
        ratio = _ratio_as_data(self._ratio(key, name, self.reference))
        return {"rows": found.rows, "value": found.value, "lower": lower, "upper": upper} | ratio


def _reference_among(sizes: dict[str, int], reference: Any) -> str:
    names = list(sizes)
    if reference is None:
        return max(names, key=sizes.__getitem__)
    if np.ndim(reference) or (place := int(positions_among(np.array(names, object), [reference])[0])) < 0:
        raise PiperError(f"The reference must be one of the groups {quoted(names)}; got {reference!r}")
    return names[place]


def _as_frame(rows: dict[Any, dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame.from_dict(rows, "index")
    return table.astype({name: float for name in table.columns if name not in ("rows", "lowest", "highest")})


def _ratio_as_data(ratio: Ratio | None) -> dict[str, float | None]:
    value, interval = (ratio.value, ratio.interval) if ratio else (None, None)
    lower, upper = interval or (None, None)
    return {"ratio": value, "ratio_lower": lower, "ratio_upper": None if upper == math.inf else upper}


def _estimate_in_words(found: Estimate | None, key: str) -> str:
    if found is None:
        return ""
    shown = "{:.1%}".format if found.measure.is_share else "{:.2f}".format if key == "calibration" else figure
    ends = [shown(end).removesuffix("%") for end in found.interval() or ()]
    return f"{shown(found.value)} ({' to '.join(ends)})" if ends else shown(found.value)


def _ratio_in_words(ratio: Ratio | None) -> str:
    if ratio is None or ratio.value is None:
        return ""
    if ratio.interval is None:
        return f"{ratio.value:.2f}"
    low, high = ratio.interval
    ends = f"{low:.2f} or more" if high == math.inf else f"{low:.2f} to {high:.2f}"
    return f"{'* ' if ratio.is_clear else ''}{ratio.value:.2f} ({ends})"
