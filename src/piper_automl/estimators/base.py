"""What the classifier and the regressor share."""

import os
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from piper_automl.engine.processes.workers import worker_count
from piper_automl.errors import PiperError, require_boolean, require_integer, warn
from piper_automl.estimators.fit import FitArguments, fit_model
from piper_automl.insights.drift import drift_of
from piper_automl.insights.explanations import Explainer, check_adverse_class, contributions_table, reasons_table
from piper_automl.insights.fairness.of_model import fairness_of
from piper_automl.insights.fairness.result import Fairness
from piper_automl.insights.importance import measure_importance, with_some_importance
from piper_automl.insights.labelled_rows import LabelledRows
from piper_automl.insights.leaderboard import leaderboard_of
from piper_automl.insights.report.fit_record import record_data
from piper_automl.insights.report.summary import left_out_in_words
from piper_automl.model.file import write_model
from piper_automl.model.model import Model
from piper_automl.related.joiner import flat_table
from piper_automl.serving.compaction.compact_copy import compacted
from piper_automl.serving.production import onnx_content, refit_model, upload_model
from piper_automl.serving.tracking import without_autologging
from piper_automl.tables.frames import as_frame
from piper_automl.tables.provenance import Provenance
from piper_automl.utils.atomic_writes import WriteError, replacing


class PiperEstimator(BaseEstimator):
    """The methods that the classifier and the regressor share."""

    _problem: ClassVar[str]
    time_budget: float | None
    n_jobs: int | None
    mlflow_experiment: str | None

    @property
    def _model(self) -> Model:
        if "_fitted" not in vars(self):  # The check builds all the tags, which would slow down predicting one row.
            check_is_fitted(self)
        return self._fitted

    def _store_parameters(self, parameters: dict[str, Any]) -> None:
        for name in parameters.keys() - {"self"}:
            setattr(self, name, parameters[name])

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, related: Any = None) -> Self:
        """Search for the best model of `y`, and fit it.

        Parameters
        ----------
        X : table
            The features, as a pandas, polars or pyarrow table, an array or a sparse matrix. It may hold text, dates,
            categories and missing values.
        y : array
            The target. Its values are matched with the rows of X by position, and not by index.
        sample_weight : array, optional
            How much each row counts. The weights are scaled to a mean of 1, and rows of weight 0 are not fitted on. An
            estimator that takes no weights gets rows that are drawn according to them. Transformers ignore the weights
            of the remaining rows.
        groups : array, optional
            A group for each row, such as its customer. No group is on both sides of a split that PIPER makes.
        related : dict, optional
            A mapping from a name to each related table, or to a `Related` that says how the table is linked. The model
            stores none of their rows. Every method that takes X therefore needs `related` too, unless X comes from
            `join`.

        Notes
        -----
        The validation rows of all splits are scored together. If a splitter validates each row once after training on
        all the others, as KFold does, the model is the mean of its fold models, unless it is a stack or the default
        strategy fits it again on all rows. With any other splitter, the best pipeline is fitted again on all rows if
        time allows. If there are several splits and all validate on later rows, the inner estimators of a stack also
        predict only later rows.
        """
        given = FitArguments(X, y, sample_weight, groups, related=related)
        run_id = fit_model(self._problem, self.get_params(deep=False), given, keep=self._adopt)
        if self.mlflow_experiment is not None:
            self.mlflow_run_id_ = run_id
        info = self._model.info
        if left_out := {name: why for name, why in info.encoder.left_out.items() if name not in info.generated_columns}:
            warn(f"These columns are left out: {'; '.join(left_out_in_words(left_out))}")
        return self

    def predict(self, X: Any, related: Any = None) -> np.ndarray:
        """Return the predicted class or value for each row of X."""
        model = self._model
        batches = model.predicted_batches(self._flat(X, related), self.n_jobs)
        return np.concatenate([model.answers(each) for _, each in batches])

    def join(self, X: Any, related: Any) -> pd.DataFrame:
        """Return X with the columns that the model generates from its related tables.

        The model can predict this flat table without `related`. So can its ONNX file, its exported script and its copy
        in MLflow.
        """
        if self._model.info.related is None:
            raise PiperError("This model was fitted without related tables, so there is nothing to join")
        return _indexed_like(as_frame(self._flat(X, related)), X)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `load` reads. A failure leaves an earlier file as it was."""
        write_model(with_some_importance(self._model, worker_count(self.n_jobs)), Path(path))

    def explain(self, X: Any, label: Any = None, *, related: Any = None) -> pd.DataFrame:
        """Return how much each column of X contributes to each row's prediction.

        The result has a column for each column of X, and a last column "baseline". Each row sums to its prediction. For
        a classifier, that is the probability of the class `label`. The default is the positive class if there are two
        classes, and otherwise each row's predicted class.

        The contributions are Shapley values. They are measured against the model's summary of its training rows, so a
        row's explanation never depends on the other rows of X. They are exact for linear regression on up to 64
        columns, and for boosted trees whose features each come from one column. Otherwise they are estimated. For a
        classifier, the trees' log-odds are split exactly, and their conversion to probabilities is estimated.
        """
        return _indexed_like(contributions_table(self._explainer_for(label), self._flat(X, related)), X)

    def reasons(
        self, X: Any, count: int = 3, label: Any = None, *, adverse: bool = False, related: Any = None
    ) -> pd.DataFrame:
        """Return the `count` columns that contribute most to each row's prediction, according to `explain`.

        In the result, `reason_1` is the name of the first such column, `reason_1_value` is its value, and
        `reason_1_effect` is its contribution. `reason_2` and the others follow in the same way.

        With `adverse`, only columns that raise the prediction are named. For a classifier, the prediction is the
        probability of the class `label`, which by default is the positive class. If a row has fewer than `count` such
        columns, its last reasons are empty.
        """
        require_integer("count", count, 1)
        require_boolean("adverse", adverse)
        if adverse:
            check_adverse_class(self._model, label, "label")
        return _indexed_like(reasons_table(self._explainer_for(label), self._flat(X, related), count, adverse), X)

    def top(self, X: Any, count: int, label: Any = None, *, related: Any = None) -> pd.Series:
        """Return the `count` highest predictions, indexed by their rows in X.

        For a classifier, these are probabilities of the class `label`, which by default is the positive class.
        """
        require_integer("count", count, 1)
        model = self._model
        focus = model.focus_to_rank_by(label, "label")
        outcomes = model.info.problem.outcomes(model.predictions(self._flat(X, related), self.n_jobs))[:, focus]
        return _indexed_like(pd.Series(outcomes), X).iloc[np.argsort(-outcomes, kind="stable")[:count]]

    def importance(self, X: Any = None, *, related: Any = None) -> pd.Series:
        """Return how far a prediction moves, on average, when a column takes its value from another row.

        The most important column comes first. Importance is measured on a sample of X, or without X on a sample of the
        training rows. The sample includes each column's rare values. If the fit had no time left for this, synthetic
        rows are used instead, and the effect of rare values is then only a guess.
        """
        model = self._model
        importance = model.info.importance
        if X is not None or importance is None:
            importance = measure_importance(model, self._flat(X, related), worker_count(self.n_jobs))
        return pd.Series(importance.by_column, name="importance").rename_axis("column")

    def drift(self, X: Any, *, related: Any = None) -> pd.DataFrame:
        """Compare each column of X with the training rows.

        The result has a row for each column that the model uses, starting with the most changed. `drifted` says whether
        the column no longer looks like the training rows. `change` says by how much, from 0 to 1, and `detail` says in
        what way.
        """
        return drift_of(self._model, self._flat(X, related))

    def fairness(
        self,
        X: Any,
        y: Any,
        by: Any,
        *,
        related: Any = None,
        label: Any = None,
        reference: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        all_rows: bool = False,
    ) -> Fairness:
        """Return each group's selection rate, error rates and calibration, and their ratios, with 95% intervals.

        The result prints as tables, and has them as the DataFrames `table` and `lowest_to_highest`.

        Parameters
        ----------
        X : table
            The rows to measure on.
        y : array
            Their true targets.
        by : str or array
            The groups to compare. It is a column of X, which need not be a feature, or a value for each row.
        related : dict, optional
            The related tables, if the model was fitted with any.
        label : label, optional
            The class that counts as being selected. The default is the positive class.
        reference : optional
            The group that the others are compared with. The default is the largest.
        sample_weight : array, optional
            How much each row counts.
        groups : array, optional
            Which rows depend on each other, as in `fit`. This affects only the intervals.
        all_rows : bool, default=False
            Whether to include rows that are not new to the model.
        """
        require_boolean("all_rows", all_rows)
        if by is None:
            raise PiperError("by must be a column, or a value for each row; got None")
        given = LabelledRows.given(self._model, self._flat(X, related), y, sample_weight, groups, by)
        return fairness_of(self._model, given, label, reference, all_rows)

    def refit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        *,
        related: Any = None,
        allow_fewer_rows: bool = False,
    ) -> Self:
        """Return a new model with the same pipelines and ensemble weights, fitted on these rows alone.

        There is no search, and the new model has no validation score. It learns the categories, the words and the
        replacements for missing values again, and adapts the number of boosting rounds to the number of rows. It keeps
        the kinds of the columns, the labels, the calibration and the decision rule, and it generates the same columns
        from the `related` tables. A compact model stays compact.

        A regressor's prediction intervals are measured again by cross-validation on these rows, which takes up to four
        times as long as the refit itself.

        It is an error to give under a quarter as many rows as the model was fitted on, unless you set
        `allow_fewer_rows`.
        """
        require_boolean("allow_fewer_rows", allow_fewer_rows)
        X = self._flat(X, related)
        new = refit_model(self._model, X, y, sample_weight, groups, Provenance(), self.n_jobs, allow_fewer_rows)
        return clone(self)._adopt(new)

    def compact(
        self, X: Any = None, y: Any = None, sample_weight: Any = None, *, related: Any = None, for_onnx: bool = False
    ) -> Self:
        """Return a small, fast copy of the model that holds no training rows.

        The copy's `compaction_` says how much accuracy that cost. KernelRidge and GaussianProcess get one fitted point
        in place of every five training rows. If no ensemble member can be kept, the model is distilled: a new model
        learns to imitate it. It is an error if the copy would be worse than a constant.

        Parameters
        ----------
        X : table, optional
            Without `y`, these rows help to choose the ensemble members or to train a distilled model. Synthetic rows
            are used otherwise.
        y : array, optional
            With `y`, the rows that are new to the model measure the copy's loss and its prediction intervals, and
            nothing is trained on them.
        sample_weight : array, optional
            How much each row counts in that measurement.
        related : dict, optional
            The related tables, if the model was fitted with any.
        for_onnx : bool, default=False
            Whether to also leave out everything that `to_onnx` would refuse.
        """
        with without_autologging():
            return clone(self)._adopt(compacted(self._model, self._flat(X, related), y, sample_weight, for_onnx))

    @property
    def compaction_(self) -> dict[str, Any] | None:
        """How much accuracy a compact model has lost, or None if that was not measured.

        `compact_loss` is its loss, and `full_loss` is that of the original model. `rows` is the number of rows on which
        both were measured, and `measured_on` says which rows those were.
        """
        lineage = self._model.info.lineage
        return asdict(lineage.cost) if lineage and lineage.cost else None

    @property
    def record_(self) -> dict[str, Any]:
        """What the model was made with, as `piper show --json` gives it under "record".

        It has the time of the fit, the versions of the libraries, the seed, the settings, the constraints, a hash of
        the training rows, and the period that they cover.
        """
        return record_data(self._model.info)

    def to_onnx(self, path: str | os.PathLike[str], *, quantiles: Sequence[float] | None = None) -> None:
        """Write the fitted model as an ONNX graph, which takes the raw columns and needs only onnxruntime.

        The graph is first checked against the model on synthetic rows. If a step cannot be exported, the error names
        it. `compact(for_onnx=True)` returns a model without such steps.

        In regression, `quantiles` such as [0.1, 0.5, 0.9] add an output with what `predict_quantiles` returns for them.
        """
        content = onnx_content(self._model, quantiles)
        try:
            with replacing(Path(path)) as partial:
                partial.write_bytes(content)
        except WriteError as error:
            raise PiperError(str(error)) from error

    def log_to_mlflow(self, experiment: str, *, whole_model: bool = False) -> str:
        """Log the model as a new run of that MLflow experiment, and return the run's id.

        No training row is uploaded, unless you set `whole_model`. If the model holds training rows, the run gets a copy
        without them, and its description says how much accuracy that cost.

        The run has the parameters, `leaderboard.csv` and `model`. The logged model includes a signature, a synthetic
        example, and the source code of PIPER and of your own operators. If PIPER is installed where the model is
        loaded, the installed version is used instead of that source.

        The metrics are `best_score` after each trial, `validation_score`, `seconds`, `trials` and `holdout_score`, as
        far as they still describe the model. A copy without training rows adds `full_loss` and `compact_loss`.
        """
        return upload_model(self._model, experiment, whole_model)

    def _flat(self, X: Any, related: Any) -> Any:
        """Return X with any columns that the model generates from related tables."""
        plan = self._model.info.related
        return X if related is None and (plan is None or X is None) else flat_table(plan, X, related)

    @cached_property
    def _explainer(self) -> Explainer:
        """It is kept, since preparing it takes longer than explaining a hundred rows."""
        return Explainer.of(self._model, None, 1)

    def _explainer_for(self, label: Any) -> Explainer:
        model = self._model
        focus = model.focus_for(label, "label")
        return replace(self._explainer, model=model, focus=focus, threads=worker_count(self.n_jobs))

    def _repr_html_inner(self) -> str:
        """This is scikit-learn's hook for notebooks, in which a fitted model shows its pipeline."""
        if not hasattr(self, "_fitted"):
            return str(super()._repr_html_inner())
        from piper_automl.insights.report.page import notebook_html

        return notebook_html(self._model.info)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        shown = super()._repr_mimebundle_(**options)
        return shown | {"text/html": self._repr_html_inner()} if "text/html" in shown else shown

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.input_tags.sparse = True
        tags.non_deterministic = self.time_budget is not None
        return tags

    def _adopt(self, model: Model) -> Self:
        """Take the model as the result of a fit, and set the attributes that describe it."""
        info = model.info
        self._fitted = model
        self.structure_ = info.history.structure_of(info.composition.pipeline)
        self.best_score_ = info.best_score
        self.holdout_score_ = info.holdout_score
        self.warnings_ = list(info.warnings)
        self.leaderboard_ = leaderboard_of(info)
        self.links_ = pd.DataFrame(info.related.links_data()) if info.related else None
        self.surrogate_ = info.history.search and info.history.search.surrogate_in_use
        self.n_features_in_ = len(info.schema.columns)
        for of_an_earlier_fit in ("feature_names_in_", "mlflow_run_id_", "_explainer"):
            self.__dict__.pop(of_an_earlier_fit, None)
        if info.schema.has_names:
            self.feature_names_in_ = np.array(info.schema.columns, dtype=object)
        return self


def model_of(estimator: PiperEstimator) -> Model:
    """Return the fitted model behind an estimator, for PIPER's other entrances."""
    return estimator._model


def explainer_of(estimator: PiperEstimator, label: Any) -> Explainer:
    """Return the explainer that an estimator keeps, set to that class."""
    return estimator._explainer_for(label)


def _indexed_like(table: Any, X: Any) -> Any:
    return table.set_axis(X.index if isinstance(X, pd.DataFrame) else pd.RangeIndex(len(table)))
