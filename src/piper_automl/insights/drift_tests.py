"""The ways in which a column of new rows can differ from the training rows, and the test for each.

A difference is always in some share of the rows. It is drift if chance does not explain it, and it is large enough to
matter.
"""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import rel_entr

from piper_automl.tables.columns import MANY_VALUES, Column
from piper_automl.tables.features import Kind
from piper_automl.tables.seen_categories import SeenCategories
from piper_automl.tables.value_range import isolating_distance

Way = Literal["at", "above", "below", "outside", "new", "later"]
_WAYS: tuple[Way, ...] = ("at", "above", "below")
# This is Cohen's h divided by pi. A share of 50% has to reach 66%, and one of 1% has to reach 7%.
_LEAST_CHANGE = 0.1
# A model has learned nothing about values outside its training range, so fewer of those matter.
_LEAST_SHARE_OUTSIDE = 0.01
# Among measurements, a far value that so many rows have exactly is a code and no coincidence.
_ROWS_OF_A_CODE = 3
# Fresh rows of the training period hardly ever have so many dates after its end.
_SHARE_OF_A_LATER_PERIOD = 0.05


@dataclass(frozen=True)
class Difference:
    """The shares of the rows, `then` at fit and `now`, that lie in one `way` to `value`. A missing value is at NaN."""

    drifted: bool
    change: float
    way: Way
    value: float
    then: float
    now: float


@dataclass(frozen=True)
class Comparison:
    """Compares a column of new rows with its summary, which was made from `summarized_rows` of the `fitted_rows`.

    Drift needs a log likelihood ratio of `needed_evidence`.
    """

    fitted_rows: int
    summarized_rows: int
    needed_evidence: float

    def of_shares(self, column: Column, then: np.ndarray, now: np.ndarray) -> Difference:
        """Find the largest difference in the shares that are missing, or at, above or below a summarized value."""
        then, now = np.sort(then), np.sort(now)
        is_category = column.kind == Kind.CATEGORY
        values = np.arange(len(column.levels) + 1.0) if is_category else np.unique(then[~np.isnan(then)])
        before, after = _shares(then, values), _shares(now, values)
        slack = np.full(len(before), 1 / len(then))  # The summary knows a share only to within one of its blocks.
        if is_category:
            # The commonest categories were picked and ranked on the fit's rows, so any other rows have fewer of them.
            slack[len(values) :] += (len(column.levels) / self.fitted_rows) ** 0.5
        near = after.clip(before - slack, before + slack)
        changes = _change(near, after)
        later = _later_period(column, values, now)
        if later:  # All that can still be a surprise is a missing value, or more early rows than there were.
            is_below = np.arange(len(before)) > 2 * len(values)
            changes[1:] *= (is_below & (after > before))[1:]
        evidence = _evidence(near, self.summarized_rows, after, len(now))
        drifted = (evidence > self.needed_evidence) & (changes >= _LEAST_CHANGE)
        if later and not drifted.any():
            return later
        # Where the numbers went says more than where they no longer are.
        ranks = changes + drifted * (1 + (not is_category) * (after > before)) + 1e-9 * np.abs(after - before)
        best = int(ranks.argmax())
        way, nth = divmod(best - 1, len(values)) if best else (0, -1)
        value = float(np.append(values, np.nan)[nth])
        return Difference(bool(drifted[best]), float(changes[best]), _WAYS[way], value, before[best], after[best])

    def of_range(self, column: Column, then: np.ndarray, now: np.ndarray) -> Difference | None:
        """Describe the rows outside the training range, if they are drift, by the value that lies farthest out."""
        if not (bounds := column.bounds):
            return None
        high = bounds.ceiling if column.follows_time else bounds.high
        is_below, is_above = now < bounds.low, now > high
        if column.direction:  # It has no placeholders, so a code such as -9999 lay outside the range at fit too.
            is_below &= not (then < bounds.low).any()
            is_above &= not (then > high).any()
        outside = now[(is_below | is_above) & ~np.isin(now, bounds.placeholders)]
        if (share := len(outside) / len(now)) < _LEAST_SHARE_OUTSIDE:
            return None
        far, counts = np.unique(outside[bounds.is_far(outside)], return_counts=True)
        usual = np.unique(then[(then >= bounds.low) & (then <= bounds.high)])
        is_no_chance = len(usual) > MANY_VALUES and (
            (counts >= _ROWS_OF_A_CODE) | (np.abs(far - column.fill) > isolating_distance(usual))
        )
        is_evident = _evidence(0.0, self.fitted_rows, share, len(now)) > self.needed_evidence
        if not is_evident and (counts * is_no_chance).sum() < _LEAST_SHARE_OUTSIDE * len(now):
            return None
        farthest = outside[np.abs(outside - column.fill).argmax()]
        return Difference(True, float(_change(0.0, share)), "outside", float(farthest), 0.0, share)

    def of_categories(self, seen: SeenCategories, is_surely_new: np.ndarray) -> Difference | None:
        """Describe the rows whose category is new, if they are drift."""
        expected = seen.expected_new * seen.chance_to_notice
        noticed = float(is_surely_new.mean())
        share = min(noticed / seen.chance_to_notice, 1.0)
        # The expected share counts categories of two rows, so it is only as exact as half as many rows would make it.
        evidence = _evidence(expected, self.fitted_rows // 2, noticed, len(is_surely_new))
        change = float(_change(seen.expected_new, share))
        if noticed <= expected or evidence <= self.needed_evidence or change < _LEAST_CHANGE:
            return None
        return Difference(True, change, "new", 0.0, seen.expected_new, share)


def _later_period(column: Column, values: np.ndarray, now: np.ndarray) -> Difference | None:
    """Describe rows that are simply later than the training rows, which is not drift."""
    if not column.follows_time or not len(values):
        return None
    share = float((now > values[-1]).mean())
    is_later = column.is_time or share > _SHARE_OF_A_LATER_PERIOD
    return Difference(False, 0.0, "later", float(values[-1]), 0.0, share) if is_later else None


def _shares(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the share of missing values, and then the shares at, above and below each of the `values`."""
    # Another file may hold the same value in single precision.
    margin = np.minimum(1e-6 * np.abs(values), 1e-3 * np.ptp(values) or np.inf) if len(values) else 0
    filled = ordered.searchsorted(np.nan)
    below, up_to = ordered.searchsorted(values - margin, "left"), ordered.searchsorted(values + margin, "right")
    return np.concatenate([[len(ordered) - filled], up_to - below, filled - up_to, below]) / len(ordered)


def _change(before: Any, after: Any) -> Any:
    return np.abs(np.arcsin(np.sqrt(after)) - np.arcsin(np.sqrt(before))) * 2 / np.pi


def _evidence(before: Any, old_rows: int, after: Any, new_rows: int) -> Any:
    """Return the log likelihood ratio of two different shares against a common one."""
    pooled = np.clip((old_rows * before + new_rows * after) / (old_rows + new_rows), 0, 1)
    return old_rows * _divergence(before, pooled) + new_rows * _divergence(after, pooled)


def _divergence(share: Any, expected: Any) -> Any:
    return rel_entr(share, expected) + rel_entr(1 - share, 1 - expected)
