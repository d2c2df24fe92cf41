"""One whole search: choose the folds, run the trials of a strategy, and make a model of them."""

from dataclasses import replace
from functools import partial

from piper_automl.engine.engine import Engine
from piper_automl.errors import warn
from piper_automl.model.history import History
from piper_automl.search.budget import TimeBudget
from piper_automl.search.default_strategy.opening import Opening
from piper_automl.search.default_strategy.strategy import find_ensemble
from piper_automl.search.ensemble.chosen_model import ChosenModel
from piper_automl.search.one_pipeline import find_pipeline, folds_for_one_pipeline
from piper_automl.search.progress import Progress
from piper_automl.search.settings import DefaultStrategySettings, SearchSettings
from piper_automl.search.validation_scheme import affordable_folds
from piper_automl.validation.table import Table


def run(table: Table, settings: SearchSettings, budget: TimeBudget, progress: Progress) -> tuple[ChosenModel, History]:
    progress.say(f"{len(table)} rows, {len(table.encoder.columns)} columns")
    if settings.folder and settings.folder.trials:
        progress.say(f"going on after {len(settings.folder.trials)} trials")
    settings = settings.for_table(table)
    strategy = settings.strategy
    deadline = budget.deadline
    with deadline.cut_by_signals():
        if isinstance(strategy, DefaultStrategySettings):
            opening = Opening.for_table(table, strategy)
            seconds = budget.core_seconds_for_opening
            choose_folds = partial(
                affordable_folds, table, opening.pipelines, strategy.portfolio.costs, seconds, settings.setup
            )
            find = partial(find_ensemble, strategy=strategy, opening=opening)
        else:
            choose_folds = partial(folds_for_one_pipeline, table, settings, budget)
            find = partial(find_pipeline, progress=progress)
        fold_plans = settings.fold_plans(table, choose_folds)
        with Engine(table, fold_plans, settings.setup, progress.on_trial, deadline, settings.folder) as engine:
            chosen, search = find(engine, settings, budget)
    if deadline.cut_by:
        warn("The fit ended early, and the model is the best that was found until then", detail=deadline.cut_by)
    history = chosen.history(engine, search, strategy.digest if isinstance(strategy, DefaultStrategySettings) else None)
    return chosen, replace(history, names_families=settings.names_families)
