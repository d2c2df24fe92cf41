"""A fitted pipeline in ONNX. Each fitted operator gives its own form, and this joins them."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.graph import SOURCE, Node
from piper_automl.engine.step_fit import Calibrated
from piper_automl.operators.catalogues import LAST_STEPS, built_in
from piper_automl.operators.graph_features import GraphFeatures, SparseRows
from piper_automl.tables.features import Features
from piper_automl.utils.onnx_graph.tensor import NotPortable


def translated(pipeline: FittedPipeline, source: GraphFeatures, example: Features) -> tuple[Any, dict[str, str]]:
    """Return the tensor of the predictions, and the operators that cannot go into ONNX, with any reasons.

    An `example` row shows how wide each step's output is.
    """
    examples = pipeline.outputs(example)
    outputs = {SOURCE: source}
    obstacles: dict[str, str] = {}
    for node in pipeline.nodes:
        shape = examples[node.key]
        try:
            output = _node_output(pipeline, node, pipeline.input_of(node, outputs))
        except NotPortable as obstacle:
            obstacles.setdefault(node.step.operator, str(obstacle))
            # Any tensor stands in, so that the later steps are tried too and all obstacles are named at once.
            output = source.dense
            if shape.sparse is not None:
                output = [SparseRows(output.astype(np.int64), output, shape.sparse.shape[1])]
        if shape.sparse is None:
            outputs[node.key] = GraphFeatures(shape.blocks, (output,))
        else:
            outputs[node.key] = GraphFeatures.of_sparse(shape.blocks[0], output)
    predictions = outputs[pipeline.nodes[-1].key].dense
    if (name := pipeline.problem.exposure) is not None:  # A graph cannot refuse a row, so a bad exposure gives NaN.
        exposure = source.values(name)
        predictions = pipeline.problem.times_exposure(predictions, np.where(exposure >= 0, exposure, np.nan))
    return predictions, obstacles


def _node_output(pipeline: FittedPipeline, node: Node, features: GraphFeatures) -> Any:
    if node.step.operator not in built_in(pipeline.problem.name) | LAST_STEPS:
        raise NotPortable("it is an operator of your own")
    outputs = [
        model.calibration(model.model.onnx(features)) if isinstance(model, Calibrated) else model.onnx(features)
        for model in pipeline.fitted[node.key]
    ]
    output = outputs[0] if len(outputs) == 1 else reduce(add, outputs) / len(outputs)
    return pipeline.problem.for_operators.repaired(output) if node.is_learner else output
