"""What the classifier and the regressor share."""

import os
from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from piper_automl.engine.processes.launcher_handle import LAUNCHER
from piper_automl.engine.processes.workers import worker_count
from piper_automl.errors import (
    collected_warnings,
    require_integer,
    require_positive,
    warn,
)
from piper_automl.estimators.insights import Insights
from piper_automl.estimators.intake import take_in
from piper_automl.estimators.measurements import Measurements
from piper_automl.estimators.parameters import fingerprints, plain_parameters
from piper_automl.estimators.resources import equipped
from piper_automl.estimators.shipping import Shipping
from piper_automl.files.column_roles import Provenance
from piper_automl.insights.importance import with_some_importance
from piper_automl.insights.report.summary import left_out_in_words
from piper_automl.model.file import write_model
from piper_automl.model.model import Model, ModelInfo
from piper_automl.model.scorer_recipes import recipe_of
from piper_automl.model.training_rows import Remembered
from piper_automl.operators.catalogues import row_keepers
from piper_automl.problems.misleading_data import warn_of_doubts
from piper_automl.problems.problem import Problem, ProblemReader
from piper_automl.search.plan import Plan
from piper_automl.search.progress import Progress
from piper_automl.search.run import run
from piper_automl.serving.tracking import without_autologging
from piper_automl.tables.frames import has_names
from piper_automl.tables.summaries import summarize
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.threads import one_thread
from piper_automl.validation.inputs import Inputs
from piper_automl.validation.repeating_ids import warn_of_repeating_ids
from piper_automl.validation.table import Table


class PiperEstimator(Insights, Shipping, BaseEstimator):
    """Searches for the pipeline that best predicts a table's target, within a time budget.

    A model file records a scorer, splitter, optimizer or operator of your own by its name alone, and `memory_limit`,
    `cluster` and `run_dir` not at all. Set them again before you fit a loaded model.

    Parameters
    ----------
    time_budget : seconds for the whole of `fit`, or None for no limit.
    max_trials : the most pipelines to try. With `time_budget=None`, a seed then repeats on the same cores.
    scoring : a scikit-learn scorer or its name.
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
    surrogate_ : the `address`, `version` and `digest` of what guided the search, or None if there was no search.
    mlflow_run_id_ : the run that it was logged in, if `mlflow_experiment` is set.
    """

    _problem: ClassVar[str]
    time_budget: float | None
    scoring: Any
    n_jobs: int | None
    mlflow_experiment: str | None
    verbose: int

    def _problem_reader(self, X: Any) -> ProblemReader:
        raise NotImplementedError

    def _has_own_rule(self, problem: Problem) -> bool:
        """Whether the user has said how to decide. A rule that cannot be followed is an error."""
        return False

    def _decided(self, model: Model) -> Model:
        return model

    @property
    def _model(self) -> Model:
        """How to decide needs no fit, so it follows the parameters as they are now."""
        if "_fitted" not in vars(self):  # The check builds all the tags, which one row's prediction would feel.
            check_is_fitted(self)
        return self._decided(self._fitted)

    def _keep(self, parameters: dict[str, Any]) -> None:
        """A constructor only stores."""
        for name in parameters.keys() - {"self"}:
            setattr(self, name, parameters[name])

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows are matched by position. No group is on both sides of a fold that PIPER makes.

        The validation rows of all splits are scored together. If a splitter validates each row once on all the others,
        as KFold does, the model is the mean of its fold models, unless it is a stack or the default strategy refits it.
        With any other splitter, the winner is refitted on all rows if time allows. Where two or more splits all
        validate on later rows, inner estimators too predict only forwards.

        Weights are scaled to a mean of 1, and rows of weight 0 are not fitted on. An estimator that takes no weights
        gets rows drawn by them. Transformers treat all other rows alike.
        """
        self._fit(X, y, sample_weight, groups, Provenance(), lambda model: None)
        if left_out := self._model.info.encoder.left_out:
            warn(f"These columns are left out: {'; '.join(left_out_in_words(left_out))}")
        return self

    def _fit(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, provenance: Provenance, keep: Callable[[Model], None]
    ) -> None:
        """`keep` gets the model before anything outside this process hears of it."""
        if self.time_budget is not None:
            require_positive("time_budget", self.time_budget)
        if not isinstance(self.verbose, bool):
            require_integer("verbose", self.verbose, 0)
        deadline = Deadline(self.time_budget)
        LAUNCHER.start()  # It imports the libraries while this process prepares the table.
        parameters = self.get_params(deep=False)
        plan = Plan.from_parameters(parameters, self._problem, deadline.remaining)
        with one_thread(), without_autologging(), ExitStack() as opened:
            heard = opened.enter_context(collected_warnings())
            inputs = Inputs(X, y, self._problem_reader(X), sample_weight, groups, provenance)
            plan = opened.enter_context(equipped(plan, parameters, deadline))
            has_own_rule = self._has_own_rule(inputs.problem)
            table, tracked = take_in(inputs, plan, deadline), None
            warn_of_doubts(table.scorer(self.scoring), table.encoder, table.codes, has_own_rule, table.groups)
            warn_of_repeating_ids(table, inputs.frame)
            if self.mlflow_experiment is not None:
                settings = plain_parameters(parameters, self._problem) | fingerprints(plan, table)
                tracked = opened.enter_context(self._tracked_fit(settings, deadline))
            model = self._find_model(inputs, table, getattr(y, "name", None), plan, deadline)
            training = model.info.training.with_weights_named(getattr(sample_weight, "name", None), model.info.target)
            self._adopt(replace(model, info=replace(model.info, warnings=tuple(heard), training=training)))
            keep(self._model)
            if tracked:
                self._log_fit(tracked, inputs)
                self.mlflow_run_id_ = tracked.run_id

    def predict(self, X: Any) -> np.ndarray:
        model = self._model
        return np.concatenate([model.answers(each) for _, each in model.predicted_batches(X, self.n_jobs)])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `load` reads. A failure leaves an earlier file as it was."""
        check_is_fitted(self)
        write_model(with_some_importance(self._model, worker_count(self.n_jobs)), Path(path))

    def _repr_html_inner(self) -> str:
        """scikit-learn's hook for notebooks. A fitted model shows its graph."""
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

    def _find_model(self, inputs: Inputs, table: Table, target: object, plan: Plan, deadline: Deadline) -> Model:
        summary, remembered = summarize(table.codes, table.encoder), Remembered.of(table, inputs.provenance)
        measurements = Measurements(inputs, table, plan, deadline, self.n_jobs)
        with deadline.setting_aside(measurements.share_of_budget), Progress(self.verbose, deadline) as progress:
            found, history = run(table, plan, deadline, progress)
        info = ModelInfo(
            parameters=plain_parameters(self.get_params(deep=False), self._problem),
            target=None if target is None else str(target),
            problem=table.problem,
            columns=table.columns,
            columns_are_named=has_names(table.given_X),
            encoder=replace(table.encoder, left_out=table.encoder.left_out | inputs.provenance.reasons),
            history=history,
            decision=found.decision,
            time=table.timeline.column if table.timeline else None,
            row_keepers=row_keepers((node.step.operator for node in found.pipeline.nodes), self._problem),
            made_features=found.pipeline.made_features(),
            scorer_recipe=recipe_of(self.scoring),
            target_spelling=inputs.provenance.target_spelling,
        )
        model = self._decided(Model(info, found.pipeline, summary, self.scoring if callable(self.scoring) else None))
        model = remembered.given_to(replace(model, info=replace(model.info, scored_decision=None)))
        with nullcontext() if deadline.cut_by else deadline.cut_by_signals():
            return measurements.added_to(model, found)

    def _adopt(self, model: Model) -> Self:
        info, best = model.info, model.info.history.best
        self._fitted = model
        self.structure_ = info.history.structure_of(best)
        self.best_score_ = best.score
        self.holdout_score_ = info.holdout and info.holdout.scores.get(info.parameters["scoring"])
        self.warnings_ = list(info.warnings)
        self.leaderboard_ = info.history.leaderboard(info.problem)
        self.surrogate_ = info.history.search and info.history.search.guide
        self.n_features_in_ = len(info.columns)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.pop("mlflow_run_id_", None)
        if info.columns_are_named:
            self.feature_names_in_ = np.array(info.columns, dtype=object)
        return self
