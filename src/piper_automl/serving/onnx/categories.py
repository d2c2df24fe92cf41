"""Finding the category of a text in ONNX, which can fold case and Unicode forms only in a regular expression."""

import re
import unicodedata
from functools import cache
from itertools import permutations
from typing import Any

import numpy as np

from piper_automl.serving.onnx.texts import SPACE, escaped, is_one_of, matches
from piper_automl.tables import cells
from piper_automl.tables.columns import Column

MISSING = -1
# These blocks hold the ideographs that Unicode has twice, and the full-width and half-width forms.
_VARIANT_BLOCKS = (range(0xF900, 0xFB00), range(0xFF00, 0xFFF0))
# The orders of more accents on one letter would be too many to list.
_MOST_MARKS = 3


def category_codes(column: Column, texts: Any) -> Any:
    """Each bit of a category's code has a pattern, which matches every spelling of the categories that have the bit.

    The few texts that mean something else exactly as they are written, such as "NA", are then put right.
    """
    new = len(column.levels)
    firsts = {cells.category_key(name): code for code, name in reversed(list(enumerate(column.levels)))}
    # The codes are counted down from that of a new category, which no pattern matches.
    patterns = {new - code: _pattern(column.levels[code]) for code in firsts.values()}
    codes: Any = new
    for bit in (1 << place for place in range(new.bit_length())):
        with_bit = "|".join(pattern for count, pattern in patterns.items() if count & bit)
        if with_bit:
            codes = codes - matches(texts, f"(?i:{with_bit})").cast(np.int64) * bit

    exceptions: dict[int, list[str]] = {}
    written = sorted({*cells.MISSING_TEXTS, *column.others, *column.levels})
    for text, code in zip(written, np.nan_to_num(column.category_codes(written), nan=MISSING), strict=True):
        if code != firsts.get(cells.category_key(text), new):
            exceptions.setdefault(int(code), []).append(text)
    for code, exact in exceptions.items():
        codes = np.where(is_one_of(texts, exact), code, codes)
    return codes


def _pattern(category: str) -> str:
    meaning = cells.category_key(category)
    if not isinstance(meaning, str):
        return f"{escaped(category)}|{_pattern_of_number(meaning)}"
    spellings = dict.fromkeys(unicodedata.normalize("NFC", each) for each in (category, meaning))
    spelled = (f"{SPACE}+".join(map(_pattern_of_word, each.split())) for each in spellings)
    return "|".join([escaped(category), *spelled])


def _pattern_of_number(number: float) -> str:
    """Match it in plain decimals, with any zeros before and after. 0 and 1 are also false and true."""
    whole, _, fraction = np.format_float_positional(abs(number), trim=".").partition(".")
    digits = f"0*{whole.lstrip('0')}[.,]{fraction}0*" if fraction else f"0*{whole}(?:[.,]0*)?"
    if number == 0:
        return f"[-+]?{digits}|false"
    if number < 0:
        return f"-{digits}"
    return rf"\+?{digits}" + ("|true" if number == 1 else "")


def _pattern_of_word(word: str) -> str:
    letters: list[str] = []
    for character in word:
        if letters and unicodedata.combining(character):
            letters[-1] += character
        else:
            letters.append(character)
    sharp_s = _pattern_of_letter("s") * 2
    return re.sub(re.escape(sharp_s), lambda _: f"(?:{sharp_s}|ß)", "".join(map(_pattern_of_letter, letters)))


@cache
def _pattern_of_letter(letter: str) -> str:
    """Match a letter with its accents, which may be composed with it wholly, partly or not at all, and in any order."""
    decomposed = unicodedata.normalize("NFD", letter)
    base, marks = decomposed[0], decomposed[1:]
    forms = {letter, decomposed}
    for order in permutations(marks) if len(marks) <= _MOST_MARKS else ():
        for count in range(len(marks) + 1):
            form = unicodedata.normalize("NFC", base + "".join(order[:count])) + "".join(order[count:])
            if unicodedata.normalize("NFD", form) == decomposed:
                forms.add(form)
    patterns = ["".join(f"[{escaped(each + _variants().get(each, ''))}]" for each in form) for form in sorted(forms)]
    return patterns[0] if len(patterns) == 1 else f"(?:{'|'.join(patterns)})"


@cache
def _variants() -> dict[str, str]:
    """For each character, list those of the variant blocks that stand for it."""
    variants: dict[str, str] = {}
    for variant in (chr(code) for block in _VARIANT_BLOCKS for code in block):
        if (usual := unicodedata.normalize("NFKC", variant)) != variant:
            variants[usual] = variants.get(usual, "") + variant
    return variants
