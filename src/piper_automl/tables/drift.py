"""Whether the columns of new rows are still spread as a summary says.

Each column is compared by many shares of its rows: those with a gap, and those at, above and below each value of the
summary. It has drifted if one of them differs by more than chance explains, and by enough to matter.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from piper_automl.errors import PiperError
from piper_automl.tables.columns import Column
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.summaries import rows_behind

_MOST_ROWS, _FEWEST_ROWS, _MOST_CELLS = 5000, 300, 2_000_000
# The likelihood ratio that one column's difference needs, which is multiplied by the number of columns.
_LEAST_ODDS = 1000
# In Cohen's h over pi. A share of 50% has to reach 66%, and one of 1% has to reach 7%.
_LEAST_CHANGE = 0.1
_WAYS = ("at", "above", "below")


@dataclass(frozen=True)
class _Difference:
    """The shares of rows that lie in one `way` to `value`. A gap is at NaN."""

    drifted: bool
    change: float
    way: str
    value: float
    then: float
    now: float


class Watch:
    """Keeps an even sample of the codes that it is shown, however many they are and however they are batched."""

    def __init__(self, encoder: Encoder, summary: np.ndarray, fitted_rows: int) -> None:
        self._encoder, self._summary, self._fitted_rows = encoder, summary, fitted_rows
        self._size = int(np.clip(_MOST_CELLS // summary.shape[1], _FEWEST_ROWS, _MOST_ROWS))
        self._random, self._lots, self._codes = np.random.default_rng(0), np.empty(0), summary[:0]

    def __len__(self) -> int:
        return len(self._codes)

    def add(self, codes: np.ndarray) -> None:
        lots = np.append(self._lots, self._random.random(len(codes)))
        kept = np.sort(np.argsort(lots)[: self._size])
        old, new = np.split(kept, [kept.searchsorted(len(self))])
        self._lots, self._codes = lots[kept], np.vstack([self._codes[old], codes[new - len(self)]])

    def table(self) -> pd.DataFrame:
        """A row for each column in use, the most changed first."""
        if not len(self):
            raise PiperError("The table has no rows to compare")
        rows = {}
        for column, start in zip(self._encoder.columns, self._encoder.code_edges, strict=False):
            found = [self._largest_difference(column, start + nth) for nth in range(column.code_width)]
            nth, largest = max(enumerate(found), key=lambda each: (each[1].drifted, each[1].change))
            rows[column.name] = largest.drifted, largest.change, _in_words(column, nth, largest)
        table = pd.DataFrame.from_dict(rows, "index", columns=["drifted", "change", "detail"]).rename_axis("column")
        return table.sort_values(["drifted", "change"], ascending=False, kind="stable")

    def _largest_difference(self, column: Column, place: int) -> _Difference:
        then, now = np.sort(self._summary[:, place]), np.sort(self._codes[:, place])
        is_category = column.kind == "category"
        values = np.arange(len(column.levels) + 1.0) if is_category else np.unique(then[~np.isnan(then)])
        before, after = _shares(then, values), _shares(now, values)
        slack = np.full(len(before), 1 / len(then))  # The summary knows a share only to within one of its blocks.
        if is_category:
            # The commonest levels were picked and ranked on the fit's rows, so any other rows have fewer of them.
            slack[len(values) :] += (len(column.levels) / self._fitted_rows) ** 0.5
        near = after.clip(before - slack, before + slack)
        old, new = rows_behind(self._summary, self._encoder, self._fitted_rows), len(now)
        pooled = ((old * near + new * after) / (old + new)).clip(0, 1)
        evidence = old * _divergence(near, pooled) + new * _divergence(after, pooled)
        changes = np.abs(np.arcsin(np.sqrt(after)) - np.arcsin(np.sqrt(near))) * 2 / np.pi
        needed = np.log(_LEAST_ODDS * len(self._encoder.columns) * column.code_width)
        drifted = (evidence > needed) & (changes >= _LEAST_CHANGE)
        # Where the numbers went says more than where they no longer are.
        ranks = changes + drifted * (1 + (not is_category) * (after > before)) + 1e-9 * np.abs(after - before)
        best = int(ranks.argmax())
        way, nth = divmod(best - 1, len(values)) if best else (0, -1)
        value = float(np.append(values, np.nan)[nth])
        return _Difference(bool(drifted[best]), float(changes[best]), _WAYS[way], value, before[best], after[best])


def _shares(ordered: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Of gaps, and then in each of the ways to each value. Another file may hold a value in single precision."""
    margin = np.minimum(1e-6 * np.abs(values), 1e-3 * np.ptp(values) or np.inf) if len(values) else 0
    filled = ordered.searchsorted(np.nan)
    below, up_to = ordered.searchsorted(values - margin, "left"), ordered.searchsorted(values + margin, "right")
    return np.concatenate([[len(ordered) - filled], up_to - below, filled - up_to, below]) / len(ordered)


def _divergence(share: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return rel_entr(share, expected) + rel_entr(1 - share, 1 - expected)


def _in_words(column: Column, nth: int, found: _Difference) -> str:
    """`nth` is the place among the column's codes."""
    way, value, now, then = found.way, found.value, found.now, found.then
    if np.isnan(value):
        what = "have a gap"
    elif column.kind == "category":
        what = _levels_in_words(column, way, int(value))
    elif column.kind == "text" and nth:
        has_it = way == "above" or (way == "at" and value > 0)
        what, (now, then) = f"have the word {column.levels[nth - 1]!r}", (now, then) if has_it else (1 - now, 1 - then)
    elif column.kind == "moment":
        when = {"at": "on", "above": "after", "below": "before"}[way]
        what = f"are {when} {np.datetime64(int(value), 's').astype('datetime64[D]')}"
    elif column.kind in ("text", "entries"):
        count, unit = (np.exp(value), "characters") if column.kind == "text" else (np.expm1(value), "entries")
        what = f"have {dict(zip(_WAYS, ('', 'over ', 'under '), strict=True))[way]}{count:.0f} {unit}"
    else:
        what = f"{f'have element {nth + 1}' if column.kind == 'vector' else 'are'} {way} {value:.6g}"
    return f"{now:.0%} of the rows {what}, against {then:.0%} at fit"


def _levels_in_words(column: Column, way: str, code: int) -> str:
    if way == "at":
        return f"are {column.levels[code]!r}" if code < len(column.levels) else "have a rare or new level"
    count = code + (way == "above")
    levels = f"the level {column.levels[0]!r}" if count == 1 else f"one of the {count} commonest levels"
    return f"{'do not ' * (way == 'above')}have {levels}"
