"""The scikit-learn estimator."""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from piper_automl.errors import (
    DAMAGE,
    PiperError,
    collected_warnings,
    placeholder,
    require_integer,
    require_positive,
    warn,
)
from piper_automl.evaluation.deadline import Deadline
from piper_automl.evaluation.launcher_handle import LAUNCHER
from piper_automl.evaluation.threads import one_thread
from piper_automl.grammar import Structure
from piper_automl.model.file import read_model, write_model
from piper_automl.model.model import Facts, Model
from piper_automl.model.scorer_recipes import recipe_of
from piper_automl.model.summary import left_out_in_words
from piper_automl.model.testing import assess_held_rows
from piper_automl.operators.catalogues import name_of, row_keepers
from piper_automl.optimizers.named import SETTINGS, settings_as_data, settings_from_data
from piper_automl.optimizers.space import OptimizerFactory
from piper_automl.search.best_first import BestFirst
from piper_automl.search.intake import take_in
from piper_automl.search.plan import Auto, Plan
from piper_automl.search.progress import Progress
from piper_automl.search.resources import equipped
from piper_automl.search.run import run
from piper_automl.tables.doubts import warn_of_doubts
from piper_automl.tables.frames import has_names
from piper_automl.tables.inputs import Inputs
from piper_automl.tables.roles import Provenance
from piper_automl.tables.summaries import summarize
from piper_automl.tables.table import Table
from piper_automl.tracking import tracked_fit, without_autologging

# A model holds no path and no host, and may be fitted again elsewhere.
_OF_THE_MACHINE = ("memory_limit", "cluster", "run_dir")
# Predicting a row that was held out takes up to this share of the time that the search spends on each of its own.
_SHARE_TO_PREDICT = 0.25


class PiperClassifier(ClassifierMixin, BaseEstimator):
    """Searches for the pipeline that best predicts a table's classes, within a time budget.

    Parameters
    ----------
    time_budget : seconds for the whole of `fit`, or None for no limit.
    max_trials : the most pipelines to try. With `time_budget=None`, a seed then repeats on the same cores.
    scoring : a scikit-learn scorer or its name.
    positive_class : of two classes, the one that "f1", "precision", "recall" and "average_precision" are about.
    search : "auto", "piper", "piper-x", "piper-z" or a `BestFirst`.
    structure : a shape such as "(t&e)>e", which skips the search.
    optimizer : "auto", "hyperopt", "admm", "admm-blds", "blds", "blds-2", "blds-warm", "cmab", "daub", "hyperband",
        "random", an `ADMM`, `BLDS`, `CMAB` or `DAUB`, or your own class. "auto" is ADMM under the paper's searches.
    operators : "default", "paper", or a list of those, of operators' names and of `CustomOperator`s.
    surrogate : None for the packaged champion, "paper", a path, or "models:/piper-surrogate@champion".
    portfolio : None for the packaged one, a path, or "models:/piper-portfolio@champion". "auto" starts from it.
    max_members : the most pipelines in the ensemble that "auto" makes. 1 gives a single pipeline.
    cv : a number of folds, a scikit-learn splitter or a list of splits. None suits the table and the time.
    holdout : a share of the rows, up to 0.5, to keep from the fit and to score the model on.
    time : a column by which to validate and hold out forwards, "auto" for a date that runs in order, or None.
    n_jobs : the number of worker processes, and of threads that predict, or -1 for one on each core.
    memory_limit : for the workers and the cache, as bytes or "4GB". None is three quarters of what is free.
    cluster : the address of a Dask scheduler, whose workers then run the trials.
    run_dir : a folder that keeps the run, so that another call goes on with it.
    mlflow_experiment : the name of an MLflow experiment, in which to log the settings, the scores and the model.
    random_state : the seed.
    verbose : 1 prints progress to standard error, and 2 every trial.

    Attributes
    ----------
    classes_ : the labels, in the order of `predict_proba`'s columns.
    structure_ : the model's structure in the paper's notation. An ensemble is its members joined by &, then >e.
    best_score_ : the validation score that it was chosen on. Greater is better.
    holdout_score_ : the same score on the rows that were held out, or None.
    warnings_ : what the fit warned of.
    leaderboard_ : a DataFrame with one row for each trial, the chosen one first.
    mlflow_run_id_ : the run that it was logged in, if `mlflow_experiment` is set.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> model = PiperClassifier(time_budget=None, max_trials=2, structure="t>e", random_state=0).fit(X, y)
    >>> model.predict(X[[0, 149]]).tolist()
    [0, 2]
    """

    def __init__(
        self,
        time_budget: float | None = 60,
        *,
        max_trials: int | None = None,
        scoring: Any = "accuracy",
        positive_class: Any = None,
        search: str | BestFirst = "auto",
        structure: str | Structure | None = None,
        optimizer: str | OptimizerFactory = "auto",
        operators: str | Sequence[Any] = "default",
        surrogate: str | os.PathLike[str] | None = None,
        portfolio: str | os.PathLike[str] | None = None,
        max_members: int | None = None,
        cv: Any = None,
        holdout: float = 0.0,
        time: str | int | None = "auto",
        n_jobs: int | None = -1,
        memory_limit: int | str | None = None,
        cluster: str | None = None,
        run_dir: str | os.PathLike[str] | None = None,
        mlflow_experiment: str | None = None,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.time_budget = time_budget
        self.max_trials = max_trials
        self.scoring = scoring
        self.positive_class = positive_class
        self.search = search
        self.structure = structure
        self.optimizer = optimizer
        self.operators = operators
        self.surrogate = surrogate
        self.portfolio = portfolio
        self.max_members = max_members
        self.cv = cv
        self.holdout = holdout
        self.time = time
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit
        self.cluster = cluster
        self.run_dir = run_dir
        self.mlflow_experiment = mlflow_experiment
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Rows are matched by position. No group is on both sides of a fold that PIPER makes."""
        self._fit(X, y, sample_weight, groups, Provenance(), lambda model: None)
        if left_out := self._model.facts.encoder.left_out:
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
        plan = Plan.from_parameters(parameters, deadline.remaining)
        with one_thread(), without_autologging(), ExitStack() as opened:
            heard = opened.enter_context(collected_warnings())
            inputs = Inputs(X, y, sample_weight, groups, provenance)
            plan = opened.enter_context(equipped(plan, parameters, deadline))
            table, tracked = take_in(inputs, plan, deadline), None
            warn_of_doubts(table, inputs.frame, self.scoring)
            if self.mlflow_experiment is not None:
                settings = self._plain_parameters() | _fingerprints(plan, table)
                tracked = opened.enter_context(tracked_fit(self.mlflow_experiment, settings, deadline))
            model = self._find_model(inputs, table, getattr(y, "name", None), plan, deadline)
            self._adopt(replace(model, facts=replace(model.facts, warnings=tuple(heard))))
            keep(self._model)
            if tracked:
                tracked.log(self._model)
                self.mlflow_run_id_ = tracked.run_id

    def predict_proba(self, X: Any) -> np.ndarray:
        """One column for each of `classes_`."""
        check_is_fitted(self)
        return self._model.class_scores(X, self.n_jobs)

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return np.concatenate(list(map(self._model.labels_for, self._model.batches_of_scores(X, self.n_jobs))))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `load` reads. A failure leaves an earlier file as it was."""
        check_is_fitted(self)
        write_model(self._model, Path(path))

    def _repr_html_inner(self) -> str:
        """scikit-learn's hook for notebooks. A fitted model shows its graph."""
        if not hasattr(self, "_model"):
            return str(super()._repr_html_inner())
        from piper_automl.model.report.page import notebook_html

        return notebook_html(self._model.facts)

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
        summary = summarize(table.codes, table.encoder)
        with deadline.setting_aside(_SHARE_TO_PREDICT * plan.holdout), Progress(self.verbose, deadline) as progress:
            found, history = run(table, plan, deadline, progress)
        facts = Facts(
            parameters=self._plain_parameters(),
            target=None if target is None else str(target),
            class_names=[str(label) for label in table.classes],
            columns=table.columns,
            columns_are_named=has_names(table.given_X),
            encoder=replace(table.encoder, left_out=table.encoder.left_out | inputs.provenance.reasons),
            history=history,
            decision=found.decision,
            time=table.timeline.column if table.timeline else None,
            row_keepers=row_keepers(node.step.operator for node in found.pipeline.nodes),
            scorer_recipe=recipe_of(self.scoring),
        )
        model = Model(facts, table.classes, found.pipeline, summary, self.scoring if callable(self.scoring) else None)
        if not plan.holdout:
            return model
        return replace(model, facts=replace(facts, holdout=assess_held_rows(model, inputs, deadline, self.n_jobs)))

    def _plain_parameters(self) -> dict[str, Any]:
        given = self.get_params(deep=False).items()
        return {name: _as_plain_data(name, value) for name, value in given if name not in _OF_THE_MACHINE}

    def _adopt(self, model: Model) -> Self:
        facts, best = model.facts, model.facts.history.best
        self._model = model
        self.classes_ = model.classes
        self.structure_ = str(best.pipeline.structure)
        self.best_score_ = best.score
        self.holdout_score_ = facts.holdout and facts.holdout.scores.get(facts.parameters["scoring"])
        self.warnings_ = list(facts.warnings)
        self.leaderboard_ = facts.history.leaderboard()
        self.n_features_in_ = len(facts.columns)
        self.__dict__.pop("feature_names_in_", None)
        self.__dict__.pop("mlflow_run_id_", None)
        if facts.columns_are_named:
            self.feature_names_in_ = np.array(facts.columns, dtype=object)
        return self


def load(path: str | os.PathLike[str], trusted: Collection[str] = ()) -> PiperClassifier:
    """Read a saved model. One that needs foreign code is refused, unless `trusted` names each such class."""
    model = read_model(Path(path), [trusted] if isinstance(trusted, str) else trusted)
    parameters = model.facts.parameters | {"scoring": model.own_scorer or model.facts.parameters["scoring"]}
    try:
        if isinstance(parameters["search"], dict):
            parameters["search"] = BestFirst(**parameters["search"])
        parameters["optimizer"] = settings_from_data(parameters["optimizer"])
        return PiperClassifier(**parameters)._adopt(model)
    except DAMAGE as error:
        raise PiperError(f"{path} is damaged: its parameters are not PIPER's") from error


def _fingerprints(plan: Plan, table: Table) -> dict[str, Any]:
    """What tells two fits with the same parameters apart."""
    known: dict[str, Any] = {"seed": plan.setup.seed, "rows": len(table.labels), "columns": len(table.columns)}
    if guide := plan.guide:
        known |= {"surrogate_version": guide.origin, "surrogate_digest": guide.surrogate.digest}
    if isinstance(plan.shape, Auto):
        known["portfolio_digest"] = plan.shape.digest
    return known


def _as_plain_data(name: str, value: Any) -> Any:
    """A parameter as a model file records it. Of a path or an object, only the name is kept."""
    if name in ("surrogate", "portfolio") and value is not None and not str(value).startswith("models:"):
        return Path(value).name
    if name == "operators" and not isinstance(value, str):
        entries = value if isinstance(value, list | tuple) else [value]
        return [entry if isinstance(entry, str) else f"<{name_of(entry)}>" for entry in entries]
    match value:
        case np.generic():
            return value.item()
        case None | bool() | int() | float() | str():
            return value
        case BestFirst():
            return asdict(value)
        case _ if type(value) in SETTINGS:
            return settings_as_data(value)
        case Structure():
            return str(value)
    return placeholder(value)
