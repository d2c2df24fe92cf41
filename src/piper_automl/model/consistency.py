"""Checks that the parts of a model file agree with each other. Each raises a ValueError that names the fault."""

from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

from piper_automl.engine.graph import SOURCE, Node
from piper_automl.grammar.structure import slots
from piper_automl.model.info import ModelInfo
from piper_automl.model.model import Model
from piper_automl.tables.features import Features
from piper_automl.tables.sparse import OTHER_COLUMNS

_PARAMETERS_IN_USE = {"scoring", "search", "structure", "optimizer"}


def check_info(info: ModelInfo) -> None:
    _require_type(info, ModelInfo, "info")
    history = info.history
    _require(len({trial.number for trial in history.trials}) == len(history.trials), "two trials have one number")
    succeeded = {trial.number for trial in history.trials if trial.score is not None}
    chosen = {history.best_trial, *info.composition.weights_by_trial}
    _require(chosen <= succeeded and bool(info.composition.members), "it is made of a trial that it lacks")
    pipelines = [info.composition.pipeline]
    pipelines += [member.pipeline for member in info.composition.members]
    pipelines += [trial.pipeline for trial in history.trials]
    _require(
        all(len(slots(pipeline.structure)) == len(pipeline.steps) for pipeline in pipelines),
        "a pipeline's steps do not fill its structure",
    )
    _require(info.settings.parameters.keys() >= _PARAMETERS_IN_USE, "it lacks parameters")
    _require(isinstance(info.settings.scoring, str), "its score has no name")
    _require(not history.search or "variant" in history.search.settings, "its search has no name")
    used = [column.name for column in info.encoder.columns]
    _require(0 < len(used) == len(set(used) & {*info.schema.columns, OTHER_COLUMNS}), "its lists of columns differ")
    for decision in filter(None, (info.decision, info.scores.earlier_decision)):
        _require(decision.suits(info.problem.outputs), "its decision is of another target")
    _require(not info.intervals or info.intervals.suits(info.problem), "its intervals are of another target")
    latest = info.scores.forward_check.assessment if info.scores.forward_check else None
    for assessment in filter(None, (info.scores.validation, info.scores.holdout, latest)):
        _require(assessment.rows > 0 and assessment.suits(info.problem), "its scores are of another target")


def check_model(model: Model, features: Features, probe: np.ndarray, probe_predictions: np.ndarray) -> None:
    """`features` come from its columns now. `probe` came from them when it was saved, and got `probe_predictions`."""
    problem = model.pipeline.problem
    _require(problem.as_data() == model.info.problem.as_data(), "its descriptions of the target differ")
    _require(probe_predictions.shape[1] == problem.outputs, "it was fitted on another target")
    _require(features.width == probe.shape[1], "it was fitted on other columns")
    summary = model.summary
    code_width = model.info.encoder.code_edges[-1]
    _require(summary is None or summary.shape[1:] == (code_width,), "its summary is of other columns")
    _require(model.repeats is None or model.repeats.suits(problem.outputs), "its memory is of another target")
    _check_graph(model.pipeline.nodes, model.pipeline.fitted)
    model.pipeline.predict(features)


def _check_graph(nodes: tuple[Node, ...], fitted: dict[str, list[Any]]) -> None:
    _require_type(nodes, tuple[Node, ...], "nodes")
    keys = [node.key for node in nodes]
    _require(sorted(keys) == sorted(fitted), "its nodes are not those that were fitted")
    read = {key for node in nodes for key in node.inputs}
    _require(read == {SOURCE, *keys[:-1]}, "its nodes do not lead to one result")


def _require(holds: bool, problem: str) -> None:
    if not holds:
        raise ValueError(problem)


def _require_type(value: Any, annotation: Any, name: str) -> None:
    """Check a value against its annotation. JSON does not tell a list from a tuple, or 1.0 from 1."""
    origin = get_origin(annotation)
    parts = get_args(annotation)
    problem = f"its {name} has the wrong type"
    if origin in (Union, UnionType):
        options = [part for part in parts if part is not type(None)]
        _require(value is not None or options != list(parts), problem)
        if value is not None and len(options) == 1:
            _require_type(value, options[0], name)
    elif origin is Literal:
        _require(value in parts, problem)
    elif origin is dict:
        _require(isinstance(value, dict), problem)
        for each in value.values():
            _require_type(each, parts[1], name)
    elif origin in (list, tuple):
        _require(isinstance(value, list | tuple), problem)
        parts = parts[:1] * len(value) if origin is list or parts[-1] is ... else parts
        _require(len(value) == len(parts), problem)
        for each, part in zip(value, parts, strict=True):
            _require_type(each, part, name)
    elif annotation in (str, bool, int, float):
        _require(isinstance(value, int | float if annotation is float else annotation), problem)
    elif is_dataclass(annotation):
        _require(is_dataclass(value), problem)
        for field in fields(value):
            _require_type(getattr(value, field.name), field.type, field.name)
