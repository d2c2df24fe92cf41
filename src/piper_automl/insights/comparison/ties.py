"""What holds some rows of a table together, so that they count as less evidence than as many separate rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from piper_automl.errors import PiperError
from piper_automl.insights.comparison.differences import REPEATS
from piper_automl.insights.labelled_rows import LabelledRows, group_numbers
from piper_automl.model.last_values import find_columns
from piper_automl.model.model import Model
from piper_automl.problems.score_intervals import Dependence
from piper_automl.tables.frames import as_frame, has_names
from piper_automl.tables.kind_detection import is_named_as_id
from piper_automl.validation.copies import originals_of

GROUPS = "groups"
PERIODS = "periods"
# A column with fewer values is an ordinary category, whatever it is called.
_FEWEST_IDS = 20
# Equal rows are repeats if they are so many times as common as they would be with independent columns.
_TIMES_CHANCE = 10


def ties_among(models: Sequence[Model], given: LabelledRows, truth: np.ndarray) -> dict[str, np.ndarray]:
    """Label each row with its group, and with the row that it repeats. A kind that the table lacks is left out."""
    frame = pd.DataFrame(index=range(len(truth))) if issparse(given.X) else as_frame(given.X)
    ties = {GROUPS: given.groups} if given.groups is not None else _groups_in(frame, models)
    repeats = _repeats(_columns_in_use(frame, given.X, models), models[0], truth)
    return ties if repeats is None else ties | {REPEATS: repeats}


def periods_among(rows: np.ndarray, times: np.ndarray) -> dict[str, np.ndarray]:
    """Cut those rows into a few periods, unless they are all of one time. Every other row gets the label -1."""
    units = Dependence(times=times).units(rows)
    if PERIODS not in units:
        return {}
    labels = np.full(len(times), -1)
    labels[rows] = units[PERIODS]
    return {PERIODS: labels}


def _groups_in(frame: pd.DataFrame, models: Sequence[Model]) -> dict[str, np.ndarray]:
    """Find the groups of either fit. If neither had any, an id that repeats may hold some, as may the key of a log."""
    found = {}
    for info in (model.info for model in models):
        name = info.training.groups
        if name and (column := find_columns(frame, [name])) is not None:
            found[f"groups of {name!r}"] = group_numbers(column.iloc[:, 0])
        elif name or (info.scores.splitting and info.scores.splitting.groups):
            raise PiperError(
                f"A fit had groups{f', {name!r},' if name else ''} that these rows lack, and without them luck could "
                "pass for a gain. Give groups (--groups), or 'none' if each row is a group of its own"
            )
    if found:
        return found
    links = [link for model in models if model.info.related for link in model.info.related.recipe.links]
    keys = {name for link in links if link.parent is None and not link.is_lookup for name in link.parent_on}
    ids = {f"groups of {name!r}": frame[name] for name in frame.columns if is_named_as_id(name) or name in keys}
    return {
        kind: np.where(column.isna(), np.arange(len(frame), dtype=np.uint64), group_numbers(column))
        for kind, column in ids.items()
        if _FEWEST_IDS <= _comparable(column).nunique() < column.count()
    }


def _columns_in_use(frame: pd.DataFrame, X: Any, models: Sequence[Model]) -> pd.DataFrame:
    if not (has_names(X) and all(model.info.schema.has_names for model in models)):
        return frame
    names = (find_columns(frame, [each.name]) for model in models for each in model.info.encoder.columns)
    return frame[list(dict.fromkeys(each.columns[0] for each in names if each is not None))]


def _repeats(frame: pd.DataFrame, model: Model, truth: np.ndarray) -> np.ndarray | None:
    """Copies and near copies are repeats, and so are rows with the same features and another target."""
    if frame.columns.empty:
        return None
    problem = model.info.problem
    copies = originals_of(frame, truth, pd.factorize(problem.strata(truth))[0], problem.has_discrete_target)
    found = [each for each in (copies, _with_equal_features(frame)) if each is not None]
    return min(found, key=lambda labels: len(pd.unique(labels)), default=None)


def _with_equal_features(frame: pd.DataFrame) -> np.ndarray | None:
    """In a table of few columns with few values, rows are equal by chance, and each is evidence all the same."""
    cells = np.zeros(len(frame), np.int64)
    chance = 1.0
    for _, column in frame.items():
        codes = pd.factorize(_comparable(column), use_na_sentinel=False)[0]
        cells = pd.factorize(cells * len(frame) + codes)[0]
        if cells.max() + 1 == len(frame):
            return None
        chance *= _share_of_equal_pairs(codes)
    return cells if _share_of_equal_pairs(cells) > _TIMES_CHANCE * chance else None


def _share_of_equal_pairs(codes: np.ndarray) -> float:
    sizes = np.bincount(codes).astype(float)
    return float(sizes @ (sizes - 1) / (len(codes) * (len(codes) - 1)))


def _comparable(column: pd.Series) -> pd.Series:
    """A cell may be a list, which has no hash."""
    return column.map(repr) if column.dtype == object or isinstance(column.dtype, pd.ArrowDtype) else column
