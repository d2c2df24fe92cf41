"""The estimators' methods that take a fitted model into production."""

from typing import TYPE_CHECKING, Any, Self

from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from piper_automl.model.model import Model
from piper_automl.model.refitting import refitted
from piper_automl.runtime.workers import worker_count
from piper_automl.tables.roles import Provenance
from piper_automl.tracking import without_autologging


class Shipping:
    """None of these changes the model that it is called on."""

    _model: Model
    n_jobs: int | None

    if TYPE_CHECKING:

        def _adopt(self, model: Model) -> Self: ...

    def refit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """A new model with the same pipelines and weights, fitted on these rows alone. It has no score."""
        check_is_fitted(self)
        with without_autologging():
            model = refitted(self._model, X, y, sample_weight, groups, Provenance(), worker_count(self.n_jobs))
        return clone(self)._adopt(model)
