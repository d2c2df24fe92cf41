"""How one column becomes features."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, quoted, warn
from piper_automl.tables import cells
from piper_automl.tables.conventions import Spelling
from piper_automl.tables.features import Block, Kind, View
from piper_automl.tables.sparse import entry_counts
from piper_automl.tables.values import Reader
from piper_automl.tables.words import commonest_words, word_indicators

# Rarer levels share one indicator, which bounds the width of the matrix.
MOST_LEVELS = 50
MANY_VALUES = 10
# A text gets fewer words where its indicators would fill more cells than this.
_MOST_WORDS, _FEWEST_WORDS, _MOST_CELLS_OF_WORDS = 500, 30, 20_000_000
_MANY_STRAYS = 5
_UNKNOWN = -1
_NOTHING_SETTLED = Spelling()
_FEW_CATEGORIES = 200
_SECONDS_IN_A_YEAR = 365.25 * 86400
# The parts of a date, each with what it is divided by.
_CALENDAR = {"month": 12, "day": 31, "day_of_week": 6, "hour": 23}


@dataclass(frozen=True)
class Column:
    """How one column becomes features. All but the name, the kind and the spelling is learned from its rows.

    `levels` are a category's levels, a text's words, or the parts of the calendar that vary in a moment. A category's
    `fill` is a position in them, and a vector has `medians` in its place. `others` are texts that fit saw and gave no
    value: words among numbers or dates, and rare levels that look like frequent ones.
    """

    name: str
    kind: Kind
    fill: float = 0
    levels: tuple[str, ...] = ()
    has_rare_levels: bool = False
    marks_gaps: bool = False
    spelling: Spelling = _NOTHING_SETTLED
    medians: tuple[float, ...] = ()
    others: tuple[str, ...] = ()

    @property
    def code_width(self) -> int:
        return 1 + len(self.levels) if self.kind == "text" else len(self.medians) or 1

    @property
    def value_width(self) -> int:
        return len(self.medians) or len(self.levels) + (self.has_rare_levels if self.kind == "category" else 1)

    @property
    def block(self) -> Block:
        indicators = self.value_width if self.kind == "category" else 0
        return Block(self.name, self.kind, self.value_width + self.marks_gaps, indicators, self._cell_length)

    @property
    def has_more_in_cells(self) -> bool:
        """Than its codes keep."""
        return self.has_rare_levels or self.kind in ("text", "entries")

    @property
    def _cell_length(self) -> float:
        """Among many levels, names that are spelt alike are often alike. Numbers seldom are."""
        if self.kind in ("text", "entries"):
            return float(np.exp(self.fill))
        has_names = self.has_rare_levels and np.mean([any(map(str.isalpha, level)) for level in self.levels]) > 0.5
        return float(np.mean(list(map(len, self.levels)))) if has_names else 0

    def fitted_to(self, column: pd.Series, reader: Reader) -> "Column":
        if self.kind == "category":
            return self.with_levels(level_counts(column), len(column))
        if self.kind == "text":
            return self.with_words(column)
        if self.kind == "vector":
            return self.with_vectors(self._vectors(column))
        if self.kind == "entries":
            return self.with_entries(column)
        values, is_stray = (reader.dates if self.kind == "moment" else reader.numbers)(column, self.spelling)
        return self.with_values(values, column[is_stray])

    def with_values(self, values: np.ndarray, strays: pd.Series | None, as_in_paper: bool = False) -> "Column":
        """The paper fills a gap with the most frequent value. We prefer the median, and mark the gap."""
        present = values[~np.isnan(values)]
        others = () if strays is None else tuple(cells.Distinct.of(strays).texts[:MOST_LEVELS])
        if as_in_paper:
            distinct, counts = np.unique(present, return_counts=True)
            return replace(self, fill=float(distinct[counts.argmax()]), others=others)
        parts = _varying_parts(present) if self.kind == "moment" else ()
        return replace(self, fill=_median(present), levels=parts, marks_gaps=len(present) < len(values), others=others)

    def with_levels(self, counts: Counter[str], rows: int, as_in_paper: bool = False) -> "Column":
        ranked = [level for level, _ in counts.most_common()]
        levels, rare = tuple(ranked[:MOST_LEVELS]), ranked[MOST_LEVELS:]
        meanings = set() if as_in_paper else set(map(cells.level_meaning, levels))
        others = tuple(level for level in rare if cells.level_meaning(level) in meanings)
        marks_gaps = counts.total() < rows and not as_in_paper
        return replace(self, levels=levels, has_rare_levels=bool(rare), marks_gaps=marks_gaps, others=others)

    def with_words(self, column: pd.Series) -> "Column":
        texts = cells.as_text(column).dropna()
        words = commonest_words(texts, min(max(_MOST_CELLS_OF_WORDS // len(column), _FEWEST_WORDS), _MOST_WORDS))
        usual_length = float(np.log(_median(texts.str.len().to_numpy(float)) or 1))
        return replace(self, fill=usual_length, levels=words, marks_gaps=len(texts) < len(column))

    def with_entries(self, column: pd.Series) -> "Column":
        return replace(self, fill=_median(np.log1p(entry_counts(column))))

    def with_vectors(self, vectors: np.ndarray) -> "Column":
        medians = tuple(_median(each[~np.isnan(each)]) for each in vectors.T)
        return replace(self, medians=medians, marks_gaps=bool(np.isnan(vectors[:, 0]).any()))

    def codes(self, column: pd.Series, reader: Reader) -> np.ndarray:
        """For each row the number, the level's position, the vector, or the text's length and words. A gap is NaN."""
        if self.kind == "text":
            return self._text_codes(column)
        if self.kind == "category":
            return self._level_codes(column)[:, None]
        if self.kind == "vector":
            return self._vectors(column)
        if self.kind == "entries":
            return np.log1p(entry_counts(column))[:, None]
        values, is_stray = (reader.dates if self.kind == "moment" else reader.numbers)(column, self.spelling)
        if is_stray.any():
            self._tell_of(cells.Distinct.of(column[is_stray]), has_values=not np.isnan(values).all())
        return values[:, None]

    def read(self, codes: np.ndarray, column: pd.Series | None, view: View) -> np.ndarray:
        """As `Features` gives them. Without the cells, rare levels are alike, and a text is its common words."""
        if view == "texts":
            return self._texts(codes, column)
        if self.kind == "text":
            return pd.util.hash_array(self._texts(codes, column)).view(np.int64)
        if self.kind == "entries":
            return np.full(len(codes), b"", object) if column is None else column.to_numpy(object)
        return self._levels(codes, column) if self.kind == "category" else codes[:, 0]

    def _texts(self, codes: np.ndarray, column: pd.Series | None) -> np.ndarray:
        if column is not None:
            distinct = cells.Distinct.of(column)
            return distinct.spread(distinct.texts.to_numpy(object), "")
        if self.kind == "text":
            return np.array([" ".join(compress(self.levels, row[1:])) for row in codes], object)
        return np.array([*self.levels, "", ""], object)[self._levels(codes, None)]

    def _levels(self, codes: np.ndarray, column: pd.Series | None) -> np.ndarray:
        levels = np.nan_to_num(codes[:, 0], nan=-1).astype(np.int64)
        if column is not None and self.has_rare_levels and (is_rare := levels == len(self.levels)).any():
            rare = cells.Distinct.of(column[is_rare])
            meanings = np.array([str(cells.level_meaning(text)) for text in rare.texts], object)
            levels[is_rare] = rare.spread(pd.util.hash_array(meanings).view(np.int64), -1)
        return levels

    def _tell_of(self, strays: cells.Distinct, has_values: bool) -> None:
        is_read_as = f"Column {self.name!r} is read as {'dates' if self.kind == 'moment' else 'numbers'}"
        new = strays.counts[~strays.texts.isin(self.others)].sum()
        if new >= _MANY_STRAYS and not has_values and self.spelling.reads_stand_ins:
            raise PiperError(f"{is_read_as}, and here it has none, but text such as {quoted(strays.texts[:3])}")
        warn(f"{is_read_as}. {strays.counts.sum()} of its cells are something else and count as gaps", strays.texts[:3])

    def _level_codes(self, column: pd.Series) -> np.ndarray:
        exact = {level: code for code, level in enumerate(self.levels)}
        if isinstance(column.dtype, pd.CategoricalDtype | pd.StringDtype):
            # Cleaning the text takes a millisecond a column, and levels that are known as they stand need none.
            positions, spellings = _spellings(column.array)
            codes = np.array([*(exact.get(spelling, _UNKNOWN) for spelling in spellings), np.nan])[positions]
            if _UNKNOWN not in codes:
                return codes
        alike = {cells.level_meaning(level): code for level, code in reversed(exact.items())}
        exact |= dict.fromkeys(self.others, rare := len(self.levels))
        distinct = cells.Distinct.of(column, cells.GAPS.difference(exact))
        texts = distinct.texts.tolist()
        return distinct.spread([exact.get(text, alike.get(cells.level_meaning(text), rare)) for text in texts])

    def _text_codes(self, column: pd.Series) -> np.ndarray:
        distinct = cells.Distinct.of(column)
        texts = distinct.texts.tolist()
        lengths = np.log([*(len(" ".join(text.split())) for text in texts), np.nan])
        return np.column_stack([lengths, word_indicators([*texts, ""], self.levels)])[distinct.positions]

    def _vectors(self, column: pd.Series) -> np.ndarray:
        vectors = cells.as_vectors(column)
        if vectors is None and cells.as_text(column).dropna().isin(["[]"]).all():
            return np.full((len(column), self.code_width), np.nan)
        if vectors is None or len(self.medians) not in (0, vectors.shape[1]):
            raise PiperError(f"Column {self.name!r} needs {len(self.medians) or 'equally many'} numbers in each cell")
        return vectors

    def write_features(self, codes: np.ndarray, out: np.ndarray) -> None:
        gaps = np.isnan(codes[:, 0])
        filled = np.where(gaps, self.fill, codes[:, 0])
        if self.kind == "category":
            out[:, : self.value_width] = filled[:, None] == np.arange(self.value_width)
        elif self.kind == "moment":  # As billions of seconds, a date would drown the other features of a linear model.
            years = (filled - self.fill) / _SECONDS_IN_A_YEAR
            out[:, : self.value_width] = np.column_stack([years, *(_calendar(filled, part) for part in self.levels)])
        elif self.kind == "vector":
            out[:, : self.value_width] = np.where(np.isnan(codes), self.medians, codes)
        else:
            out[:, : self.value_width] = np.column_stack([filled, codes[:, 1:]])
        if self.marks_gaps:
            out[:, -1] = gaps


def level_counts(column: pd.Series) -> Counter[str]:
    """The `category` dtype declares its levels. In other text, spellings of one level and of a gap are joined."""
    is_declared = isinstance(column.dtype, pd.CategoricalDtype)
    distinct = cells.Distinct.of(column, frozenset({""}) if is_declared else cells.GAPS)
    texts, counts = distinct.texts.tolist(), distinct.counts
    joined: Counter[str] = Counter()
    for level, count in zip(texts if is_declared else cells.commonest_spellings(texts, counts), counts, strict=True):
        joined[level] += int(count)
    return joined


def _median(values: np.ndarray) -> float:
    """NumPy's own takes several times as long, which tells on a wide table."""
    if not len(values):
        return 0.0
    parted = np.partition(values, middle := len(values) // 2)
    return float(parted[middle] if len(values) % 2 else (parted[:middle].max() + parted[middle]) / 2)


def _varying_parts(seconds: np.ndarray) -> tuple[str, ...]:
    distinct = pd.unique(seconds.astype(np.int64))
    return tuple(part for part in _CALENDAR if len(distinct) > MANY_VALUES and np.ptp(_calendar(distinct, part)))


def _spellings(values: Any) -> tuple[np.ndarray, list[Any]]:
    """Each cell's position in a list of values, or -1 for a gap."""
    # A few rows of a large table keep all of its categories.
    if isinstance(values, pd.Categorical) and len(values.categories) <= max(len(values), _FEW_CATEGORIES):
        return values.codes, values.categories.tolist()
    positions, distinct = values.factorize()
    return positions, distinct.tolist()


def _calendar(seconds: np.ndarray, part: str) -> np.ndarray:
    return getattr(pd.DatetimeIndex(seconds.astype("datetime64[s]")), part).to_numpy() / _CALENDAR[part]
