"""Finding one pipeline: optimize the structure that the user gave, or that one of the paper's searches finds."""

from piper_automl.engine.engine import Engine
from piper_automl.grammar import Structure
from piper_automl.model.history import SearchRecord
from piper_automl.operators.catalogues import CATALOGUES, structure_in_families
from piper_automl.operators.pipeline import Pipeline, simplest_structure
from piper_automl.search.affordable import LONE_ESTIMATOR, affordable_rows
from piper_automl.search.budget import TimeBudget
from piper_automl.search.cost_estimates import CostEstimator
from piper_automl.search.ensemble.chosen_model import ChosenModel
from piper_automl.search.ensemble.final_fit import FinalFit
from piper_automl.search.guidance import Guidance
from piper_automl.search.loop import TrialLoop
from piper_automl.search.optimizers.space import Space
from piper_automl.search.paper_variants import optimize_each, sample_each
from piper_automl.search.progress import Progress
from piper_automl.search.settings import DefaultStrategySettings, SearchSettings
from piper_automl.search.structure_search import StructureSearch
from piper_automl.search.validation_scheme import fewest_folds
from piper_automl.surrogate.portfolio.by_name import portfolio_for
from piper_automl.validation.folds import FoldPlan, plan_folds
from piper_automl.validation.table import Table

# Describing a table cannot be interrupted, and with less time than this there would be none left for a trial.
_SECONDS_TO_DESCRIBE = 0.5
# On more rows, three folds give a score that is steady enough.
_MOST_ROWS_FOR_FIVE_FOLDS = 5000


def folds_for_one_pipeline(table: Table, settings: SearchSettings, budget: TimeBudget) -> tuple[FoldPlan, ...]:
    """Choose five folds or three, unless their trials could afford only a sample."""
    folds = plan_folds(table, 5 if len(table) <= _MOST_ROWS_FOR_FIVE_FOLDS else 3, settings.setup.seed)
    needs_a_sample = _most_rows(_expected_structure(settings), table, settings, folds, budget) is not None
    return fewest_folds(table, settings.setup) if needs_a_sample else folds


def find_pipeline(
    engine: Engine, settings: SearchSettings, budget: TimeBudget, progress: Progress
) -> tuple[ChosenModel, SearchRecord | None]:
    most_rows = _most_rows(_expected_structure(settings), engine.table, settings, engine.validation.plans, budget)
    costs = CostEstimator(engine, portfolio_for(engine.table.problem.name).costs)
    budget.begin_search(costs.least_seconds, len(engine.journal.standing))
    final_fit = FinalFit(engine, costs, budget)
    trials = TrialLoop(engine, budget, final_fit.costs)
    trials.most_rows = None if settings.starts_on_samples else most_rows
    search = run_trials(engine.table, settings, trials, progress)
    return final_fit.model(), search


def run_trials(table: Table, settings: SearchSettings, trials: TrialLoop, progress: Progress) -> SearchRecord | None:
    """Run the trials, and return how the structure was found if there was a search for it."""
    engine = trials.engine
    seed = settings.setup.seed
    catalogue = settings.setup.catalogue
    portfolio = portfolio_for(table.problem.name)
    built_in = CATALOGUES[table.problem.name]["default"].for_blocks(table.encoder.blocks)
    experience = portfolio.pipelines_for(len(table), built_in, table.encoder.blocks)

    def space_of(structure: Structure) -> Space:
        return Space(structure, catalogue, len(engine.largest_fold_plan().fitted), experience)

    def start_with_defaults(structure: Structure) -> None:
        # Samples are for tables on which a trial on all rows may hold a worker for most of the budget.
        if not settings.starts_on_samples:
            trials.start(Pipeline.at_defaults(structure, catalogue))

    repeated = trials.repeat_inherited()
    strategy = settings.strategy
    assert not isinstance(strategy, DefaultStrategySettings)
    record = None
    if isinstance(strategy, Structure):
        structure = strategy
    elif trials.budget.seconds_left <= _SECONDS_TO_DESCRIBE:
        structure = simplest_structure(catalogue)
    else:
        guidance = Guidance(strategy.surrogate, engine, portfolio.costs, trials.budget)
        search = StructureSearch(strategy, guidance, seed, trials.budget)
        variant = strategy.settings.variant
        # Families differ tenfold in cost, so the sample that suits an average learner may not suit the chosen one.
        if settings.names_families and not settings.starts_on_samples:
            trials.most_rows = _most_rows(search.first, table, settings, engine.validation.plans, trials.budget)
        if variant == "piper-z":
            start_with_defaults(search.first)
            return search.record(optimize_each(search, trials, space_of, settings.optimizer))
        # A run that goes on keeps to the structure that it had chosen.
        if earlier := next(iter(repeated), engine.journal.best):
            pipeline = earlier.pipeline
            structure = structure_in_families(pipeline) if settings.names_families else pipeline.structure
        else:
            structure = (
                sample_each(search, trials, space_of, settings.optimizer) if variant == "piper-x" else search.first
            )
        record = search.record(structure)
        progress.say(f"{variant}, with the surrogate {record.surrogate}, chose {structure}")
    start_with_defaults(structure)
    trials.optimize(settings.optimizer(space_of(structure), seed))
    trials.wait()
    return record


def _expected_structure(settings: SearchSettings) -> Structure:
    """Return the structure to plan the time for, before any search has chosen one."""
    return settings.strategy if isinstance(settings.strategy, Structure) else LONE_ESTIMATOR


def _most_rows(
    structure: Structure, table: Table, settings: SearchSettings, fold_plans: tuple[FoldPlan, ...], budget: TimeBudget
) -> int | None:
    costs = portfolio_for(table.problem.name).costs
    return affordable_rows(structure, fold_plans, table, settings.setup.catalogue, costs, budget)
