"""Bringing what an earlier model format holds up to date, so that all other code knows only the present one.

Format 2 adds a trial's sample and training score, and the settings of optimizers. Format 3 adds an ensemble's members
and PIPER's own operators. Format 4 adds free text, the parts of dates, assessments and scrambled rows. Format 5 has
summaries of the columns in place of those rows, and adds the decision rule, the fit's warnings and its time.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from piper_automl.evaluation.decision import Decision
from piper_automl.evaluation.scoring import follows_probabilities
from piper_automl.model.assessment import Assessment
from piper_automl.model.model import Model
from piper_automl.operators.blend import Blend
from piper_automl.operators.catalogues import row_keepers
from piper_automl.tables.summaries import summarize

_HOLDS_ROWS = (
    "This model's file is of an earlier format, which holds up to 300 rows of the table. "
    "load(path).save(path) replaces them with summaries"
)


def current_facts(header: dict[str, Any]) -> dict[str, Any]:
    facts = header["facts"]
    if header["format"] >= 5:
        return dict(facts)
    return facts | {
        "parameters": facts["parameters"] | {"time": None},
        "decision": {"costs_of_missing": None},
        "warnings": [_HOLDS_ROWS] * (header["format"] == 4),
        "row_keepers": row_keepers(node["step"]["operator"] for node in header["nodes"]),
    }


def current_model(model: Model, content: dict[str, Any], version: int) -> Model:
    if version >= 5:
        return model
    summary = None if content.get("scrambled") is None else summarize(content["scrambled"], model.facts.encoder)
    return _untilted(replace(model, facts=replace(model.facts, warnings=()), summary=summary))


def _untilted(model: Model) -> Model:
    """The last step tilted the probabilities to suit the score. As a decision, that tilt gives the same classes."""
    last = model.pipeline.nodes[-1].key
    blend = next(iter(model.pipeline.fitted[last]), None)
    if follows_probabilities(model.facts.parameters["scoring"]) or not isinstance(blend, Blend):
        return model
    if not (tilted := blend.calibration) or not tilted.tilt:
        return model
    decision = Decision(tuple(np.exp(tilted.log_shares * tilted.tilt / tilted.power).tolist()))
    plain = replace(blend, calibration=replace(tilted, power=1.0, tilt=0.0))
    pipeline = replace(model.pipeline, fitted=model.pipeline.fitted | {last: [plain]})
    history = replace(model.facts.history, validation=_of_classes_alone(model.facts.history.validation))
    facts = replace(model.facts, decision=decision, history=history, holdout=_of_classes_alone(model.facts.holdout))
    return replace(model, facts=facts, pipeline=pipeline)


def _of_classes_alone(assessment: Assessment | None) -> Assessment | None:
    """Without the figures that describe the tilted probabilities."""
    if assessment is None:
        return None
    scores = {name: score for name, score in assessment.scores.items() if name != "neg_log_loss"}
    return replace(assessment, scores=scores, calibration=[])
