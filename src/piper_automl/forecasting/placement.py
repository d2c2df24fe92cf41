"""Placing the rows of a long table in a panel, by their series and their time."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, warn
from piper_automl.forecasting.panel import Panel, filled

# A panel keeps only its latest steps beyond this many, or beyond this many cells, which bounds its memory.
_MOST_STEPS = 50_000
_MOST_CELLS = 100_000_000
_NEVER = np.iinfo(np.int32).max * 1000


@dataclass(frozen=True)
class Rows:
    """The rows of a long table, as numbers. `known`, `past` and `facts` have a row for each such column."""

    series: np.ndarray
    steps: np.ndarray
    values: np.ndarray
    known: np.ndarray
    past: np.ndarray
    facts: np.ndarray


def with_rows(panel: Panel, rows: Rows, skipped_is_zero: bool, describe: Callable[[int, int], str]) -> Panel:
    """Return the panel with further rows, which may bring new series and may correct its values.

    `describe` names a series and a step in an error.
    """
    earlier = len(panel)
    count = max(earlier, int(rows.series.max()) + 1)
    has_value = ~np.isnan(rows.values)
    valued = slice(None) if has_value.all() else has_value
    starts, ends = np.full(count, _NEVER), np.full(count, -_NEVER)
    # An origin may lie after a series' last value. Counting from it would keep a series that has ended going for ever.
    starts[:earlier] = panel.ends - panel.ages + 1
    ends[:earlier] = panel.ends - panel.is_observed[:, ::-1].argmax(axis=1)
    np.minimum.at(starts, rows.series[valued], rows.steps[valued])
    np.maximum.at(ends, rows.series[valued], rows.steps[valued])
    if (is_empty := starts == _NEVER).any():
        first = np.flatnonzero(is_empty[rows.series])[0]
        raise PiperError(
            f"{is_empty.sum()} series have no value of the target at all, so they cannot be forecast. Leave out their "
            f"rows, such as that of {describe(rows.series[first], rows.steps[first])}"
        )
    most = min(_MOST_STEPS, _MOST_CELLS // count)
    counts = np.bincount(rows.series[valued], minlength=count)
    counts[:earlier] += panel.is_observed.sum(axis=1)
    skips = counts < ends - starts + 1
    origins = np.minimum(_origins(panel, rows, ends, skips, skipped_is_zero), ends + most - 1)
    origins[:earlier] = np.maximum(origins[:earlier], panel.ends)
    width = min(int((origins - starts).max()) + 1, most)
    grown = _with_empty_series(panel, origins[earlier:]).ending_at(origins, width)
    values, known, past = (np.array(each) for each in (grown.values, grown.known, grown.past))

    if skipped_is_zero:
        starts[:earlier] = panel.ends + 1
        values[np.arange(1 - width, 1) >= (starts - origins)[:, None]] = 0
    columns = rows.steps - (origins - width + 1)[rows.series]
    in_history = (columns >= 0) & (columns < width)
    blank, given = in_history & ~has_value, _unless_all(in_history & has_value)
    if skipped_is_zero:
        values[rows.series[blank], columns[blank]] = np.nan
    _write_values(values, rows, columns, given, panel, describe)
    for matrix, own in zip(past, rows.past, strict=True):
        # A correction of the target may come without the other columns, which then stay as they were.
        is_given = _unless_all(in_history & has_value & ~np.isnan(own))
        matrix[rows.series[is_given], columns[is_given]] = own[is_given]
    _write_known(known, rows, columns, width)
    known[:, :, :width] = filled(known[:, :, :width])
    facts = np.array(grown.facts)
    for fact, own in zip(facts, rows.facts, strict=True):
        is_given = has_value & ~np.isnan(own)
        fact[rows.series[is_given]] = own[is_given]
    new = replace(grown, values=values, known=known, past=past, facts=facts).with_floor()
    return replace(new, floor=min(new.floor, panel.floor))


def _origins(panel: Panel, rows: Rows, ends: np.ndarray, skips: np.ndarray, skipped_is_zero: bool) -> np.ndarray:
    """A series is forecast from its last row, or from the table's end if it seems only to have skipped some steps."""
    latest = ends.max()
    if skipped_is_zero:
        return np.full(len(ends), latest)
    last_rows = ends.copy()
    np.maximum.at(last_rows, rows.series, np.minimum(rows.steps, latest))
    may_skip = skips | (skips.mean() > 0.5)
    return np.where(may_skip & (latest - last_rows <= panel.horizon), latest, last_rows)


def _with_empty_series(panel: Panel, ends: np.ndarray) -> Panel:
    def longer(array: np.ndarray, axis: int) -> np.ndarray:
        return np.pad(array, [(0, len(ends) * (each == axis)) for each in range(array.ndim)], constant_values=np.nan)

    arrays: dict[str, Any] = {name: longer(getattr(panel, name), 1) for name in ("known", "past", "facts")}
    return replace(panel, values=longer(panel.values, 0), ends=np.concatenate([panel.ends, ends]), **arrays)


def _write_values(
    values: np.ndarray,
    rows: Rows,
    columns: np.ndarray,
    given: np.ndarray | slice,
    panel: Panel,
    describe: Callable[[int, int], str],
) -> None:
    series, steps, own = rows.series[given], rows.steps[given], rows.values[given]
    cells = series * values.shape[1] + columns[given]
    flat = values.reshape(-1)
    flat[cells] = own
    differing = np.flatnonzero(flat[cells] != own)
    conflicts = differing[~panel.calendar.may_repeat(steps[differing])]
    if len(conflicts):
        first = conflicts[0]
        raise PiperError(
            f"Two rows give different values, {own[first]:g} and {flat[cells[first]]:g}, for "
            f"{describe(series[first], steps[first])}, and {len(conflicts) - 1} more rows conflict. Keep one row for "
            "each series and time, or name all the columns that tell the series apart"
        )
    flat[cells[differing]] = (flat[cells[differing]] + own[differing]) / 2
    is_written = np.zeros(len(flat), bool)
    is_written[cells] = True
    if np.count_nonzero(is_written) < len(cells):
        repeated = steps[pd.Index(cells).duplicated()]
        if count := np.count_nonzero(~panel.calendar.may_repeat(repeated)):
            warn(f"{count} rows repeat the series, the time and the value of another row, and are counted once")


def _write_known(known: np.ndarray, rows: Rows, columns: np.ndarray, past_steps: int) -> None:
    """A column that is the same for all series at each time, as a holiday is, also holds where a series has no row."""
    width = known.shape[-1]
    for matrix, own in zip(known, rows.known, strict=True):
        given = _unless_all((columns >= 0) & (columns < width) & ~np.isnan(own))
        series, steps, values = rows.series[given], rows.steps[given], own[given]
        matrix[series, columns[given]] = values
        codes, distinct = pd.factorize(steps)
        by_step = np.empty(len(distinct), own.dtype)
        by_step[codes] = values
        if len(values) > 2 * len(distinct) and (by_step[codes] == values).all():
            firsts = np.full(len(matrix), _NEVER)
            firsts[rows.series] = rows.steps - columns
            lacking, at = np.nonzero(np.isnan(matrix[:, :past_steps]))
            matrix[lacking, at] = pd.Series(by_step, distinct).reindex(firsts[lacking] + at).to_numpy()


def _unless_all(mask: np.ndarray) -> np.ndarray | slice:
    """Indexing by a slice spares a copy of a long column."""
    return slice(None) if mask.all() else mask
