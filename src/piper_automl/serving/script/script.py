"""The text of the script for a fitted model."""

import inspect
from importlib.metadata import version
from typing import Any

from piper_automl.errors import PiperError
from piper_automl.insights.report.summary import record_lines
from piper_automl.model.model import Model
from piper_automl.model.recipe import recipe_for
from piper_automl.serving.script import loader
from piper_automl.serving.script.literals import LiteralWriter
from piper_automl.serving.script.runtime import ESTIMATORS
from piper_automl.serving.script.seal import sealed
from piper_automl.serving.script.sources import PACKAGE, packed_sources
from piper_automl.tables.columns import Column

_LIBRARIES = ("numpy", "pandas", "pyarrow", "scipy", "scikit-learn", "lightgbm")
# A user's operator that has one of these names gets another in the script.
_NAMES_IN_THE_SCRIPT = ("build", "PIPER", "SOURCES", "_empty_model", *vars(loader))
_SCRIPT = '''"""A pipeline that PIPER found, of the structure {structure}.

    model = build().fit(X, y)  # X is a DataFrame with {table}.
    model.predict(new_rows)

`build` holds the recipe, which you may edit. `fit` learns the columns' categories, words and missing values from your
rows, and trains every step anew. This file holds no row, and does not need PIPER. It was written with
{libraries}.
Only a LightGBM step needs lightgbm.
"""
# The record of the model that this recipe is from:
{record}
{imports}

def build():
    # Each step has a name, an operator and its parameters. It reads the outputs of earlier steps, and 'source' is the
    # table. The last step predicts. An operator is the name of one of PIPER's, or any scikit-learn estimator.
    # A Blend has one weight for each step that it reads. A learner with `folds` is the mean of so many models.
    # `rounds` and `calibration` were chosen on validation rows: delete them from a step that you change much.
{steps}
    # The columns to learn from. A column that you delete here is ignored. A `direction` is a monotonic constraint.
{columns}
    # The names for the columns of an X that has none.
{positions}
    # The column by which the rows are in order, if any. Steps that others learn from then predict only forwards,
    # and leave the gap after their training rows.
{time}
{gap}
    # The columns that were generated from related tables, if any. They take no part in finding copies among the rows.
{generated}
    # What is predicted, and how predictions become answers.
{problem}
{decision}
    # Whether `fit` may remember your rows, to correct the predictions for exact repeats of them.
{remembers_repeats}
    # Whether a regressor gets `predict_quantiles` and `predict_interval`. Its `fit` then takes up to five times as
    # long, since it measures the errors by a cross-validation. If your rows come in groups, give `fit` the `groups`.
{gives_quantiles}
    return {estimator}(
        steps, columns, problem, decision, positions, time, remembers_repeats,
        seed={seed}, gap=gap, generated=generated, gives_quantiles=gives_quantiles,
    )


{loader}

SOURCES = {{
{sources}
}}
PIPER = EmbeddedPackage(SOURCES)
{definitions}


def _empty_model():
    return object.__new__(PIPER.load({runtime!r}, {estimator!r}))


# A pickled model begins with a call into this file, so that another process imports the copies before it needs them.
{estimator}.__reduce__ = lambda model: (_empty_model, (), vars(model))
'''


def script_of(model: Model) -> str:
    recipe = _recipe_of(model)
    estimator = ESTIMATORS[model.info.problem.name]
    writer = LiteralWriter(taken=[*_NAMES_IN_THE_SCRIPT, *recipe])
    try:
        assignments = {name: writer.assignment(name, value, indent=4) for name, value in recipe.items()}
    except ValueError as error:
        raise PiperError(f"Cannot export this model: {error}") from error
    estimator_name = writer.name_of(estimator)
    ours = {name: origin for name, origin in writer.origins.items() if origin[0].partition(".")[0] == PACKAGE}
    imports = sorted(_import_line(name, *origin) for name, origin in writer.origins.items() if name not in ours)
    sources = packed_sources(module for module, _ in ours.values())
    script = _SCRIPT.format(
        structure=model.info.composition.pipeline.structure,
        libraries=", ".join(f"{name} {version(name)}" for name in _LIBRARIES),
        record="\n".join(f"#   {line}" for line in "\n".join(record_lines(model.info)).splitlines()),
        imports="".join(["\n", *imports]) if imports else "",
        estimator=estimator_name,
        table="the columns that the model's join gives" if model.info.related else "the raw columns",
        seed=int(model.info.history.seed),
        loader=inspect.getsource(loader),
        sources="\n".join(f"    {module!r}: {packed!r}," for module, packed in sources.items()),
        definitions="\n".join(f"{name} = PIPER.load{origin!r}" for name, origin in sorted(ours.items())),
        runtime=estimator.__module__,
        **assignments,
    )
    return sealed(script)


def _recipe_of(model: Model) -> dict[str, Any]:
    """Return the values that `build` assigns. Nothing that was learned from a single row is among them."""
    info = model.info
    return {
        "steps": recipe_for(model.pipeline),
        "columns": [
            Column(
                each.name,
                each.kind,
                spelling=each.spelling,
                is_time=each.is_time,
                direction=each.direction,
                is_exposure=each.is_exposure,
            )
            for each in info.encoder.columns
        ],
        "positions": info.schema.labels,
        "time": info.training.time,
        "generated": list(info.generated_columns),
        "gap": info.settings.parameters.get("gap"),
        "problem": info.problem,
        "decision": info.decision,
        "remembers_repeats": model.repeats is not None,
        "gives_quantiles": False,
    }


def _import_line(name: str, module: str, attribute: str) -> str:
    alias = "" if name == attribute else f" as {name}"
    return f"from {module} import {attribute}{alias}\n"
