"""One whole fit under the default strategy."""

from piper_automl.evaluation.deadline import Deadline
from piper_automl.evaluation.engine import Engine
from piper_automl.model.history import History
from piper_automl.search.auto.assembly import Assembly
from piper_automl.search.auto.pool import Pool
from piper_automl.search.auto.prices import Prices
from piper_automl.search.auto.strategy import Strategy
from piper_automl.search.finish import finish, report_failures
from piper_automl.search.found import Found
from piper_automl.search.plan import Auto, Plan
from piper_automl.search.progress import Progress
from piper_automl.search.trials import Trials
from piper_automl.search.validation import affordable_layouts
from piper_automl.tables.table import Table

# With no time budget, the folds are those that so much time would buy.
_USUAL_CORE_SECONDS = 240


def run_auto(table: Table, plan: Plan, auto: Auto, deadline: Deadline, progress: Progress) -> tuple[Found, History]:
    costs = auto.portfolio.costs
    core_seconds = deadline.budget * plan.setup.worker_count if deadline.is_set else _USUAL_CORE_SECONDS
    pipelines = auto.pipelines_for(len(table.labels))
    layouts = plan.layouts(table, lambda: affordable_layouts(table, pipelines, costs, core_seconds, plan.setup))
    with Engine(table, layouts, plan.setup, progress.on_trial, deadline, plan.folder) as engine:
        # The blend counts as a trial, and it takes two others to make one.
        may_blend = auto.max_members != 1 and (plan.max_trials or 3) > 2
        max_trials = plan.max_trials and plan.max_trials - may_blend
        pool, prices = Pool(engine, auto.max_members if may_blend else 1), Prices(engine, table, costs)
        assembly = Assembly(engine, table, pool, prices, deadline)
        trials = Trials(engine, deadline, max_trials, assembly.seconds_needed)
        search = Strategy(table, plan, auto, trials, pool, prices, assembly).run()
        if pool.members:
            engine.stop_trials()
            report_failures(engine.journal.trials)
            found = assembly.finish()
        else:
            found = finish(engine, table, deadline)
    return found, found.history(engine, search, auto.digest)
