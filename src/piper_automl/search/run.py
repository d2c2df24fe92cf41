"""One whole fit: find a structure, optimize it, and hand over the best trial's fitted pipeline."""

from dataclasses import replace
from functools import partial

from piper_automl.engine.engine import Engine
from piper_automl.errors import warn
from piper_automl.grammar import Structure
from piper_automl.model.history import History, SearchRecord
from piper_automl.operators.catalogues import CATALOGUES, structure_in_families
from piper_automl.operators.pipeline import Pipeline, simplest_structure
from piper_automl.search.affordable import LONE_ESTIMATOR, affordable_rows
from piper_automl.search.default_strategy.run import find_ensemble, folds_for_ensemble
from piper_automl.search.ensemble.finish import finish, seconds_to_finish
from piper_automl.search.ensemble.search_result import ChosenModel
from piper_automl.search.guidance import Guidance
from piper_automl.search.loop import TrialLoop
from piper_automl.search.optimizers.space import Space
from piper_automl.search.paper_variants import Search, optimize_each, sample_each
from piper_automl.search.plan import Auto, Guide, Plan
from piper_automl.search.progress import Progress
from piper_automl.search.validation_scheme import fewest_folds
from piper_automl.surrogate.portfolio.loading import portfolio_for
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.folds import FoldPlan, nested_plans, plan_folds
from piper_automl.validation.table import Table

# Describing a table cannot be interrupted, and with less time than this there would be none left for a trial.
_SECONDS_TO_DESCRIBE = 0.5
_MOST_ROWS_FOR_FIVE_FOLDS = 5000


def run(table: Table, plan: Plan, deadline: Deadline, progress: Progress) -> tuple[ChosenModel, History]:
    progress.say(f"{len(table)} rows, {len(table.encoder.columns)} columns")
    if plan.folder and plan.folder.trials:
        progress.say(f"going on after {len(plan.folder.trials)} trials")
    plan = plan.for_table(table)
    auto = plan.strategy if isinstance(plan.strategy, Auto) else None
    with deadline.cut_by_signals():
        suited = (
            partial(folds_for_ensemble, table, plan, auto, deadline)
            if auto
            else partial(_folds_for_one, table, plan, deadline)
        )
        with Engine(
            table, plan.fold_plans(table, suited), plan.setup, progress.on_trial, deadline, plan.folder
        ) as engine:
            found, search = (
                find_ensemble(engine, plan, auto, deadline) if auto else _find_one(engine, plan, deadline, progress)
            )
    if deadline.cut_by:
        warn("The fit ended early, and the model is the best that was found until then", detail=deadline.cut_by)
    history = found.history(engine, search, auto.digest if auto else None)
    return found, replace(history, names_families=plan.names_families)


def _folds_for_one(table: Table, plan: Plan, deadline: Deadline) -> tuple[FoldPlan, ...]:
    folds = plan_folds(table, 5 if len(table) <= _MOST_ROWS_FOR_FIVE_FOLDS else 3, plan.setup.seed)
    return (
        fewest_folds(table, plan.setup)
        if _most_rows(_structure_to_plan_for(plan), table, plan, folds, deadline)
        else folds
    )


def _structure_to_plan_for(plan: Plan) -> Structure:
    """The structure to plan the time for, before any search has chosen one."""
    return plan.strategy if isinstance(plan.strategy, Structure) else LONE_ESTIMATOR


def _most_rows(
    structure: Structure, table: Table, plan: Plan, fold_plans: tuple[FoldPlan, ...], deadline: Deadline
) -> int | None:
    fold_plans = nested_plans(table, fold_plans, plan.setup.seed) if structure.count("e") > 1 else fold_plans
    costs = portfolio_for(table.problem.name).costs
    return affordable_rows(structure, fold_plans, table, plan.setup.catalogue, costs, deadline.budget, plan.max_trials)


def _find_one(
    engine: Engine, plan: Plan, deadline: Deadline, progress: Progress
) -> tuple[ChosenModel, SearchRecord | None]:
    trials = TrialLoop(engine, deadline, plan.max_trials, lambda: seconds_to_finish(engine, deadline.budget))
    if not plan.starts_on_samples:
        trials.most_rows = _most_rows(
            _structure_to_plan_for(plan), engine.table, plan, engine.validation.plans, deadline
        )
    search = run_trials(engine.table, plan, trials, progress)
    return finish(engine, deadline), search


def run_trials(table: Table, plan: Plan, trials: TrialLoop, progress: Progress) -> SearchRecord | None:
    seed, catalogue, portfolio = plan.setup.seed, plan.setup.catalogue, portfolio_for(table.problem.name)
    blocks, ours = table.encoder.blocks, CATALOGUES[table.problem.name]["default"]
    experience = portfolio.pipelines_for(len(table), ours.for_blocks(blocks), blocks)

    def space_of(structure: Structure) -> Space:
        return Space(structure, catalogue, len(trials.engine.largest_fold_plan().fitted), experience)

    def open_with(pipeline: Pipeline) -> None:
        # Samples are for tables on which a trial on all rows may hold a worker for most of the budget.
        if not plan.starts_on_samples:
            trials.open_with(pipeline)

    structure, record = plan.strategy, None
    repeated = trials.repeat_inherited()
    assert not isinstance(structure, Auto)
    if isinstance(structure, Guide) and trials.seconds_left > _SECONDS_TO_DESCRIBE:
        guidance = Guidance(structure.surrogate, trials.engine, portfolio.costs, trials.deadline)
        variant, search = structure.settings.variant, Search(structure, guidance, seed, trials.deadline)
        # Families differ tenfold in cost, so the sample that suits an average learner may not suit the chosen one.
        if plan.names_families and not plan.starts_on_samples:
            trials.most_rows = _most_rows(search.first, table, plan, trials.engine.validation.plans, trials.deadline)
        if variant == "piper-z":
            open_with(Pipeline.at_defaults(search.first, catalogue))
            return search.record(optimize_each(search, trials, space_of, plan.optimizer))
        # A run that goes on keeps to the structure that it had chosen.
        if earlier := next(iter(repeated), trials.engine.journal.best):
            structure = structure_in_families(earlier.pipeline) if plan.names_families else earlier.pipeline.structure
        else:
            structure = sample_each(search, trials, space_of) if variant == "piper-x" else search.first
        record = search.record(structure)
        progress.say(f"{variant}, with the surrogate {record.surrogate}, chose {structure}")
    elif isinstance(structure, Guide):
        structure = simplest_structure(catalogue)
    open_with(Pipeline.at_defaults(structure, catalogue))
    trials.optimize(plan.optimizer(space_of(structure), seed))
    trials.wait()
    return record
