"""Fitting a model's pipelines on other rows, with no search."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.errors import PiperError, collected_warnings, quoted, warn
from piper_automl.model.composition import Composition
from piper_automl.model.derived_models import derived_model
from piper_automl.model.fit_record import FitRecord
from piper_automl.model.interval_learning import cross_validated_intervals
from piper_automl.model.lineage import Lineage
from piper_automl.model.model import Model
from piper_automl.model.recipe import fit_recipe, recipe_for
from piper_automl.model.refit_inputs import table_for, with_known_names
from piper_automl.model.training_rows import with_training_rows
from piper_automl.problems.misleading_data import warn_of_misleading_data
from piper_automl.problems.regression import Regression
from piper_automl.tables.frames import as_frame
from piper_automl.tables.provenance import Provenance
from piper_automl.tables.summaries import summarize
from piper_automl.validation.inputs import Inputs
from piper_automl.validation.table import Table

# With a smaller share of the earlier rows, the user has most likely given only the latest ones, to add to the others.
_LEAST_SHARE_OF_EARLIER_ROWS = 0.25


def refitted(
    model: Model,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    provenance: Provenance,
    threads: int,
    finish: Callable[[Model], Model],
    allow_fewer_rows: bool,
) -> tuple[Model, Table]:
    """Return the new model and its table. `finish` is applied to it, and to each model that measures its errors."""
    info = model.info
    if y is None:
        raise PiperError("Refitting requires y to be passed, but the target y is None")
    with collected_warnings() as heard:
        X = with_known_names(X, info.encoder.columns, info.schema.labels)
        if groups is None and info.training.groups in getattr(X, "columns", ()):
            groups = as_frame(X)[info.training.groups]
        inputs = Inputs(X, y, lambda _: (info.problem, _truth(model, y)), sample_weight, groups, provenance)
        table = table_for(
            inputs, info.encoder, info.training.time, info.settings.parameters.get("gap"), info.generated_columns
        )
        if not allow_fewer_rows:
            _require_enough_rows(table, model)
        _check_rows(table, model)
        recipe = recipe_for(model.pipeline, len(table))
        try:
            fitted = fit_recipe(recipe, table, info.history.seed, threads)
        except PiperError:
            raise
        except Exception as error:  # An operator may be the user's.
            raise PiperError(f"Cannot refit on these {len(table)} rows: {error}") from error
    new = with_training_rows(_with_new_fit(model, fitted, table, tuple(heard)), table, provenance)
    assert new.row_hashes
    new = new.with_info(record=FitRecord.of(inputs, table, new.row_hashes.hashes))

    finished = finish(new)
    if isinstance(table.problem, Regression) and _has_the_groups_of_its_fit(table, model):

        def finish_fold(pipeline: FittedPipeline) -> FittedPipeline:
            return finish(replace(new, pipeline=pipeline)).pipeline

        seed = info.history.seed
        intervals = cross_validated_intervals(recipe, inputs, table, new.summary, seed, threads, finish_fold)
        finished = finished.with_info(intervals=intervals)
    return finished, table


def _with_new_fit(model: Model, fitted: FittedPipeline, table: Table, warnings: tuple[str, ...]) -> Model:
    """Return the model with the new fit, and with nothing that was learned or measured on its earlier rows."""
    earlier = model.info.composition
    period = f", from {table.timeline.period(np.arange(len(table)))}" if table.timeline else ""
    is_compact = bool(model.info.lineage and model.info.lineage.is_compact)
    lineage = Lineage((f"Refitted on {len(table)} rows{period}, with no search and no new score",), is_compact)
    on_new_rows = replace(model, summary=summarize(table.codes, table.encoder)).with_info(
        intervals=None,
        problem=table.problem,
        encoder=table.encoder,
        warnings=warnings,
        importance=None,
        composition=Composition.of(earlier.pipeline, earlier.members, fitted),
    )
    members = [(member.pipeline, member.weight) for member in earlier.members]
    return derived_model(on_new_rows, fitted, earlier.pipeline, members, lineage)


def _has_the_groups_of_its_fit(table: Table, model: Model) -> bool:
    """Without them, a cross-validation would give intervals that are too narrow for a new group."""
    splitting = model.info.scores.splitting
    if table.groups is None and splitting and splitting.groups:
        warn(
            "The refitted model has no intervals, since its fit had groups. To measure them, give refit the groups too"
        )
        return False
    return True


def _truth(model: Model, y: Any) -> np.ndarray:
    try:
        return model.info.problem.truth_of(np.ravel(y) if np.shape(y)[1:] == (1,) else y)
    except PiperError as error:
        raise PiperError(f"{error}. A refit keeps the model's target, and a fit learns a new one") from error


def _require_enough_rows(table: Table, model: Model) -> None:
    rows = len(table)
    earlier = model.info.training.rows
    if rows < _LEAST_SHARE_OF_EARLIER_ROWS * earlier:
        raise PiperError(
            f"A refit learns from the given rows alone, and these are {rows:,}, under a quarter of the {earlier:,} "
            "that the model was fitted on. Give the earlier rows too, or if this is meant, allow_fewer_rows=True "
            "(--allow-fewer-rows)"
        )


def _check_rows(table: Table, model: Model) -> None:
    target = table.target if table.weights is None else table.target[table.weights > 0]
    if not np.ptp(target):
        raise PiperError(f"The target has one value in all {len(target)} rows, so there is nothing to learn")
    if lacking := int((~table.problem.perfect(target).any(axis=0)).sum()):
        warn(f"These rows lack {lacking} of the model's {table.problem.outputs} labels, which it will not predict")
    is_empty = [np.isnan(table.codes.column(start)).all() for start in table.encoder.code_edges[:-1]]
    if empty := [column.name for column in compress(table.encoder.columns, is_empty)]:
        warn(f"These columns hold only missing values, so nothing is learned from them: {quoted(empty)}")
    scorer = table.scorer(model.scoring)
    warn_of_misleading_data(scorer, table.encoder, table.codes, model.info.decision.is_the_users, table.groups)
