"""What the codes of a column lack, in ONNX: the characters of its texts, and the hashes of its rare categories."""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from piper_automl.operators.generators.lookup import Lookup, hashed
from piper_automl.operators.generators.tokens import hash_of_word, words_in_onnx
from piper_automl.serving.onnx.texts import SPACE, is_one_of, matches
from piper_automl.tables import words
from piper_automl.tables.cells import MISSING_TEXTS
from piper_automl.tables.columns import Column
from piper_automl.tables.features import Kind
from piper_automl.utils.onnx_graph import characters
from piper_automl.utils.onnx_graph.ragged import Ragged
from piper_automl.utils.onnx_graph.siphash import siphash
from piper_automl.utils.onnx_graph.tensor import look_up

_MIDNIGHT = " 00:00:00"
_NUMBER = r"[-+]?(\p{Nd}+[.,]?\p{Nd}*|[.,]\p{Nd}+)([eE][-+]?0*\p{Nd}{1,3})?"
# These are the powers of ten of the digits that Python writes for a number below 2**53, unless it uses an exponent.
_HIGHEST_POWER, _LOWEST_POWER = 15, -20
_LEAST_WITHOUT_EXPONENT = 1e-4


class CellsInOnnx:
    """It does for a graph what `Cells` does for a table. `given` has the input of each column, by its name."""

    def __init__(self, columns: Sequence[Column], given: Mapping[str, Any]) -> None:
        self._columns = {each.name: each for each in columns if each.has_more_in_cells and each.kind != Kind.ENTRIES}
        self._given = given
        self._hashes_of_texts: dict[str, Any] = {}

    @cached_property
    def texts(self) -> dict[str, Ragged]:
        """The stripped texts of each column. A missing value is an empty text."""
        given = (self._given[name] for name in self._columns)
        present: list[Any] = [np.where(is_one_of(each, sorted(MISSING_TEXTS)), "", each) for each in given]
        return dict(zip(self._columns, map(characters.stripped, characters.characters_of(present)), strict=True))

    def hashes(self, name: str) -> Any:
        """Return the values of `Column.read_texts`."""
        if self._columns[name].kind == Kind.CATEGORY:
            return self._hashes_of_categories[name]
        if name not in self._hashes_of_texts:
            self._hashes_of_texts[name] = _hashes(self.texts[name])
        return self._hashes_of_texts[name]

    def length_and_words(self, name: str) -> tuple[Any, Any]:
        """Return the length of each text, and a matrix that says which of its column's words it holds."""
        texts, levels = self.texts[name], self._columns[name].levels
        plain = characters.replaced(characters.with_final_sigmas(texts), words.plain_form)
        found = words_in_onnx(plain, characters.each_has(plain, words.is_part_of_a_word))
        positions = Lookup(np.array(list(map(hash_of_word, levels)), np.uint64)).positions(found.values)
        counts = found.holding(positions * 0 + 1).matrix(positions + 1, len(levels) + 1)[:, 1 + np.arange(len(levels))]
        return characters.evenly_spaced(texts).lengths, (counts > 0).cast(float)

    @cached_property
    def _hashes_of_categories(self) -> dict[str, Any]:
        """All columns go through the same nodes, since those are hundreds."""
        names = [name for name, column in self._columns.items() if column.kind == Kind.CATEGORY]
        given = np.concatenate([self._given[name] for name in names])
        hashes = _hashes_of_category_keys(Ragged.stacked([self.texts[name] for name in names]), given)
        count = self.texts[names[0]].count
        return {name: hashes[nth * count : (nth + 1) * count] for nth, name in enumerate(names)}


def _hashes(texts: Ragged) -> Any:
    """`pandas.util.hash_array`"""
    return hashed(siphash(characters.in_utf8(texts)))


def _hashes_of_category_keys(texts: Ragged, given: Any) -> Any:
    """Hash `str(cells.category_key(text))`. Each text is hashed as words and as a number, and one is chosen."""
    folded = characters.evenly_spaced(characters.replaced(characters.normalized(texts), str.casefold))
    has_midnight = matches(given, f"(?s:.*){SPACE}{_MIDNIGHT.strip()}")
    lengths = folded.lengths - has_midnight.cast(np.int64) * len(_MIDNIGHT)
    is_number, numbers = _numbers_as_python_writes_them(texts, given)
    both = _hashes(Ragged.stacked([numbers, folded.only(folded.places < lengths[folded.rows])]))
    return np.where(is_number, both[: texts.count], both[texts.count :])


def _numbers_as_python_writes_them(texts: Ragged, given: Any) -> tuple[Any, Ragged]:
    """Say which texts are numbers, and write those anew. This only moves digits, so nothing is rounded."""
    is_written_out = matches(given, _NUMBER)
    digits, is_negative, is_beyond = _digits_by_power(texts.only(is_written_out[texts.rows]))
    powers = np.arange(_HIGHEST_POWER, _LOWEST_POWER - 1, -1)
    is_true = matches(given, "(?i:true)")
    digits = digits + is_true.cast(np.int64)[:, None] * (powers == 0)
    size = digits.cast(float) @ 10.0**powers
    is_plain = (size < 2.0**53) & ((size == 0) | (size >= _LEAST_WITHOUT_EXPONENT)) & ~is_beyond
    is_number = is_plain & (is_written_out | is_true | matches(given, "(?i:false)"))

    # Zeros before the first other digit and after the last are left out, except beside the point.
    is_shown = np.where(
        digits.indices(powers) >= 0,
        digits.apply("CumSum", 1) + (powers == 0),
        digits.apply("CumSum", 1, reverse=1) + (powers == -1),
    )
    codes = np.where(is_shown > 0, digits + ord("0"), 0)
    sign = is_negative.cast(np.int64) * ord("-")
    whole, fraction = (codes[:, np.flatnonzero(each)] for each in (powers >= 0, powers < 0))
    written: Any = np.hstack([sign, whole, sign * 0 + ord("."), fraction])
    return is_number, Ragged.of_matrix(written, (written > 0) & is_number[:, None])


def _digits_by_power(numbers: Ragged) -> tuple[Any, Any, Any]:
    """Return a matrix of the digits with the highest power first, the signs, and whether any digit found no column."""
    codes, rows = numbers.values, numbers.rows
    values = characters.each_as(numbers, _one_more_than_digit) - 1
    in_exponent = numbers.running_counts((codes == ord("e")) | (codes == ord("E"))) > 0
    in_fraction = numbers.running_counts((codes == ord(".")) | (codes == ord(","))) > 0
    is_minus = codes == ord("-")
    to_the_end = (numbers.lengths[rows] - 1 - numbers.places).clip(0, 2)
    exponents = numbers.sums(np.where(in_exponent & (values > 0), values * look_up(10 ** np.arange(3), to_the_end), 0))
    exponents = np.where(numbers.sums(is_minus & in_exponent) > 0, -exponents, exponents)

    is_digit = (values >= 0) & ~in_exponent
    powers = (exponents + numbers.sums(is_digit & ~in_fraction))[rows] - numbers.running_counts(is_digit)
    counts = is_digit & (values > 0)
    fits = counts & (powers <= _HIGHEST_POWER) & (powers >= _LOWEST_POWER)
    digits = (
        numbers.holding(values).only(fits).matrix((_HIGHEST_POWER - powers)[fits], _HIGHEST_POWER - _LOWEST_POWER + 1)
    )
    return digits, numbers.sums(is_minus & ~in_exponent) > 0, numbers.sums(counts & ~fits) > 0


def _one_more_than_digit(character: str) -> int:
    return unicodedata.decimal(character, -1) + 1
