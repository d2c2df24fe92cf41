"""One whole fit: find a structure, optimize it, and hand over the best trial's fitted pipeline."""

import time
from dataclasses import asdict

from piper_automl.evaluation.deadline import Deadline
from piper_automl.evaluation.engine import Engine
from piper_automl.evaluation.fitted import FittedPipeline
from piper_automl.evaluation.journal import Journal
from piper_automl.grammar import Structure
from piper_automl.model.history import History, SearchRecord, Weighed
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.optimizers.space import Space
from piper_automl.search.best_first import search_structure
from piper_automl.search.finish import finish
from piper_automl.search.plan import Guide, Plan
from piper_automl.search.progress import Progress
from piper_automl.search.trials import Trials
from piper_automl.tables.folds import plan_layouts
from piper_automl.tables.table import Table

# The paper's share of the budget for the search. On a short budget it would cut a search of milliseconds.
_SEARCH_SHARE = 1 / 12
_LEAST_SEARCH_SECONDS = 0.5
# Describing a table cannot be interrupted, and with less time than this there would be none left for a trial.
_SECONDS_TO_DESCRIBE = 0.5
_MOST_ROWS_FOR_FIVE_FOLDS = 5000


def run(table: Table, plan: Plan, deadline: Deadline, progress: Progress) -> tuple[FittedPipeline, History]:
    rows, seed, catalogue = len(table.labels), plan.setup.seed, plan.setup.catalogue
    progress.say(f"{rows} rows, {len(table.encoder.columns)} columns, {len(table.classes)} classes")
    default_cv = 5 if rows <= _MOST_ROWS_FOR_FIVE_FOLDS else 3
    layouts = plan_layouts(table, default_cv if plan.cv is None else plan.cv, seed)
    with Engine(table, layouts, plan.setup, Journal(progress.on_trial), deadline.started) as engine:
        trials = Trials(engine, deadline, plan.max_trials)
        if plan.tries_plain_pipelines:
            for pipeline in _plain_pipelines(catalogue):
                trials.open_with(pipeline)
        structure, search = plan.shape, None
        if isinstance(structure, Guide) and trials.seconds_left > _SECONDS_TO_DESCRIBE:
            search = find_structure(table, structure, seed, deadline)
            progress.say(f"the surrogate {search.surrogate} chose {search.found} of {len(search.weighed)} structures")
            structure = Structure.parse(search.found)
        elif isinstance(structure, Guide):
            structure = Structure.parse("t>e")
        trials.open_with(Pipeline.at_defaults(structure, catalogue))
        trials.optimize(plan.optimizer(Space(structure, catalogue), seed))
        best, fitted = finish(engine, table, deadline)
    return fitted, History(rows, seed, deadline.elapsed, search, tuple(engine.journal.trials), best.number)


def find_structure(table: Table, guide: Guide, seed: int, deadline: Deadline) -> SearchRecord:
    guide.surrogate.meta_features.check_measures()
    started = time.monotonic()
    estimate = guide.surrogate.for_table(table)
    share = Deadline(min(max(deadline.budget * _SEARCH_SHARE, _LEAST_SEARCH_SECONDS), deadline.remaining / 2))
    found = search_structure(guide.settings, estimate, seed, lambda: share.remaining > 0)
    return SearchRecord(
        surrogate=guide.origin,
        surrogate_digest=guide.surrogate.digest,
        estimate_of=guide.surrogate.label,
        settings=asdict(guide.settings),
        found=str(found.structure),
        cut_short=found.cut_short,
        seconds=time.monotonic() - started,
        weighed=tuple(Weighed(str(each), value, each in found.expanded) for each, value in found.weighed.items()),
    )


def _plain_pipelines(catalogue: Catalogue) -> list[Pipeline]:
    """Two quick pipelines that a deep structure has to beat, and that stand in for it when time is short."""
    linear = (Step.of(name, catalogue[name].defaults) for name in ("StandardScaler", "LogisticRegression"))
    return [Pipeline(Structure.parse("t>e"), tuple(linear)), Pipeline.at_defaults(Structure.parse("N>e"), catalogue)]
