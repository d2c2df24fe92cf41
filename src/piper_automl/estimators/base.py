"""What the classifier and the regressor share."""

import os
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
    """Searches for the pipeline that best predicts a table's target, within a time budget.

    A model file records a scorer, splitter, optimizer or operator of your own by its name alone, and `memory_limit`,
    `cluster` and `run_dir` not at all. Set them again before you fit a loaded model.

    Parameters
    ----------
    time_budget : seconds for the whole of `fit`, or None for no limit.
    max_trials : the most pipelines to try. With `time_budget=None`, a seed then repeats on the same cores.
    scoring : a scikit-learn scorer or its name. A regressor's None is the RMSE, or with an exposure the deviance.
    monotone : a mapping from columns to 1 or -1. As such a column rises, the predicted number, or the probability of
        the positive one of two classes, never falls (1) or never rises (-1). Learners that cannot obey are left out.
    search : "auto", "piper", "piper-x", "piper-z" or a `BestFirst`.
    structure : a shape such as "(N&words)>boosting" or "(t&e)>e", which skips the search.
    optimizer : "auto", "hyperopt", "admm", "admm-blds", "blds", "blds-2", "blds-warm", "cmab", "daub", "hyperband",
        "mosaic", "random", an `ADMM`, `BLDS`, `CMAB` or `DAUB`, or your own class. "auto" is hyperopt, or ADMM where
        the paper's searches use a grammar without families. Those that do not tune use default parameters, and may run
        out of pipelines and return early. Under the paper's searches, a winner that had only a sample is refitted on
        all rows if time allows.
    operators : "default", "paper", or a list of those, of operators' names and of `CustomOperator`s.
    surrogate : None for the packaged champion, "paper", "fixed-order", "random", a path, or
        "models:/piper-surrogate@champion".
    portfolio : None for the packaged one, a path, or "models:/piper-portfolio@champion". "auto" starts from it.
    max_members : the most pipelines in the ensemble that "auto" makes. 1 gives a single pipeline.
    cv : a number of folds, a scikit-learn splitter or a list of splits. None suits the table and the time. Under the
        paper's searches it is 5 folds, or 3 above 5,000 rows, or fewer where time is short.
    holdout : a share of the rows, up to 0.5, to keep from the fit and to score the model on.
    time : a column by which to validate and hold out forwards, "auto" for a date that runs in order, overall or
        within the values of another column, or None. Rows of one time stay together, and a number as `cv` counts the
        periods that validate. With groups, the rows that are scored are later rows of other groups.
    gap : the time to leave between the training rows and those that are validated or held out, such as "28D". Give it
        if a row's target is known only that long after its time.
    n_jobs : the number of worker processes, and of threads that predict, or -1 for one on each core.
    memory_limit : for the workers and the cache, as bytes or "4GB". None is three quarters of what is free.
    cluster : the address of a Dask scheduler, whose workers then run the trials.
    run_dir : a folder that keeps the run, so that another call goes on with it.
    mlflow_experiment : the name of an MLflow experiment, in which to log the settings, the scores and the model.
    mlflow_whole_model : whether to upload the model itself, with any training rows in it, and not a copy without them.
    random_state : the seed.
    verbose : 1 prints progress to standard error, and 2 every trial.
    trusted : names of foreign classes that a surrogate may use, as in `load`.

    Attributes
    ----------
    structure_ : the model's structure. It names families if the structure that was given or searched for does, and is
        otherwise in the paper's notation. An ensemble is its members joined by &, then >e.
    best_score_ : the validation score that it was chosen on. Greater is better.
    holdout_score_ : the same score on the rows that were held out. It is None without them, or if the fit
        warns that no score says how new rows will do.
    warnings_ : what the fit warned of.
    leaderboard_ : a DataFrame with one row for each trial, the chosen one first. Its columns are `trial`, `score`,
        `log_loss` (for a number `loss`), `structure`, `pipeline`, `status`, `reason`, `seconds`, `elapsed`,
        `sample_rows`, which is empty for all rows, `weight` in the model, `origin`, `expected_gain` and `gain`. A
        status is "ok", "failed" (an error), "crashed" (the worker died), "timeout", "stopped" (the run ended),
        "outdated" (a later call validates on other rows) or "fallback" (the small forest that is fitted when no trial
        succeeds). An ensemble leads even where one trial scored better.
    links_ : a DataFrame with a row for each link to a related table, or None. Its columns are `table`, `kind`, the
        table that it is linked `to` if that is not X, `on`, `time`, `delay` in seconds, the share of rows that
        `matched`, and what was `found` and not declared.
    surrogate_ : the `address`, `version` and `digest` of what guided the search, or None if there was no search.
    record_ : a dict of when it was fitted, the versions, the seed, the settings, the constraints, a hash of the
        training rows and the period that they cover.
    mlflow_run_id_ : the run that it was logged in, if `mlflow_experiment` is set.
    """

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
        """Rows are matched by position. No group is on both sides of a fold that PIPER makes.

        `related` maps a name to each related table, or to a `Related` that says how it is linked. The model holds none
        of their rows, so every method that takes X then needs them too, unless X comes from `join`.

        The validation rows of all splits are scored together. If a splitter validates each row once on all the others,
        as KFold does, the model is the mean of its fold models, unless it is a stack or the default strategy refits it.
        With any other splitter, the winner is refitted on all rows if time allows. Where two or more splits all
        validate on later rows, inner estimators too predict only forwards.

        Weights are scaled to a mean of 1, and rows of weight 0 are not fitted on. An estimator that takes no weights
        gets rows drawn by them. Transformers treat all other rows alike.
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
        model = self._model
        batches = model.predicted_batches(self._flat(X, related), self.n_jobs)
        return np.concatenate([model.answers(each) for _, each in batches])

    def join(self, X: Any, related: Any) -> pd.DataFrame:
        """Return X with the columns that the model generates from its related tables.

        The model takes this flat table without `related`, and so do its ONNX file, its script and its copy in MLflow.
        """
        if self._model.info.related is None:
            raise PiperError("This model was fitted without related tables, so there is nothing to join")
        return _indexed_like(as_frame(self._flat(X, related)), X)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `load` reads. A failure leaves an earlier file as it was."""
        write_model(with_some_importance(self._model, worker_count(self.n_jobs)), Path(path))

    def explain(self, X: Any, label: Any = None, *, related: Any = None) -> pd.DataFrame:
        """Return what each of X's columns adds to each row's prediction, and last a column "baseline".

        A row sums to its prediction. For a classifier that is the probability of the class `label`, which is by default
        the positive one of two classes, and each row's predicted one among more.

        The contributions are Shapley values against the model's summary of its training rows, so a row's explanation
        never depends on the rows beside it. They are exact for linear regression on up to 64 columns, and for boosted
        trees whose features each come from one column. Otherwise they are estimated. For a classifier, it is the trees'
        log-odds that are split exactly, and the conversion to probabilities is estimated.
        """
        return _indexed_like(contributions_table(self._explainer_for(label), self._flat(X, related)), X)

    def reasons(
        self, X: Any, count: int = 3, label: Any = None, *, adverse: bool = False, related: Any = None
    ) -> pd.DataFrame:
        """Name each row's columns with the largest contributions in `explain`, their values and those effects.

        The result's columns are `reason_1`, `reason_1_value`, `reason_1_effect` and so on.

        With `adverse`, only columns that raise the prediction are named. For a classifier that is the probability of
        the class `label`, by default the positive one. Where a row has fewer such columns, its last reasons are empty.
        """
        require_integer("count", count, 1)
        require_boolean("adverse", adverse)
        if adverse:
            check_adverse_class(self._model, label, "label")
        return _indexed_like(reasons_table(self._explainer_for(label), self._flat(X, related), count, adverse), X)

    def top(self, X: Any, count: int, label: Any = None, *, related: Any = None) -> pd.Series:
        """Return the highest predicted numbers, or probabilities of the class `label`, with their rows' index in X."""
        require_integer("count", count, 1)
        model = self._model
        focus = model.focus_to_rank_by(label, "label")
        outcomes = model.info.problem.outcomes(model.predictions(self._flat(X, related), self.n_jobs))[:, focus]
        return _indexed_like(pd.Series(outcomes), X).iloc[np.argsort(-outcomes, kind="stable")[:count]]

    def importance(self, X: Any = None, *, related: Any = None) -> pd.Series:
        """Return how far a prediction moves, on average, when a column takes the value of another row.

        The greatest comes first. It is measured on a sample of X, or else of the rows of the fit, which includes each
        column's rare values. A fit that had no time left used synthetic rows, which can only guess how rare those are.
        """
        model = self._model
        importance = model.info.importance
        if X is not None or importance is None:
            importance = measure_importance(model, self._flat(X, related), worker_count(self.n_jobs))
        return pd.Series(importance.by_column, name="importance").rename_axis("column")

    def drift(self, X: Any, *, related: Any = None) -> pd.DataFrame:
        """Compare X with the training rows. The result has a row for each column in use, the most changed first.

        `drifted` says that it no longer looks like the training rows, `change` by how much from 0 to 1, and `detail`
        in what way.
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

        `by` is a column of X, which need not be a feature, or has a value for each row. Ratios are to the group
        `reference`, by default the largest. `label` is the class that counts as selected, by default the positive one.
        `groups` ties rows together, as in `fit`. Rows that are not new to the model are left out, unless `all_rows`.

        The result prints as tables, and has them as the DataFrames `table` and `lowest_to_highest`.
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
        """Return a new model with the same pipelines and weights, fitted on these rows alone. It has no score.

        It learns categories, words and the values that replace missing ones anew, and boosting's rounds follow the
        number of rows. It keeps the columns' kinds, the labels, the calibrations and the decision rule. A compact model
        stays compact. It generates the same columns from the `related` tables.

        A regressor's intervals are measured again, by a cross-validation on these rows that takes up to four times as
        long as the refit itself.

        Under a quarter as many rows as the model was fitted on are refused, unless you give `allow_fewer_rows`.
        """
        require_boolean("allow_fewer_rows", allow_fewer_rows)
        X = self._flat(X, related)
        new = refit_model(self._model, X, y, sample_weight, groups, Provenance(), self.n_jobs, allow_fewer_rows)
        return clone(self)._adopt(new)

    def compact(
        self, X: Any = None, y: Any = None, sample_weight: Any = None, *, related: Any = None, for_onnx: bool = False
    ) -> Self:
        """Return a new model that is small, fast and free of training rows. Its `compaction_` says what that cost.

        Rows are optional. With `y`, those that are new to the model measure the cost and the intervals, and nothing is
        trained on them. Without `y`, they show what rows are like. With `for_onnx`, it does without all that `to_onnx`
        would refuse. A compact model that would be worse than a constant is an error.

        KernelRidge's rows give way to means of at least five. A model that has to be distilled learns on synthetic
        rows, or better on an X without `y`.
        """
        with without_autologging():
            return clone(self)._adopt(compacted(self._model, self._flat(X, related), y, sample_weight, for_onnx))

    @property
    def compaction_(self) -> dict[str, Any] | None:
        """A compact model's `compact_loss` and its original's `full_loss`, on so many `rows`, and `measured_on`.

        It is None if the cost could not be measured.
        """
        lineage = self._model.info.lineage
        return asdict(lineage.cost) if lineage and lineage.cost else None

    @property
    def record_(self) -> dict[str, Any]:
        """What the model was made with, as `piper show --json` gives it under "record"."""
        return record_data(self._model.info)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model as a graph that takes the raw columns, and that onnxruntime alone serves.

        The graph is first checked against the model on synthetic rows. A model with a step or a column that has no
        ONNX form is refused, with their names. `compact(for_onnx=True)` does without them.
        """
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
