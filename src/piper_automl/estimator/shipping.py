"""The estimators' methods that take a fitted model into production."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from piper_automl.compaction.compacting import compacted, tightened
from piper_automl.errors import PiperError
from piper_automl.export.onnx.writing import onnx_of
from piper_automl.files import WriteError, replacing
from piper_automl.model.model import Model
from piper_automl.model.refitting import refitted
from piper_automl.runtime.workers import worker_count
from piper_automl.tables.roles import Provenance
from piper_automl.tracking import log_model, without_autologging


class Shipping:
    """None of these changes the model that it is called on."""

    if TYPE_CHECKING:
        n_jobs: int | None

        @property
        def _model(self) -> Model: ...

        def _adopt(self, model: Model) -> Self: ...

    def refit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """A new model with the same pipelines and weights, fitted on these rows alone. It has no score.

        It learns fills, levels and words anew, and boosting's rounds follow the number of rows. It keeps the columns'
        kinds, the labels, the calibrations and the decision. It also keeps the errors behind intervals, unless the
        target's spread has changed by half. A compact model stays compact.
        """
        check_is_fitted(self)
        return clone(self)._adopt(refit_model(self._model, X, y, sample_weight, groups, Provenance(), self.n_jobs))

    def compact(self, X: Any = None, y: Any = None, sample_weight: Any = None, *, for_onnx: bool = False) -> Self:
        """A new model that is small, quick to ask and free of training rows. Its `compaction_` says what that cost.

        Rows are optional. With `y`, they must be new to the model, and measure the cost. Without, they show what rows
        are like. With `for_onnx`, it does without all that `to_onnx` would refuse.

        KernelRidge's rows give way to means of at least five. A model that has to be distilled learns on made-up rows,
        or better on X, or with `y` on half of X. Intervals and importance stay the ensemble's.
        """
        check_is_fitted(self)
        with without_autologging():
            return clone(self)._adopt(compacted(self._model, X, y, sample_weight, for_onnx))

    @property
    def compaction_(self) -> dict[str, Any] | None:
        """Of a compact model: its `compact_loss` and the `full_loss`, on some `rows` that are `measured_on`."""
        lineage = self._model.info.lineage
        return asdict(lineage.cost) if lineage and lineage.cost else None

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model as a graph that takes the raw columns, and that onnxruntime alone serves.

        The graph is first checked against the model on made-up rows. Free text, sparse matrices, Words, Projection,
        naive Bayes, GradientBoosting, steps that hold rows and makers that read levels beyond the 50 commonest are
        refused.
        """
        check_is_fitted(self)
        content = onnx_of(self._model)
        try:
            with replacing(Path(path)) as partial:
                partial.write_bytes(content)
        except WriteError as error:
            raise PiperError(str(error)) from error

    def log_to_mlflow(self, experiment: str) -> str:
        """Log the model as a new run of that experiment, and return the run's id.

        The run has the parameters, `leaderboard.csv` and `model`, which carries a signature, a made-up example and the
        source of PIPER and of your operators. An installed PIPER comes before that source. Its metrics are `best_score`
        after each trial, `validation_score`, `seconds`, `trials` and any `holdout_score`, as far as they still describe
        the model.
        """
        check_is_fitted(self)
        return log_model(self._model, experiment)


def refit_model(
    model: Model, X: Any, y: Any, sample_weight: Any, groups: Any, provenance: Provenance, n_jobs: int | None
) -> Model:
    """A compact model stays compact."""
    with without_autologging():
        new = refitted(model, X, y, sample_weight, groups, provenance, worker_count(n_jobs))
        if not (model.info.lineage and model.info.lineage.is_compact and new.info.lineage):
            return new
        return tightened(replace(new, info=replace(new.info, lineage=replace(new.info.lineage, is_compact=True))))
