"""Turning any scikit-learn splitter into the rows on which nodes are fitted and scored."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from piper_automl.errors import PiperError, require_integer
from piper_automl.quiet import quietly
from piper_automl.tables.samples import stratified_order
from piper_automl.tables.table import Table

Fold = tuple[np.ndarray, np.ndarray]

_INNER_FOLDS = 3
_MOST_SHARED_FOLDS = 10
_MOST_SHARED_SKEW = 0.1
# Above this many groups, balancing the classes takes seconds and chance balances them anyway.
_MOST_GROUPS_TO_STRATIFY = 1000


@dataclass(frozen=True)
class Layout:
    """One way to fit a pipeline and score it.

    `rows` are the table's rows that take part, and every other array holds positions in `rows`. Transformers are
    fitted on `fitted`, and inner estimators are cross-fitted on `inner`, which trains within `fitted`. The last
    estimator is fitted and scored on `final`. New rows get the mean of the fold models, unless a last fold validates
    nothing: its model, fitted on all of `fitted`, then serves them alone.
    """

    rows: np.ndarray
    fitted: np.ndarray
    inner: tuple[Fold, ...]
    final: tuple[Fold, ...]
    in_time: bool = False
    # By seed, the order in which `fitted` joins a growing sample.
    orders: dict[int, np.ndarray] = field(default_factory=dict, init=False, repr=False, compare=False)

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
        return {name: _digest(getattr(self, name)) for name in ("rows", "fitted", "inner", "final")}


def has_known_class(labels: np.ndarray, folds: Iterable[Fold]) -> np.ndarray:
    """For the validation rows, fold after fold, whether their fold trains on their class.

    The others, such as a class that begins late in time, say nothing about a model that is refitted on all rows.
    """
    return np.concatenate([np.zeros(0, bool), *(np.isin(labels[valid], labels[train]) for train, valid in folds)])


def trained_mix(labels: np.ndarray, weights: np.ndarray | None, folds: Iterable[Fold], class_count: int) -> np.ndarray:
    """How many validation rows each class would have, if each fold's were in the proportions of its training rows."""
    mix = np.zeros(class_count)
    for train, valid in folds:
        counts = np.bincount(labels[train], None if weights is None else weights[train], class_count)
        mix += len(valid) * counts / (counts.sum() or 1)
    return mix


def plan_layouts(table: Table, cv: Any, seed: int) -> tuple[Layout, ...]:
    """One layout if the splitter validates each row once on all the others, or else one for each split."""
    everything = np.arange(len(table.labels))
    splits = _splits(table, cv, seed)
    validated = np.sort(np.concatenate([valid for _, valid in splits]))
    if np.array_equal(validated, everything) and all(len(a) + len(b) == len(everything) for a, b in splits):
        inner = splits if _safe_to_share(table, splits) else _k_folds(table, everything, _INNER_FOLDS, seed)
        return (Layout(everything, everything, inner, splits),)
    # One split alone says nothing of time: its validation rows may just have been appended to its training rows.
    in_time = len(splits) > 1 and all(train.max() < valid.min() for train, valid in splits)
    return tuple(holdout_layout(table, train, valid, seed, in_time) for train, valid in splits)


def nested_layouts(table: Table, layouts: tuple[Layout, ...], seed: int) -> tuple[Layout, ...]:
    """Layouts that score the same rows in the same order, and fit no node on the rows that it is scored on.

    On shared folds, a last estimator trains on the outputs of models that have seen its validation rows. Where rows
    have near twins, it learns to read their labels from those outputs. Too many folds to nest are left as they are.
    """
    first = layouts[0]
    if len(first.held) or len(first.final) > _MOST_SHARED_FOLDS:
        return layouts
    return tuple(holdout_layout(table, train, valid, seed) for train, valid in first.final)


def holdout_layout(table: Table, train: np.ndarray, valid: np.ndarray, seed: int, in_time: bool = False) -> Layout:
    """A layout in which no node is fitted on `valid`. With no `valid`, it only fits."""
    rows = np.concatenate([train, valid])
    fitted, held = np.split(np.arange(len(rows)), [len(train)])
    inner = _forward_folds(table, train) if in_time else _k_folds(table, train, _INNER_FOLDS, seed)
    return Layout(rows, fitted, inner, ((fitted, held),), in_time)


def one_holdout(table: Table, parts: int, seed: int) -> Layout:
    """Validates on one of so many parts."""
    _require_groups_to_split(table)
    return holdout_layout(table, *next(_each_fold(table, np.arange(len(table.labels)), parts, seed)), seed)


def refit_layout(table: Table, like: Layout, seed: int) -> Layout:
    everything = np.arange(len(table.labels))
    return holdout_layout(table, everything, everything[:0], seed, like.in_time)


def sampled_layout(layout: Layout, labels: np.ndarray, size: int, seed: int) -> Layout:
    """The same folds, trained on a sample of `size` rows. The validation rows stay whole, and samples are nested."""
    if size >= len(layout.fitted):
        return layout
    if seed not in layout.orders:
        layout.orders[seed] = layout.fitted[stratified_order(labels[layout.rows[layout.fitted]], seed)]
    is_sampled = _mask(layout.orders[seed][:size], len(layout.rows))
    is_kept = is_sampled | _mask(layout.scored, len(layout.rows))
    places = np.cumsum(is_kept) - 1

    def in_sample(positions: np.ndarray) -> np.ndarray:
        return places[positions[is_sampled[positions]]]

    def in_kept(positions: np.ndarray) -> np.ndarray:
        return places[positions[is_kept[positions]]]

    # A fold that validates nothing has a meaning of its own, so none may become one by losing its rows.
    inner = tuple(
        (in_sample(train), in_kept(valid))
        for train, valid in layout.inner
        if is_sampled[train].any() and (is_kept[valid].any() or not len(valid))
    )
    final = tuple((in_sample(train), in_kept(valid)) for train, valid in layout.final)
    return Layout(layout.rows[is_kept], in_sample(layout.fitted), inner, final, layout.in_time)


def _mask(positions: np.ndarray, length: int) -> np.ndarray:
    mask = np.zeros(length, bool)
    mask[positions] = True
    return mask


def _splits(table: Table, cv: Any, seed: int) -> tuple[Fold, ...]:
    everything = np.arange(len(table.labels))
    if isinstance(cv, Integral):
        require_integer("cv", cv, 2)
        _require_groups_to_split(table)
        return _k_folds(table, everything, int(cv), seed)
    if isinstance(cv, str) or not (hasattr(cv, "split") or isinstance(cv, Iterable)):
        raise PiperError(f"cv must be a number of folds, a scikit-learn splitter or a list of splits; got {cv!r}")
    y = table.classes[table.given_labels]
    given, places = cv.split(table.given_X, y, table.given_groups) if hasattr(cv, "split") else cv, np.full(len(y), -1)
    places[everything if table.kept is None else table.kept] = everything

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


def _require_groups_to_split(table: Table) -> None:
    if table.groups is not None and not table.groups.any():
        raise PiperError("All rows are in one group, so none can be held out for validation")


def _safe_to_share(table: Table, splits: tuple[Fold, ...]) -> bool:
    """Whether inner estimators may use the folds that score the last one.

    A fold model's outputs show which classes its training rows were short of. With small or lopsided folds, as in
    leave-one-out, those are the labels of the very rows that it predicts, and the next estimator learns to read them.
    """

    def shares(labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, minlength=len(table.classes)) / len(labels)

    overall = shares(table.labels)
    return len(splits) <= _MOST_SHARED_FOLDS and all(
        np.abs(shares(table.labels[valid]) - overall).sum() / 2 <= _MOST_SHARED_SKEW for _, valid in splits
    )


def _forward_folds(table: Table, rows: np.ndarray) -> tuple[Fold, ...]:
    """Each block of rows is predicted from the earlier ones, and new rows from all of them."""
    blocks = np.array_split(np.argsort(rows), _INNER_FOLDS + 1)
    folds = [(np.concatenate(blocks[:end]), blocks[end]) for end in range(1, len(blocks))]
    if table.groups is not None:
        groups = table.groups[rows]
        folds = [(train, valid[~np.isin(groups[valid], groups[train])]) for train, valid in folds]
    return *((train, valid) for train, valid in folds if len(valid)), (np.arange(len(rows)), rows[:0])


def _k_folds(table: Table, rows: np.ndarray, count: int, seed: int) -> tuple[Fold, ...]:
    return tuple(_each_fold(table, rows, count, seed))


def _each_fold(table: Table, rows: np.ndarray, count: int, seed: int) -> Iterator[Fold]:
    return shuffled_folds(table.labels[rows], None if table.groups is None else table.groups[rows], count, seed)


def shuffled_folds(labels: np.ndarray, groups: np.ndarray | None, count: int, seed: int) -> Iterator[Fold]:
    """Up to `count` folds, which keep groups whole and classes in proportion where they can."""
    units = len(labels if groups is None else np.unique(groups))
    count = min(count, units)
    if count < 2:
        return iter(())
    can_stratify = np.bincount(labels).max() >= count
    if groups is None:
        splitter = StratifiedKFold if can_stratify else KFold
    else:
        splitter = StratifiedGroupKFold if can_stratify and units <= _MOST_GROUPS_TO_STRATIFY else GroupKFold
    with quietly():  # It warns of classes that have fewer rows than there are folds.
        folds = splitter(count, shuffle=True, random_state=seed).split(labels, labels, groups)
        first = next(folds)  # This does the work that warns.
    return ((train, valid) for train, valid in chain([first], folds) if len(valid))


def _digest(value: Any) -> str:
    """Of an array or of folds. Run folders name their nodes after it, so it must never change."""
    digest = hashlib.sha256()
    for array in [value] if isinstance(value, np.ndarray) else chain.from_iterable(value):
        digest.update(np.ascontiguousarray(array, "<i4").tobytes() + b"\xff" * 4)
    return digest.hexdigest()[:32]
