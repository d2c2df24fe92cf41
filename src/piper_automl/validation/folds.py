"""Turning any scikit-learn splitter into the rows on which nodes are fitted and scored."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import chain, islice
from numbers import Integral
from typing import Any

import numpy as np

from piper_automl.errors import PiperError, require_integer
from piper_automl.validation.samples import stratified_order
from piper_automl.validation.splits import (
    Fold,
    even_periods,
    forward_folds,
    shuffled_folds,
    without_shared_copies,
    without_shared_groups,
)
from piper_automl.validation.table import Table

# Each inner fold is one more fit of a step, and with three every model still sees two thirds of the rows.
INNER_FOLDS = 3
# `nested_plans` gives the reasons for joining more folds than this.
_MOST_NESTED_FOLDS = 10
# With groups and time, each period validates on a third of the groups, and the next one on another third. Inner folds
# have to give every group an output, and two halves take as long to fit as one whole.
_PARTS_OF_GROUPS, _INNER_PARTS_OF_GROUPS = 3, 2
# However many rows only train, the first period begins no later than at this share of the rows.
_LATEST_FIRST_PERIOD = 0.99


@dataclass(frozen=True)
class FoldPlan:
    """One way to fit a pipeline and score it.

    `rows` are the table's rows that take part, and every other array holds positions in `rows`. Transformers are
    fitted on `fitted`. Inner learners and feature generators are cross-fitted on `inner`, which trains within `fitted`.
    The last learner is fitted and scored on `final`. New rows get the mean of the fold models, unless a last fold
    validates nothing: its model, fitted on all of `fitted`, then serves them alone.

    Where a pipeline is validated in several plans, its last estimator is fitted in all of them at once, and
    `companions` stands for the others in its key.
    """

    rows: np.ndarray
    fitted: np.ndarray
    inner: tuple[Fold, ...]
    final: tuple[Fold, ...]
    in_time: bool = False
    companions: str = ""
    # For each seed, this holds the order in which `fitted` joins a growing sample.
    orders: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        # In 64 bits, the positions of a long table would take a third as much memory as its cells.
        for name in ("rows", "fitted"):
            object.__setattr__(self, name, _narrow(getattr(self, name)))
        for name in ("inner", "final"):
            folds = tuple((_narrow(train), _narrow(valid)) for train, valid in getattr(self, name))
            object.__setattr__(self, name, folds)

    @cached_property
    def scored(self) -> np.ndarray:
        return np.concatenate([valid for _, valid in self.final])

    @cached_property
    def held(self) -> np.ndarray:
        """The positions that no node is fitted on."""
        return np.flatnonzero(~_mask(self.fitted, len(self.rows)))

    @cached_property
    def new(self) -> np.ndarray:
        """The held positions that are in no inner fold, which inner estimators treat as new data.

        One that a sample left out keeps its fold, since the other folds' models may have seen its group.
        """
        in_a_fold = _mask(np.concatenate([self.held[:0], *(valid for _, valid in self.inner)]), len(self.rows))
        return self.held[~in_a_fold[self.held]]

    @cached_property
    def keys(self) -> dict[str, str]:
        """Folds with equal keys are the same, which lets a last estimator serve as an inner one."""
        keys = {name: _digest(getattr(self, name)) for name in ("rows", "fitted", "inner", "final")}
        return keys | {"final": keys["final"] + self.companions}


def plan_folds(table: Table, cv: Any, seed: int) -> tuple[FoldPlan, ...]:
    """Return one plan if the splitter validates each row once on all the others, or else one for each split."""
    everything = np.arange(len(table))
    if isinstance(cv, Integral):
        require_integer("cv", cv, 2)
        in_time = table.is_in_time
        is_partition = not in_time
        if in_time:
            splits = _forward(table, even_periods(int(cv)), seed)
        else:
            splits = tuple(_shuffled(table, everything, int(cv), seed))
    else:
        splits = _users_splits(table, cv)
        validated = np.sort(np.concatenate([valid for _, valid in splits]))
        is_partition = np.array_equal(validated, everything) and all(
            len(a) + len(b) == len(everything) for a, b in splits
        )
        # One split alone says nothing of time: its validation rows may just have been appended to its training rows.
        in_time = len(splits) > 1 and all(train.max() < valid.min() for train, valid in splits)
        splits = tuple(without_shared_copies(splits, table.originals))
    # This is done so that the folds which `nested_plans` joins have the usual mix of strata.
    if is_partition and len(splits) > _MOST_NESTED_FOLDS:
        commonest = np.array([np.bincount(table.strata[valid]).argmax() for _, valid in splits])
        splits = tuple(splits[place] for place in stratified_order(commonest, seed))
    scored = _with_scorable_rows(table, splits)
    _require_splits(table, scored)
    if is_partition:
        return (FoldPlan(everything, everything, splits, scored),)
    return tuple(holdout_plan(table, train, valid, seed, in_time) for train, valid in scored)


def nested_plans(table: Table, plans: tuple[FoldPlan, ...], seed: int) -> tuple[FoldPlan, ...]:
    """Return plans that score the same rows in the same order, and fit no node on the rows that it is scored on.

    On shared folds, a last learner trains on the outputs of models that have seen its validation rows, and learns to
    read their targets from those outputs. Many folds are joined into fewer: besides their cost, the targets that a
    small fold takes away show in its training rows, and a stack can read them there.
    """
    if len(plans[0].held):
        return plans
    folds = plans[0].final
    joined = []
    for places in np.array_split(np.arange(len(folds)), min(len(folds), _MOST_NESTED_FOLDS)):
        trains, valids = zip(*(folds[place] for place in places), strict=True)
        joined.append(holdout_plan(table, reduce(np.intersect1d, trains), np.concatenate(valids), seed))
    return tuple(joined)


def as_companions(plans: tuple[FoldPlan, ...]) -> tuple[FoldPlan, ...]:
    if len(plans) < 2:
        return plans
    companions = _digest([(each.rows, each.fitted) for each in plans])
    return tuple(replace(each, companions=companions) for each in plans)


def holdout_plan(table: Table, train: np.ndarray, valid: np.ndarray, seed: int, in_time: bool = False) -> FoldPlan:
    """Return a plan in which no node is fitted on `valid`. With no `valid`, it only fits."""
    rows = np.concatenate([train, valid])
    fitted, held = np.split(np.arange(len(rows), dtype=np.int32), [len(train)])
    inner = _inner_forward(table, train, seed) if in_time else ()
    inner = inner or tuple(_shuffled(table, train, INNER_FOLDS, seed))
    return FoldPlan(rows, fitted, inner, ((fitted, held),), in_time)


def one_holdout(table: Table, parts: int, seed: int) -> FoldPlan:
    """Return a plan that validates on one of so many parts, which in time is the last."""
    if table.is_in_time:
        splits = _forward(table, np.array([1 - 1 / parts]), seed)
    elif table.only_trains is None:
        splits = tuple(islice(_shuffled(table, np.arange(len(table)), parts, seed), 1))
    else:
        splits = _split_of_scorable_rows(table, table.only_trains, parts, seed)
    splits = _with_scorable_rows(table, splits)
    _require_splits(table, splits)
    return holdout_plan(table, *splits[0], seed, table.is_in_time)


def refit_plan(table: Table, validated: FoldPlan, seed: int) -> FoldPlan:
    everything = np.arange(len(table))
    return holdout_plan(table, everything, everything[:0], seed, validated.in_time)


def sampled_plan(plan: FoldPlan, strata: np.ndarray, size: int, seed: int) -> FoldPlan:
    """Train the same folds on a sample of `size` rows. The validation rows stay whole, and samples are nested."""
    if size >= len(plan.fitted):
        return plan
    if seed not in plan.orders:
        plan.orders[seed] = plan.fitted[stratified_order(strata[plan.rows[plan.fitted]], seed)]
    is_sampled = _mask(plan.orders[seed][:size], len(plan.rows))
    is_kept = is_sampled | _mask(plan.scored, len(plan.rows))
    places = np.cumsum(is_kept, dtype=np.int32) - 1

    def in_sample(positions: np.ndarray) -> np.ndarray:
        return places[positions[is_sampled[positions]]]

    def in_kept(positions: np.ndarray) -> np.ndarray:
        return places[positions[is_kept[positions]]]

    # A fold that validates nothing has a meaning of its own, so none may become one by losing its rows.
    inner = tuple(
        (in_sample(train), in_kept(valid))
        for train, valid in plan.inner
        if is_sampled[train].any() and (is_kept[valid].any() or not len(valid))
    )
    final = tuple((in_sample(train), in_kept(valid)) for train, valid in plan.final)
    return FoldPlan(plan.rows[is_kept], in_sample(plan.fitted), inner, final, plan.in_time)


def _narrow(positions: np.ndarray) -> np.ndarray:
    return np.asarray(positions, np.int32)


def _mask(positions: np.ndarray, length: int) -> np.ndarray:
    mask = np.zeros(length, bool)
    mask[positions] = True
    return mask


def _users_splits(table: Table, cv: Any) -> tuple[Fold, ...]:
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise PiperError(f"cv must be a number of folds, a scikit-learn splitter or a list of splits; got {cv!r}")
    given = cv.split(table.given_X, table.given_y, table.given_groups) if hasattr(cv, "split") else cv
    places = np.full(len(table.given_y), -1)
    places[table.positions] = np.arange(len(table))

    def in_use(rows: Any) -> np.ndarray:
        own = places[np.asarray(rows)]
        return own[own >= 0]

    try:
        splits = tuple((in_use(train), in_use(valid)) for train, valid in given)
    except (IndexError, TypeError, ValueError) as error:
        raise PiperError(f"cv could not split the table: {error}") from error
    if not splits or not all(len(train) and len(valid) for train, valid in splits):
        raise PiperError("cv must give at least one split, and each needs training rows and validation rows")
    if any(np.isin(valid, train).any() for train, valid in splits):
        raise PiperError("cv puts a row on both sides of a split")
    return splits


def _with_scorable_rows(table: Table, splits: tuple[Fold, ...]) -> tuple[Fold, ...]:
    if table.only_trains is None:
        return splits
    scorable = ((train, valid[~table.only_trains[valid]]) for train, valid in splits)
    return tuple((train, valid) for train, valid in scorable if len(valid))


def _split_of_scorable_rows(table: Table, only_trains: np.ndarray, parts: int, seed: int) -> tuple[Fold, ...]:
    """Take about one part of all rows from those that may be scored, and train on the rest."""
    scorable = np.flatnonzero(~only_trains)
    for _, places in _shuffled(table, scorable, max(round(parts * len(scorable) / len(table)), 2), seed):
        valid = scorable[places]
        units = np.arange(len(table)) if table.groups is None else table.groups
        return tuple(without_shared_copies([(np.flatnonzero(~np.isin(units, units[valid])), valid)], table.originals))
    return ()


def _require_splits(table: Table, splits: tuple[Fold, ...]) -> None:
    if splits:
        return
    if table.timeline and table.timeline.gap:
        period = table.timeline.period(np.arange(len(table)))
        raise PiperError(f"The rows, from {period}, leave none to validate on after the gap. Give a shorter gap")
    if table.groups is not None and not table.groups.any():
        raise PiperError("All rows are in one group, so none can be held out for validation")
    if table.only_trains is not None and table.originals is None:
        raise PiperError("No row is left to validate on, beside those that chose the columns from the related tables")
    raise PiperError("No row is left to validate on that is not a copy of one to train on")


def _forward(table: Table, shares: np.ndarray, seed: int) -> tuple[Fold, ...]:
    assert table.timeline
    if table.only_trains is not None and shares[0] < (first := min(table.only_trains.mean(), _LATEST_FIRST_PERIOD)):
        # The periods keep their proportions, among the later rows that may be scored.
        shares = first + (shares - shares[0]) * (1 - first) / (1 - shares[0])
    periods = forward_folds(table.timeline.times, shares, table.timeline.gap)
    by_period = (without_shared_groups(period, table.groups, _PARTS_OF_GROUPS, seed) for period in periods)
    folds = (choices[place % len(choices)] for place, choices in enumerate(by_period) if choices)
    return tuple(without_shared_copies(folds, table.originals))


def _inner_forward(table: Table, rows: np.ndarray, seed: int) -> tuple[Fold, ...]:
    """Each period is predicted from the earlier ones, and new rows from all of them.

    Rows of one time have no folds, and neither have rows that all lie within the gap of each other.
    """
    order = np.argsort(rows)
    in_order = rows[order]
    times = table.timeline.times[in_order] if table.timeline else in_order
    if not np.ptp(times):
        return ()
    groups, originals = (None if each is None else each[in_order] for each in (table.groups, table.originals))
    periods = forward_folds(times, even_periods(INNER_FOLDS), table.timeline.gap if table.timeline else 0)
    folds = (fold for period in periods for fold in without_shared_groups(period, groups, _INNER_PARTS_OF_GROUPS, seed))
    in_rows = [(order[train], order[valid]) for train, valid in without_shared_copies(folds, originals)]
    if not in_rows and table.timeline and table.timeline.gap:
        return ()
    return *in_rows, (np.arange(len(rows)), rows[:0])


def _shuffled(table: Table, rows: np.ndarray, count: int, seed: int) -> Iterator[Fold]:
    groups, originals = (None if each is None else each[rows] for each in (table.groups, table.originals))
    return shuffled_folds(table.strata[rows], groups, originals, count, seed)


def _digest(value: Any) -> str:
    """Hash an array or some folds. Run folders name their nodes after it, so it must never change."""
    digest = hashlib.sha256()
    for array in [value] if isinstance(value, np.ndarray) else chain.from_iterable(value):
        digest.update(np.ascontiguousarray(array, "<i4").tobytes() + b"\xff" * 4)
    return digest.hexdigest()[:32]
