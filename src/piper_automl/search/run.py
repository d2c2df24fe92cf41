"""One whole fit: find a structure, optimize it, and hand over the best trial's fitted pipeline."""

from piper_automl.evaluation.deadline import Deadline
from piper_automl.evaluation.engine import Engine
from piper_automl.evaluation.fitted import FittedPipeline
from piper_automl.evaluation.journal import Journal
from piper_automl.grammar import Structure
from piper_automl.model.history import History, SearchRecord
from piper_automl.operators.pipeline import Pipeline, simplest_structure
from piper_automl.optimizers.space import Space
from piper_automl.portfolio.loading import load_portfolio
from piper_automl.search.affordable import affordable_cost
from piper_automl.search.auto.run import run_auto
from piper_automl.search.finish import finish, seconds_to_finish
from piper_automl.search.plan import Auto, Guide, Plan
from piper_automl.search.progress import Progress
from piper_automl.search.trials import Trials
from piper_automl.search.variants import Search, optimize_each, sample_each
from piper_automl.surrogate.experience import load_experience
from piper_automl.tables.folds import plan_layouts
from piper_automl.tables.table import Table

# Describing a table cannot be interrupted, and with less time than this there would be none left for a trial.
_SECONDS_TO_DESCRIBE = 0.5
_MOST_ROWS_FOR_FIVE_FOLDS = 5000


def run(table: Table, plan: Plan, deadline: Deadline, progress: Progress) -> tuple[FittedPipeline, History]:
    rows, seed = len(table.labels), plan.setup.seed
    progress.say(f"{rows} rows, {len(table.encoder.columns)} columns, {len(table.classes)} classes")
    if isinstance(plan.shape, Auto):
        return run_auto(table, plan, plan.shape, deadline, progress)
    default_cv = 5 if rows <= _MOST_ROWS_FOR_FIVE_FOLDS else 3
    layouts = plan_layouts(table, default_cv if plan.cv is None else plan.cv, seed)
    with Engine(table, layouts, plan.setup, Journal(progress.on_trial), deadline.started) as engine:
        trials = Trials(engine, deadline, plan.max_trials, lambda: seconds_to_finish(engine, deadline.budget))
        search = run_trials(table, plan, trials, progress)
        best, fitted, validation = finish(engine, table, deadline)
    ran = tuple(engine.journal.trials)
    return fitted, History(rows, seed, deadline.elapsed, search, ran, best.number, validation=validation)


def run_trials(table: Table, plan: Plan, trials: Trials, progress: Progress) -> SearchRecord | None:
    seed, catalogue = plan.setup.seed, plan.setup.catalogue

    def space_of(structure: Structure) -> Space:
        return Space(structure, catalogue, len(trials.engine.largest_layout().fitted), load_experience())

    def open_with(pipeline: Pipeline) -> None:
        # Samples are for tables on which a trial on all rows may hold a worker for most of the budget.
        if not plan.starts_on_samples:
            trials.open_with(pipeline)

    structure, record = plan.shape, None
    assert not isinstance(structure, Auto)
    if isinstance(structure, Guide) and trials.seconds_left > _SECONDS_TO_DESCRIBE:
        affordable = affordable_cost(trials.engine, table, load_portfolio(None).costs, trials.deadline)
        variant, search = structure.settings.variant, Search(table, structure, seed, trials.deadline, affordable)
        if variant == "piper-z":
            open_with(Pipeline.at_defaults(search.first, catalogue))
            return search.record(optimize_each(search, trials, space_of, plan.optimizer))
        structure = sample_each(search, trials, space_of) if variant == "piper-x" else search.first
        record = search.record(structure)
        progress.say(f"{variant}, with the surrogate {record.surrogate}, chose {structure}")
    elif isinstance(structure, Guide):
        structure = simplest_structure(catalogue)
    open_with(Pipeline.at_defaults(structure, catalogue))
    trials.optimize(plan.optimizer(space_of(structure), seed))
    trials.wait()
    return record
