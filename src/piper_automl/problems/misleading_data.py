"""Warnings about a table on which a fit would succeed, and its score would mislead."""

import numpy as np
import pandas as pd

from piper_automl.errors import quoted, warn
from piper_automl.problems.classification import Classification
from piper_automl.problems.scorer import Scorer
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Kind
from piper_automl.tables.typed_codes import TypedCodes
from piper_automl.utils.quiet import quietly

# When one class has this share of the rows, accuracy says little about the others.
_SKEWED_FROM = 0.9
# An honest feature hardly ever has this rank correlation with the target.
_LEAKING_CORRELATION = 0.9999
# The checks run before every fit, so they look at a sample, which is smaller for a wide table.
_MOST_ROWS = 2000
_MOST_CELLS = 1_000_000
_FEWEST_ROWS = 200
# With fewer changes of class between neighbouring rows than this, chance or an easy task explains it.
_FEWEST_CHANGES_BY_CHANCE = 20
# A leak is seldom perfect, so it may have this share of the changes that chance would give.
_SHARE_OF_CHANCE = 0.02
# Where chance would give many changes, even a larger share of them is no accident.
_MANY_CHANGES = 250
_SHARE_OF_MANY = 0.12
# A column marks a class if most of that class's rows depart from its usual value, and only stray others do.
_MARKED_SHARE = 0.5
_STRAY_SHARE = 0.002
# On fewer rows that could be chance. Among more classes, it is what an honest feature of one of them looks like.
_FEWEST_MARKED = 20
_MOST_CLASSES_TO_MARK = 4
# Repeated measurements of one thing, such as a patient's height, differ a little.
_MOST_VARIANCE_WITHIN_GROUPS = 0.05


def warn_of_misleading_data(
    scorer: Scorer, encoder: Encoder, codes: TypedCodes, has_own_rule: bool = False, groups: np.ndarray | None = None
) -> None:
    """Warn of skewed classes and of leaks. A user who has a rule, such as costs, already knows of a skew."""
    is_classification = isinstance(scorer.problem, Classification)
    if is_classification and not has_own_rule:
        _warn_of_skew(scorer)
    find_leaks = _gives_the_class_away if is_classification else _follows_the_number
    leaks = find_leaks(encoder, codes, scorer.truth)
    leaks = leaks & np.array([not column.is_exposure for column in encoder.columns])
    if groups is not None and leaks.any():
        # A column that describes the group says the same in all its rows, so each group is evidence only once.
        once = np.flatnonzero(~pd.DataFrame({"group": groups, "truth": scorer.truth}).duplicated())
        suspects = np.column_stack([codes.column(each) for each in encoder.code_edges[:-1][leaks]])
        describes_group = _hardly_varies_in_groups(suspects, groups)
        leaks[leaks] = ~describes_group | find_leaks(encoder, codes.take(once), scorer.truth[once])[leaks]
    if leaks.any():
        names = quoted(encoder.columns[place].name for place in np.flatnonzero(leaks))
        warn(f"Each of these columns alone gives the target away: {names}. Drop any that new rows will not have yet")


def _warn_of_skew(scorer: Scorer) -> None:
    shares = scorer.problem.baseline(scorer.truth, scorer.weights)
    if scorer.name == "accuracy" and shares.max() >= _SKEWED_FROM:
        warn(
            f"{shares.max():.1%} of the rows are of class {scorer.problem.signature[shares.argmax()]!r}, so always "
            "predicting it has that accuracy. For scoring, consider 'balanced_accuracy', 'f1_macro' or 'neg_log_loss'"
        )


def _hardly_varies_in_groups(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    ranks = pd.DataFrame(values).rank(na_option="bottom")
    within = (ranks - ranks.groupby(groups).transform("mean")).var()
    return (within <= _MOST_VARIANCE_WITHIN_GROUPS * ranks.var()).to_numpy()


def _gives_the_class_away(encoder: Encoder, codes: TypedCodes, truth: np.ndarray) -> np.ndarray:
    return _sorts_the_classes(encoder, codes, truth) | _marks_one_class(encoder, codes, truth)


def _some_rows(encoder: Encoder, count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)[: _rows_to_look_at(encoder)]


def _rows_to_look_at(encoder: Encoder) -> int:
    return min(_MOST_ROWS, max(_MOST_CELLS // len(encoder.columns), _FEWEST_ROWS))


def _follows_the_number(encoder: Encoder, codes: TypedCodes, truth: np.ndarray) -> np.ndarray:
    """Say for each column whether it is a number that puts the rows in the target's order."""
    rows = _some_rows(encoder, len(truth))
    values = pd.DataFrame(codes[rows][:, encoder.code_edges[:-1]])
    is_number = np.array([column.kind == Kind.NUMBER for column in encoder.columns])
    with quietly():
        alike = values.rank().corrwith(pd.Series(truth[rows]).rank()).abs() >= _LEAKING_CORRELATION
    return is_number & alike.to_numpy() & (values.count() >= _FEWEST_MARKED).to_numpy()


def _marks_one_class(encoder: Encoder, codes: TypedCodes, truth: np.ndarray) -> np.ndarray:
    """Say for each column whether most rows of one class, and no others, depart from one value, such as 0."""
    columns = encoder.code_edges[:-1]
    sizes = np.bincount(truth)
    marks = np.zeros(len(columns), bool)
    if np.count_nonzero(sizes) > _MOST_CLASSES_TO_MARK:
        return marks
    shuffled = np.random.default_rng(0).permutation(len(truth))
    size = _rows_to_look_at(encoder)
    for label in np.flatnonzero((sizes >= _FEWEST_MARKED) & (sizes.sum() - sizes >= _FEWEST_MARKED)):
        is_own = truth[shuffled] == label
        own, others = (
            np.nan_to_num(codes[shuffled[mask][:size]][:, columns], nan=np.inf) for mask in (is_own, ~is_own)
        )
        usual = np.quantile(others, 0.5, axis=0, method="lower")
        marks |= ((others != usual).mean(axis=0) <= _STRAY_SHARE) & ((own != usual).mean(axis=0) >= _MARKED_SHARE)
    return marks


def _sorts_the_classes(encoder: Encoder, codes: TypedCodes, truth: np.ndarray) -> np.ndarray:
    """Say for each column whether the class hardly ever changes when the rows are sorted by it."""
    columns = encoder.columns
    rows = _some_rows(encoder, len(truth))
    values = codes[rows][:, encoder.code_edges[:-1]]
    labels = truth[rows]
    order = np.argsort(values, axis=0, kind="stable")
    changes = np.diff(labels[order], axis=0) != 0
    # Categories have no order, so only rows of the same category are neighbours. Missing values come last.
    is_category = np.array([column.kind == Kind.CATEGORY for column in columns])
    in_order = np.nan_to_num(np.take_along_axis(values, order, axis=0), nan=np.finfo(float).max / 2)
    are_neighbours = ~is_category | (np.diff(in_order, axis=0) == 0)
    counts = np.bincount(labels)
    by_chance = are_neighbours.sum(axis=0) * (1 - ((counts / len(rows)) ** 2).sum())
    unavoidable = np.where(is_category, 0, np.count_nonzero(counts) - 1)
    avoidable = (changes & are_neighbours).sum(axis=0) - unavoidable
    share = np.where(by_chance >= _MANY_CHANGES, _SHARE_OF_MANY, _SHARE_OF_CHANCE)
    return (by_chance - unavoidable >= _FEWEST_CHANGES_BY_CHANCE) & (avoidable <= share * by_chance)
