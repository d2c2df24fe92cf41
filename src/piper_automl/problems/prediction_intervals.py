"""Conformal intervals around predicted numbers, from the errors on validation rows.

A row's interval is its prediction, give or take a width. That is a quantile of the errors, times a few factors that say
where the errors were larger: by the size of the prediction, and by the columns that tell most.
"""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from piper_automl.errors import PiperError
from piper_automl.problems.problem import Problem
from piper_automl.problems.regression import Regression
from piper_automl.tables.columns import Column
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Kind
from piper_automl.tables.rounding import rounded_up, rounded_within

MOST_ROWS = 5000
_MOST_COLUMNS, _MOST_TERMS, _MOST_ERRORS = 60, 6, 999
_MOST_BINS, _ROWS_IN_A_BIN = 12, 60
# Each bin begins with so many rows of the usual error. A term has to gain this in chi-squared, and this for each bin.
_PRIOR_ROWS, _LEAST_GAIN, _GAIN_FOR_A_BIN = 10, 8, 3
_LEAST_FACTOR = 0.1
# While none of these quantiles of the errors has grown by more, the errors still lie where they did.
_COMPARED, _MOST_WIDENING = (0.25, 0.5, 0.75, 0.9), 1.2


@dataclass(frozen=True)
class Term:
    """A factor for each bin of a column, or with None of the prediction. The last is for gaps and other levels."""

    column: str | None
    edges: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()
    factors: tuple[float, ...] = ()

    @property
    def size(self) -> int:
        return len(self.levels) + 1 if self.levels else len(self.edges) + 2

    def bins(self, encoder: Encoder, codes: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Columns and levels go by name, since a refit may number them in another way."""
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
    """`errors` are in the user's unit, each over its row's factors, and sorted. Of many it has some evenly spaced."""

    terms: tuple[Term, ...]
    errors: tuple[float, ...]

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Intervals":
        terms = (
            Term(each["column"], tuple(each["edges"]), tuple(each["levels"]), tuple(each["factors"]))
            for each in data["terms"]
        )
        return cls(tuple(terms), tuple(data["errors"]))

    def suits(self, problem: Problem) -> bool:
        is_whole = bool(self.errors) and all(len(term.factors) == term.size for term in self.terms)
        return isinstance(problem, Regression) and is_whole

    def reach(self, coverage: Any) -> float:
        """Half the width where all factors are 1. A new error is as likely to fall into any gap between the known."""
        if isinstance(coverage, bool) or not isinstance(coverage, Real) or not 0 < float(coverage) < 1:
            raise PiperError(f"The coverage of an interval must be between 0 and 1, such as 0.9; got {coverage!r}")
        gaps = len(self.errors) + 1
        if (rank := max(math.ceil(float(coverage) * gaps - 1e-9), 1)) == gaps:
            most = math.floor(1000 * (gaps - 1) / gaps) / 1000
            raise PiperError(f"The errors that this model knows allow a coverage of at most {most}; got {coverage!r}")
        return self.errors[rank - 1]

    def around(
        self, problem: Any, encoder: Encoder, codes: np.ndarray, predictions: np.ndarray, coverage: float
    ) -> np.ndarray:
        answers, reach = problem.answers(predictions), np.full(len(codes), self.reach(coverage))
        for term in self.terms:
            reach *= np.array(term.factors)[term.bins(encoder, codes, answers)]
        least = -np.inf if problem.least is None else problem.least
        lower, upper = answers - reach, answers + reach
        if problem.range:  # No validation row had a far value, so such a row may have any target that was seen.
            is_far = encoder.has_far_values(codes)
            lower[is_far] = lower[is_far].clip(max=problem.range.low)
            upper[is_far] = upper[is_far].clip(min=problem.range.high)
        return np.column_stack([np.maximum(lower, least), upper])


def required(intervals: Intervals | None, problem: Problem) -> Intervals:
    if not isinstance(problem, Regression):
        raise PiperError("Intervals are for a number, and this model predicts a class. --proba says how sure it is")
    if intervals is None:
        raise PiperError(
            "This model has no record of its errors, which intervals need: they were never measured, or were measured "
            "before it was compacted or refitted. To measure them, give compact labelled rows that are new to the "
            "model, or refit it. Fit it again if it is a fallback"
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
    """From rows that the predicting models had not learned. Without the columns' summary it tries no column."""
    if not isinstance(problem, Regression) or not len(truth):
        return None
    answers = problem.answers(predictions)
    errors, bins = np.abs(truth - answers), int(np.clip(len(truth) // _ROWS_IN_A_BIN, 2, _MOST_BINS))
    candidates = [Term(None, _edges(answers, bins))]
    if summary is not None:
        usable = [
            place for place, each in enumerate(encoder.columns) if each.kind in (Kind.NUMBER, Kind.DATE, Kind.CATEGORY)
        ]
        places = usable[:: 1 + len(usable) // _MOST_COLUMNS]
        candidates += [_term_of(encoder.columns[at], summary[:, encoder.code_edges[at]], bins) for at in places]
    terms, factors = _chosen({each: each.bins(encoder, codes, answers) for each in candidates}, errors)
    return Intervals(tuple(terms), _sorted_errors(errors / factors, weights))


def intervals_after(
    intervals: Intervals | None, problem: Problem, before: np.ndarray, after: np.ndarray, weights: np.ndarray | None
) -> Intervals | None:
    """For a changed model, from its errors and the original's on the same held-out rows, as the loss takes them.

    The rows' columns are not known. So if the errors have changed much, every row gets an interval of the same width.
    """
    if intervals is None or not isinstance(problem, Regression):
        return None
    weights = np.ones(len(after)) if weights is None else weights
    old, new = (np.quantile(abs(each), _COMPARED, weights=weights, method="inverted_cdf") for each in (before, after))
    if (new <= _MOST_WIDENING * old).all():
        widening = np.max(new[old > 0] / old[old > 0], initial=1)
        return replace(intervals, errors=tuple(rounded_up(widening * np.array(intervals.errors)).tolist()))
    if problem.is_logged:
        return None
    return Intervals((), _sorted_errors(abs(after) * problem.scale, weights))


def _sorted_errors(errors: np.ndarray, weights: np.ndarray | None) -> tuple[float, ...]:
    """Rounded, since the largest error of a simple model would give the largest target away."""
    count = min(len(errors), _MOST_ERRORS)
    weights = np.ones(len(errors)) if weights is None else weights
    kept = np.quantile(errors, np.arange(1, count + 1) / (count + 1), weights=weights, method="inverted_cdf")
    return tuple(rounded_up(kept).tolist())


def _term_of(column: Column, spread: np.ndarray, bins: int) -> Term:
    """Edges come from the summary, so that none is one row's cell."""
    if column.kind == Kind.CATEGORY:
        return Term(column.name, levels=column.levels)
    return Term(column.name, _edges(spread[~np.isnan(spread)], bins))


def _edges(values: np.ndarray, bins: int) -> tuple[float, ...]:
    """Narrower at the ends, where errors change the most."""
    shares = (1 - np.cos(np.pi * np.arange(1, bins) / bins)) / 2
    if not len(values):
        return ()
    edges = np.quantile(values, shares)
    is_shared = (values[:, None] == edges).sum(axis=0) > 1
    spread = np.minimum(np.ptp(values), abs(edges))
    return tuple(np.unique(np.where(is_shared, edges, rounded_within(edges, spread))).tolist())


def _chosen(candidates: dict[Term, np.ndarray], errors: np.ndarray) -> tuple[list[Term], np.ndarray]:
    """The terms that tell most, one after another, and for each row the product of their factors.

    A row's own error is left out of its factors, or it would look more usual than a new row's will. Roots keep a few
    huge errors from deciding.
    """
    terms, of_rows, roots = list[Term](), np.ones(len(errors)), np.sqrt(errors)
    while candidates and len(terms) < _MOST_TERMS and np.ptp(roots):
        roots = roots / roots.mean()
        gains = {term: _gain(bins, roots) for term, bins in candidates.items()}
        if gains[best := max(gains, key=gains.__getitem__)] < _LEAST_GAIN:
            break
        bins = candidates.pop(best)
        sums, counts = (np.bincount(bins, each, best.size) + _PRIOR_ROWS for each in (roots, None))
        terms.append(replace(best, factors=tuple(((sums / counts).clip(_LEAST_FACTOR) ** 2).tolist())))
        without_own = ((sums[bins] - roots) / (counts[bins] - 1)).clip(_LEAST_FACTOR)
        roots, of_rows = roots / without_own, of_rows * without_own**2
    return terms, of_rows


def _gain(bins: np.ndarray, roots: np.ndarray) -> float:
    sums, counts = np.bincount(bins, roots - 1), np.bincount(bins)
    return float((sums**2 / (counts + _PRIOR_ROWS)).sum() / roots.var() - _GAIN_FOR_A_BIN * np.count_nonzero(counts))
