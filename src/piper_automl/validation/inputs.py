"""The arguments of `fit`, and the way from them to a `Table`."""

from collections.abc import Collection
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from piper_automl.errors import PiperError, warn
from piper_automl.problems.problem import Problem, ProblemReader
from piper_automl.tables.constrained_columns import exposure_in
from piper_automl.tables.durations import length_in_words, length_of
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import as_slice_if_consecutive
from piper_automl.tables.frames import as_frame
from piper_automl.tables.provenance import Provenance
from piper_automl.tables.sparse import by_rows, frame_of
from piper_automl.utils import limits
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.copies import exact_originals_of, originals_of
from piper_automl.validation.holdout import split_off
from piper_automl.validation.interpolated_rows import find_interpolated
from piper_automl.validation.oversampling import appended_rows
from piper_automl.validation.samples import stratified_order
from piper_automl.validation.split_summary import SplitMethod, SplitSummary
from piper_automl.validation.table import Table
from piper_automl.validation.timeline import Timeline, cuts_in_time

_INDEX = "the index"
_FIT_ON_REAL_ROWS = "Fit on the table as it was before oversampling"
# The earliest rows are never validated on. With three folds, they are a quarter of all.
_SHARE_THAT_ONLY_TRAINS = 0.25
# A table that was loaded again has few dates. Looking for copies among more rows than this would delay the fit.
_MOST_LOADS, _MOST_ROWS_TO_COMPARE_LOADS, _LEAST_SHARE_OF_NEW_ROWS = 12, 1_000_000, 0.05


class Inputs:
    """The arguments after all quick checks. `available` has the rows to fit on, in order, and `held` the holdout.

    A fit sets `monotone` to the directions that the table's columns must have. A refit keeps those of its encoder.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        read_problem: ProblemReader,
        sample_weight: Any = None,
        groups: Any = None,
        provenance: Provenance | None = None,
    ) -> None:
        self.X = X = by_rows(X) if issparse(X) else X
        if not issparse(X) and len(getattr(X, "shape", ())) == 2:  # Before anything is done for each column.
            limits.require_within(X.shape[1], limits.COLUMNS, "The table", "columns")
        self.frame = self._given_frame = frame = frame_of(X) if issparse(X) else as_frame(X)
        limits.require_within(frame.shape[1], limits.COLUMNS, "The table", "columns")
        self._columns = [str(place) for place in range(X.shape[1])] if issparse(X) else list(frame.columns)
        if not len(frame):
            raise PiperError("The table has 0 rows to learn from")
        if not self._columns:  # In the words that scikit-learn's checks look for.
            raise PiperError(f"The table has 0 feature(s) (shape={frame.shape}) while a minimum of 1 is required.")
        self.problem, self.truth = read_problem(y)
        self.strata = self.problem.strata(self.truth)
        self._y = np.asarray(y).ravel()
        for name, values in {"y": self.truth, "sample_weight": sample_weight, "groups": groups}.items():
            if values is not None and (shape := np.asarray(values).shape) != (len(frame),):
                raise PiperError(f"{name} needs one value for each of {len(frame)} rows; got shape {shape}")
        self.weights = checked_weights(sample_weight)
        self.groups = _groups(groups)
        self._given_groups = groups
        self.provenance = provenance or Provenance()
        self.available = np.arange(len(frame), dtype=np.int32)
        self.held = np.arange(0)
        self.timeline: Timeline | None = None
        self._has_own_splits = False
        self._only_trains: np.ndarray | None = None
        self._synthetic = 0
        self._no_honest_score: str | None = None
        self.monotone: dict[str, int] | None = None
        self.exposure: np.ndarray | None = None
        self._without_exposure = 0
        if self.problem.exposure is not None:
            self._leave_out_rows_without(self.problem.exposure)

    def order_by(self, time: Any, has_own_splits: bool) -> None:
        """`time` is the estimator's parameter. Splits of the user's own leave no room for "auto"."""
        self._has_own_splits = has_own_splits
        if time is None:
            return
        if not isinstance(time, str | int | np.integer) or isinstance(time, bool):
            raise PiperError(f"time must be a column, 'auto' or None; got {time!r}")
        if time == "auto":
            self.timeline = None if has_own_splits else self._timeline_in_order()
        elif has_own_splits:
            raise PiperError("With a column as time, cv must be a number of periods or None")
        else:
            frame = self.with_times()
            if isinstance(self.X, pd.DataFrame) and time not in frame and time in self.X.index.names:
                frame = frame.assign(**{str(time): self.X.index.get_level_values(time)})
            self.timeline = Timeline.named(frame, str(time), self.provenance.conventions)
        if self.timeline:
            self.available = self.available[np.argsort(self.timeline.times[self.available], kind="stable")]

    def leave_gap(self, gap: Any) -> None:
        """`gap` is the estimator's parameter. The rows have to be in order already."""
        if gap is None:
            return
        if self._has_own_splits:
            raise PiperError("With a gap, cv must be a number of periods or None")
        if self.timeline is None:
            raise PiperError("A gap needs rows of several times. Name their column with time= or --time")
        self.timeline = replace(self.timeline, gap=length_of("gap", gap, self.timeline.is_dated))

    def add_columns(self, X: pd.DataFrame, chosen_on: np.ndarray | None) -> None:
        """Go on with an X that has generated columns too. The targets of the rows `chosen_on` helped to choose them.

        Those rows are never scored, and neither are the rows in the gap after them.
        """
        self.X = X
        self.frame = as_frame(X)
        self._columns = list(self.frame.columns)
        if chosen_on is not None:
            self._only_trains = np.isin(np.arange(len(X)), chosen_on)
            if timeline := self.timeline:
                self._only_trains |= timeline.times < timeline.times[chosen_on].max() + timeline.gap

    def mark_generated(self, names: Collection[str]) -> None:
        """Say which columns come from related tables. They look like copies and interpolations where there are none."""
        if generated := list(self.frame.columns.intersection(list(names))):
            self._given_frame = self.frame.drop(columns=generated)

    def leave_out_synthetic_rows(self, deadline: Deadline) -> None:
        """Their weight passes to the real rows of their stratum, so the table keeps the balance that it was given."""
        found = find_interpolated(self._given_frame, self.strata, self.problem.has_discrete_target, deadline)
        if found is None:
            if self.problem.has_discrete_target and self._has_rows_of_unknown_origin():
                self._admit_no_honest_score(
                    "rows seem to have been added at the end to balance the target, and to be made from the others",
                    _FIT_ON_REAL_ROWS,
                )
            return
        if found.rows is None:
            self._admit_no_honest_score(
                "many rows are interpolated between others, as SMOTE makes them, and could not be told from the real "
                "ones",
                _FIT_ON_REAL_ROWS,
            )
            return
        weights = np.ones(len(self.truth)) if self.weights is None else self.weights
        whole = np.bincount(self.strata, weights)
        real = np.bincount(self.strata, weights * ~found.rows)
        factors = np.divide(whole, real, out=np.zeros(len(whole)), where=real > 0)
        self.weights = checked_weights(weights * ~found.rows * factors[self.strata])
        self.available = self.available[~found.rows[self.available]]
        self._synthetic = int(found.rows.sum())
        warn(
            f"{self._synthetic} of the {len(self.truth)} rows are interpolated between others, as SMOTE makes them. "
            "They are neither fitted on nor scored, and the real rows are weighted to keep the table's balance"
        )

    def hold_out(self, share: float, seed: int) -> None:
        rows = self.available
        strata = self.strata[rows]
        times = self.timeline.times[rows] if self.timeline else None
        originals = self._originals_of(rows, self._frame_of(rows))
        groups = None if self.groups is None else self.groups[rows]
        seen, held = split_off(share, strata, times, groups, originals, seed, self.timeline.gap if self.timeline else 0)
        self.available, self.held = rows[seen], rows[held]

    def as_split_before(self, share: float, seed: int, in_time: bool) -> "Inputs":
        """These inputs, of which no row is left out yet, split with regard to exact copies alone.

        A run folder from before near copies and times within series were found has such rows.
        """
        before = copy(self)
        before.timeline = self.timeline if in_time else None
        rows = before.available = self.available if before.timeline else np.sort(self.available)
        if share:
            times, strata = before.timeline.times[rows] if before.timeline else None, self.strata[rows]
            originals = exact_originals_of(self._frame_of(rows), self.truth[rows], strata)
            before.available = rows[split_off(share, strata, times, self.groups, originals, seed)[0]]
        return before

    def sample(self, size: int, seed: int) -> np.ndarray | None:
        """Return the places of so many rows in `available`, or None for all."""
        return np.sort(self.sampling_order(seed)[:size]) if size < len(self.available) else None

    def sampling_order(self, seed: int) -> np.ndarray:
        """Return the places in `available` in the order in which they join a sample. Rows without weight come last."""
        order = stratified_order(self.strata[self.available], seed).astype(np.int32)
        if self.weights is None:
            return order
        has_weight = self.weights[self.available[order]] > 0
        return np.concatenate([order[has_weight], order[~has_weight]])

    def prepared(self, sample: np.ndarray | None, encoder: Encoder | None = None, may_round: bool = True) -> Table:
        """Encode a sample of the available rows, or all of them. A new encoder `may_round` to single precision."""
        rows = self.available if sample is None else self.available[sample]
        frame = self._frame_of(rows)
        if encoder is None:
            time = self.timeline.column if self.timeline else None
            encoder = Encoder.learn(
                frame,
                conventions=self.provenance.conventions,
                time=time,
                monotone=self.monotone,
                exposure=self.problem.exposure,
            )
            encoder = encoder if may_round else encoder.in_double_precision()
        elif self.monotone not in (None, encoder.monotone) or encoder.exposure != self.problem.exposure:
            raise PiperError("The columns have other constraints than were asked for, or another exposure")
        # This comes before the codes exist, since it needs much memory for a moment.
        originals = self._originals_of(rows, frame)
        only_trains = None if self._only_trains is None else self._only_trains[rows]
        if only_trains is not None and originals is not None:
            only_trains = np.isin(originals, originals[only_trains])
        weights = None if self.weights is None else self.weights[rows]
        counted = self.available if self.weights is None else self.available[self.weights[self.available] > 0]
        in_use = as_slice_if_consecutive(rows)
        truth = self.truth[in_use]
        return Table(
            given_X=self.X,
            given_y=self._y,
            given_groups=self._given_groups,
            given_frame=self.frame,
            positions=rows,
            available=len(self.available),
            sample=sample,
            columns=self._columns,
            encoder=encoder,
            codes=encoder.with_conventions(self.provenance.conventions).typed_codes(frame),
            problem=self._problem_taught_by(counted, encoder.follows_time),
            truth=truth,
            strata=truth if self.strata is self.truth else self.strata[in_use],
            weights=weights if len(rows) == len(self.truth) else checked_weights(weights),
            groups=None if self.groups is None else _groups(self.groups[rows]),
            timeline=self.timeline and self.timeline.take(rows),
            originals=originals,
            only_trains=only_trains,
        )

    @cached_property
    def unordered_timeline(self) -> Timeline | None:
        """The timeline of a column of dates that does not split the rows, with an entry for each given row."""
        return None if self.timeline else Timeline.in_any_order(self.with_times(), self.provenance.conventions)

    def splitting(self, table: Table) -> SplitSummary:
        """Describe how the rows were split for a fit on that table, which `prepared` gave."""
        return SplitSummary(
            validation="splitter" if self._has_own_splits else self._method(table.is_in_time),
            holdout=self._method(self.timeline is not None) if len(self.held) else None,
            time=self.timeline.column if self.timeline else None,
            series=self.timeline.series_columns if self.timeline else (),
            groups=0 if self.groups is None else int(self.groups.max()) + 1,
            copies=0 if table.originals is None else int((table.originals != np.arange(len(table))).sum()),
            synthetic=self._synthetic,
            unused=len(self.truth) - len(self.available) - len(self.held) - self._synthetic - self._without_exposure,
            no_honest_score=self._no_honest_score,
            gap=length_in_words(gap, self.timeline.is_dated) if self.timeline and (gap := self.timeline.gap) else None,
            only_train=0 if table.only_trains is None else int(table.only_trains.sum()),
        )

    def _leave_out_rows_without(self, name: str) -> None:
        """Any rate predicts 0 for a row without exposure, so the row teaches nothing."""
        self.exposure = exposure_in(self.frame, name, self.provenance.conventions)
        is_zero = self.exposure == 0
        self.available = self.available[~is_zero]
        self._without_exposure = int(is_zero.sum())
        if is_zero.all():
            raise PiperError(f"The exposure {name!r} is 0 in every row")
        if is_zero.any():
            odd = np.count_nonzero(self.truth[is_zero])
            warn(
                f"{self._without_exposure} of the {len(is_zero)} rows have an exposure of 0, and are neither fitted on "
                "nor scored" + (f". The target is above 0 in {odd} of them" if odd else "")
            )

    def _problem_taught_by(self, rows: np.ndarray, follows_time: bool) -> Problem:
        truth = self.truth[rows]
        exposure = None if self.exposure is None else self.exposure[rows]
        return self.problem.taught_by(truth).limited_to(truth, follows_time).with_rates_of(truth, exposure)

    def _method(self, is_in_time: bool) -> SplitMethod:
        if self.groups is None:
            return "forwards" if is_in_time else "shuffled"
        return "forwards and groups" if is_in_time else "groups"

    def _originals_of(self, rows: np.ndarray, frame: pd.DataFrame) -> np.ndarray | None:
        times = self.timeline.times[rows] if self.timeline else None
        frame = frame if self.frame is self._given_frame else frame[self._given_frame.columns]
        return originals_of(frame, self.truth[rows], self.strata[rows], self.problem.has_discrete_target, times)

    def _has_rows_of_unknown_origin(self) -> bool:
        """Whether rows were appended to balance the target, and most of them are no copies that splits can handle."""
        is_appended = appended_rows(self.strata)
        if not is_appended.any():
            return False
        places = np.arange(len(self.truth))
        originals = self._originals_of(places, self.frame)
        return originals is None or bool((originals == places)[is_appended].mean() > 0.5)

    def _repeats_in_batches(self, times: np.ndarray, order: np.ndarray) -> bool:
        """Whether the few dates only name the loads in which the same rows came again, leaving no new rows to score."""
        if len(pd.unique(times)) > _MOST_LOADS or len(order) > _MOST_ROWS_TO_COMPARE_LOADS:
            return False
        in_order = times[order]
        originals = originals_of(
            self._frame_of(order), self.truth[order], self.strata[order], self.problem.has_discrete_target, in_order
        )
        is_last = in_order == in_order[-1]
        return originals is not None and bool(is_last[originals][is_last].mean() < _LEAST_SHARE_OF_NEW_ROWS)

    def _admit_no_honest_score(self, reason: str, advice: str = "") -> None:
        self._no_honest_score = reason
        warn(f"No score of this fit says how new rows will do, since {reason}" + (f". {advice}" if advice else ""))

    def _frame_of(self, rows: np.ndarray) -> pd.DataFrame:
        is_as_given = np.array_equal(rows, np.arange(len(self.frame)))
        return self.frame if is_as_given else self.frame.iloc[rows].reset_index(drop=True)

    def with_times(self) -> pd.DataFrame:
        """Return the user's columns and those that were set aside, or a dated index, since the time may be there."""
        others = self.provenance.set_aside
        index = getattr(self.X, "index", None)
        if others is None and isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
            others = index.to_frame(name=str(index.name or _INDEX)).drop(columns=self.frame.columns, errors="ignore")
        own = self._given_frame
        return own if others is None else pd.concat([own, others.reset_index(drop=True)], axis="columns")

    def _timeline_in_order(self) -> Timeline | None:
        other_keys = [self.truth] if self.groups is None else [self.groups, self.truth]
        timeline = Timeline.found_in(self.with_times(), self.provenance.conventions, other_keys)
        if not timeline:
            return None
        order = np.argsort(timeline.times, kind="stable")
        later = order[cuts_in_time(timeline.times[order], np.array([_SHARE_THAT_ONLY_TRAINS]))[0] :]
        if np.ptp(self.truth[later]):
            return None if self._repeats_in_batches(timeline.times, order) else timeline
        self._admit_no_honest_score(
            f"the dates in {timeline.column!r} run in order and the later rows all have one target, which leaves "
            "only shuffled rows to validate on"
        )
        return None


def checked_weights(sample_weight: Any) -> np.ndarray | None:
    if sample_weight is None:
        return None
    weights = pd.to_numeric(pd.Series(np.asarray(sample_weight)), errors="coerce").to_numpy(float, na_value=np.nan)
    bad = int((~np.isfinite(weights) | (weights < 0)).sum())
    if bad:
        raise PiperError(f"sample_weight must hold finite numbers of at least 0; {bad} of them are not")
    if not weights.any():
        raise PiperError("sample_weight is zero for every row")
    # With a mean of 1, the unit of the weights does not change how strongly an operator is regularized.
    return weights / weights[weights > 0].mean()


def _groups(groups: Any) -> np.ndarray | None:
    if groups is None:
        return None
    codes, _ = pd.factorize(np.asarray(groups), sort=True)
    missing = int((codes < 0).sum())
    if missing:
        raise PiperError(f"{missing} rows have no group. Drop them or give each a group")
    return codes
