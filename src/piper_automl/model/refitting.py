"""Fitting a model's pipelines on other rows, with no search."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from piper_automl.engine.recipe import fit_recipe, table_for, with_known_names
from piper_automl.errors import PiperError, collected_warnings, quoted, warn
from piper_automl.model.deriving import derived
from piper_automl.model.importance import with_importance_of_fit
from piper_automl.model.lineage import Lineage
from piper_automl.model.model import Model
from piper_automl.model.recipe import positions_in, recipe_for
from piper_automl.operators.catalogues import row_keepers
from piper_automl.problems.doubts import warn_of_doubts
from piper_automl.runtime.deadline import Deadline
from piper_automl.tables.roles import Provenance
from piper_automl.tables.summaries import summarize
from piper_automl.validation.inputs import Inputs
from piper_automl.validation.table import Table

# In the logarithm of the target's spread. Beyond it, the errors of the fit say little of the new model's.
_MOST_CHANGE = 0.4


def refitted(
    model: Model, X: Any, y: Any, sample_weight: Any, groups: Any, provenance: Provenance, threads: int
) -> Model:
    info, history = model.info, model.info.history
    if y is None:
        raise PiperError("Refitting requires y to be passed, but the target y is None")
    with collected_warnings() as heard:
        X = with_known_names(X, info.encoder.columns, positions_in(info))
        inputs = Inputs(X, y, lambda _: (info.problem, _truth(model, y)), sample_weight, groups, provenance)
        table = table_for(inputs, info.encoder, info.time)
        _check_rows(table, model)
        try:
            fitted = fit_recipe(recipe_for(model.pipeline, len(table)), table, history.seed, threads)
        except PiperError:
            raise
        except Exception as error:  # An operator may be the user's.
            raise PiperError(f"Cannot refit on these {len(table)} rows: {type(error).__name__}: {error}") from error
        intervals = info.intervals
        if intervals and abs(np.log(table.problem.in_users_unit(1) / info.problem.in_users_unit(1))) > _MOST_CHANGE:
            warn("The target's spread has changed, so the model has no intervals any more. A fit gives new ones")
            intervals = None
    on_new_rows = replace(
        info,
        intervals=intervals,
        problem=table.problem,
        encoder=table.encoder,
        history=replace(history, rows=len(table)),
        warnings=tuple(heard),
        importance={},
        row_keepers=row_keepers((node.step.operator for node in fitted.nodes), info.problem.name),
    )
    period = f", from {table.timeline.period(np.arange(len(table)))}" if table.timeline else ""
    lineage = Lineage((f"Refitted on {len(table)} rows{period}, with no search and no validation",))
    members = [(trial.pipeline, weight) for trial, weight in history.weighted_members]
    model = replace(model, info=on_new_rows, summary=summarize(table.codes, table.encoder))
    model = derived(model, fitted, history.best.pipeline, members, lineage)
    return with_importance_of_fit(model, table, Deadline(None), threads)


def _truth(model: Model, y: Any) -> np.ndarray:
    try:
        return model.info.problem.truth_of(np.ravel(y) if np.shape(y)[1:] == (1,) else y)
    except PiperError as error:
        raise PiperError(f"{error}. A refit keeps the model's target, and a fit learns a new one") from error


def _check_rows(table: Table, model: Model) -> None:
    target = table.target if table.weights is None else table.target[table.weights > 0]
    if not np.ptp(target):
        raise PiperError(f"The target has one value in all {len(target)} rows, so there is nothing to learn")
    if lacking := int((~table.problem.perfect(target).any(axis=0)).sum()):
        warn(f"These rows lack {lacking} of the model's {table.problem.outputs} labels, which it will not predict")
    is_empty = np.isnan(table.codes[:, table.encoder.code_edges[:-1]]).all(axis=0)
    if empty := [column.name for column in compress(table.encoder.columns, is_empty)]:
        warn(f"These columns hold only gaps, so nothing is learned from them: {quoted(empty)}")
    scorer = table.scorer(model.own_scorer or model.info.parameters["scoring"])
    warn_of_doubts(scorer, table.encoder, table.codes, model.info.decision.is_the_users)
