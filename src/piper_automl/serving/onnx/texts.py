"""Matching and splitting tensors of text, with the few operations that ONNX has for them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

# These are all the characters that Python strips as white space.
SPACE = r"[\t-\r\x1c-\x1f\x85\p{Z}]"


def matches(texts: Any, pattern: str) -> Any:
    """Test whether each text matches a regular expression in RE2's syntax, apart from any spaces around it."""
    return texts.apply("RegexFullMatch", dtype=bool, pattern=f"{SPACE}*(?:{pattern}){SPACE}*")


def is_one_of(texts: Any, exact: Iterable[str]) -> Any:
    return matches(texts, "|".join(map(escaped, exact)))


def escaped(text: str) -> str:
    return "".join(each if each.isalnum() else f"\\x{{{ord(each):x}}}" for each in text)


def stripped(texts: Any) -> Any:
    return split(texts, ".", 0, maxsplit=0)


def split(texts: Any, spare: str, wanted: Any, **attributes: Any) -> Any:
    """Return the `wanted` pieces of each text.

    The `spare` text must have those pieces. It is added as a last row, so that they exist if no other has them.
    """
    pieces, _ = texts.apply("Concat", [spare], axis=0).apply_with_outputs(2, "StringSplit", **attributes)
    return pieces.apply("Gather", texts.indices(wanted), ndim=1 + np.ndim(wanted), axis=1)[:-1]
