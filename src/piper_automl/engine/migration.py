"""Reading run folders of earlier formats, so that the rest of the engine knows only the present one.

- Format 1 has one file of folds under a fixed name. Its nodes are pickles of types that have since changed, so they are
  fitted again.
- Format 2 names its file of folds, so that a later call can take more rows, and it can mark trials as outdated. Its
  nodes name PIPER's types by the modules that they had in that release.
- Format 3 names those types by their tags, so that modules can move.

Earlier releases also validated some tables in ways that gave scores that were too good. Such trials become outdated.
"""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from piper_automl.engine.journal import Trial
from piper_automl.operators.migration import up_to_date

if TYPE_CHECKING:
    from piper_automl.engine.run_folder import RunFolder
    from piper_automl.validation.inputs import Inputs
    from piper_automl.validation.table import Table

# In format 1, the default strategy validated stacks on nested folds if there were at most this many.
_MOST_NESTED_FOLDS_IN_FORMAT_1 = 10
_TAGS_IN_FORMAT_2 = {
    "engine.fitting.Calibrated": "calibrated",
    "operators.design_matrix.DesignMatrix": "design matrix",
    "operators.learners.baseline.Constant": "constant",
    "operators.learners.blend.Blend": "blend",
    "operators.learners.boosting.Codes": "codes",
    "operators.learners.boosting.BoostedTrees": "boosted trees",
    "operators.learners.discriminant.Discriminant": "discriminant",
    "operators.learners.embedding_network.NetworkInputs": "network inputs",
    "operators.learners.embedding_network.EmbeddingNetwork": "embedding network",
    "operators.learners.forests.SlimForest": "slim forest",
    "operators.learners.kernels.KernelClassifier": "kernel classifier",
    "operators.learners.kernels.KernelRegressor": "kernel regressor",
    "operators.learners.kernels._Piece": "kernel piece",
    "operators.learners.kernels._Split": "kernel split",
    "operators.learners.network.NetworkClassifier": "network classifier",
    "operators.learners.network.NetworkRegressor": "network regressor",
    "operators.learners.quadratic.Quadratic": "quadratic",
    "operators.learners.reshaping.Reshaping": "reshaping",
    "operators.learners.scikit.FittedClassifier": "classifier",
    "operators.learners.scikit.FittedRegressor": "regressor",
    "operators.learners.sparse_linear.SparseLinear": "sparse linear",
    "operators.makers.aggregates.Aggregate": "aggregate",
    "operators.makers.aggregates.Aggregates": "aggregates",
    "operators.makers.arithmetic.Arithmetic": "arithmetic",
    "operators.makers.crosses.Crosses": "crosses",
    "operators.makers.crosses.NamedCrosses": "named crosses",
    "operators.makers.dates.Dates": "dates",
    "operators.makers.entries.Entries": "entries",
    "operators.makers.indicators.Indicators": "indicators",
    "operators.makers.keys.Key": "key",
    "operators.makers.lookup.Lookup": "lookup",
    "operators.makers.nothing.NothingMade": "nothing made",
    "operators.makers.projection.Projection": "projection",
    "operators.makers.target_means.TargetMeans": "target means",
    "operators.makers.words.Vocabulary": "vocabulary",
    "operators.makers.words.Words": "words",
    "operators.scalers.robust.QuantileScaler": "quantile scaler",
    "operators.scalers.robust.SquashingScaler": "squashing scaler",
    "operators.scalers.robust.JointScaler": "joint scaler",
    "operators.scikit.FittedTransformer": "transformer",
    "problems.calibration.Calibration": "calibration",
    "problems.classification.Classification": "classification",
    "problems.line.Line": "line",
    "problems.regression.Regression": "regression",
}


def tag_of_released_type(module: str, name: str) -> str | None:
    """Return the tag of a type that a pickle of format 2 names, or None if the type is not one of PIPER's."""
    package, _, within = module.partition(".")
    return _TAGS_IN_FORMAT_2.get(f"{within}.{name}") if package == "piper_automl" else None


def present_header(header: dict[str, Any]) -> dict[str, Any]:
    """Fill in what the header of an earlier format lacks. Its format number stays as it is."""
    if "search" in header["settings"]:  # The folder of a stage or of a forecaster has no such settings.
        header = header | {"settings": {"gap": "None"} | header["settings"]}
    if header["format"] > 1:
        return {"cells": None} | header  # Early folders of format 2 have no digest of the cells.
    # The command line turned --time into a splitter, which no later call can name.
    settings = {name: value for name, value in header["settings"].items() if not value.startswith("ForwardSplit(")}
    return header | {"settings": settings, "folds": "folds.npz", "cells": None}


def present_trial(data: dict[str, Any]) -> Trial:
    trial = Trial.from_data(with_present_keys(data))
    return replace(trial, pipeline=up_to_date(trial.pipeline))


def with_present_keys(trial: dict[str, Any]) -> dict[str, Any]:
    """Rename the keys of a trial in a run folder of format 1, or in a model of format 1 to 4."""
    return {"loss" if key == "log_loss" else key: value for key, value in dict(trial).items()}


def drop_unusable_work(folder: "RunFolder") -> None:
    """Delete the nodes of a folder of format 1, and outdate the stacks that it validated on shared folds."""
    if folder.format > 1:
        return
    folder.delete_nodes()
    plan = folder.plans[0]
    is_default_strategy = folder.settings["search"] == "'auto'" and folder.settings["structure"] == "None"
    were_nested = len(plan.held) or (is_default_strategy and len(plan.final) <= _MOST_NESTED_FOLDS_IN_FORMAT_1)
    stacks = [trial for trial in folder.trials if trial.pipeline.is_stack]
    if stacks and not were_nested:
        folder.outdate_some(stacks, "its estimators shared their folds, which flatters a stack")


def flaw_in_validation(folder: "RunFolder", inputs: "Inputs", table: "Table | None") -> str | None:
    """Return why the scores of the folder's trials are too good, or None if they are sound.

    `table` has the folder's rows of the inputs as they are split today, and is None if they have no such rows.
    """
    is_same = table is not None and folder.holds(table)
    if inputs.timeline and not folder.is_in_time and (table is None or table.is_in_time or not is_same):
        return "it was validated on shuffled rows of a table that runs in time"
    if table is None or not is_same or _validates_on_copies(folder, table):
        return "it was validated on copies of its training rows"
    if inputs.timeline and table.encoder.left_out.get(inputs.timeline.column) == "row number":
        return "it was fitted without the time column"
    return None


def was_split_otherwise(
    folder: "RunFolder", as_given: "Inputs", table: "Table | None", holdout: float, seed: int
) -> bool:
    """Return whether the folder is of these inputs after all, from which an earlier release took other rows.

    No row of `as_given` has been left out or held out yet.
    """
    if folder.format == 1:
        # Its holdout knew nothing of time or of copies, and which rows it took can no longer be worked out.
        if holdout and table is not None and (table.timeline or table.originals is not None):
            return True
        holdout = 0
    earlier_table = folder.table_from(as_given.as_split_before(holdout, seed, folder.is_in_time))
    return earlier_table is not None and folder.holds(earlier_table)


def _validates_on_copies(folder: "RunFolder", table: "Table") -> bool:
    if table.originals is None:
        return False
    for plan in folder.plans:
        originals = table.originals[plan.rows]
        if any(np.isin(originals[valid], originals[train]).any() for train, valid in plan.final):
            return True
    return False
