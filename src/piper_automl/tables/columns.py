"""How one column becomes features."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, Literal

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, quoted, warn
from piper_automl.tables import cells
from piper_automl.tables.conventions import ColumnFormat
from piper_automl.tables.features import Block, Kind, View
from piper_automl.tables.rounding import rounded_within
from piper_automl.tables.seen_categories import SeenCategories
from piper_automl.tables.sparse import entry_counts
from piper_automl.tables.value_range import ValueRange
from piper_automl.tables.value_reader import ValueReader
from piper_automl.tables.words import commonest_words, word_places

# Rarer categories share one indicator, which bounds the width of the dense form.
MOST_CATEGORIES = 50
# A column with more distinct values than this is taken for a measurement, and not for a set of codes.
MANY_VALUES = 10
# A text gets an indicator for each of its commonest words, and fewer of them where they would fill too many cells.
_MOST_WORDS = 500
_FEWEST_WORDS = 30
_MOST_CELLS_OF_WORDS = 20_000_000
# So many unreadable cells without one readable cell show that the wrong column was given.
_MANY_STRAYS = 5
# Whole numbers that all lie between these are taken for years.
_FIRST_YEAR, _LAST_YEAR = 1900, 2100
# A shorter column takes too little memory to be worth rounding to single precision.
_FEWEST_ROWS_FOR_SINGLE_PRECISION = 100_000
# Single precision has to keep this share of so many evenly spaced values apart. A few close ones meet by chance.
_VALUES_TO_TRY, _LEAST_SHARE_KEPT_APART = 10_000, 0.998
# Single precision holds every whole number up to this one.
_LARGEST_EXACT_SINGLE = 2**24
_NOTHING_SETTLED = ColumnFormat()
# The parts of a date, each with the number that it is divided by.
CALENDAR = {"month": 12, "day": 31, "day_of_week": 6, "hour": 23}
Notation = Literal["plain", "percentage", "truth value"]
_REFUSES_TEXT = ContextVar("piper_refuses_text", default=False)


@contextmanager
def refusing_unreadable_cells() -> Iterator[None]:
    """Make text among numbers or dates an error, unless fit saw it too. No warning reaches a server's client."""
    token = _REFUSES_TEXT.set(True)
    try:
        yield
    finally:
        _REFUSES_TEXT.reset(token)


@dataclass(frozen=True)
class Column:
    """How one column becomes features. All but the name, the kind and the spelling is learned from its rows.

    Model files and run folders store these fields by name.

    - `levels` are the frequent categories, a text's words, or the parts of the calendar that vary in a date.
    - `fill` replaces a missing value. For a category it is a position in `levels`, and a vector has `medians` instead.
    - `marks_gaps` says that some values were missing at fit, so that the features mark such rows.
    - `others` are texts that fit saw and gave no value: hashes of words among numbers or dates, and rare categories
      that are spelled like frequent ones.
    - `range` bounds the values of a number, a date or a vector.
    - `is_time` marks the column by which the fit validated forwards, and other numbers that count time.
    - `seen_categories` lets drift watch more than the `levels`, and `notation` says how a number was written at fit.
    - A number with a `centre` is kept in single precision, as its difference from that centre.
    - A number or a date with a `direction` has a monotonic constraint. Its order has to survive, so it has no
      placeholders and no parts of the calendar, and infinity is a number in it and not a missing value.
    - A number that `is_exposure` is not even clipped or rounded.
    """

    name: str
    kind: Kind
    fill: float = 0
    levels: tuple[str, ...] = ()
    has_rare_levels: bool = False
    marks_gaps: bool = False
    spelling: ColumnFormat = _NOTHING_SETTLED
    medians: tuple[float, ...] = ()
    others: tuple[str, ...] = ()
    tells_rare_levels_apart: bool = True
    range: ValueRange | None = None
    is_time: bool = False
    holds_years: bool = False
    seen_categories: SeenCategories | None = None
    notation: Notation | None = None
    centre: float | None = None
    direction: int = 0
    is_exposure: bool = False

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Column":
        fields: Any = {name: tuple(value) if isinstance(value, list) else value for name, value in dict(data).items()}
        # Model format 4 has only `habit`. Up to it, a bound or a serial number was read as a missing value.
        released = {"is_european": fields.pop("habit", None), "reads_stand_ins": not fields["marks_gaps"]}
        fields["kind"] = Kind(fields["kind"])
        fields["spelling"] = ColumnFormat(**fields.get("spelling", released))
        fields["range"] = ValueRange.from_data(fields.get("range"))
        fields["seen_categories"] = SeenCategories.from_data(fields.get("seen_categories"))
        return cls(**fields)

    @property
    def follows_time(self) -> bool:
        """Whether later rows are expected to have higher values than any at fit."""
        return self.kind == Kind.DATE or (self.kind == Kind.NUMBER and (self.is_time or self.holds_years))

    @cached_property
    def bounds(self) -> ValueRange | None:
        """The range, with room for the future in a column that follows time."""
        if self.is_exposure:
            return None
        return self.range.for_trends() if self.range and self.follows_time else self.range

    @property
    def placeholders(self) -> tuple[float, ...]:
        return self.range.placeholders if self.range else ()

    @property
    def code_width(self) -> int:
        return 1 + len(self.levels) if self.kind == Kind.TEXT else len(self.medians) or 1

    @property
    def value_width(self) -> int:
        if self.kind == Kind.CATEGORY:
            return len(self.levels) + self.has_rare_levels
        return len(self.medians) or 1 + len(self.levels) + len(self.placeholders)

    @property
    def block(self) -> Block:
        indicators = self.value_width if self.kind == Kind.CATEGORY else 0
        width = self.value_width + self.marks_gaps
        return Block(
            self.name,
            self.kind,
            width,
            indicators,
            self._cell_length,
            self.marks_gaps,
            self.direction,
            self.is_exposure,
        )

    @property
    def has_more_in_cells(self) -> bool:
        """Whether its cells tell rows apart that have the same codes."""
        return (self.has_rare_levels and self.tells_rare_levels_apart) or self.kind in (Kind.TEXT, Kind.ENTRIES)

    @property
    def _cell_length(self) -> float:
        """Among many categories, names that are spelled alike often mean alike things, while numbers seldom do."""
        if self.kind in (Kind.TEXT, Kind.ENTRIES):
            return float(np.exp(self.fill))
        has_names = self.has_rare_levels and np.mean([any(map(str.isalpha, level)) for level in self.levels]) > 0.5
        return float(np.mean(list(map(len, self.levels)))) if has_names else 0

    def fitted_to(self, column: pd.Series, reader: ValueReader) -> "Column":
        """Return a column of the same kind and spelling that has learned from these cells."""
        if self.kind == Kind.CATEGORY:
            return self.with_categories(category_counts(column), len(column))
        if self.kind == Kind.TEXT:
            return self.with_words(column)
        if self.kind == Kind.VECTOR:
            return self.with_vectors(self._vectors(column))
        if self.kind == Kind.ENTRIES:
            return self.with_entries(column)
        values, is_stray = (reader.dates if self.kind == Kind.DATE else reader.numbers)(column, self.spelling)
        return self.with_values(values, column[is_stray])

    def with_values(self, values: np.ndarray, strays: pd.Series | None, as_in_paper: bool = False) -> "Column":
        """The paper fills a missing value with the most frequent one. We prefer the median, and mark the row."""
        present = np.sort(values)
        present = present[: present.searchsorted(np.nan)]
        others = () if strays is None else _repeated_strays(strays)
        if as_in_paper:
            distinct, counts = np.unique(present, return_counts=True)
            return replace(self, fill=float(distinct[counts.argmax()]), others=others)
        value_range = ValueRange.of_column(present)
        if value_range and (self.direction or self.is_exposure):
            value_range = replace(value_range, placeholders=())
        placeholders = value_range.placeholders if value_range else ()
        ordered = present[~np.isin(present, placeholders)] if placeholders else present
        may_round = self.kind == Kind.NUMBER and len(values) >= _FEWEST_ROWS_FOR_SINGLE_PRECISION and value_range
        return replace(
            self,
            fill=_median_of_sorted(ordered),
            levels=_varying_parts(ordered) if self.kind == Kind.DATE and not self.direction else (),
            marks_gaps=len(present) < len(values),
            others=others,
            range=value_range,
            holds_years=self.kind == Kind.NUMBER and _are_years(ordered),
            centre=_centre_for_single_precision(ordered, placeholders) if may_round and not self.is_exposure else None,
        )

    def with_notation(self, column: pd.Series) -> "Column":
        if self.kind != Kind.NUMBER:
            return self
        if cells.is_quantity(column):
            return replace(self, notation="truth value" if column.dtype.kind == "b" else "plain")
        texts = cells.sample_texts(column)
        if cells.matches(texts, r".*\d[\s\pZ]*%").any():
            return replace(self, notation="percentage")
        return replace(self, notation="truth value" if cells.matches(texts, "(?i)true|false").all() else "plain")

    def with_categories(self, counts: Counter[str], rows: int, as_in_paper: bool = False) -> "Column":
        """A category that only one row has teaches nothing and may name a person, so it is read as a new one."""
        ranked = [level for level, _ in counts.most_common()]
        levels = tuple(level for level in ranked[:MOST_CATEGORIES] if counts[level] > 1 or as_in_paper)
        rare = ranked[len(levels) :]
        has_rare_levels = bool(levels) and len(ranked) > MOST_CATEGORIES
        meanings = set() if as_in_paper else set(map(cells.category_key, levels))
        others = tuple(level for level in rare if cells.category_key(level) in meanings)
        marks_gaps = counts.total() < rows and not as_in_paper
        seen = SeenCategories.of(counts, rows) if has_rare_levels else None
        return replace(
            self,
            levels=levels,
            has_rare_levels=has_rare_levels,
            marks_gaps=marks_gaps,
            others=others,
            seen_categories=seen,
        )

    def with_words(self, column: pd.Series) -> "Column":
        texts = cells.as_text(column).dropna()
        words = commonest_words(texts, min(max(_MOST_CELLS_OF_WORDS // len(column), _FEWEST_WORDS), _MOST_WORDS))
        usual_length = float(np.log(_median(texts.str.len().to_numpy(float)) or 1))
        # Names of several words, such as those of shops, are read as text, and can be replaced as categories can.
        counts = texts.value_counts()
        seen = SeenCategories.of(counts.to_dict(), len(column)) if len(counts) <= len(texts) / 2 else None
        return replace(self, fill=usual_length, levels=words, marks_gaps=len(texts) < len(column), seen_categories=seen)

    def with_entries(self, column: pd.Series) -> "Column":
        return replace(self, fill=_median(np.log1p(entry_counts(column))))

    def with_vectors(self, vectors: np.ndarray) -> "Column":
        medians = tuple(_median(each[~np.isnan(each)]) for each in vectors.T)
        present = vectors[~np.isnan(vectors)]
        value_range = ValueRange.around(present.min(), _median(present), present.max()) if len(present) else None
        return replace(self, medians=medians, marks_gaps=bool(np.isnan(vectors[:, 0]).any()), range=value_range)

    def codes(self, column: pd.Series, reader: ValueReader) -> np.ndarray:
        """Return each row's number, position in `levels`, vector, or text's length and words. NaN is missing."""
        if self.kind == Kind.TEXT:
            positions, texts = cells.stripped(column)
            return self._text_codes(texts, positions)
        if self.kind == Kind.CATEGORY:
            positions, texts = cells.stripped(column)
            return np.array(self.category_codes(texts), float)[positions, None]
        if self.kind == Kind.VECTOR:
            return self._vectors(column)
        if self.kind == Kind.ENTRIES:
            return np.log1p(entry_counts(column))[:, None]
        values, is_stray = (reader.dates if self.kind == Kind.DATE else reader.numbers)(column, self.spelling)
        if is_stray.any():
            self._report_strays(cells.DistinctTexts.of(column[is_stray]), has_values=not np.isnan(values).all())
        if self.direction and self.kind == Kind.NUMBER and np.isnan(values).any():
            values = _with_infinities(values, column)
        return values[:, None]

    def category_codes(self, texts: list[str]) -> list[float]:
        """Return each stripped text's position in `levels`. A rare or new category comes after them all."""
        exact, alike = self._codes_by_spelling
        rare = len(self.levels)
        return [exact[text] if text in exact else alike.get(cells.category_key(text), rare) for text in texts]

    def rounded(self, numbers: Any) -> Any:
        """Round to the precision in which the column is kept. It also serves ONNX's tensors."""
        return numbers if self.centre is None else in_single_precision(numbers, self.centre)

    def read_codes(self, codes: np.ndarray, view: View) -> np.ndarray:
        """Return what `Features` would from the codes alone. Rare categories are alike, and a text is its words."""
        if self.kind == Kind.ENTRIES:
            return np.full(len(codes), b"", object)
        if self.kind == Kind.TEXT:
            texts = np.array([" ".join(compress(self.levels, row[1:])) for row in codes], object)
            return texts if view == "texts" else _hashes(texts)
        if self.kind == Kind.CATEGORY:
            positions = np.fmax(codes[:, 0], -1).astype(np.int64)
            return np.array([*self.levels, "", ""], object)[positions] if view == "texts" else positions
        return self.range.without_placeholders(codes[:, 0]) if self.range else codes[:, 0]

    def read_texts(self, texts: list[str], view: View) -> np.ndarray:
        """Return what `Features` would for these stripped cells of a text or of a rare category."""
        if self.kind == Kind.CATEGORY and view == "values":
            return _hashes(np.array([str(cells.category_key(text)) for text in texts], object))
        plain = np.array(["" if text in cells.MISSING_TEXTS else text for text in texts], object)
        return plain if view == "texts" else _hashes(plain)

    def _report_strays(self, strays: cells.DistinctTexts, has_values: bool) -> None:
        """Strays are cells of a number or a date that hold some other text."""
        is_read_as = f"Column {self.name!r} is read as {'dates' if self.kind == 'moment' else 'numbers'}"
        is_new = ~np.isin(_disguised(strays.texts), self.others)
        if is_new.any() and _REFUSES_TEXT.get():
            raise PiperError(f"{is_read_as}, and cannot take {quoted(strays.texts[is_new][:3])}")
        if strays.counts[is_new].sum() >= _MANY_STRAYS and not has_values and self.spelling.reads_stand_ins:
            raise PiperError(f"{is_read_as}, and here it has none, but text such as {quoted(strays.texts[:3])}")
        warn(
            f"{is_read_as}. {strays.counts.sum()} of its cells are something else and count as missing values",
            strays.texts[:3],
        )

    @cached_property
    def _codes_by_spelling(self) -> tuple[dict[str, float], dict[Any, int]]:
        exact = {level: code for code, level in enumerate(self.levels)}
        alike = {cells.category_key(level): code for level, code in reversed(exact.items())}
        return dict.fromkeys(cells.MISSING_TEXTS, np.nan) | exact | dict.fromkeys(self.others, len(self.levels)), alike

    def _text_codes(self, texts: list[str], positions: np.ndarray) -> np.ndarray:
        texts = ["" if text in cells.MISSING_TEXTS else text for text in texts]
        holds = np.zeros((len(texts), len(self.levels)), bool)
        holds[word_places(texts, self._codes_by_word)] = True
        lengths = np.log([len(" ".join(text.split())) or np.nan for text in texts])
        return np.concatenate([lengths[None, positions], np.ascontiguousarray(holds[positions].T)]).T

    @cached_property
    def _codes_by_word(self) -> dict[str, int]:
        return {word: code for code, word in enumerate(self.levels)}

    def _vectors(self, column: pd.Series) -> np.ndarray:
        vectors = cells.as_vectors(column)
        if vectors is None and cells.as_text(column).dropna().isin(["[]"]).all():
            return np.full((len(column), self.code_width), np.nan)
        if vectors is None or len(self.medians) not in (0, vectors.shape[1]):
            raise PiperError(f"Column {self.name!r} needs {len(self.medians) or 'equally many'} numbers in each cell")
        return vectors


def category_counts(column: pd.Series) -> Counter[str]:
    """The `category` dtype declares its values. In other text, all spellings of a category count as one."""
    is_declared = isinstance(column.dtype, pd.CategoricalDtype)
    distinct = cells.DistinctTexts.of(column, frozenset({""}) if is_declared else cells.MISSING_TEXTS)
    texts, counts = distinct.texts.tolist(), distinct.counts
    joined: Counter[str] = Counter()
    for level, count in zip(texts if is_declared else cells.commonest_spellings(texts, counts), counts, strict=True):
        joined[level] += int(count)
    return joined


def in_single_precision(numbers: Any, centre: Any) -> Any:
    """Round the numbers' differences from the centre. The result is in double precision again."""
    return (numbers - centre).astype(np.float32).astype(float) + centre


def _centre_for_single_precision(ordered: np.ndarray, placeholders: tuple[float, ...]) -> float | None:
    """Return 0 or else about the median, if single precision keeps the differences between the sorted values.

    Whole numbers may be ids, and placeholders are matched exactly, so those must not change at all.
    """
    some = np.unique(ordered[:: 1 + len(ordered) // _VALUES_TO_TRY])
    are_whole = not (some % 1).any()
    # The centre is rounded, so that it is no row's exact value.
    middle = float(rounded_within(ordered[len(ordered) // 2], ordered[-1] - ordered[0]))
    for centre in (0.0, middle):
        if are_whole:
            is_precise = max(ordered[-1] - centre, centre - ordered[0]) <= _LARGEST_EXACT_SINGLE
        else:
            is_precise = len(np.unique(in_single_precision(some, centre))) >= _LEAST_SHARE_KEPT_APART * len(some)
        if is_precise and np.array_equal(in_single_precision(np.array(placeholders), centre), placeholders):
            return centre
    return None


def _median(values: np.ndarray) -> float:
    return _median_of_sorted(np.sort(values))


def _median_of_sorted(ordered: np.ndarray) -> float:
    """A middle value that only one row has is averaged with its neighbours, so that no model holds it exactly."""
    if not len(ordered):
        return 0.0
    middle = ordered[max(len(ordered) // 2 - 1, 0) : len(ordered) // 2 + 1 + len(ordered) % 2]
    is_shared = len(middle) == 3 and middle[1] in (middle[0], middle[2])
    return float(middle[1] if is_shared else middle.mean())


def _are_years(ordered: np.ndarray) -> bool:
    return bool(len(ordered) and ordered[0] >= _FIRST_YEAR and ordered[-1] <= _LAST_YEAR and not (ordered % 1).any())


def _varying_parts(seconds: np.ndarray) -> tuple[str, ...]:
    distinct = pd.unique(seconds.astype(np.int64))
    return tuple(part for part in CALENDAR if len(distinct) > MANY_VALUES and np.ptp(calendar(distinct, part)))


def _repeated_strays(strays: pd.Series) -> tuple[str, ...]:
    """Even the hash of a remark that one row had could show who was in the data."""
    distinct = cells.DistinctTexts.of(strays)
    return tuple(_disguised(distinct.texts[distinct.counts > 1][:MOST_CATEGORIES]))


def _disguised(texts: pd.Series) -> list[str]:
    """A remark in a column of numbers may name a person."""
    return list(map(str, _hashes(np.asarray(texts, object))))


def _hashes(texts: np.ndarray) -> np.ndarray:
    return pd.util.hash_array(texts, categorize=False).view(np.int64)


def calendar(seconds: np.ndarray, part: str) -> np.ndarray:
    """Return one part of the dates, scaled to at most 1. The first Monday of 1970 was its fifth day."""
    days, rest = np.divmod(seconds.astype(np.int64), 86400)
    if part in ("hour", "day_of_week"):
        return (rest // 3600 if part == "hour" else (days - 4) % 7) / CALENDAR[part]
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    count = months.astype(np.int64) % 12 if part == "month" else days - months.astype("datetime64[D]").astype(np.int64)
    return (count + 1) / CALENDAR[part]


def _with_infinities(values: np.ndarray, column: pd.Series) -> np.ndarray:
    """Put the largest number of that sign in the place of each infinite cell, which was read as a missing value."""
    is_missing = np.isnan(values)
    given = pd.to_numeric(column[is_missing].astype(object), errors="coerce").to_numpy(float, na_value=np.nan)
    restored = values.copy()
    restored[is_missing] = np.where(np.isinf(given), np.sign(given) * cells.LARGEST, np.nan)
    return restored
