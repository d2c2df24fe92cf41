"""Finding the category of a text in ONNX, which can fold case and Unicode forms only in a regular expression."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, reduce
from itertools import permutations
from operator import add
from typing import Any

import numpy as np

from piper_automl.tables import cells
from piper_automl.tables.columns import Column

GAP = -1
# All that Python strips as white space.
_SPACE = r"[\t-\r\x1c-\x1f\x85\p{Z}]"
# The ideographs that Unicode has twice, and the full-width and half-width forms.
_VARIANT_BLOCKS = (range(0xF900, 0xFB00), range(0xFF00, 0xFFF0))
# The orders of more accents on one letter would be too many to list.
_MOST_MARKS = 3


def level_codes(column: Column, texts: Any) -> Any:
    """Each bit of a category's code has a pattern, which matches every spelling of the categories that have the bit.

    The few texts that mean something else exactly as they are written, such as "NA", are then put right.
    """
    new = len(column.levels)
    firsts = {cells.level_meaning(level): code for code, level in reversed(list(enumerate(column.levels)))}
    # Counted down from the code of a new category, which no pattern matches.
    patterns = {new - code: _pattern(column.levels[code]) for code in firsts.values()}
    bits = []
    for bit in (1 << place for place in range(new.bit_length())):
        if own := "|".join(pattern for count, pattern in patterns.items() if count & bit):
            bits.append(_matches(texts, f"(?i:{own})").cast(np.int64) * bit)
    codes, exceptions = new - reduce(add, bits), dict[int, list[str]]()
    written = sorted({*cells.GAPS, *column.others, *column.levels})
    for text, code in zip(written, np.nan_to_num(column.category_codes(written), nan=GAP), strict=True):
        if code != firsts.get(cells.level_meaning(text), new):
            exceptions.setdefault(int(code), []).append(text)
    for code, exact in exceptions.items():
        codes = np.where(is_one_of(texts, exact), code, codes)
    return codes


def is_one_of(texts: Any, exact: Iterable[str]) -> Any:
    """Apart from spaces around them."""
    return _matches(texts, "|".join(map(_literal, exact)))


def stripped(texts: Any) -> Any:
    return split(texts, ".", 0, maxsplit=0)


def split(texts: Any, spare: str, wanted: Any, **attributes: Any) -> Any:
    """The `wanted` pieces of each text. A `spare` last row has them, even if the texts are empty or there are none."""
    pieces = texts.through("Concat", [spare], axis=0).through("StringSplit", ndim=2, **attributes)[:, wanted]
    return pieces.through("Slice", texts.positions([0]), texts.positions([-1]))


def _matches(texts: Any, pattern: str) -> Any:
    return texts.through("RegexFullMatch", dtype=bool, pattern=f"{_SPACE}*(?:{pattern}){_SPACE}*")


def _pattern(level: str) -> str:
    if isinstance(meaning := cells.level_meaning(level), str):
        spellings = dict.fromkeys(unicodedata.normalize("NFC", each) for each in (level, meaning))
        spelled = (f"{_SPACE}+".join(map(_pattern_of_word, each.split())) for each in spellings)
        return "|".join([_literal(level), *spelled])
    whole, _, fraction = np.format_float_positional(abs(meaning), trim=".").partition(".")
    digits = f"0*{whole.lstrip('0')}[.,]{fraction}0*" if fraction else f"0*{whole}(?:[.,]0*)?"
    sign, truth = "-" if meaning < 0 else r"\+?" if meaning else "[-+]?", {0: "|false", 1: "|true"}.get(meaning, "")
    return f"{_literal(level)}|{sign}{digits}{truth}"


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
    """A letter with its accents, which may be composed with it wholly, partly or not at all, and in any order."""
    decomposed = unicodedata.normalize("NFD", letter)
    base, marks, forms = decomposed[0], decomposed[1:], {letter, decomposed}
    for order in permutations(marks) if len(marks) <= _MOST_MARKS else ():
        for count in range(len(marks) + 1):
            form = unicodedata.normalize("NFC", base + "".join(order[:count])) + "".join(order[count:])
            if unicodedata.normalize("NFD", form) == decomposed:
                forms.add(form)
    patterns = ["".join(f"[{_literal(each + _variants().get(each, ''))}]" for each in form) for form in sorted(forms)]
    return patterns[0] if len(patterns) == 1 else f"(?:{'|'.join(patterns)})"


@cache
def _variants() -> dict[str, str]:
    """For each character, those of the variant blocks that stand for it."""
    variants: dict[str, str] = {}
    for variant in (chr(code) for block in _VARIANT_BLOCKS for code in block):
        if (usual := unicodedata.normalize("NFKC", variant)) != variant:
            variants[usual] = variants.get(usual, "") + variant
    return variants


def _literal(text: str) -> str:
    return "".join(each if each.isalnum() else f"\\x{{{ord(each):x}}}" for each in text)
