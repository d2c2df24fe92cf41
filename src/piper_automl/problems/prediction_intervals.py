"""Conformal quantiles and intervals of predicted numbers, from the errors on validation rows.

A row's quantile is its prediction plus a quantile of the errors that were made at about that prediction. The error is
multiplied by a few factors that say where the errors were larger: by the size of the prediction, and by the columns
that tell most. An interval is two quantiles.
"""

from dataclasses import dataclass, replace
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

    def bins(self, encoder: Encoder, codes: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Return each row's bin. Columns and categories go by name, since a refit may number them anew."""
        if self.column is None:
            return np.searchsorted(self.edges, answers)
        place = next((place for place, each in enumerate(encoder.columns) if each.name == self.column), None)
        if place is None or (encoder.columns[place].kind == Kind.CATEGORY) != bool(self.levels):
            return np.full(len(codes), self.size - 1)
        values = codes[:, encoder.code_edges[place]]
        if not self.levels:
            if value_range := encoder.columns[place].range:  # A placeholder such as -9999 is like a missing value.
                values = value_range.without_placeholders(values)
            return np.where(np.isnan(values), self.size - 1, np.searchsorted(self.edges, values))
        own = {level: at for at, level in enumerate(self.levels)}
        by_code = [*(own.get(level, len(own)) for level in encoder.columns[place].levels), len(own)]
        return np.array(by_code)[np.nan_to_num(values, nan=-1).astype(int)]


@dataclass(frozen=True)
class Intervals:
    """The `errors` are in the user's unit, and each was divided by its row's factors."""

    terms: tuple[WidthTerm, ...]
    errors: ErrorQuantiles

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Intervals":
        terms = (
            WidthTerm(each["column"], tuple(each["edges"]), tuple(each["levels"]), tuple(each["factors"]))
            for each in data["terms"]
        )
        return cls(tuple(terms), ErrorQuantiles.from_data(data["errors"]))

    def suits(self, problem: Problem) -> bool:
        is_whole = self.errors.is_whole and all(len(term.factors) == term.size for term in self.terms)
        return isinstance(problem, Regression) and is_whole

    def rounded(self) -> "Intervals":
        """An earlier release kept the errors exactly."""
        return replace(self, errors=self.errors.scaled(1))

    def quantiles(
        self, problem: Any, encoder: Encoder, codes: np.ndarray, predictions: np.ndarray, levels: np.ndarray
    ) -> np.ndarray:
        """Return a column for each of the levels, which `errors` has checked."""
        answers = problem.answers(predictions)
        factors = np.ones(len(codes))
        for term in self.terms:
            factors *= np.array(term.factors)[term.bins(encoder, codes, answers)]
        quantiles = self.errors.around(answers, levels, factors, must_rise=bool(encoder.monotone))
        # No validation row had a far value, so such a row may have any target that was seen. A far value in a
        # constrained column must not move a quantile against the constraint.
        if problem.range:
            is_constrained = np.repeat([bool(each.direction) for each in encoder.columns], np.diff(encoder.code_edges))
            is_far = encoder.has_far_values(np.where(is_constrained, np.nan, codes) if is_constrained.any() else codes)
            quantiles[is_far] = quantiles[is_far].clip(
                np.where(levels > 0.5, problem.range.high, -np.inf), np.where(levels < 0.5, problem.range.low, np.inf)
            )
        if problem.exposure:  # Nothing happens without any exposure.
            quantiles[answers == 0] = 0
        # A deviance keeps the prediction above 0, and yet the target may be 0.
        return quantiles if problem.least is None else quantiles.clip(0)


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
    terms, factors = _chosen({each: each.bins(encoder, codes, answers) for each in candidates}, np.abs(errors))
    if problem.least is not None:
        # Many targets may be exactly 0. Taken to lie well below it, they give quantiles that are clipped to exactly 0.
        errors = np.where(truth == 0, 2 * errors, errors)
    return Intervals(tuple(terms), ErrorQuantiles.learn(answers, errors / factors, weights))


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
    return Intervals((), ErrorQuantiles.learn(np.zeros(len(after)), -after * problem.scale, weights))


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
