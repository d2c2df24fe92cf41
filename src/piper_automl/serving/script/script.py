"""The script for a fitted model: its steps with their settings, and the definitions that they need."""

from importlib.metadata import version

from piper_automl.errors import PiperError
from piper_automl.model.model import Model
from piper_automl.model.recipe import positions_in, recipe_for
from piper_automl.problems.classification import Classification
from piper_automl.problems.regression import Regression
from piper_automl.serving.script.bundle import Bundle
from piper_automl.serving.script.literals import assignment
from piper_automl.serving.script.runtime import ExportedClassifier, ExportedRegressor
from piper_automl.serving.script.seal import sealed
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
        "steps": recipe_for(model.pipeline),
        "problem": info.problem,
        "columns": [
            Column(each.name, each.kind, spelling=each.spelling, is_time=each.is_time) for each in info.encoder.columns
        ],
        "positions": positions_in(info),
        "decision": info.decision,
        "time": info.training.time,
    }
    try:
        estimator = bundle.name_for(_ESTIMATORS[info.problem.name])
        assignments = "\n".join(assignment(name, value, bundle, indent=4) for name, value in values.items())
    except ValueError as error:
        raise PiperError(f"Cannot export this model: {error}") from error
    imports = "\n".join(bundle.imports())
    used = [name for name in _LIBRARIES if name != "lightgbm" or "lightgbm" in imports]
    script = _SCRIPT.format(
        structure=info.composition.pipeline.structure,
        libraries=", ".join(f"{name} {version(name)}" for name in used),
        estimator=estimator,
        imports=imports,
        assignments=assignments,
        seed=int(info.history.seed),
        code=bundle.code(),
    )
    return sealed(script)
