"""Free text as the words that it holds."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer, strip_accents_unicode

# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u4e00-\u9fff"
_ONE_WORD = re.compile(f"[{_UNSPACED}]|[^\\W{_UNSPACED}]+")
_BETWEEN_SPACES = re.compile(f"[{_UNSPACED}]|[^\\s{_UNSPACED}]+")
_ASCII_WORDS = bytes(ord(chr(code).lower() if re.match(r"\w", chr(code), re.ASCII) else " ") for code in range(256))
# Categories such as "New York" have two words, so free text has to have more on average.
_WORDS_IN_FREE_TEXT = 2.5
# Names are mostly letters, whereas ids and hashes have many digits.
_LETTERS_IN_NAMES = 0.7
# So many texts show which words are common.
_TEXTS_TO_LEARN_FROM = 5000


def is_free_text(texts: pd.Series) -> bool:
    """Whether cells hold several words. A code such as AB-12-X is one."""
    words = [len(text.split() if text.isascii() else _BETWEEN_SPACES.findall(text)) for text in _some_of(texts)]
    return sum(words) >= _WORDS_IN_FREE_TEXT * max(len(words), 1)


def are_names(texts: pd.Series) -> bool:
    """Whether it is letters that tell the cells apart, as in names and addresses and unlike in ids."""
    some = _some_of(texts)
    letters = pd.Series(["".join(filter(str.isalpha, text)) for text in some])
    return bool(
        letters.str.len().sum() >= _LETTERS_IN_NAMES * some.str.len().sum() and letters.nunique() > len(some) / 2
    )


def commonest_words(texts: pd.Series, most: int) -> tuple[str, ...]:
    """Return the commonest of the words that occur in several cells and not in all."""
    counter = CountVectorizer(analyzer=_words_of, binary=True)
    try:
        holds = counter.fit_transform(_some_of(texts))
    except ValueError:  # There is no word at all.
        return ()
    counts = np.asarray(holds.sum(axis=0)).ravel()
    useful = np.flatnonzero((counts > 1) & (counts < holds.shape[0]))
    return tuple(counter.get_feature_names_out()[useful[np.argsort(-counts[useful], kind="stable")][:most]])


def word_places(texts: Sequence[str], codes: Mapping[str, int]) -> tuple[np.ndarray, np.ndarray]:
    """Return, for each known word of each text, the text's position and the word's code."""
    found: list[int] = []
    counts = []
    for text in texts:
        known = codes.keys() & _words_of(text)
        found += map(codes.__getitem__, known)
        counts.append(len(known))
    return np.repeat(np.arange(len(texts)), counts), np.array(found, int)


def plain_form(character: str) -> str:
    """Return what a character becomes before a text is split into words."""
    return strip_accents_unicode(character.lower())


def is_part_of_a_word(character: str) -> bool:
    return bool(_ONE_WORD.fullmatch(character))


def _words_of(text: str) -> list[str]:
    """Split into lower-case words without accents. ASCII skips the regular expression, which is much slower."""
    return text.encode().translate(_ASCII_WORDS).decode().split() if text.isascii() else _analyzer()(text)


@cache
def _analyzer() -> Callable[[str], list[str]]:
    return CountVectorizer(token_pattern=_ONE_WORD.pattern, strip_accents="unicode").build_analyzer()


def _some_of(texts: pd.Series) -> pd.Series:
    return texts.iloc[:: 1 + len(texts) // _TEXTS_TO_LEARN_FROM]
