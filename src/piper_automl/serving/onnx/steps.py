"""A fitted pipeline in ONNX, step by step."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.graph import SOURCE, Node
from piper_automl.engine.step_fit import Calibrated
from piper_automl.operators.catalogues import LAST_STEPS, built_in
from piper_automl.operators.generators.aggregates import Aggregates
from piper_automl.operators.generators.arithmetic import Arithmetic
from piper_automl.operators.generators.crosses import NamedCrosses
from piper_automl.operators.generators.dates import Dates
from piper_automl.operators.generators.indicators import Indicators
from piper_automl.operators.generators.nothing import NothingMade
from piper_automl.operators.generators.target_means import TargetMeans
from piper_automl.operators.learners.baseline import Constant
from piper_automl.operators.learners.blend import Blend
from piper_automl.operators.learners.boosting import BoostedTrees
from piper_automl.operators.learners.embedding_network import EmbeddingNetwork
from piper_automl.operators.learners.scikit import FittedClassifier, FittedRegressor
from piper_automl.operators.learners.sparse_linear import SparseLinear
from piper_automl.operators.scalers.robust import QuantileScaler
from piper_automl.operators.scikit import FittedTransformer
from piper_automl.serving.onnx import generators
from piper_automl.serving.onnx.estimators import applied
from piper_automl.serving.onnx.tensor import NotPortable, softmax
from piper_automl.serving.onnx.trees import boosted
from piper_automl.tables.cells import LARGEST
from piper_automl.tables.features import Features

_STEEPEST = 1e10


def translated(pipeline: FittedPipeline, source: Features, example: Features) -> tuple[Any, dict[str, str]]:
    """The predictions, and for each step that cannot go into ONNX the reason, if there is one to give.

    An `example` row shows how wide each step's output is.
    """
    shapes, outputs, obstacles = pipeline.outputs(example), {SOURCE: source}, dict[str, str]()
    for node in pipeline.nodes:
        shape = shapes[node.key]
        try:
            output = _node_output(pipeline, node, _side_by_side([outputs[key] for key in node.inputs]))
        except NotPortable as obstacle:
            obstacles.setdefault(node.step.operator, str(obstacle))
            # Something of the same shape stands in, so that the later steps are tried too.
            output = (
                source.dense
                if shape.sparse is None
                else [generators.SparseRows(source.dense, source.dense, shape.sparse.shape[1])]
            )
        is_sparse = isinstance(output, list)
        outputs[node.key] = Features(None, (), sparse=output) if is_sparse else replace(shape, dense=output)  # type: ignore[arg-type]
    return outputs[pipeline.nodes[-1].key].dense, obstacles


def _node_output(pipeline: FittedPipeline, node: Node, features: Features) -> Any:
    if node.step.operator not in built_in(pipeline.problem.name) | LAST_STEPS:
        raise NotPortable("it is an operator of your own")
    if node.inputs != (SOURCE,) and _magnifies_rounding(getattr(pipeline.fitted[node.key][0], "estimator", None)):
        raise NotPortable("it tells apart computed numbers that differ only by rounding")
    outputs = [_output(model, features) for model in pipeline.fitted[node.key]]
    output = outputs[0] if len(outputs) == 1 else reduce(add, outputs) / len(outputs)
    return pipeline.problem.repaired(output) if node.is_learner else output


def _magnifies_rounding(estimator: Any) -> bool:
    """Equal ratios may have become two knots, and ONNX rounds an angle otherwise in its last digit."""
    return isinstance(estimator, QuantileScaler) and bool((abs(estimator.slopes * estimator.knots_) > _STEEPEST).any())


def _output(model: Any, features: Features) -> Any:
    if type(model) not in _TRANSLATIONS:
        raise NotPortable
    if features.sparse is not None and not isinstance(model, Calibrated | SparseLinear):
        raise NotPortable("it reads a sketch of sparse columns")
    return _TRANSLATIONS[type(model)](model, features)


def _side_by_side(parts: list[Features]) -> Features:
    """With no sketch, and the sparse columns as a list of their parts."""
    dense, sparse = (
        [part.dense for part in parts if part.blocks],
        [part.sparse for part in parts if part.sparse is not None],
    )
    read = next((part.read for part in parts if part.read), None)
    blocks = sum((part.blocks for part in parts), ())
    return Features(np.hstack(dense) if dense else None, blocks, read, reduce(add, sparse) if sparse else None)  # type: ignore[arg-type]


def _width(features: Features) -> int:
    return sum(block.width for block in features.blocks)


def _applied(estimator: Any, features: Features) -> Any:
    return applied(estimator, features.dense, _width(features))


def _classified(model: FittedClassifier, features: Features) -> Any:
    seen = _applied(model.estimator, features)
    return seen @ np.eye(model.class_count)[model.estimator.classes_]


def _blended(model: Blend, features: Features) -> Any:
    return features.dense @ np.kron(model.weights[:, None], np.eye(_width(features) // len(model.weights)))


def _sparse_linear(model: SparseLinear, features: Features) -> Any:
    if model.columns is not None:
        raise NotPortable("it has too many columns")
    edges = np.cumsum([len(model.design.centres), *(part.width for part in features.sparse or ())])
    first, *others = np.split(model.weights, edges)
    terms = [model.design.scaled(features.dense) @ first] if features.blocks else []
    terms += [part @ weights for part, weights in zip(features.sparse or (), others, strict=False)]
    scores = reduce(add, terms) + model.intercepts
    return model.reshaping.backward(scores) if model.reshaping else softmax(scores)


def _embedding_network(model: EmbeddingNetwork, features: Features) -> Any:
    inputs, layers, parts = model.inputs, model.layers, []
    width, dense = len(inputs.columns), features.dense[:, inputs.columns]
    scaled = applied(inputs.scaler, dense, width).clip(-10, 10).astype(np.float32)
    if len(inputs.embedded):
        angles = (
            scaled[:, inputs.embedded][:, :, None][:, :, :, None] * (2 * np.pi * layers.frequencies) + layers.phases
        )
        parts.append((np.cos(angles) @ layers.mixes).flattened())
    if inputs.keys:
        positions = generators.positions_in(inputs.levels, features, [(key,) for key in inputs.keys])
        levels: Any = np.where(positions < 0, len(inputs.levels) + np.arange(len(inputs.keys)), positions)
        parts.append(levels.rows_of(layers.vectors).flattened())
    if width:
        parts.append(scaled[:, [*inputs.embedded, *np.delete(np.arange(width), inputs.embedded)]])
    outputs: Any = layers.from_embedded(np.hstack(parts))
    return model.reshaping.backward(outputs) if model.reshaping else softmax(outputs)


def _transformed(model: FittedTransformer, features: Features) -> Any:
    return _applied(model.estimator, features).clip(-LARGEST, LARGEST)


_TRANSLATIONS: dict[type, Callable[[Any, Features], Any]] = {
    Calibrated: lambda model, features: model.calibration(_output(model.model, features)),
    Blend: _blended,
    Constant: lambda model, features: features.dense[:, [0]] * 0 + model.prediction,
    FittedClassifier: _classified,
    FittedRegressor: lambda model, features: model.reshaping.backward(_applied(model.estimator, features)),
    BoostedTrees: lambda model, features: boosted(model, features.dense),
    SparseLinear: _sparse_linear,
    EmbeddingNetwork: _embedding_network,
    FittedTransformer: _transformed,
    NamedCrosses: _transformed,
    NothingMade: NothingMade.output,
    Arithmetic: Arithmetic.output,
    Aggregates: generators.aggregates,
    Dates: generators.made_from_dates,
    TargetMeans: generators.target_means,
    Indicators: generators.sparse_indicators,
}
