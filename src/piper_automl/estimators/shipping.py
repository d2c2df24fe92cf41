"""The estimators' methods that take a fitted model into production."""

import os
from contextlib import AbstractContextManager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from piper_automl.engine.processes.workers import worker_count
from piper_automl.errors import PiperError, warn
from piper_automl.files.column_roles import Provenance
from piper_automl.model.model import Model
from piper_automl.model.refit import refitted
from piper_automl.serving.compaction.compacting import compacted, tightened
from piper_automl.serving.compaction.costing import FEWEST_ROWS, NewRows
from piper_automl.serving.compaction.exact_values import rounding_moves_predictions, without_exact_values
from piper_automl.serving.compaction.upload_copy import copy_for_upload
from piper_automl.serving.onnx.writing import onnx_of
from piper_automl.serving.tracking import TrackedFit, log_model, tracked_fit, without_autologging
from piper_automl.utils.atomic_writes import WriteError, replacing
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.inputs import Inputs

# Enough to teach or to measure a copy within the time for logging.
_MOST_ROWS_FOR_A_COPY = 2000


class Shipping:
    """None of these changes the model that it is called on."""

    if TYPE_CHECKING:
        n_jobs: int | None
        mlflow_experiment: str | None
        mlflow_whole_model: bool

        @property
        def _model(self) -> Model: ...

        def _adopt(self, model: Model) -> Self: ...

    def refit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """A new model with the same pipelines and weights, fitted on these rows alone. It has no score.

        It learns fills, levels and words anew, and boosting's rounds follow the number of rows. It keeps the columns'
        kinds, the labels, the calibrations and the decision. A compact model stays compact.

        A regressor's intervals are measured again, by a cross-validation on these rows that takes up to four times as
        long as the refit itself.
        """
        check_is_fitted(self)
        return clone(self)._adopt(refit_model(self._model, X, y, sample_weight, groups, Provenance(), self.n_jobs))

    def compact(self, X: Any = None, y: Any = None, sample_weight: Any = None, *, for_onnx: bool = False) -> Self:
        """A new model that is small, quick to ask and free of training rows. Its `compaction_` says what that cost.

        Rows are optional. With `y`, those that are new to the model measure the cost and the intervals, and nothing is
        trained on them. Without `y`, they show what rows are like. With `for_onnx`, it does without all that `to_onnx`
        would refuse. A compact model that would be worse than a constant is an error.

        KernelRidge's rows give way to means of at least five. A model that has to be distilled learns on synthetic
        rows, or better on an X without `y`.
        """
        check_is_fitted(self)
        with without_autologging():
            return clone(self)._adopt(compacted(self._model, X, y, sample_weight, for_onnx))

    @property
    def compaction_(self) -> dict[str, Any] | None:
        """Of a compact model: its `compact_loss` and the `full_loss`, on some `rows` that are `measured_on`.

        None if the cost could not be measured.
        """
        lineage = self._model.info.lineage
        return asdict(lineage.cost) if lineage and lineage.cost else None

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model as a graph that takes the raw columns, and that onnxruntime alone serves.

        The graph is first checked against the model on made-up rows. Free text, sparse matrices, Words, Projection,
        naive Bayes, GradientBoosting, steps that hold rows and makers that read levels beyond the 50 commonest are
        refused.
        """
        check_is_fitted(self)
        content = onnx_content(self._model)
        try:
            with replacing(Path(path)) as partial:
                partial.write_bytes(content)
        except WriteError as error:
            raise PiperError(str(error)) from error

    def log_to_mlflow(self, experiment: str, *, whole_model: bool = False) -> str:
        """Log the model as a new run of that experiment, and return the run's id.

        No training row is uploaded, unless you ask for the `whole_model`. If the model holds rows, the run gets a
        condensed copy, and its description says what that cost.

        The run has the parameters, `leaderboard.csv` and `model`, which carries a signature, a synthetic example and
        the source of PIPER and of your operators. An installed PIPER comes before that source. Its metrics are
        `best_score` after each trial, `validation_score`, `seconds`, `trials` and any `holdout_score`, as far as they
        still describe the model. A condensed copy adds its cost, as `full_loss` and `compact_loss`.
        """
        check_is_fitted(self)
        return upload_model(self._model, experiment, whole_model)

    def _tracked_fit(self, settings: dict[str, Any], deadline: Deadline) -> AbstractContextManager[TrackedFit]:
        _require_true_or_false("mlflow_whole_model", self.mlflow_whole_model)
        assert self.mlflow_experiment is not None
        return tracked_fit(self.mlflow_experiment, settings, deadline, copies=not self.mlflow_whole_model)

    def _log_fit(self, tracked: TrackedFit, inputs: Inputs) -> None:
        """The fit's rows teach a copy that has to be distilled, and those that it held out measure any copy."""
        random = np.random.default_rng(0)
        seen, held = (random.permutation(rows)[:_MOST_ROWS_FOR_A_COPY] for rows in (inputs.available, inputs.held))
        weights = None if inputs.weights is None else inputs.weights[held]
        can_measure = len(held) >= FEWEST_ROWS and (weights is None or weights.any())
        new_rows = NewRows(inputs.frame.iloc[held], inputs.truth[held], weights) if can_measure else None
        copier = partial(copy_for_upload, examples=inputs.frame.iloc[seen], new_rows=new_rows)
        tracked.log(self._model, None if self.mlflow_whole_model else copier)


def upload_model(model: Model, experiment: str, whole_model: bool) -> str:
    _require_true_or_false("whole_model", whole_model)
    with without_autologging():
        return log_model(model, experiment, None if whole_model else copy_for_upload)


def refit_model(
    model: Model, X: Any, y: Any, sample_weight: Any, groups: Any, provenance: Provenance, n_jobs: int | None
) -> Model:
    """A compact model stays compact."""
    finish = tightened if model.info.lineage and model.info.lineage.is_compact else lambda new: new
    with without_autologging():
        return refitted(model, X, y, sample_weight, groups, provenance, worker_count(n_jobs), finish)


def onnx_content(model: Model) -> bytes:
    """The ONNX file, which holds no exact value of a training row."""
    rounded = without_exact_values(model)
    content = onnx_of(rounded)
    if rounding_moves_predictions(model, rounded):
        warn(
            "This model holds exact values of training rows, which are rounded in the ONNX file, so the two predict "
            "slightly differently. A compact model and its file agree"
        )
    return content


def _require_true_or_false(name: str, value: object) -> None:
    """The text "false" must not count as consent."""
    if not isinstance(value, bool | np.bool_):
        raise PiperError(f"{name} must be True or False; got {value!r}")
