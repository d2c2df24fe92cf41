"""Conformal quantiles and intervals of predicted numbers, from the errors on validation rows.

A row's quantile is its prediction plus a quantile of the errors that were made at about that prediction. The error is
multiplied by a few factors that say where the errors were larger: by the size of the prediction, and by the columns
that tell most. An interval is two quantiles.

The same formulas serve arrays and the tensors of an ONNX graph.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from piper_automl.errors import PiperError
from piper_automl.problems.error_quantiles import ErrorQuantiles
from piper_automl.problems.problem import Problem
from piper_automl.problems.regression import Regression
from piper_automl.tables.columns import Column
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Kind
from piper_automl.tables.rounding import rounded_within
from piper_automl.utils.onnx_graph.tensor import look_up

# The intervals are learned at the end of a fit, where time is short, so from at most this many rows and columns.
MOST_ROWS = 5000
_MOST_COLUMNS = 60
# Each further term fits the validation rows a little by chance, and their factors multiply.
_MOST_TERMS = 6
# A bin needs enough rows for its mean error to be steady.
_MOST_BINS = 12
_ROWS_IN_A_BIN = 60
# Each bin begins with this many rows of the usual error, so that a small bin gets a factor near 1.
_PRIOR_ROWS = 10
# A term has to gain this in chi-squared, and this for each bin, since the best of many gains something by chance.
_LEAST_GAIN = 8
_GAIN_FOR_A_BIN = 3
# A bin that had no errors must not get intervals of no width.
_LEAST_FACTOR = 0.1
# While none of these quantiles of the errors has grown by more than the factor, the errors still lie where they did.
_COMPARED = (0.25, 0.5, 0.75, 0.9)
_MOST_WIDENING = 1.2
# The lowest or the highest target is taken for a limit if this share of the rows have it, and at least so many.
_SHARE_AT_A_LIMIT = 0.01
_FEWEST_ROWS_AT_A_LIMIT = 20
# Many predictions may lie on the edge of a bin. Within this share of the target's scale, rounding does not part them.
_TOLERANCE = 1e-9

# The codes of each column, by its name. Only a vector's have two axes.
CodesByColumn = Mapping[str, Any]


@dataclass(frozen=True)
class WidthTerm:
    """A factor for each bin of a column, or of the prediction if `column` is None.

    `levels` are a column's categories. The last factor is for missing values and for other categories.
    """

    column: str | None
    edges: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()
    factors: tuple[float, ...] = ()

    @property
    def size(self) -> int:
        return len(self.levels) + 1 if self.levels else len(self.edges) + 2

    def bins(self, problem: Regression, encoder: Encoder, codes: CodesByColumn, answers: Any) -> Any:
        """Return each row's bin. Columns and categories go by name, since a refit may number them anew."""
        if self.column is None:
            return self._bins_of_numbers(answers - _TOLERANCE * problem.scale)
        column = next((each for each in encoder.columns if each.name == self.column), None)
        if column is None or (column.kind == Kind.CATEGORY) != bool(self.levels):
            return self._bins_of_numbers(answers * np.nan)
        values = codes[column.name]
        if not self.levels:  # A placeholder such as -9999 is like a missing value.
            return self._bins_of_numbers(column.range.without_placeholders(values) if column.range else values)
        own = {level: at for at, level in enumerate(self.levels)}
        by_code = [*(own.get(level, len(own)) for level in column.levels), len(own)]
        return look_up(np.array(by_code), np.where(values >= 0, values, -1).astype(np.int64))

    def _bins_of_numbers(self, values: Any) -> Any:
        edges_below = (values[:, None] > np.array([*self.edges, np.inf])).astype(np.int64).sum(axis=1)
        return np.where(np.isnan(values), self.size - 1, edges_below)


@dataclass(frozen=True)
class Intervals:
    """The `errors` are in the user's unit, and each was divided by its row's factors.

    `lowest` and `highest` are the target's limits, such as the ends of a scale of ratings, where it has any.
    """

    terms: tuple[WidthTerm, ...]
    errors: ErrorQuantiles
    lowest: float | None = None
    highest: float | None = None

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Intervals":
        terms = (
            WidthTerm(each["column"], tuple(each["edges"]), tuple(each["levels"]), tuple(each["factors"]))
            for each in data["terms"]
        )
        return cls(tuple(terms), ErrorQuantiles.from_data(data["errors"]), data.get("lowest"), data.get("highest"))

    def suits(self, problem: Problem) -> bool:
        is_whole = self.errors.is_whole and all(len(term.factors) == term.size for term in self.terms)
        return isinstance(problem, Regression) and is_whole

    def rounded(self) -> "Intervals":
        """An earlier release kept the errors exactly."""
        return replace(self, errors=self.errors.scaled(1))

    def quantiles(
        self, problem: Any, encoder: Encoder, codes: CodesByColumn, predictions: Any, levels: np.ndarray
    ) -> Any:
        """Return a column for each of the levels, which `errors` has checked."""
        answers = problem.answers(predictions)
        factors: Any = 1
        for term in self.terms:
            factors = factors * look_up(np.array(term.factors), term.bins(problem, encoder, codes, answers))[:, None]
        quantiles = self.errors.around(answers, levels, factors, must_rise=bool(encoder.monotone))
        quantiles = _widened_for_far_values(quantiles, levels, problem, encoder, codes)
        if problem.exposure:  # Nothing happens without any exposure.
            quantiles = np.where((answers == 0)[:, None], 0, quantiles)
        if problem.least is not None:  # A deviance keeps the prediction above 0, and yet the target may be 0.
            quantiles = np.maximum(quantiles, 0)
        if self.lowest is not None:
            quantiles = np.maximum(quantiles, self.lowest)
        return quantiles if self.highest is None else np.minimum(quantiles, self.highest)


def codes_by_column(encoder: Encoder, codes: np.ndarray) -> CodesByColumn:
    places = zip(encoder.columns, encoder.code_edges, encoder.code_edges[1:], strict=False)
    return {each.name: codes[:, start:stop] if each.medians else codes[:, start] for each, start, stop in places}


def required(intervals: Intervals | None, problem: Problem) -> Intervals:
    if not isinstance(problem, Regression):
        raise PiperError(
            "Intervals and quantiles are for a number, and this model predicts a class. --proba says how sure it is"
        )
    if intervals is None:
        raise PiperError(
            "This model has no record of its errors, which intervals and quantiles need: they were never measured, or "
            "were measured before it was compacted or refitted. To measure them, give compact labelled rows that are "
            "new to the model, or refit it. Fit it again if it is a fallback"
        )
    return intervals


def learn_intervals(
    problem: Problem,
    encoder: Encoder,
    summary: np.ndarray | None,
    codes: np.ndarray,
    predictions: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray | None,
) -> Intervals | None:
    """Learn them from rows that the models had not seen. Without the columns' summary, no column is tried."""
    if not isinstance(problem, Regression) or not len(truth):
        return None
    answers = problem.answers(predictions)
    errors = truth - answers
    # A factor could move a quantile against a monotonic constraint.
    candidates = [] if encoder.monotone else _candidates(encoder, summary, answers)
    by_column = codes_by_column(encoder, codes)
    bins = {each: each.bins(problem, encoder, by_column, answers) for each in candidates}
    terms, factors = _chosen(bins, np.abs(errors))
    if problem.least is not None:
        # Many targets may be exactly 0. Taken to lie well below it, they give quantiles that are clipped to exactly 0.
        errors = np.where(truth == 0, 2 * errors, errors)
    # A trend in time or a longer exposure may take the target beyond a value that it has often had.
    limits = [] if encoder.follows_time or problem.exposure else _limits(truth)
    return Intervals(tuple(terms), ErrorQuantiles.learn(answers, errors / factors, weights), *limits)


def intervals_after(
    intervals: Intervals | None, problem: Problem, before: np.ndarray, after: np.ndarray, weights: np.ndarray | None
) -> Intervals | None:
    """Adapt them to a changed model, given its loss inputs and the original's on the same held-out rows.

    The rows' columns are not known. So if the errors have changed much, every row gets an interval of the same width.
    """
    # With an exposure, the errors do not follow from the loss inputs.
    if intervals is None or not isinstance(problem, Regression) or problem.exposure:
        return None
    weights = np.ones(len(after)) if weights is None else weights
    old, new = (np.quantile(abs(each), _COMPARED, weights=weights, method="inverted_cdf") for each in (before, after))
    if (new <= _MOST_WIDENING * old).all():
        return replace(intervals, errors=intervals.errors.scaled(np.max(new[old > 0] / old[old > 0], initial=1)))
    if problem.is_logged:
        return None
    errors = ErrorQuantiles.learn(np.zeros(len(after)), -after * problem.scale, weights)
    return replace(intervals, terms=(), errors=errors)


def _widened_for_far_values(
    quantiles: Any, levels: np.ndarray, problem: Regression, encoder: Encoder, codes: CodesByColumn
) -> Any:
    """No validation row had a far value, so such a row may have any target that was seen.

    Constrained columns do not count, since a far value there must not move a quantile against the constraint.
    """
    by_column = [each.bounds.is_far(codes[each.name]) for each in encoder.columns if each.bounds and not each.direction]
    if not problem.range or not by_column:
        return quantiles
    is_far = reduce(or_, (each if each.ndim == 1 else each.astype(float).sum(axis=1) > 0 for each in by_column))
    widened = np.maximum(quantiles, np.where(levels > 0.5, problem.range.high, -np.inf))
    widened = np.minimum(widened, np.where(levels < 0.5, problem.range.low, np.inf))
    return np.where(is_far[:, None], widened, quantiles)


def _limits(truth: np.ndarray) -> list[float | None]:
    """Return the lowest and the highest target, each only if many rows have it."""
    fewest = max(_FEWEST_ROWS_AT_A_LIMIT, _SHARE_AT_A_LIMIT * len(truth))
    return [float(end) if (truth == end).sum() >= fewest else None for end in (truth.min(), truth.max())]


def _candidates(encoder: Encoder, summary: np.ndarray | None, answers: np.ndarray) -> list[WidthTerm]:
    bins = int(np.clip(len(answers) // _ROWS_IN_A_BIN, 2, _MOST_BINS))
    candidates = [WidthTerm(None, _edges(answers, bins))]
    if summary is not None:
        usable = [
            place for place, each in enumerate(encoder.columns) if each.kind in (Kind.NUMBER, Kind.DATE, Kind.CATEGORY)
        ]
        places = usable[:: 1 + len(usable) // _MOST_COLUMNS]
        candidates += [_term_of(encoder.columns[at], summary[:, encoder.code_edges[at]], bins) for at in places]
    return candidates


def _term_of(column: Column, spread: np.ndarray, bins: int) -> WidthTerm:
    """Edges come from the summary, so that none is one row's cell."""
    if column.kind == Kind.CATEGORY:
        return WidthTerm(column.name, levels=column.levels)
    return WidthTerm(column.name, _edges(spread[~np.isnan(spread)], bins))


def _edges(values: np.ndarray, bins: int) -> tuple[float, ...]:
    """The bins are narrower at the ends, where errors change the most."""
    shares = (1 - np.cos(np.pi * np.arange(1, bins) / bins)) / 2
    if not len(values):
        return ()
    edges = np.quantile(values, shares)
    is_shared = (values[:, None] == edges).sum(axis=0) > 1
    spread = np.minimum(np.ptp(values), abs(edges))
    return tuple(np.unique(np.where(is_shared, edges, rounded_within(edges, spread))).tolist())


def _chosen(candidates: dict[WidthTerm, np.ndarray], errors: np.ndarray) -> tuple[list[WidthTerm], np.ndarray]:
    """Choose the terms that tell most, one after another, and give each row the product of their factors.

    A row's own error is left out of its factors, or it would look more usual than a new row's will. Roots keep a few
    huge errors from deciding.
    """
    terms = list[WidthTerm]()
    of_rows = np.ones(len(errors))
    roots = np.sqrt(errors)
    while candidates and len(terms) < _MOST_TERMS and np.ptp(roots):
        roots = roots / roots.mean()
        gains = {term: _gain(bins, roots) for term, bins in candidates.items()}
        best = max(gains, key=gains.__getitem__)
        if gains[best] < _LEAST_GAIN:
            break
        bins = candidates.pop(best)
        sums, counts = (np.bincount(bins, each, best.size) + _PRIOR_ROWS for each in (roots, None))
        terms.append(replace(best, factors=tuple(((sums / counts).clip(_LEAST_FACTOR) ** 2).tolist())))
        without_own = ((sums[bins] - roots) / (counts[bins] - 1)).clip(_LEAST_FACTOR)
        roots = roots / without_own
        of_rows = of_rows * without_own**2
    return terms, of_rows


def _gain(bins: np.ndarray, roots: np.ndarray) -> float:
    sums = np.bincount(bins, roots - 1)
    counts = np.bincount(bins)
    return float((sums**2 / (counts + _PRIOR_ROWS)).sum() / roots.var() - _GAIN_FOR_A_BIN * np.count_nonzero(counts))
