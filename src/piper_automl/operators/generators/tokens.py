"""Texts as the hashes of their words, pairs of words and runs of characters.

It is all done on one array of characters. scikit-learn's vectorizers go through Python for each token.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.operators.generators.lookup import mixed
from piper_automl.utils.onnx_graph import characters as in_onnx
from piper_automl.utils.onnx_graph.ragged import Ragged
from piper_automl.utils.onnx_graph.tensor import look_up

# This bounds the time for one text, whose beginning usually says what it is about.
MOST_CHARACTERS = 2000
# A token's hash is the sum of its characters, each times the factor of its place.
_PLACES = pd.util.hash_array(np.arange(1, 33)) | np.uint64(1)
_SPACE = ord(" ")
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_EDGES_OF_UNSPACED = np.array([0x3040, 0x3100, 0x4E00, 0xA000], np.uint32)
# Runs of these lengths find endings and stems. Shorter ones are in nearly every text, and longer ones in few.
_RUNS = (3, 4)


def tokens_of(texts: Iterable[str], by_characters: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return each token's hash, and the position of its text."""
    padded = [f" {text[:MOST_CHARACTERS].casefold()} " for text in texts]
    characters = np.frombuffer("".join(padded).encode("utf-32-le", "replace"), "<u4")
    owners = np.repeat(np.arange(len(padded), dtype=np.int32), list(map(len, padded)))
    is_letter = np.strings.isalnum(characters.view("<U1"))
    found = _words(characters, is_letter, owners)
    if by_characters:
        codes = np.where(is_letter, characters, _SPACE).astype(np.uint64)
        found += [_runs(codes, owners, length) for length in _RUNS]
    return np.concatenate([hashes for hashes, _ in found]), np.concatenate([places for _, places in found])


def tokens_in_onnx(texts: Ragged, by_characters: bool) -> Ragged:
    """Return the same hashes as `tokens_of`. They come kind by kind, and so are not in the order of their rows."""
    texts = in_onnx.replaced(texts.only(texts.places < MOST_CHARACTERS), str.casefold)
    is_letter = in_onnx.each_has(texts, str.isalnum)
    words = words_in_onnx(texts, is_letter)
    found = [words, words.holding(mixed(words.values, words.neighbours(1, 0))).only(words.has_neighbours(1))]
    if by_characters:
        codes = texts.holding(np.where(is_letter, texts.values, _SPACE))
        # Each run is found from its second character, since its first and last may be the spaces around the text.
        around = [codes.neighbours(step, _SPACE) if step else codes.values for step in range(-1, max(_RUNS) - 1)]
        for length in _RUNS:
            hashes = sum((around[step] * _PLACES[-1 - step] for step in range(length)), length)
            found.append(codes.holding(hashes).only(codes.places + length - 3 < codes.lengths[codes.rows]))
    hashes, rows = (np.concatenate(each) for each in zip(*((part.values, part.rows) for part in found), strict=True))
    return Ragged(hashes, rows, texts.count)


def words_in_onnx(texts: Ragged, is_letter: Any) -> Ragged:
    """Return the hashes of each text's words."""
    edges = _EDGES_OF_UNSPACED.reshape(-1, 2)
    is_alone = sum(((texts.values >= low) & (texts.values < high)).cast(np.int64) for low, high in edges) > 0
    joins = texts.holding((is_letter & ~is_alone).cast(np.int64))
    is_start = is_letter & (joins.values * joins.neighbours(-1, 0) == 0)
    rows = texts.rows[is_start]
    letters = Ragged(texts.values, is_start.cast(np.int64).cumsum() - 1, rows.length()).only(is_letter)
    factors = look_up(_PLACES.view(np.int64), letters.places % len(_PLACES))
    return Ragged(letters.sums(letters.values * factors), rows, texts.count)


def hash_of_word(word: str) -> np.uint64:
    return (np.array(list(map(ord, word)), np.uint64) * np.resize(_PLACES, len(word))).sum()


def _words(characters: np.ndarray, is_letter: np.ndarray, owners: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    places = np.flatnonzero(is_letter)
    letters = characters[places]
    is_alone = np.searchsorted(_EDGES_OF_UNSPACED, letters, "right") % 2 == 1
    is_start = is_alone.copy()
    is_start[:1] = True
    is_start[1:] |= is_alone[:-1] | (np.diff(places) > 1)
    starts = is_start.nonzero()[0]
    within = np.arange(len(places)) - starts[is_start.cumsum() - 1]
    words = np.add.reduceat(letters * _PLACES[within % len(_PLACES)], starts)
    of_word = owners[places[starts]]
    is_pair = of_word[1:] == of_word[:-1]
    return [(words, of_word), (mixed(words[:-1], words[1:])[is_pair], of_word[1:][is_pair])]


def _runs(codes: np.ndarray, owners: np.ndarray, length: int) -> tuple[np.ndarray, np.ndarray]:
    count = max(len(codes) - length + 1, 0)
    hashes = np.full(count, length, np.uint64)
    for step in range(length):
        hashes += codes[step : step + count] * _PLACES[-1 - step]
    is_whole = owners[:count] == owners[length - 1 :]
    return hashes[is_whole], owners[:count][is_whole]
