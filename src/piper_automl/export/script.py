"""The script for a fitted model: its steps with their settings, and the definitions that they need."""

import re
from importlib.metadata import version
from typing import Any

from sklearn.base import clone

from piper_automl.engine.fitting import Settled, uncalibrated
from piper_automl.engine.graph import SOURCE, Role
from piper_automl.errors import PiperError
from piper_automl.export.bundle import Bundle
from piper_automl.export.literals import assignment
from piper_automl.export.runtime import ExportedClassifier, ExportedRegressor, ScriptStep
from piper_automl.export.seal import sealed
from piper_automl.model.model import Model
from piper_automl.operators.catalogues import LAST_STEPS, built_in
from piper_automl.operators.custom import CustomOperator, operator_of
from piper_automl.operators.learners.baseline import BASELINE
from piper_automl.operators.makers.target_means import TARGET_MEANS
from piper_automl.operators.migration import up_to_date_step
from piper_automl.operators.operator import Operator
from piper_automl.operators.pipeline import Step
from piper_automl.problems.classification import Classification
from piper_automl.problems.problem import Problem
from piper_automl.problems.regression import Regression
from piper_automl.tables.columns import Column

_ESTIMATORS = {Classification.name: ExportedClassifier, Regression.name: ExportedRegressor}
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
    return {estimator}(steps, columns, problem, decision, positions, time, seed={seed})


# What follows is what the steps are made of.

{code}
'''


def script_of(model: Model) -> str:
    info, bundle = model.info, Bundle()
    values = {
        "steps": _steps(model),
        "problem": info.problem,
        "columns": [Column(each.name, each.kind, spelling=each.spelling) for each in info.encoder.columns],
        "positions": info.columns if info.columns_are_named else range(len(info.columns)),
        "decision": info.decision,
        "time": info.time,
    }
    try:
        estimator = bundle.name_for(_ESTIMATORS[info.problem.name])
        assignments = "\n".join(assignment(name, value, bundle, indent=4) for name, value in values.items())
    except ValueError as error:
        raise PiperError(f"Cannot export this model: {error}") from error
    imports = "\n".join(bundle.imports())
    used = [name for name in _LIBRARIES if name != "lightgbm" or "lightgbm" in imports]
    script = _SCRIPT.format(
        structure=info.history.best.pipeline.structure,
        libraries=", ".join(f"{name} {version(name)}" for name in used),
        estimator=estimator,
        imports=imports,
        assignments=assignments,
        seed=int(info.history.seed),
        code=bundle.code(),
    )
    return sealed(script)


def _steps(model: Model) -> list[ScriptStep]:
    names, steps = {SOURCE: SOURCE}, list[ScriptStep]()

    def add(operator: Operator, step: Step, reads: list[str], role: Role, models: list[Any]) -> str:
        name = f"{re.sub('(?<=[a-z])(?=[A-Z])', '_', operator.name).lower()}_{len(steps) + 1}"
        # A script searches nothing, so it needs only the way to fit.
        plain = Operator(operator.name, operator.symbol, operator.fit)
        folds, settled = len(models) if role == "final" else 1, Settled.of(models[0]) if models else Settled()
        steps.append(ScriptStep(name, plain, dict(step.parameters), reads, role, folds, settled))
        return name

    for node in model.pipeline.nodes:
        models, reads = model.pipeline.fitted[node.key], [names[key] for key in node.inputs]
        if (step := up_to_date_step(node.step)) != node.step and SOURCE in reads:
            reads.append(add(TARGET_MEANS, Step.of(TARGET_MEANS.name, TARGET_MEANS.defaults), [SOURCE], "maker", []))
        names[node.key] = add(*_operator_of(step, models, model.info.problem), reads, node.role, models)
    return steps


def _operator_of(step: Step, models: list[Any], problem: Problem) -> tuple[Operator, Step]:
    """One that the catalogue does not have, or not with those parameters, is a copy of what was fitted."""
    if step.operator in LAST_STEPS:
        return LAST_STEPS[step.operator], step
    if (ours := built_in(problem.name).get(step.operator)) and step.own_parameters.keys() <= ours.ranges.keys():
        return ours, step
    # A fold in which there was nothing to learn has no estimator.
    fitted = next((each.estimator for each in map(uncalibrated, models) if hasattr(each, "estimator")), None)
    operator = BASELINE if fitted is None else operator_of(CustomOperator(clone(fitted)), step.operator)
    return operator, Step(step.operator)
