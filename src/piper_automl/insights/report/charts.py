"""The places of the marks in the report's charts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from piper_automl.errors import figure
from piper_automl.insights.report.trends import CHARACTERS_UNDER_A_CHART, Trend
from piper_automl.model.history import History
from piper_automl.problems.classification_scores import ClassAssessment
from piper_automl.problems.decision import Decision
from piper_automl.problems.ranking import Ranking
from piper_automl.problems.regression_scores import NumberAssessment
from piper_automl.tables.features import Kind

# The size of a chart and its margins are in pixels.
WIDTH, HEIGHT = 440, 280
_LEFT, _RIGHT, _TOP, _BOTTOM = 62, 14, 12, 42
_TICKS = 5
# The worst trials would squeeze the good ones into a line.
_SHARE_BELOW_THE_CHART = 0.1
_MOST_CLASSES_SHOWN = 12


@dataclass(frozen=True)
class Axis:
    """Maps values from `low` to `high` onto pixels from `start` to `stop`. `marks` take the place of round numbers."""

    title: str
    low: float
    high: float
    start: float
    stop: float
    marks: Sequence[tuple[float, str]] = ()

    def at(self, value: float) -> float:
        share = (min(max(value, self.low), self.high) - self.low) / (self.high - self.low)
        return round(self.start + share * (self.stop - self.start), 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        if self.marks:
            return [(self.at(value), text) for value, text in self.marks]
        least = (self.high - self.low) / _TICKS
        step = next(each for each in np.array([1, 2, 5, 10]) * 10.0 ** math.floor(math.log10(least)) if each >= least)
        values = np.arange(math.ceil(self.low / step), math.floor(self.high / step + 1e-9) + 1) * step
        return [(self.at(value), f"{value:.6g}") for value in values]


@dataclass(frozen=True)
class Chart:
    """A dot has its values, its radius and its tooltip. `guide` is a dashed line to compare with.

    `strokes` are upright, each with its place, its two ends and its width in pixels. `other_line` has another colour.
    """

    x: Axis
    y: Axis
    line: list[tuple[float, float]]
    dots: list[tuple[float, float, float, str]]
    guide: list[tuple[float, float]]
    strokes: Sequence[tuple[float, float, float, float]] = ()
    other_line: Sequence[tuple[float, float]] = ()
    # Each is a line in that other colour with a band around it. A point has its place, its value and the band's ends.
    forecasts: Sequence[list[tuple[float, ...]]] = ()


def score_over_time(history: History) -> Chart:
    scored = [(trial, trial.score) for trial in history.trials if trial.score is not None]
    scores = [score for _, score in scored]
    end = max(history.seconds, 1e-3)
    low = float(np.quantile(scores, _SHARE_BELOW_THE_CHART, method="lower"))
    high = max(scores)
    margin = max((high - low) / 15, abs(high) / 1000) or 0.01
    line: list[tuple[float, float]] = []
    for _, last, best in history.best_so_far():
        if line:
            line.append((last.elapsed, line[-1][1]))
        line.append((last.elapsed, best.score or 0))
    dots = [
        (trial.elapsed, score, 2.5, f"Trial {trial.number}: {figure(score)}, {trial.pipeline.outline}")
        for trial, score in scored
        if score >= low
    ]
    axes = axes_for(("Seconds", 0, end), ("Score in validation", low - margin, high + margin))
    return Chart(*axes, [*line, (end, line[-1][1])], dots, [])


def calibration(assessment: ClassAssessment) -> Chart:
    bins = assessment.calibration
    dots = [(x, y, 2.5 + 7 * math.sqrt(rows / assessment.rows), f"{rows} rows") for x, y, rows in bins]
    axes = axes_for(("Predicted probability", 0, 1), ("Observed frequency", 0, 1))
    return Chart(*axes, [(x, y) for x, y, _ in bins], dots, [(0, 0), (1, 1)])


def precision_and_recall(ranking: Ranking, decision: Decision) -> Chart:
    points = _at_each_threshold(ranking, decision)
    now = ranking.under(decision)["threshold"]
    precision, recall = (
        [(each["threshold"], each[name]) for each in points if name in each] for name in ("precision", "recall")
    )
    return Chart(
        *axes_for(("Threshold", 0, 1), ("Share", 0, 1)), precision, [], [(now, 0), (now, 1)], other_line=recall
    )


def cost(ranking: Ranking, decision: Decision) -> Chart:
    line = [(each["threshold"], each["cost"]) for each in _at_each_threshold(ranking, decision)]
    now = ranking.under(decision)
    costs = [cost for _, cost in line]
    low, high = min(0, 1.05 * min(costs)), max(0, 1.05 * max(costs))
    dot = now["threshold"], now["cost"], 4, f"{figure(now['cost'])} at {now['threshold']:.3g}"
    axes = axes_for(("Threshold", 0, 1), ("Cost per row", low, high if high > low else 1))
    return Chart(*axes, line, [dot], [(dot[0], low), (dot[0], high)])


def trends(found: Sequence[Trend], title: str) -> list[Chart]:
    """The charts share a scale, so that their slopes can be compared."""
    if not found:
        return []
    means = np.concatenate([trend.means for trend in found])
    margin = np.ptp(means) / 15 or abs(means[0]) / 10 or 1
    return [_trend(trend, (title, means.min() - margin, means.max() + margin)) for trend in found]


def _trend(trend: Trend, y: tuple[str, float, float]) -> Chart:
    column = trend.column
    values = trend.values
    if column.kind == Kind.CATEGORY:
        order = np.argsort(-trend.means, kind="stable")
        names = [column.levels[at] for at in order]
        means = trend.means[order]
        ends = -0.5, len(values) - 0.5
        room = CHARACTERS_UNDER_A_CHART // len(values)
        marks = [(at, name if len(name) <= room else f"{name[: room - 1]}…") for at, name in enumerate(names)]
    else:
        names = [f"{value:.6g}" for value in values]
        means = trend.means
        ends = values[0], values[-1]
        marks = []
    if column.kind == Kind.DATE:
        names = list(map(_day, values))
        marks = [(value, _day(value)) for value in np.linspace(*ends, 7)[1::2]]
    dots = [(x, mean, 4.0, f"{name}: {figure(mean)}") for x, mean, name in zip(values, means, names, strict=True)]
    x_axis, y_axis = axes_for(("", *ends), y)
    line = [] if column.kind == Kind.CATEGORY else [dot[:2] for dot in dots]
    return Chart(replace(x_axis, marks=marks), y_axis, line, dots, [])


def _day(seconds: float) -> str:
    return str(np.datetime64(int(seconds), "s").astype("datetime64[D]"))


def _at_each_threshold(ranking: Ranking, decision: Decision) -> list[dict[str, float]]:
    return [ranking.at(place, decision) for place, _, _ in ranking.cuts[1:]]


def predicted_against_actual(assessment: NumberAssessment) -> Chart:
    bins = assessment.by_prediction
    low, high = min(min(each[:4]) for each in bins), max(max(each[:4]) for each in bins)
    margin = (high - low) / 30 or abs(high) / 10 or 1
    dots = [(x, y, 3.5, f"{rows} rows: predicted {figure(x)}, actual {figure(y)}") for x, y, _, _, rows in bins]
    axes = axes_for(("Predicted", low - margin, high + margin), ("Actual", low - margin, high + margin))
    return Chart(
        *axes, [], dots, [(low, low), (high, high)], [(x, lowest, highest, 2) for x, _, lowest, highest, _ in bins]
    )


def residuals(assessment: NumberAssessment) -> Chart:
    bars = assessment.residuals
    top = 1.05 * max(rows for _, _, rows in bars)
    width = (WIDTH - _LEFT - _RIGHT) / len(bars) - 2
    axes = axes_for(("Actual minus predicted", bars[0][0], bars[-1][1]), ("Rows", 0, top))
    return Chart(
        *axes, [], [], [(0, 0), (0, top)], [((start + stop) / 2, 0, rows, width) for start, stop, rows in bars]
    )


def confusion(assessment: ClassAssessment, class_names: list[str]) -> tuple[list[str], list[list[int]]]:
    """Return the names and the matrix. Beyond a dozen classes, the rarest are pooled."""
    true, predicted, rows = np.array(assessment.confusion).T
    if assessment.new_classes:
        true = np.minimum(true, len(class_names))
        class_names = [*class_names, "new classes"]
    commonest = np.argsort(-np.bincount(true, rows, len(class_names)), kind="stable")
    shown = np.sort(commonest[: _MOST_CLASSES_SHOWN - (len(class_names) > _MOST_CLASSES_SHOWN)])
    names = [class_names[each] for each in shown]
    if len(shown) < len(class_names):
        names.append(f"{len(class_names) - len(shown)} others")
    place = np.full(len(class_names), len(shown))
    place[shown] = np.arange(len(shown))
    matrix = np.zeros((len(names), len(names)), int)
    np.add.at(matrix, (place[true], place[predicted]), rows)
    return names, matrix.tolist()


def axes_for(x: tuple[str, float, float], y: tuple[str, float, float]) -> tuple[Axis, Axis]:
    return Axis(*x, _LEFT, WIDTH - _RIGHT), Axis(*y, HEIGHT - _BOTTOM, _TOP)
