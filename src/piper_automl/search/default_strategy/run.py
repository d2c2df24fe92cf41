"""The default strategy, from its folds to its model."""

from dataclasses import replace

from piper_automl.engine.engine import Engine
from piper_automl.model.history import SearchRecord
from piper_automl.search.default_strategy.prices import Prices
from piper_automl.search.default_strategy.strategy import Strategy
from piper_automl.search.ensemble.assembly import Assembly
from piper_automl.search.ensemble.finish import finish, report_failures
from piper_automl.search.ensemble.pool import Pool
from piper_automl.search.ensemble.search_result import ChosenModel
from piper_automl.search.loop import TrialLoop
from piper_automl.search.plan import Auto, Plan
from piper_automl.search.validation_scheme import affordable_folds
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.folds import FoldPlan
from piper_automl.validation.table import Table

# With no time budget, the folds are those that so much time would buy.
_USUAL_CORE_SECONDS = 240


def folds_for_ensemble(table: Table, plan: Plan, auto: Auto, deadline: Deadline) -> tuple[FoldPlan, ...]:
    core_seconds = deadline.budget * plan.setup.worker_count if deadline.is_set else _USUAL_CORE_SECONDS
    return affordable_folds(table, auto.pipelines_for(table), auto.portfolio.costs, core_seconds, plan.setup)


def find_ensemble(
    engine: Engine, plan: Plan, auto: Auto, deadline: Deadline
) -> tuple[ChosenModel, SearchRecord | None]:
    # The blend counts as a trial, and it takes two others to make one.
    may_blend = auto.max_members != 1 and (plan.max_trials or 3) > 2
    pool, prices = Pool(engine, auto.max_members if may_blend else 1), Prices(engine, auto.portfolio.costs)
    assembly = Assembly(engine, pool, prices.of_refit, deadline)
    trials = TrialLoop(engine, deadline, plan.max_trials and plan.max_trials - may_blend, assembly.seconds_needed)
    strategy = Strategy(plan, auto, trials, pool, prices, assembly)
    search = strategy.run()
    if not pool.members:
        return finish(engine, deadline), search
    engine.stop_trials()
    report_failures(engine.journal.trials)
    return replace(assembly.finish(), choices=tuple(strategy.choices.values())), search
