"""Texts in an ONNX graph as the code points of their characters, and Python's string methods on those.

ONNX's own operations on text depend on the machine's locale, or on the runtime's version of Unicode. Here every
property of a character comes from a table that Python fills, so the graph reads a text as Python does.
"""

import sys
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.utils.onnx_graph.ragged import Ragged
from piper_automl.utils.onnx_graph.tensor import Tensor, look_up

SPACE = ord(" ")
_CODE_POINTS = sys.maxunicode + 1
# Most pages of so many code points are alike, so a table that stores each distinct page once is small.
_PAGE_BITS = 7
# Private characters are used, and new emoji appear, in these ranges. No other unassigned code point is told apart.
_IN_USE_THOUGH_UNASSIGNED = (range(0xE000, 0xF900), range(0x1F000, 0x1FB00))
_UNKNOWN = ord("\N{REPLACEMENT CHARACTER}")
# No letter is composed with more accents than this.
_MOST_MARKS = 3
_SIGMA, _FINAL_SIGMA = "\N{GREEK CAPITAL LETTER SIGMA}", "\N{GREEK SMALL LETTER FINAL SIGMA}"


def characters_of(columns: Sequence[Tensor]) -> list[Ragged]:
    """Take several tensors of text at once, so that the graph holds the large table of all characters only once."""
    parts = list(map(_split, columns))
    known = _known_characters()
    joined: Any = np.concatenate([part.values for part in parts])
    codes = joined.apply(
        "LabelEncoder", dtype=np.int64, keys_strings=known, values_int64s=list(map(ord, known)), default_int64=_UNKNOWN
    )
    found = []
    start: Any = 0
    for part in parts:
        stop = start + part.rows.length()
        found.append(part.holding(codes[start:stop]))
        start = stop
    return found


def each_has(texts: Ragged, test: Callable[[str], bool]) -> Any:
    """Apply a test such as `str.isalnum` to each character."""
    return each_as(texts, test) > 0


def each_as(texts: Ragged, number_of: Callable[[str], int]) -> Any:
    """Return a whole number for each character, and 0 for an unassigned one."""
    return _looked_up(_pages_of(number_of), texts.values)


def replaced(texts: Ragged, replacement_of: Callable[[str], str]) -> Ragged:
    """Replace each character by any number of others, as `str.casefold` does."""
    pages, lengths, replacements = _replacements(replacement_of)
    numbers = _looked_up(pages, texts.values)
    copies, nth = texts.repeated(look_up(lengths, numbers))
    numbers = _looked_up(pages, copies.values)
    new = look_up(replacements, look_up(lengths.cumsum() - lengths, numbers) + nth).cast(np.int64)
    return copies.holding(np.where(numbers > 0, new, copies.values))


def with_final_sigmas(texts: Ragged) -> Ragged:
    """Replace a capital sigma at the end of a word. `str.lower` treats every other character by itself."""
    counts = ~each_has(texts, _is_ignored_for_case)
    cased = texts.holding(each_as(texts, _is_cased)).only(counts)
    is_last = (cased.neighbours(-1, 0) > 0) & (cased.neighbours(1, 0) == 0)
    is_last = np.concatenate([texts.values.graph.constant([False], bool), is_last])[counts.cast(np.int64).cumsum()]
    return texts.holding(np.where(is_last & (texts.values == ord(_SIGMA)), ord(_FINAL_SIGMA), texts.values))


def normalized(texts: Ragged) -> Ragged:
    """Give Unicode's form NFKC, except that accents which no single character has together stay in their order."""
    texts = replaced(texts, _compatible_form)
    pairs, composites = _compositions()
    for _ in range(_MOST_MARKS):
        with_next = texts.values * _CODE_POINTS + texts.neighbours(1, 0)
        composed = texts.holding(
            with_next.apply("LabelEncoder", keys_int64s=pairs, values_int64s=composites, default_int64=0)
        )
        texts = texts.holding(np.where(composed.values > 0, composed.values, texts.values))
        texts = texts.only(composed.neighbours(-1, 0) == 0)
    return texts


def stripped(texts: Ragged) -> Ragged:
    is_visible = ~each_has(texts, str.isspace)
    so_far = texts.running_counts(is_visible)
    return texts.only(is_visible | ((so_far > 0) & (so_far < texts.sums(is_visible)[texts.rows])))


def evenly_spaced(texts: Ragged) -> Ragged:
    """`" ".join(text.split())`"""
    texts = stripped(texts)
    texts = texts.holding(np.where(each_has(texts, str.isspace), SPACE, texts.values))
    return texts.only(~((texts.values == SPACE) & (texts.neighbours(-1, 0) == SPACE)))


def in_utf8(texts: Ragged) -> Ragged:
    """Return the bytes of each text."""

    def further_bytes(codes: Any) -> Any:
        return sum((codes >= first).cast(np.int64) for first in (0x80, 0x800, 0x10000))

    copies, nth = texts.repeated(further_bytes(texts.values) + 1)
    further = further_bytes(copies.values)
    bits = copies.values >> (6 * (further - nth))
    first = look_up(np.array([0, 0xC0, 0xE0, 0xF0]), further) + bits
    return copies.holding(np.where(nth == 0, first, 0x80 + bits % 64))


def _split(texts: Tensor) -> Ragged:
    """Only ONNX Runtime's own Tokenizer can part a text into characters. A spare row gives its output two axes."""
    with_spare = texts.apply("Concat", ["."], axis=0)
    pieces = with_spare.apply("Tokenizer", ndim=2, separators=[""], pad_value="", mark=0, mincharnum=1)[:-1]
    return Ragged.of_matrix(pieces, ~(pieces == ""))


def _looked_up(table: tuple[np.ndarray, np.ndarray], codes: Any) -> Any:
    shifts, pages = table
    return look_up(pages, look_up(shifts, codes >> _PAGE_BITS).cast(np.int64) + codes).cast(np.int64)


def _in_pages(numbers: dict[str, int]) -> tuple[np.ndarray, np.ndarray]:
    """Return what to add to the code points of each page, and the distinct pages that those sums point into."""
    whole = np.zeros(_CODE_POINTS, np.min_scalar_type(max(numbers.values())))
    whole[list(map(ord, numbers))] = list(numbers.values())
    places, distinct = pd.factorize(np.array([page.tobytes() for page in whole.reshape(-1, 1 << _PAGE_BITS)], object))
    shifts = (places - np.arange(len(places))) << _PAGE_BITS
    return shifts.astype(np.int32), np.frombuffer(b"".join(distinct), whole.dtype)


@cache
def _pages_of(number_of: Callable[[str], int]) -> tuple[np.ndarray, np.ndarray]:
    return _in_pages({each: int(number) for each in _known_characters() if (number := number_of(each))})


@cache
def _replacements(replacement_of: Callable[[str], str]) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray, np.ndarray]:
    """Return the number of each character's replacement, and their lengths and code points. 0 is for no change."""
    changed = {each: new for each in _known_characters() if (new := replacement_of(each)) != each}
    texts = [" ", *changed.values()]
    pages = _in_pages({each: number for number, each in enumerate(changed, start=1)})
    return pages, np.array(list(map(len, texts))), np.array(list(map(ord, "".join(texts))), np.int32)


@cache
def _compositions() -> tuple[list[int], list[int]]:
    """Return each pair of a character and an accent that is one character in the form NFC, and that character."""
    composites = {}
    for whole in _known_characters():
        parts = unicodedata.normalize("NFD", whole)
        for place in range(1, len(parts)):
            rest = unicodedata.normalize("NFC", parts[:place] + parts[place + 1 :])
            if len(rest) == 1 and unicodedata.normalize("NFC", rest + parts[place]) == whole:
                composites[ord(rest) * _CODE_POINTS + ord(parts[place])] = ord(whole)
    return list(composites), list(composites.values())


@cache
def _known_characters() -> list[str]:
    assigned = (code for code in range(_CODE_POINTS) if unicodedata.category(chr(code)) not in ("Cn", "Co", "Cs"))
    return list(map(chr, sorted(set(assigned).union(*_IN_USE_THOUGH_UNASSIGNED))))


def _compatible_form(character: str) -> str:
    return unicodedata.normalize("NFKC", character)


def _is_cased(character: str) -> bool:
    """Python has no method for this property or the next, but shows both in how it lowers a sigma."""
    return (character + _SIGMA).lower().endswith(_FINAL_SIGMA)


def _is_ignored_for_case(character: str) -> bool:
    return not _is_cased(character) and f"a{character}{_SIGMA}".lower().endswith(_FINAL_SIGMA)
