"""What a fitted estimator can say beyond its predictions."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.sparse import issparse
from sklearn.utils.validation import check_is_fitted

from piper_automl.engine.processes.workers import worker_count
from piper_automl.errors import PiperError, require_integer
from piper_automl.insights.explanations import Explainer
from piper_automl.insights.importance import measure_importance
from piper_automl.model.model import Model
from piper_automl.tables.frames import has_names, same_name


class Insights:
    """`label` names the class whose probability is meant. By default that is the positive one of two."""

    n_jobs: int | None

    if TYPE_CHECKING:

        @property
        def _model(self) -> Model: ...

    def explain(self, X: Any, label: Any = None) -> pd.DataFrame:
        """What each of X's columns adds to each row's prediction. A row sums to it, with the last column, "baseline".

        For a classifier that is the probability of the class `label`. By default it is the positive one of two, and
        each row's predicted one among more.

        Each row is reached from the same 8 to 32 made-up rows, so its explanation never depends on the rows beside it.
        Beyond 64 columns, those that move a row little share their part equally.
        """
        explainer = self._explainer(label)
        model = explainer.model
        found = np.vstack([explainer.contributions(*each) for each in model.predicted_batches(X, self.n_jobs)])
        labels, places = _users_columns(model, X)
        table, baseline = np.zeros((len(found), len(labels) + 1)), "baseline"
        table[:, [*places, -1]] = found
        while baseline in labels:
            baseline += "_"
        return pd.DataFrame(table, _index_of(X, len(table)), [*labels, baseline])

    def reasons(self, X: Any, count: int = 3, label: Any = None) -> pd.DataFrame:
        """For each row, the columns with the largest contributions in `explain`, their values and those effects.

        They are named `reason_1`, `reason_1_value`, `reason_1_effect` and so on.
        """
        require_integer("count", count, 1)
        explainer = self._explainer(label)
        table = pd.concat(explainer.reasons(*each, count) for each in explainer.model.predicted_batches(X, self.n_jobs))
        return table.set_axis(_index_of(X, len(table)))

    def top(self, X: Any, count: int, label: Any = None) -> pd.Series:
        """The highest predicted numbers, or probabilities of the class `label`, under the index of their rows in X."""
        check_is_fitted(self)
        require_integer("count", count, 1)
        model = self._model
        focus = focus_to_rank_by(focus_for(model, label, "label"), "label")
        outcomes = model.info.problem.outcomes(model.predictions(X, self.n_jobs))[:, focus]
        return pd.Series(outcomes, _index_of(X, len(outcomes))).iloc[np.argsort(-outcomes, kind="stable")[:count]]

    def importance(self, X: Any = None) -> pd.Series:
        """How far a prediction moves, on average, when a column takes the value of another row. The greatest first.

        It is measured on a sample of X, or else of the rows of the fit, which includes each column's rare values.
        A fit that had no time left used synthetic rows, which can only guess how rare those are.
        """
        check_is_fitted(self)
        model, threads = self._model, worker_count(self.n_jobs)
        is_known = X is None and model.info.importance
        found = model.info.importance if is_known else measure_importance(model, X, threads)
        return pd.Series(found, name="importance").rename_axis("column")

    def drift(self, X: Any) -> pd.DataFrame:
        """A row for each column in use, the most changed first.

        `drifted` says that it no longer looks like the training rows, `change` by how much from 0 to 1, and `detail`
        in what way.
        """
        check_is_fitted(self)
        return self._model.drift(X)

    def _explainer(self, label: Any) -> Explainer:
        check_is_fitted(self)
        return Explainer.of(self._model, focus_for(self._model, label, "label"), worker_count(self.n_jobs))


def focus_for(model: Model, label: Any, role: str) -> int | None:
    return model.focus if label is None else model.info.problem.position_of(label, role)


def focus_to_rank_by(focus: int | None, role: str) -> int:
    if focus is None:
        raise PiperError(f"Among more than two classes, name the one to rank the rows by with {role}")
    return focus


def _index_of(X: Any, rows: int) -> pd.Index:
    return X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(rows)


def _column_labels(X: Any) -> list[Any]:
    """The `columns` of a pyarrow Table are its data, and its names may include those of a pandas index."""
    return list(X.slice(0, 0).to_pandas().columns if isinstance(X, pa.Table | pa.RecordBatch) else X.columns)


def _users_columns(model: Model, X: Any) -> tuple[list[Any], list[int]]:
    """X's columns, and the place among them of each that the model uses. A sparse X may have millions of others."""
    info, used = model.info, [column.name for column in model.info.encoder.columns]
    if issparse(X) or any(column.kind == "entries" for column in info.encoder.columns):
        return list(used), list(range(len(used)))
    at_fit = info.columns if info.columns_are_named else range(len(info.columns))
    labels = _column_labels(X) if has_names(X) else at_fit
    names = map(str, labels) if has_names(X) and info.columns_are_named else info.columns
    places = {name: place for place, name in enumerate(names)}
    others = places.keys() - {*used, *info.encoder.left_out}
    return list(labels), [places[name if name in places else same_name(name, others) or name] for name in used]
