"""The ONNX file of a model. ONNX is an extra, so the functions that need it import it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import numpy as np

from piper_automl.errors import PiperError, collected_warnings
from piper_automl.insights.report.fit_record import record_data
from piper_automl.model.batch import Batch
from piper_automl.model.model import Model
from piper_automl.problems.classification import Classification
from piper_automl.problems.prediction_intervals import CodesByColumn, required
from piper_automl.problems.regression import Regression
from piper_automl.serving.onnx.inputs import inputs_of, rows_to_check
from piper_automl.serving.onnx.pipeline import translated
from piper_automl.serving.onnx.table import features_and_codes_in
from piper_automl.tables.synthetic_rows import synthetic_codes
from piper_automl.utils.onnx_graph.tensor import Graph, Operation, Subgraph, Tensor, look_up

# The operations on text need opset 20, which came with this version of the file format.
_OPSETS = {"": 20, "ai.onnx.ml": 3, "com.microsoft": 1}
_IR_VERSION = 9
# Tokenizer is no part of the standard, but is built into ONNX Runtime.
_DOMAINS = {"LabelEncoder": "ai.onnx.ml", "TreeEnsembleRegressor": "ai.onnx.ml", "Tokenizer": "com.microsoft"}
# So many synthetic rows reach most categories, and take a moment to check.
_ROWS_TO_CHECK = 300
# This is far above any difference of rounding, and far below any model's error.
_TOLERANCE = 1e-4
_OFFER = "`piper compact MODEL --for-onnx -o NEW`, or compact(for_onnx=True), gives a compact model without"


def obstacles_in(model: Model) -> list[str]:
    """Say in words what cannot go into ONNX."""
    return _translated(model)[-1]


def onnx_of(model: Model, quantiles: Sequence[float] | None = None) -> bytes:
    """Return the content of the file. It is run on synthetic rows first, and has to agree with the model."""
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise PiperError("Exporting to ONNX needs the 'onnx' extra: install piper-automl[onnx]")
    info = model.info
    predictions, codes, obstacles = _translated(model)
    if obstacles:
        raise PiperError(f"These cannot go into ONNX: {'; '.join(obstacles)}. {_OFFER} them")
    answers = _answers(model, predictions)
    levels: list[float] = []
    if quantiles is not None:
        intervals = required(info.intervals, info.problem)
        levels = intervals.errors.checked_levels(quantiles).tolist()
        answers["quantiles"] = intervals.quantiles(info.problem, info.encoder, codes, predictions, np.array(levels))
    content = _serialized(model, answers, levels)
    _check(model, content, levels)
    return content


def _translated(model: Model) -> tuple[Any, CodesByColumn, list[str]]:
    """Return the tensors of the predictions and of the columns' codes, and any obstacles."""
    encoder = model.info.encoder
    prefix = "_" * (1 + max(len(each.name) - len(each.name.lstrip("_")) for each in encoder.columns))
    example = encoder.features(synthetic_codes(encoder, model.summary, 1))
    source, codes = features_and_codes_in(Graph(prefix), model.info)
    predictions, obstacles = translated(model.pipeline, source, example)
    for name in model.info.composition.row_keepers:
        obstacles[name] = obstacles.get(name) or "it holds training rows"
    return predictions, codes, [f"{name}, as {reason}" if reason else name for name, reason in obstacles.items()]


def _answers(model: Model, predictions: Any) -> dict[str, Any]:
    problem = model.info.problem
    if isinstance(problem, Regression):
        return {"prediction": problem.answers(predictions)}
    assert isinstance(problem, Classification)
    gains = predictions @ model.info.decision.gains(problem.outputs)
    chosen = gains.apply("ArgMax", dtype=np.int64, ndim=1, axis=1, keepdims=0)
    kinds = {"i": np.int64, "u": np.int64, "f": float, "b": bool}
    kind = kinds.get(problem.classes.dtype.kind)
    labels = problem.classes.astype(kind) if kind else np.array(problem.class_names, object)
    return {"prediction": look_up(labels, chosen), "probabilities": predictions}


def _serialized(model: Model, answers: dict[str, Tensor], levels: list[float]) -> bytes:
    from onnx import helper

    info = model.info
    graph = answers["prediction"].graph
    inputs = inputs_of(info)
    operations = list(graph.operations)
    width = len(levels) or info.problem.outputs
    outputs = []
    for name, tensor in answers.items():
        while name in (each.name for each in inputs):
            name += "_"
        operations.append(Operation("Identity", [tensor.name], [name], {}))
        outputs.append(_described(name, tensor.dtype, width if tensor.ndim == 2 else None))
    given = [_described(each.name, each.dtype, each.width, each.facts["description"]) for each in inputs]
    proto = _graph_proto(replace(graph, operations=operations), given, outputs)
    domains = {"", *(node.domain for node in proto.node)}
    whole = helper.make_model(
        proto,
        opset_imports=[helper.make_opsetid(*each) for each in _OPSETS.items() if each[0] in domains],
        ir_version=_IR_VERSION,
        producer_name="piper-automl",
        producer_version=version("piper-automl"),
    )
    # ONNX Runtime shows a model's metadata, and not the descriptions of its inputs.
    metadata: dict[str, Any] = {"inputs": {each.name: each.facts for each in inputs}, "record": record_data(info)}
    if isinstance(info.problem, Classification):
        metadata["classes"] = info.problem.class_names
    if levels:
        metadata["quantiles"] = levels
    helper.set_model_props(whole, {key: json.dumps(value) for key, value in metadata.items()})
    return bytes(whole.SerializeToString())


def _described(
    name: str, dtype: Any, width: int | str | None = None, meaning: str = "", rows: str | None = "rows"
) -> Any:
    from onnx import helper

    shape: list[Any] = [rows] if width is None else [rows, width]
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape, meaning)


def _graph_proto(graph: Graph, inputs: list[Any], outputs: list[Any]) -> Any:
    """Leave out all that the outputs do not need."""
    from onnx import TensorProto, helper, numpy_helper

    needed = {each.name for each in outputs}
    nodes = []
    for operation in reversed(graph.operations):
        if not needed.isdisjoint(operation.outputs):
            needed.update(operation.inputs)
            nodes.append(_node(operation))
    constants = [numpy_helper.from_array(value, name) for name, value in graph.constants.items() if name in needed]
    # ONNX cannot infer the type of what Tokenizer gives, and older versions of its checker crash on an unknown type.
    tokens = [node.output[0] for node in nodes if node.op_type == "Tokenizer"]
    types = [helper.make_tensor_value_info(name, TensorProto.STRING, [None, None]) for name in tokens]
    return helper.make_graph(nodes[::-1], "piper", inputs, outputs, constants, value_info=types)


def _node(operation: Operation) -> Any:
    from onnx import helper, numpy_helper

    def attribute(value: Any) -> Any:
        if isinstance(value, np.dtype):
            return helper.np_dtype_to_tensor_dtype(value)
        if isinstance(value, Subgraph):
            ends = (
                [_described(each.name, each.dtype, rows=None) for each in end] for end in (value.inputs, value.outputs)
            )
            return _graph_proto(value.inputs[0].graph, *ends)
        return numpy_helper.from_array(value) if isinstance(value, np.ndarray) else value

    domain = _DOMAINS.get(operation.kind, "")
    attributes = {name: attribute(value) for name, value in operation.attributes.items()}
    # ONNX Runtime 1.21 names the nodes that it fuses after the old ones, and refuses two of one name.
    return helper.make_node(
        operation.kind,
        operation.inputs,
        operation.outputs,
        domain=domain,
        **{"name": operation.outputs[0]} | attributes,
    )


def _check(model: Model, content: bytes, levels: list[float]) -> None:
    import onnxruntime

    info, problem = model.info, model.info.problem
    frame, inputs = rows_to_check(model, _ROWS_TO_CHECK)
    with collected_warnings(passes_on=False):
        batch = Batch.of(info.encoder, info.encoder.codes(frame), frame)
        expected = model.pipeline.predict(batch.features)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        outputs = session.run(None, inputs)
    except Exception as error:  # Its errors have no common type.
        raise PiperError(f"ONNX Runtime {onnxruntime.__version__} cannot run this model: {error}") from error
    if isinstance(problem, Regression):
        answers = [model.answers(expected), *([model.quantiles(batch, expected, levels)] if levels else [])]
        got, expected = (problem.target_of(np.column_stack(each)) for each in (outputs, answers))
    else:
        got = outputs[-1]
    difference = np.abs(got - expected).max()
    if not difference <= _TOLERANCE:
        raise PiperError(f"In ONNX Runtime {onnxruntime.__version__} this model would be off by up to {difference:.2g}")
