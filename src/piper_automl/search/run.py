"""One whole fit: find a structure, optimize it, and hand over the best trial's fitted pipeline."""

from piper_automl.errors import warn
from piper_automl.evaluation.deadline import Deadline
from piper_automl.evaluation.engine import Engine
from piper_automl.grammar import Structure
from piper_automl.model.history import History, SearchRecord
from piper_automl.operators.pipeline import Pipeline, simplest_structure
from piper_automl.optimizers.space import Space
from piper_automl.portfolio.loading import load_portfolio
from piper_automl.search.affordable import LONE_ESTIMATOR, affordable_cost, affordable_rows
from piper_automl.search.auto.run import run_auto
from piper_automl.search.finish import finish, seconds_to_finish
from piper_automl.search.found import Found
from piper_automl.search.plan import Auto, Guide, Plan
from piper_automl.search.progress import Progress
from piper_automl.search.trials import Trials
from piper_automl.search.validation import fewest_layouts
from piper_automl.search.variants import Search, optimize_each, sample_each
from piper_automl.surrogate.experience import load_experience
from piper_automl.tables.folds import Layout, nested_layouts, plan_layouts
from piper_automl.tables.table import Table

# Describing a table cannot be interrupted, and with less time than this there would be none left for a trial.
_SECONDS_TO_DESCRIBE = 0.5
_MOST_ROWS_FOR_FIVE_FOLDS = 5000


def run(table: Table, plan: Plan, deadline: Deadline, progress: Progress) -> tuple[Found, History]:
    progress.say(f"{len(table.labels)} rows, {len(table.encoder.columns)} columns, {len(table.classes)} classes")
    if plan.folder and plan.folder.trials:
        progress.say(f"going on after {len(plan.folder.trials)} trials")
    with deadline.cut_by_signals():
        if isinstance(plan.shape, Auto):
            found = run_auto(table, plan, plan.shape, deadline, progress)
        else:
            found = _run_one_search(table, plan, deadline, progress)
    if deadline.cut_by:
        warn("The fit ended early, and the model is the best that was found until then", detail=deadline.cut_by)
    return found


def _run_one_search(table: Table, plan: Plan, deadline: Deadline, progress: Progress) -> tuple[Found, History]:
    rows, setup, costs = len(table.labels), plan.setup, load_portfolio(None).costs
    structure = plan.shape if isinstance(plan.shape, Structure) else LONE_ESTIMATOR

    def most_rows(layouts: tuple[Layout, ...]) -> int | None:
        layouts = nested_layouts(table, layouts, setup.seed) if structure.count("e") > 1 else layouts
        return affordable_rows(structure, layouts, table, setup.catalogue, costs, deadline.budget)

    def suited() -> tuple[Layout, ...]:
        folds = plan_layouts(table, 5 if rows <= _MOST_ROWS_FOR_FIVE_FOLDS else 3, setup.seed)
        return fewest_layouts(table, setup) if most_rows(folds) else folds

    layouts = plan.layouts(table, suited)
    with Engine(table, layouts, setup, progress.on_trial, deadline, folder=plan.folder) as engine:
        trials = Trials(engine, deadline, plan.max_trials, lambda: seconds_to_finish(engine, deadline.budget))
        trials.most_rows = None if plan.starts_on_samples else most_rows(layouts)
        search = run_trials(table, plan, trials, progress)
        found = finish(engine, table, deadline)
    return found, found.history(engine, search)


def run_trials(table: Table, plan: Plan, trials: Trials, progress: Progress) -> SearchRecord | None:
    seed, catalogue = plan.setup.seed, plan.setup.catalogue

    def space_of(structure: Structure) -> Space:
        return Space(structure, catalogue, len(trials.engine.largest_layout().fitted), load_experience())

    def open_with(pipeline: Pipeline) -> None:
        # Samples are for tables on which a trial on all rows may hold a worker for most of the budget.
        if not plan.starts_on_samples:
            trials.open_with(pipeline)

    structure, record = plan.shape, None
    repeated = trials.repeat_inherited()
    assert not isinstance(structure, Auto)
    if isinstance(structure, Guide) and trials.seconds_left > _SECONDS_TO_DESCRIBE:
        affordable = affordable_cost(trials.engine, table, load_portfolio(None).costs, trials.deadline)
        variant, search = structure.settings.variant, Search(table, structure, seed, trials.deadline, affordable)
        if variant == "piper-z":
            open_with(Pipeline.at_defaults(search.first, catalogue))
            return search.record(optimize_each(search, trials, space_of, plan.optimizer))
        # A run that goes on keeps to the structure that it had chosen.
        if earlier := next(iter(repeated), trials.engine.journal.best):
            structure = earlier.pipeline.structure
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
