"""What it costs to ask a fitted pipeline. It is reckoned and not timed, so that compacting repeats on any machine.

The constants are microseconds on one core, set from timings of each step within the panel's compact models.
"""

import math
from dataclasses import dataclass
from typing import Any

from sklearn.preprocessing import MinMaxScaler, StandardScaler

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.step_fit import uncalibrated
from piper_automl.operators.generators.aggregates import Aggregates
from piper_automl.operators.generators.arithmetic import Arithmetic
from piper_automl.operators.generators.crosses import Crosses
from piper_automl.operators.generators.dates import Dates
from piper_automl.operators.generators.indicators import Indicators
from piper_automl.operators.generators.nothing import NothingMade
from piper_automl.operators.generators.target_means import TargetMeans
from piper_automl.operators.generators.words import Words
from piper_automl.operators.learners.blend import Blend
from piper_automl.operators.learners.boosting import BoostedTrees
from piper_automl.operators.learners.embedding_network import EmbeddingNetwork
from piper_automl.operators.learners.forests import SlimForest
from piper_automl.operators.learners.sparse_linear import SparseLinear
from piper_automl.operators.scalers.robust import QuantileScaler, SquashingScaler
from piper_automl.serving.compaction.condensing import first_piece
from piper_automl.tables.encoder import Encoder
from piper_automl.tables.features import Features

_OF_A_PREDICTION, _OF_A_MODEL = 250, 30
_OF_READING = {"number": 0.15, "category": 12, "moment": 110, "text": 90, "vector": 500, "entries": 500}
# One row has to fetch each weight from memory, and the rows of a batch share that.
_OF_A_PRODUCT, _OF_A_FETCH = 8e-5, 8e-4


@dataclass(frozen=True)
class Price:
    """For a `call` with one row, and for each `row` of a batch."""

    call: float
    row: float


def prices_of(pipeline: FittedPipeline, example: Features) -> dict[str, Price]:
    """Of one model of each node. An `example` row shows how wide its input is."""
    outputs, prices = pipeline.outputs(example), {}
    for node in pipeline.nodes:
        given = Features.side_by_side([outputs[key] for key in node.inputs])
        call, row = _price(uncalibrated(pipeline.fitted[node.key][0]), given, pipeline.problem.outputs)
        prices[node.key] = Price(_OF_A_MODEL + call + row, row)
    return prices


def price_of_reading(encoder: Encoder) -> float:
    """Of one row's cells, and of all else that comes before the pipeline."""
    return _OF_A_PREDICTION + sum(_OF_READING[each.kind] + 50 * each.has_more_in_cells for each in encoder.columns)


def _price(model: Any, given: Features, outputs: int) -> tuple[float, float]:
    width = given.dense.shape[1]
    match getattr(model, "estimator", model):
        case BoostedTrees() as boosted:
            trees, leaves = boosted.size
            steps = trees * math.log2(leaves / trees + 1)
            return 120 + 0.03 * steps + 30 * bool(boosted.recoding), 0.014 * steps + 0.008 * width
        case SlimForest() as forest:
            trees = len(forest.starts) - 1
            return 170 + 5 * trees, 0.02 * trees * math.log2(forest.starts[-1] / trees + 1)
        case EmbeddingNetwork(inputs=inputs, values=values):
            row = 1 + 0.25 * len(inputs.embedded) + 1.2 * _OF_A_PRODUCT * len(values)
            return 200 + 5 * len(inputs.keys) + _OF_A_FETCH * len(values), row
        case SparseLinear():
            return 50, 0.3 + 0.005 * width
        case TargetMeans(tuples=tuples) | Indicators(tuples=tuples):
            keys = sum(map(len, tuples))
            return 100 + 100 * isinstance(model, Indicators) + 3 * keys, 0.12 * keys
        case Aggregates(aggregates=aggregates):
            return 100 + 15 * len(aggregates), 0.1 * len(aggregates)
        case Dates(columns=columns):
            return 20 + 50 * len(columns), 0.45 * len(columns)
        case Words(vocabularies=vocabularies):
            lengths = {block.name: block.cell_length for block in given.blocks}
            characters = sum(lengths[each.column] * (1 + 3 * each.by_characters) for each in vocabularies)
            return 30 + 220 * len(vocabularies), 0.08 * characters
        case QuantileScaler():
            return 25 + 0.15 * width, 0.035 * width
        case Arithmetic() | SquashingScaler():
            return 15, 0.02 * width
        case Blend() | Crosses() | MinMaxScaler() | NothingMade() | StandardScaler():
            return 5, 0.004 * width
        case network if hasattr(network, "weights_"):
            weights = sum(matrix.size for matrix in network.weights_)
            return 40 + _OF_A_FETCH * weights, 0.5 + _OF_A_PRODUCT * weights
        case machine if hasattr(machine, "root_"):
            return 110, len(first_piece(machine).points) * (0.012 + _OF_A_PRODUCT * (width + outputs))
        case forest if hasattr(forest, "estimators_"):  # scikit-learn's own ensembles
            return 100 * len(forest.estimators_), 0.1 * len(forest.estimators_)
    return 200, 0.02 * width  # scikit-learn checks its input.
