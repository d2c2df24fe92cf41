"""Finding the level of a text in ONNX, which can fold letter case only in a regular expression."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np

from piper_automl.tables import cells
from piper_automl.tables.columns import Column

GAP, _NOT_AS_WRITTEN = -1, -2
_SPACE = r"[\s\p{Z}]"


def level_codes(column: Column, given: Any) -> Any:
    """A level is looked up as it was written, or else by its meaning: each bit of its code has a pattern."""
    texts, written = stripped(given), sorted({*cells.GAPS, *column.others, *column.levels})
    exact = looked_up(texts, written, np.nan_to_num(column.plain_codes(written, None), nan=GAP), _NOT_AS_WRITTEN)
    firsts = {cells.level_meaning(level): code for code, level in reversed(list(enumerate(column.levels)))}
    # Counted down from the code of a new level, which no pattern matches.
    patterns = {len(column.levels) - code: _pattern(column.levels[code]) for code in firsts.values()}
    bits = []
    for bit in (1 << place for place in range(len(column.levels).bit_length())):
        if own := "|".join(pattern for count, pattern in patterns.items() if count & bit):
            found = texts.through("RegexFullMatch", dtype=bool, pattern=f"(?i){_SPACE}*(?:{own}){_SPACE}*")
            bits.append(found.cast(np.int64) * bit)
    return np.where(exact == _NOT_AS_WRITTEN, len(column.levels) - reduce(add, bits), exact)


def stripped(texts: Any) -> Any:
    return split(texts, ".", 0, maxsplit=0)


def split(texts: Any, spare: str, wanted: Any, **attributes: Any) -> Any:
    """The `wanted` pieces of each text. A `spare` last row has them, even if the texts are empty or there are none."""
    pieces = texts.through("Concat", [spare], axis=0).through("StringSplit", ndim=2, **attributes)[:, wanted]
    return pieces.through("Slice", texts.positions([0]), texts.positions([-1]))


def looked_up(texts: Any, keys: list[str], values: np.ndarray, default: int) -> Any:
    found = values.astype(int).tolist()
    return texts.through("LabelEncoder", dtype=np.int64, keys_strings=keys, values_int64s=found, default_int64=default)


def _pattern(level: str) -> str:
    if isinstance(meaning := cells.level_meaning(level), str):
        return "|".join(f"{_SPACE}+".join(map(_literal, each.split())) for each in dict.fromkeys((level, meaning)))
    whole, _, fraction = np.format_float_positional(abs(meaning), trim=".").partition(".")
    digits = f"0*{whole}" + (f"[.,]{fraction}0*" if fraction else "(?:[.,]0*)?")
    return ("-" if meaning < 0 else r"\+?") + digits + {0: "|false", 1: "|true"}.get(meaning, "")


def _literal(text: str) -> str:
    return "".join(each if each.isascii() and each.isalnum() else f"\\x{{{ord(each):x}}}" for each in text)
