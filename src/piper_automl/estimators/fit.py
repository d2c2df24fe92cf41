"""One whole fit, from the user's table and parameters to a measured model. The estimators and `piper fit` call it."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from piper_automl.engine.processes.launcher_handle import LAUNCHER
from piper_automl.errors import PiperError, collected_warnings, require_boolean, require_integer, require_positive
from piper_automl.estimators.constraints import directions_for, with_constraints_settled
from piper_automl.estimators.intake import take_in
from piper_automl.estimators.measurements import Measurements
from piper_automl.estimators.parameters import fingerprints, plain_parameters
from piper_automl.estimators.related_tables import link_tables
from piper_automl.estimators.resources import with_run_folder_and_cluster
from piper_automl.model.composition import Composition, WeightedPipeline
from piper_automl.model.decision_rule import with_users_rule
from piper_automl.model.fit_record import FitRecord
from piper_automl.model.info import FitSettings, ModelInfo
from piper_automl.model.model import Model
from piper_automl.model.schema import Schema
from piper_automl.model.scorer_recipes import recipe_of
from piper_automl.model.stored_scores import StoredScores
from piper_automl.model.training_rows import TrainingMemory
from piper_automl.problems.classification import Classification
from piper_automl.problems.costs import checked_costs, checked_threshold
from piper_automl.problems.exposure_scores import exposure_regression_for
from piper_automl.problems.misleading_data import warn_of_misleading_data
from piper_automl.problems.problem import Problem, ProblemReader
from piper_automl.problems.regression_scores import regression_for
from piper_automl.search.budget import TimeBudget
from piper_automl.search.progress import Progress
from piper_automl.search.run import run
from piper_automl.search.settings import SearchSettings
from piper_automl.serving.production import copier_for_fit
from piper_automl.serving.tracking import tracked_fit, without_autologging
from piper_automl.tables.frames import has_names
from piper_automl.tables.provenance import Provenance
from piper_automl.tables.summaries import summarize
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.threads import one_thread
from piper_automl.validation.inputs import Inputs
from piper_automl.validation.repeating_ids import warn_of_repeating_ids
from piper_automl.validation.table import Table


@dataclass(frozen=True)
class FitArguments:
    """The arguments of `fit`, as the user gave them, and what is known of the file that they were read from."""

    X: Any
    y: Any
    sample_weight: Any = None
    groups: Any = None
    provenance: Provenance = field(default_factory=Provenance)
    related: Any = None

    @property
    def has_related_tables(self) -> bool:
        return isinstance(self.related, Mapping) and bool(self.related)

    @property
    def target(self) -> str | None:
        name = getattr(self.y, "name", None)
        return None if name is None else str(name)


def fit_model(
    problem: str, parameters: dict[str, Any], given: FitArguments, keep: Callable[[Model], object]
) -> str | None:
    """Find a model, with the `parameters` of the problem's estimator, and pass it to `keep`.

    The model is logged in MLflow only after that, so that no failure there can lose it. Returns the id of that run.
    """
    deadline = started_deadline(parameters)
    scoring_was_named = parameters["scoring"] is not None
    parameters = with_constraints_settled(problem, parameters, given.X, given.y)
    plan = SearchSettings.from_parameters(parameters, problem, deadline.remaining, given.has_related_tables)
    with one_thread(), without_autologging(), ExitStack() as opened:
        warnings = opened.enter_context(collected_warnings())
        reader = _problem_reader(problem, parameters, given.X)
        inputs = Inputs(given.X, given.y, reader, given.sample_weight, given.groups, given.provenance)
        inputs.monotone = directions_for(inputs, parameters)
        setup, folder = opened.enter_context(with_run_folder_and_cluster(plan.setup, parameters, deadline))
        plan = replace(plan, setup=setup, folder=folder)
        has_own_rule = _has_own_rule(inputs.problem, parameters)
        budget = TimeBudget(deadline, plan.setup.worker_count, plan.max_trials)
        related = link_tables(given.related, inputs, given.target, parameters, deadline)
        table = take_in(inputs, plan, budget, related)
        warn_of_misleading_data(
            table.scorer(parameters["scoring"]), table.encoder, table.codes, has_own_rule, table.groups
        )
        warn_of_repeating_ids(table, inputs.frame)
        tracked = None
        if parameters["mlflow_experiment"] is not None:
            require_boolean("mlflow_whole_model", parameters["mlflow_whole_model"])
            settings = plain_parameters(parameters, problem) | fingerprints(plan, table)
            copies = not parameters["mlflow_whole_model"]
            tracked = opened.enter_context(tracked_fit(parameters["mlflow_experiment"], settings, deadline, copies))
        model = _search_and_measure(parameters, given, inputs, table, plan, budget)
        settings_of_fit = replace(model.info.settings, scoring_was_named=scoring_was_named)
        model = model.with_info(
            related=related.plan if related else None, warnings=tuple(warnings), settings=settings_of_fit
        )
        keep(model)
        if tracked is None:
            return None
        copier = None if parameters["mlflow_whole_model"] else copier_for_fit(inputs)
        tracked.log(partial(tracked.content_of, model, copier))
        return tracked.run_id


def started_deadline(parameters: dict[str, Any]) -> Deadline:
    """Begin a fit, once the parameters that every fit needs at once are checked."""
    if parameters["time_budget"] is not None:
        require_positive("time_budget", parameters["time_budget"])
    if not isinstance(parameters["verbose"], bool):
        require_integer("verbose", parameters["verbose"], 0)
    deadline = Deadline(parameters["time_budget"])
    LAUNCHER.start()  # It imports the libraries while this process prepares the table.
    return deadline


def _problem_reader(problem: str, parameters: dict[str, Any], X: Any) -> ProblemReader:
    if problem == Classification.name:
        return partial(Classification.learn, positive_class=parameters["positive_class"])
    require_boolean("allow_negative", parameters["allow_negative"])
    allow_negative = bool(parameters["allow_negative"])
    if parameters["exposure"] is not None:
        if allow_negative:
            raise PiperError("With an exposure, every prediction is at least 0. Leave allow_negative out")
        return partial(exposure_regression_for, scoring=parameters["scoring"], exposure=parameters["exposure"])
    return partial(regression_for, scoring=parameters["scoring"], allow_negative=allow_negative, X=X)


def _has_own_rule(problem: Problem, parameters: dict[str, Any]) -> bool:
    """Say whether the user has given costs or a threshold. If they do not suit the classes, raise an error now."""
    if not isinstance(problem, Classification):
        return False
    costs = checked_costs(problem, parameters["costs"])
    threshold = checked_threshold(problem, parameters["threshold"])
    return bool(costs) or threshold is not None


def _search_and_measure(
    parameters: dict[str, Any],
    given: FitArguments,
    inputs: Inputs,
    table: Table,
    plan: SearchSettings,
    budget: TimeBudget,
) -> Model:
    # All that needs no model is done first, while time is not yet short.
    summary = summarize(table.codes, table.encoder)
    memory = TrainingMemory.of(table, given.provenance, parameters)
    record = FitRecord.of(inputs, table, memory.hashes.hashes)
    deadline = budget.deadline
    measurements = Measurements(inputs, table, plan, budget, parameters["n_jobs"])
    with measurements.time_set_aside(), Progress(parameters["verbose"], deadline) as progress:
        found, history = run(table, plan, budget, progress)

    target = given.target
    training = memory.data
    weights = getattr(given.sample_weight, "name", None)
    if isinstance(weights, str) and weights != target:  # Weights that were computed from the target carry its name.
        training = replace(training, weights=weights)
    members = [
        WeightedPipeline(history.trial(number).pipeline, weight, number)
        for number, weight in found.members or [(history.best_trial, 1.0)]
    ]
    scoring = parameters["scoring"]
    info = ModelInfo(
        schema=Schema(table.columns, has_names(table.given_X), target, given.provenance.target_spelling),
        encoder=replace(table.encoder, left_out=table.encoder.left_out | given.provenance.reasons),
        problem=table.problem,
        decision=found.decision,
        composition=Composition.of(history.best.pipeline, members, found.pipeline),
        settings=FitSettings(plain_parameters(parameters, table.problem.name), recipe_of(scoring)),
        training=training,
        history=replace(history, has_related_tables=given.has_related_tables),
        record=record,
    )
    own_scorer = scoring if callable(scoring) else None
    model = Model(info, found.pipeline, summary, own_scorer, memory.hashes, memory.last_values)
    if isinstance(table.problem, Classification):
        model = with_users_rule(model, parameters["costs"], parameters["threshold"], parameters["positive_class"])
    # The measurements score the validation rows again under the user's rule.
    model = model.with_info(scores=StoredScores(found.validation))
    with nullcontext() if deadline.cut_by else deadline.cut_by_signals():
        return measurements.added_to(model, found, memory.repeats)
