"""The script for a fitted model: its steps with their settings, and the definitions that they need."""

import re
from importlib.metadata import version
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.pipeline import Pipeline

from piper_automl.errors import PiperError
from piper_automl.evaluation.classification import Calibrated
from piper_automl.evaluation.graph import SOURCE, Node
from piper_automl.model.export.bundle import Bundle
from piper_automl.model.export.literals import assignment
from piper_automl.model.export.runtime import Classifier, Mean, TableClassifier, Transformer, WithCategories
from piper_automl.model.export.seal import sealed
from piper_automl.model.model import Model
from piper_automl.operators.blend import Blend
from piper_automl.operators.boosting import BoostedTrees, Boosting
from piper_automl.operators.catalogues import BUILT_IN
from piper_automl.operators.categories import Codes, TargetShares
from piper_automl.operators.forests import SlimForest
from piper_automl.tables.columns import Column
from piper_automl.tables.folds import INNER_FOLDS

_LIBRARIES = ("numpy", "pandas", "pyarrow", "scipy", "scikit-learn", "lightgbm")
_SCRIPT = '''"""A pipeline that PIPER found, of the structure {structure}.

    model = build().fit(X, y)  # X is a DataFrame with the raw columns.
    model.predict(new_rows)

`fit` learns the columns' fills, levels and words, and trains every step anew. The columns' kinds, the calibrations and
the rounds of boosting are settings, taken from the model that was exported. It was written with
{libraries}.
"""

{imports}


def build():
{assignments}
    return TableClassifier(columns, steps, classes, seed={seed}, positions=positions, decision=decision, time=time)


# What follows is what the steps are made of.

{code}
'''


def script_of(model: Model) -> str:
    facts, bundle = model.facts, Bundle()
    values = {
        "steps": _steps(model),
        "classes": model.classes.tolist(),
        "columns": [Column(each.name, each.kind, spelling=each.spelling) for each in facts.encoder.columns],
        "positions": facts.columns if facts.columns_are_named else range(len(facts.columns)),
        "decision": facts.decision,
        "time": facts.time,
    }
    try:
        bundle.name_for(TableClassifier)
        assignments = "\n".join(assignment(name, value, bundle, indent=4) for name, value in values.items())
    except ValueError as error:
        raise PiperError(f"Cannot export this model: {error}") from error
    imports = "\n".join(bundle.imports())
    used = [name for name in _LIBRARIES if name != "lightgbm" or "lightgbm" in imports]
    script = _SCRIPT.format(
        structure=facts.history.best.pipeline.structure,
        libraries=", ".join(f"{name} {version(name)}" for name in used),
        imports=imports,
        assignments=assignments,
        seed=int(facts.history.seed),
        code=bundle.code(),
    )
    return sealed(script)


def _steps(model: Model) -> list[Any]:
    names, steps = {SOURCE: "table"}, []
    for number, node in enumerate(model.pipeline.nodes, start=1):
        names[node.key] = f"{re.sub('(?<=[a-z])(?=[A-Z])', '_', node.step.operator).lower()}_{number}"
        steps.append(_step(model, node, names[node.key], [names[key] for key in node.inputs]))
    return steps


def _step(model: Model, node: Node, name: str, reads: list[str]) -> Any:
    fitted = model.pipeline.fitted[node.key]
    if node.role == "transformer":
        return Transformer(name, clone(fitted[0]), reads)
    if fitted and isinstance(blend := fitted[0], Blend):
        return Mean(name, dict(zip(reads, blend.weights.round(12).tolist(), strict=True)), blend.calibration)
    estimators = [each.estimator if isinstance(each, Calibrated) else each for each in fitted]
    # A fold in which there was nothing to learn has a dummy.
    estimator = next((each for each in estimators if not isinstance(each, DummyClassifier)), DummyClassifier())
    folds = len(fitted) if len(fitted) > 1 or node.role == "final" else INNER_FOLDS
    calibration = next((each.calibration for each in fitted if isinstance(each, Calibrated)), None)
    is_scaled = isinstance(estimator, Pipeline) and node.step.operator in BUILT_IN
    unfitted = _unfitted(estimator[-1] if is_scaled else estimator, node, model)
    return Classifier(name, unfitted, reads, folds, calibration, is_scaled)


def _unfitted(estimator: Any, node: Node, model: Model) -> Any:
    parameters, seed = dict(node.step.parameters), model.facts.history.seed
    if isinstance(estimator, SlimForest):
        return BUILT_IN[node.step.operator].build(parameters, np.empty((0, estimator.width)), seed)
    if not isinstance(estimator, BoostedTrees):
        return clone(estimator)
    boosting = Boosting(**parameters)  # type: ignore[arg-type]
    boosting.random_state = seed
    settings = boosting.settings_for(
        estimator.training_rows or model.facts.history.rows, isinstance(estimator.recoding, Codes)
    )
    renamed = {"seed": "random_state", "num_threads": "n_jobs", "bagging_freq": "subsample_freq"}
    public = LGBMClassifier(n_estimators=estimator.rounds, **{renamed.get(k, k): v for k, v in settings.items()})
    if not estimator.recoding:
        return public
    return WithCategories(public, isinstance(estimator.recoding, TargetShares), seed)
