"""The tf-idf of the words of texts, and of the runs of characters in short ones, as sparse columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.sparsefuncs_fast import inplace_csr_row_normalize_l2

from piper_automl.operators.examples import Examples
from piper_automl.operators.fitted import FittedOperator, PredictionTime
from piper_automl.operators.generators.lookup import Lookup
from piper_automl.operators.generators.pass_through import PassThrough
from piper_automl.operators.generators.screen import probe_of_output
from piper_automl.operators.generators.tokens import MOST_CHARACTERS, tokens_in_onnx, tokens_of
from piper_automl.operators.graph_features import GraphFeatures, SparseRows
from piper_automl.operators.operator import CostEstimate, Fits, Job, Operator
from piper_automl.operators.ranges import Choice
from piper_automl.tables.cells import TEXT_DTYPE
from piper_automl.tables.features import Block, Features, sparse_beside, sparse_rows
from piper_automl.utils.onnx_graph.ragged import Ragged
from piper_automl.utils.onnx_graph.tensor import look_up
from piper_automl.utils.stored_types import stored

# These two bound the width of the output, and so the time of the linear model that reads it.
_MOST_COLUMNS = 8
_MOST_TOKENS = 40_000
# These two bound the memory, since each character takes several hashes of 8 bytes.
_CHARACTERS_TO_LEARN_FROM = 5_000_000
_CHARACTERS_AT_ONCE = 2_000_000
# In a text this short, such as a name, the spelling matters. In a longer one, runs of characters mostly cost time.
_LONGEST_NAME = 50
# No token can occur more often in one text, since folding the case turns a character into at most three.
_MOST_REPEATS = 3 * MOST_CHARACTERS


@stored("vocabulary")
@dataclass(frozen=True)
class Vocabulary:
    """The tokens of one column, each with its `rarity`: its inverse document frequency."""

    column: str
    by_characters: bool
    tokens: Lookup
    rarity: np.ndarray

    @classmethod
    def of(cls, column: str, texts: np.ndarray, by_characters: bool) -> "Vocabulary":
        """A token has to be in two rows, whether their texts are the same or not."""
        positions, distinct = _distinct(texts[:: 1 + _lengths(texts).sum() // _CHARACTERS_TO_LEARN_FROM])
        hashes, owners = tokens_of(distinct, by_characters)
        columns, tokens = pd.factorize(hashes)
        holds = sparse.csr_array((np.ones(len(hashes), bool), (columns, owners)), (len(tokens), len(distinct)))
        rows = holds @ np.bincount(positions)
        kept = np.argsort(-rows, kind="stable")[: min(_MOST_TOKENS, np.count_nonzero(rows > 1))]
        rarity = 1 + np.log((1 + len(positions)) / (1 + rows[kept]))
        return cls(column, by_characters, Lookup(tokens[kept]), rarity.astype(np.float32))

    def matrix(self, features: Features) -> Any:
        texts = features.texts(self.column)
        if len(texts) == 1:
            return self._weighted(texts)
        positions, distinct = _distinct(texts)
        parts = np.array_split(distinct, 1 + _lengths(distinct).sum() // _CHARACTERS_AT_ONCE)
        return sparse.vstack([self._weighted(part) for part in parts], format="csr")[positions]

    def matrix_in_onnx(self, features: GraphFeatures) -> SparseRows:
        """It rounds wherever `_weighted` works in single precision."""
        tokens = tokens_in_onnx(features.texts(self.column), self.by_characters)
        columns = self.tokens.positions(tokens.values)
        width = len(self.tokens)
        cells, *_, counts = (tokens.rows * width + columns)[columns >= 0].apply_with_outputs(4, "Unique")
        entries = Ragged(cells % width, cells.apply("Div", width), tokens.count)
        damped = look_up(_damped(np.arange(1, _MOST_REPEATS + 1)), counts - 1)
        values = (damped * look_up(self.rarity, entries.values)).astype(np.float32)
        lengths = np.sqrt(entries.sums((values * values).astype(np.float32)))
        return SparseRows(entries.values, (values / lengths[entries.rows]).astype(np.float32), width, entries)

    def _weighted(self, texts: np.ndarray) -> Any:
        hashes, owners = tokens_of(texts.tolist(), self.by_characters)
        columns = self.tokens.positions(hashes)
        is_known = columns >= 0
        width = len(self.tokens)
        cells, counts = np.unique(owners[is_known] * np.int64(width) + columns[is_known], return_counts=True)
        indices = (cells % width).astype(np.int32)
        ends = cells.searchsorted(np.arange(len(texts) + 1) * width).astype(np.int32)
        values = _damped(counts) * self.rarity[indices]
        matrix = sparse_rows(values, indices, ends, width)
        inplace_csr_row_normalize_l2(matrix)
        return matrix


@stored("words")
@dataclass(frozen=True)
class Words(FittedOperator):
    vocabularies: list[Vocabulary]

    @property
    def names(self) -> list[str]:
        return [
            f"{'words and spelling' if each.by_characters else 'words'} of {each.column!r}"
            for each in self.vocabularies
        ]

    def output(self, features: Features) -> Any:
        return sparse_beside([each.matrix(features) for each in self.vocabularies])

    def onnx(self, features: GraphFeatures) -> list[SparseRows]:
        return [each.matrix_in_onnx(features) for each in self.vocabularies]

    def prediction_time(self, features: Features) -> PredictionTime:
        lengths = {block.name: block.cell_length for block in features.blocks}
        characters = sum(lengths[each.column] * (4 if each.by_characters else 1) for each in self.vocabularies)
        return PredictionTime(30 + 220 * len(self.vocabularies), 0.08 * characters)


def fit_words(job: Job) -> Fits:
    def fit(train: Examples) -> FittedOperator:
        learned = (
            Vocabulary.of(each.name, train.features.texts(each.name), _by_characters(each, job.parameters))
            for each in _to_read(train.features.blocks)
        )
        vocabularies = [each for each in learned if len(each.tokens)]
        return Words(vocabularies) if vocabularies else PassThrough()

    return job.fit_each(fit)


def _damped(counts: np.ndarray) -> np.ndarray:
    return 1 + np.log(counts.astype(np.float32))


def _distinct(texts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's position among the distinct texts, and those texts."""
    positions, distinct = pd.array(texts, TEXT_DTYPE).factorize()
    return positions, distinct.to_numpy(object)


def _lengths(texts: np.ndarray) -> np.ndarray:
    return np.fromiter(map(len, texts), int, len(texts)).clip(max=MOST_CHARACTERS)


def _to_read(blocks: Sequence[Block]) -> list[Block]:
    return sorted((each for each in blocks if each.has_texts), key=lambda each: -each.cell_length)[:_MOST_COLUMNS]


def _by_characters(block: Block, parameters: Mapping[str, Any]) -> bool:
    return {"short": block.cell_length <= _LONGEST_NAME, "all": True, "none": False}[parameters["spelling"]]


def _cost(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    entries = sum(
        min(each.cell_length, MOST_CHARACTERS) * (2 if _by_characters(each, parameters) else 0.3)
        for each in _to_read(blocks)
    )
    return CostEstimate(4e-7 * entries, entries=entries + 1)


# `spelling` says in which texts runs of characters count too.
WORDS = Operator(
    "Words",
    "t",
    fit_words,
    {"spelling": Choice(("short", "all", "none"))},
    needs=(lambda block: block.has_texts,),
    family="words",
    cost=_cost,
    is_generator=True,
    probe=probe_of_output(fit_words),
)
