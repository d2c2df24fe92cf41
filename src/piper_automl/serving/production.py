"""The steps into production that combine several parts of this package. The estimators and the commands call them."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from piper_automl.engine.processes.workers import worker_count
from piper_automl.errors import PiperError, require_boolean, warn
from piper_automl.insights.importance import with_importance_of_fit
from piper_automl.model.model import Model
from piper_automl.model.refit import refitted
from piper_automl.serving.compaction.compact_copy import compact_after_refit
from piper_automl.serving.compaction.exact_values import rounding_moves_predictions, without_exact_values
from piper_automl.serving.compaction.new_rows import FEWEST_ROWS, NewRows
from piper_automl.serving.compaction.upload_copy import copy_for_upload
from piper_automl.serving.onnx.file import onnx_of
from piper_automl.serving.tracking import Copier, log_model, without_autologging
from piper_automl.tables.provenance import Provenance
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.inputs import Inputs

# These are enough rows to train or to measure a copy within the time for logging.
_MOST_ROWS_FOR_A_COPY = 2000


def refit_model(
    model: Model,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    provenance: Provenance,
    n_jobs: int | None,
    allow_fewer_rows: bool,
) -> Model:
    """Fit the model's pipelines on other rows, and measure its importance there. A compact model stays compact."""
    finish = compact_after_refit if model.info.lineage and model.info.lineage.is_compact else lambda new: new
    threads = worker_count(n_jobs)
    with without_autologging():
        new, table = refitted(model, X, y, sample_weight, groups, provenance, threads, finish, allow_fewer_rows)
        return with_importance_of_fit(new, table, Deadline(None), threads)


def onnx_content(model: Model, quantiles: Sequence[float] | None = None) -> bytes:
    """Return the model's ONNX file, which holds no exact value of a training row."""
    if model.repeats:
        raise PiperError(
            "The model's memory of repeated rows cannot go into ONNX, as it holds training rows. "
            "compact(for_onnx=True), or piper compact --for-onnx, makes a model without it"
        )
    rounded = without_exact_values(model)
    content = onnx_of(rounded, quantiles)
    if rounding_moves_predictions(model, rounded):
        warn(
            "This model holds exact values of training rows, which are rounded in the ONNX file, so the two predict "
            "slightly differently. A compact model and its file agree"
        )
    return content


def upload_model(model: Model, experiment: str, whole_model: bool) -> str:
    """Log the model, or a copy of it without training rows, as a new MLflow run. Returns the run's id."""
    require_boolean("whole_model", whole_model)
    with without_autologging():
        return log_model(model, experiment, None if whole_model else copy_for_upload)


def copier_for_fit(inputs: Inputs) -> Copier:
    """A copy that has to be distilled learns on the fit's training rows, and the held-out rows measure any copy."""
    random = np.random.default_rng(0)
    training = random.permutation(inputs.available)[:_MOST_ROWS_FOR_A_COPY]
    held = random.permutation(inputs.held)[:_MOST_ROWS_FOR_A_COPY]
    weights = None if inputs.weights is None else inputs.weights[held]
    can_measure = len(held) >= FEWEST_ROWS and (weights is None or weights.any())
    new_rows = NewRows(inputs.frame.iloc[held], inputs.truth[held], weights) if can_measure else None
    return partial(copy_for_upload, examples=inputs.frame.iloc[training], new_rows=new_rows)
