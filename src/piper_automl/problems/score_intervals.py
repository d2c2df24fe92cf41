"""The 95% interval of a score: how far it might move on other rows of the same kind.

The variance comes from scoring many random subsets of the rows. Rows of one group or of one period tend to be right or
wrong together, so subsets of whole groups and of whole periods are scored too, and the largest variance counts.

Near a perfect score, the distance from it is a sum of a few mistakes, and far from normal. So the interval is that of
Fay and Feuer (1997) for such sums. It follows a gamma distribution, and allows for one more mistake than was seen.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import gammaincinv, ndtri, stdtrit

from piper_automl.problems.decision import Decision
from piper_automl.problems.scorer import Assessment, Scorer
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.quiet import unchecked_and_quiet

# With fewer rows or subsets than these, a variance is too rough to give an interval.
FEWEST_ROWS = 20
_FEWEST_SUBSETS = 20
# Scoring one subset cannot be interrupted, so none is begun with less time than this.
_SECONDS_TO_SPARE = 0.05
# Each has a number of subsets, and about the most rows in one. A fit with a deadline takes the quick one.
_THOROUGH = (200, 10_000)
_QUICK = (50, 2000)
# A subset of a few large groups may be this many times as large, before its rows are thinned out.
_ALLOWANCE_FOR_LARGE_UNITS = 5
# Errors persist from one time to the next. Fewer and longer periods hold more of that, and give a rougher variance.
_PERIODS = 6
# With fewer units than this in a subset, its score is biased, as R² is within a single period.
_FEWEST_UNITS_IN_A_SUBSET = 20
# A 95% interval leaves 2.5% on each side.
UPPER_TAIL = 0.975


@dataclass(frozen=True)
class Dependence:
    """What ties some of a scorer's rows together. Each array has an entry for each of its rows."""

    groups: np.ndarray | None = None
    times: np.ndarray | None = None

    def units(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """For each kind of unit that these rows have several of, number each row's unit from 0."""
        units = {"rows": np.arange(len(rows))}
        if self.groups is not None:
            units["groups"] = pd.factorize(self.groups[rows])[0]
        if self.times is not None:
            _, ranks, sizes = np.unique(self.times[rows], return_inverse=True, return_counts=True)
            periods = (np.cumsum(sizes) - sizes / 2) * _PERIODS // len(rows)
            units["periods"] = pd.factorize(periods[ranks])[0] if len(sizes) > _PERIODS else ranks
        return {kind: each for kind, each in units.items() if each.max() > 0}


INDEPENDENT = Dependence()


@dataclass(frozen=True)
class Variance:
    value: float
    degrees_of_freedom: float

    @property
    def widened(self) -> float:
        """The value, widened by as much as Student's t is wider than the normal, since it is only an estimate."""
        return float(self.value * (stdtrit(self.degrees_of_freedom, UPPER_TAIL) / ndtri(UPPER_TAIL)) ** 2)


def with_intervals(
    assessment: Assessment,
    scorer: Scorer,
    predictions: np.ndarray,
    rows: np.ndarray,
    decision: Decision,
    dependence: Dependence = INDEPENDENT,
    deadline: Deadline | None = None,
) -> Assessment:
    """Add an interval to each score. `predictions` are for those `rows` of the scorer's.

    With a fit's deadline it does less, and leaves out a function of the user's own, which may take any time.
    """
    if len(rows) < FEWEST_ROWS or (deadline and deadline.remaining < _SECONDS_TO_SPARE):
        return assessment
    scorer = scorer.without_function() if deadline else scorer
    units = dependence.units(rows)
    # In units of each score, so that the squares of very large or small errors stay within a float's range.
    scales = {name: abs(score) or 1 for name, score in assessment.scores.items()}

    def scores_of(places: np.ndarray) -> dict[str, float]:
        has_weight = scorer.weights is None or scorer.weights[rows[places]].any()
        return scorer.usual_scores(predictions[places], rows[places], decision) if has_weight else {}

    with unchecked_and_quiet():
        with_mistakes = [
            scorer.usual_scores(*each, decision) for each in scorer.with_one_more_mistake(predictions, rows)
        ]
        variances = [
            jackknife_variances(scores_of, each, assessment.scores, scales, deadline) for each in units.values()
        ]
    group_size = len(rows) / (units.get("groups", units["rows"]).max() + 1)
    intervals = {}
    for name, score in assessment.scores.items():
        if not all(name in each for each in variances):
            continue
        scale = scales[name]
        (worst, best) = scorer.range_of(name, decision)
        variance = max((each[name] for each in variances), key=lambda each: each.widened)
        mistake = max(0, *((score - each.get(name, score)) / scale for each in with_mistakes))
        below, above = _reach((best - score) / scale, variance, mistake, group_size)
        if below or above:
            intervals[name] = (max(score - scale * below, worst) + 0, min(score + scale * above, best) + 0)  # Not -0.
    return replace(assessment, intervals=intervals, resampled=tuple(units)[1:] or ("rows",))


def _reach(shortfall: float, variance: Variance, mistake: float, group_size: float) -> tuple[float, float]:
    """Return how far an interval reaches below and above a score that is `shortfall` below a perfect one."""
    if np.isinf(shortfall):
        reach = float(ndtri(UPPER_TAIL) * (variance.widened + mistake**2) ** 0.5)
        return reach, reach
    if shortfall <= 0:  # No mistake shows whether the rows of a group fail together, so they are taken to.
        return _gamma_quantile(mistake * group_size, (mistake * group_size) ** 2, UPPER_TAIL), 0
    # Mistakes that come in clusters show in the variance.
    mistake = max(mistake, variance.value / shortfall)
    largest = _gamma_quantile(shortfall + mistake, variance.widened + mistake**2, UPPER_TAIL)
    smallest = _gamma_quantile(shortfall, variance.widened, 1 - UPPER_TAIL)
    return max(largest - shortfall, 0), max(shortfall - smallest, 0)


def _gamma_quantile(mean: float, variance: float, level: float) -> float:
    return float(gammaincinv(mean**2 / variance, level) * variance / mean) if variance else mean


def jackknife_variances(
    scores_of: Callable[[np.ndarray], dict[str, float]],
    units: np.ndarray,
    scores: dict[str, float],
    scales: dict[str, float],
    deadline: Deadline | None = None,
) -> dict[str, Variance]:
    """Estimate the variance of each score from subsets of whole units. This is the delete-d jackknife.

    `scores_of` scores the rows at some places of `units`, and `scores` are those of all rows.
    """
    subsets, most_rows = _QUICK if deadline else _THOROUGH
    order = np.argsort(units, kind="stable")
    sizes = np.bincount(units)
    starts = np.cumsum(sizes) - sizes
    count = len(sizes)
    taken = min(count // 2, max(count * most_rows // len(units), _FEWEST_UNITS_IN_A_SUBSET))
    random = np.random.default_rng(0)
    squares = defaultdict(list)
    for _ in range(subsets):
        if deadline and deadline.remaining < _SECONDS_TO_SPARE:
            break
        drawn = random.choice(count, taken, replace=False)
        ends = np.cumsum(sizes[drawn])
        places = order[np.repeat(starts[drawn] + sizes[drawn] - ends, sizes[drawn]) + np.arange(ends[-1])]
        if len(places) > (limit := _ALLOWANCE_FOR_LARGE_UNITS * most_rows):
            places = random.choice(places, limit, replace=False)
        found = scores_of(places)
        for name in found.keys() & scores.keys():
            squares[name].append(((found[name] - scores[name]) / scales[name]) ** 2)
    return {
        name: Variance(float(np.mean(each)) * taken / (count - taken), min(count - 1, len(each)))
        for name, each in squares.items()
        if len(each) >= _FEWEST_SUBSETS
    }
