"""Recognising the rows that a model was trained on, without keeping them."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Features, Kind
from piper_automl.tables.typed_codes import TypedCodes
from piper_automl.utils.stored_types import stored
from piper_automl.validation.table import Table

# A number is hashed at single precision, so that it matches after a trip through a spreadsheet or a float32 column.
_BITS_IGNORED = np.uint64(29)
# This bounds the memory that hashing takes.
_CELLS_AT_A_TIME = 1_000_000
# More matches than chance would give once in so many tables show that the table holds training rows.
_SIGNIFICANCE = 0.001
# Above this share of matches by chance, leaving out every match would leave only the unusual rows to score.
_NOTABLE_CHANCE = 0.02


@stored("row hashes")
@dataclass(frozen=True)
class RowHashes:
    """A hash of the features and the target of each training row, in ascending order.

    In a table of few columns with few values, new rows equal training rows too. `chance` is the share that will.
    """

    hashes: np.ndarray
    chance: float

    @classmethod
    def of(cls, table: Table, of_features: np.ndarray) -> "RowHashes":
        hashes = with_truth(of_features, table.truth)
        is_trained_on = np.ones(len(table), bool) if table.weights is None else table.weights > 0
        is_original = True if table.originals is None else table.originals == np.arange(len(table))
        # A new row is as likely to equal a training row as a training row is to equal another one.
        has_twin = pd.Series(hashes[is_trained_on & is_original]).duplicated(keep=False).to_numpy()
        return cls(np.sort(hashes[is_trained_on]), float(has_twin.sum() / max(len(has_twin), 1)))

    def find(self, hashes: np.ndarray) -> np.ndarray:
        """Return a mask of the rows, given by their hashes, that are taken for training rows."""
        times_trained = self.hashes.searchsorted(hashes, "right") - self.hashes.searchsorted(hashes, "left")
        matches = times_trained > 0
        # Here each training row accounts for one row only, so that the rows which equal it by chance remain.
        paired = pd.Series(hashes).groupby(hashes).cumcount().to_numpy() < times_trained
        if paired.sum() < len(self.hashes) and self._is_chance(int(matches.sum()), len(hashes)):
            return np.zeros(len(hashes), bool)
        return paired if self.chance > _NOTABLE_CHANCE else matches

    def _is_chance(self, matches: int, rows: int) -> bool:
        # `chance` is itself an estimate. It counts twins in pairs, and is given two standard errors.
        highest = self.chance + 2 * np.sqrt(2 * self.chance * (1 - self.chance) / len(self.hashes))
        return not matches or bool(bdtrc(matches - 1, rows, min(highest, 1)) > _SIGNIFICANCE)


def hash_rows(encoder: Encoder, codes: np.ndarray | TypedCodes, features: Features, truth: np.ndarray) -> np.ndarray:
    return with_truth(hash_features(encoder, codes, features), truth)


def with_truth(of_features: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return _joined(of_features, _hash_numbers(truth[:, None]))


def hash_features(encoder: Encoder, codes: np.ndarray | TypedCodes, features: Features) -> np.ndarray:
    """Hash the values as the model reads them, so the format of the file and the unused columns do not matter."""
    step = max(_CELLS_AT_A_TIME // codes.shape[1], 1)
    hashes = np.concatenate([_hash_numbers(codes[start : start + step]) for start in range(0, len(codes), step)])
    # The codes do not tell rare categories apart, nor the entries of a sparse matrix.
    names = [column.name for column in encoder.columns if column.has_more_in_cells and column.kind != Kind.TEXT]
    return reduce(_joined, map(features.values, names), hashes)


def _joined(hashes: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.asarray(pd.util.hash_array(hashes) + pd.util.hash_array(values))


def _hash_numbers(numbers: np.ndarray) -> np.ndarray:
    # Adding zero turns -0.0 into 0.0, and a missing value has many patterns of bits.
    bits = np.where(np.isnan(numbers), np.inf, numbers + 0.0).view(np.uint64)
    rounded = (bits + (np.uint64(1) << (_BITS_IGNORED - np.uint64(1)))) >> _BITS_IGNORED
    multipliers = pd.util.hash_array(np.arange(1, numbers.shape[1] + 1)) | np.uint64(1)
    return np.asarray(rounded @ multipliers)
