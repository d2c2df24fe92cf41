"""Upgrading the fitted objects of a model file."""

import io
import json
import zipfile
from dataclasses import replace
from typing import Any

import numpy as np

from piper_automl.engine.graph import Node
from piper_automl.engine.step_fit import Calibrated
from piper_automl.model.info import ModelInfo
from piper_automl.model.model import Model
from piper_automl.operators.learners.baseline import Constant
from piper_automl.operators.learners.blend import Blend
from piper_automl.operators.learners.boosted_trees import BoostedTrees, Codes
from piper_automl.operators.learners.network import NetworkClassifier
from piper_automl.operators.learners.scikit import FittedClassifier
from piper_automl.operators.scikit import FittedTransformer
from piper_automl.problems.classification import MOST_STATISTICS, Classification
from piper_automl.problems.classification_scores import follows_probabilities
from piper_automl.problems.decision import Decision
from piper_automl.problems.labels import positive_position
from piper_automl.tables.summaries import summarize
from piper_automl.utils.stored_types import TYPES_BY_TAG, stored

# Earlier formats name PIPER's types by their modules.
_FIRST_FORMAT_WITH_TAGS = 5
_TAGS_BY_PATH = {
    "piper_automl.evaluation.classification.Calibrated": "calibrated",
    "piper_automl.operators.blend.Blend": "blend",
    "piper_automl.operators.boosting.BoostedTrees": "boosted trees",
    "piper_automl.operators.calibration.Calibration": "calibration",
    "piper_automl.operators.categories.Codes": "codes",
    "piper_automl.operators.categories.TargetShares": "shares of levels",
    "piper_automl.operators.crosses.Crosses": "crosses",
    "piper_automl.operators.discriminant.Discriminant": "discriminant",
    "piper_automl.operators.forests.SlimForest": "slim forest",
    "piper_automl.operators.kernels.KernelRidge": "kernel classifier",
    "piper_automl.operators.kernels._Piece": "kernel piece",
    "piper_automl.operators.kernels._Split": "kernel split",
    "piper_automl.operators.network.Network": "network classifier",
    "piper_automl.operators.scalers.JointScaler": "joint scaler",
    "piper_automl.operators.scalers.QuantileScaler": "quantile scaler",
    "piper_automl.operators.scalers.SquashingScaler": "squashing scaler",
}


@stored("shares of levels")
class _SharesOfLevels:
    """The target encoding within a fitted LightGBM of format 1 to 4. No fit makes one any more."""

    codes: Codes
    pairs: np.ndarray
    base: int
    shares: np.ndarray

    def transform(self, X: np.ndarray) -> np.ndarray:
        coded = self.codes.transform(X)
        first, second = (coded[:, columns].astype(int) for columns in self.pairs.T)
        places = (np.arange(len(self.pairs)) * self.base + first) * self.base + second
        return np.hstack([coded, self.shares[places].reshape(len(X), -1)])


def upgraded_payload(payload: bytes, format: int) -> tuple[bytes, set[str]]:
    """Return skops' archive with each of PIPER's types under its present name, and those names."""
    if format >= _FIRST_FORMAT_WITH_TAGS:
        return payload, set()
    ours = set()

    def renamed(node: dict[str, Any]) -> dict[str, Any]:
        if not (tag := _TAGS_BY_PATH.get(f"{node.get('__module__')}.{node.get('__class__')}")):
            return node
        kind = TYPES_BY_TAG[tag]
        ours.add(f"{kind.__module__}.{kind.__name__}")
        return node | {"__module__": kind.__module__, "__class__": kind.__name__}

    with zipfile.ZipFile(io.BytesIO(payload)) as old, zipfile.ZipFile(copy := io.BytesIO(), "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(
                name, json.dumps(json.loads(content, object_hook=renamed)) if name == "schema.json" else content
            )
    return copy.getvalue(), ours


def upgraded_content(content: dict[str, Any], format: int, info: ModelInfo, nodes: tuple[Node, ...]) -> dict[str, Any]:
    if format < _FIRST_FORMAT_WITH_TAGS:
        content = _in_format_5(content, info, nodes)
    return {"row_hashes": None, "last_values": None, "repeats": None} | content


def _in_format_5(content: dict[str, Any], info: ModelInfo, nodes: tuple[Node, ...]) -> dict[str, Any]:
    classes = content["classes"]
    commonest = tuple(range(min(len(classes) - 1, MOST_STATISTICS)))
    problem = Classification(
        classes, positive_position(classes, info.settings.parameters.get("positive_class")), commonest
    )
    no_opinion = Constant(np.full(len(classes), 1 / len(classes)))
    roles = {node.key: node.role for node in nodes}
    fitted = {
        key: [_as_fitted(each, roles[key], len(classes)) for each in models] or [no_opinion]
        for key, models in content["fitted"].items()
    }
    summary = None if content.get("scrambled") is None else summarize(content["scrambled"], info.encoder)
    probes = {"probe": content["probe"], "probe_predictions": content["probe_scores"]}
    return {"problem": problem, "fitted": fitted, "summary": summary, **probes}


def upgraded_model(model: Model, format: int) -> Model:
    """Up to format 4, the last step tilted the probabilities to suit the score. That tilt becomes a decision rule."""
    if format >= _FIRST_FORMAT_WITH_TAGS:
        return model
    model = model.with_info(warnings=())  # The scrambled rows that it warned of have become a summary.
    last = model.pipeline.nodes[-1].key
    step = model.pipeline.fitted[last][0]
    is_blend = isinstance(step, Calibrated) and isinstance(step.model, Blend)
    if follows_probabilities(model.info.settings.scoring) or not is_blend or not step.calibration.tilt:
        return model
    tilted = step.calibration
    plain = replace(step, calibration=replace(tilted, power=1.0, tilt=0.0))
    scores = model.info.scores
    return replace(model, pipeline=replace(model.pipeline, fitted=model.pipeline.fitted | {last: [plain]})).with_info(
        decision=Decision(tuple(np.exp(tilted.log_shares * tilted.tilt / tilted.power).tolist())),
        scores=replace(
            scores, validation=_of_classes_alone(scores.validation), holdout=_of_classes_alone(scores.holdout)
        ),
    )


def _as_fitted(model: Any, role: str, class_count: int) -> Any:
    if role == "transformer":
        return FittedTransformer(model)
    held = vars(model)
    if isinstance(model, Calibrated):
        return Calibrated(_as_fitted(held["estimator"], role, class_count), model.calibration)
    if isinstance(model, Blend):
        return Calibrated(Blend(model.weights), held["calibration"]) if held["calibration"] else Blend(model.weights)
    if isinstance(model, BoostedTrees):
        del held["classes_"]
        held |= {"reshaping": None, "training_rows": held.get("training_rows")}
        return model
    if isinstance(model, NetworkClassifier):
        model.quantile = None
    return FittedClassifier(model, class_count)


def _of_classes_alone(assessment: Any) -> Any:
    """Leave out the figures that describe the tilted probabilities."""
    if assessment is None:
        return None
    scores = {name: score for name, score in assessment.scores.items() if name != "neg_log_loss"}
    return replace(assessment, scores=scores, calibration=[])
