"""Turning the best trial into a fitted pipeline, and the time to set aside for that."""

from collections import Counter

import numpy as np

from piper_automl.engine.engine import Engine
from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.journal import Trial
from piper_automl.engine.step_fit import more_rounds
from piper_automl.errors import Halted, PiperError, warn
from piper_automl.model.fallback import FALLBACK
from piper_automl.search.ensemble.baseline import baseline_as_model, baseline_wins
from piper_automl.search.ensemble.best_decision import best_decision
from piper_automl.search.ensemble.search_result import ChosenModel
from piper_automl.utils.deadline import Deadline, as_timeout
from piper_automl.validation.folds import FoldPlan, holdout_plan, refit_plan
from piper_automl.validation.samples import stratified_sample
from piper_automl.validation.table import Table

_FALLBACK_ROWS = 1000
_FALLBACK_SECONDS = 0.15
# A slow machine's pace of reading fitted nodes back.
_BYTES_PER_SECOND = 2e8
_BYTES_FREED_PER_SECOND = 3e9


def seconds_to_finish(engine: Engine, budget: float) -> float:
    best = engine.journal.best
    if best is None:
        return seconds_to_close(engine, budget) + _FALLBACK_SECONDS
    refit = _seconds_to_refit(engine, best)
    after_refit = seconds_to_close(engine, budget) + seconds_to_read(engine, best)
    return seconds_to_assess(engine) + after_refit + (refit if refit < budget / 2 else 0)


def finish(engine: Engine, deadline: Deadline) -> ChosenModel:
    engine.stop_trials()
    report_failures(engine.journal.trials)
    best, table = engine.journal.best, engine.table
    if best is None and deadline.cut_by:
        raise KeyboardInterrupt
    if best is None:
        return ChosenModel(*_fallback(engine, table))
    predictions = engine.predictions(best.pipeline, best.rows)
    decision, score = best_decision(engine.validation, predictions)
    if baseline_wins(engine.validation, predictions, score):
        return baseline_as_model(engine)
    fold_plan = engine.fold_plan_of(best.pipeline, best.rows)
    if len(fold_plan.held):
        whole = refit_plan(table, fold_plan, engine.runner.seed)
        seconds = deadline.remaining - seconds_to_close(engine, deadline.budget) - seconds_to_read(engine, best)
        if failure := engine.refit([(best.pipeline, fold_plan)], whole, as_timeout(seconds))[0]:
            warn_of_missed_rows(fold_plan, table, failure)
        else:
            fold_plan = whole
    return ChosenModel.of(engine, best, engine.fitted(best.pipeline, fold_plan), predictions, decision)


def seconds_to_assess(engine: Engine) -> float:
    """Decisions are weighed. Then the model and a baseline are scored, in the user's way and in our own."""
    return (len(engine.validation.scorer.decisions()) + 4) * engine.seconds_to_score


def growth_of_rounds(engine: Engine, trial: Trial) -> float:
    """How many times as many rounds the trial's refit takes."""
    if not engine.runner.catalogue[trial.pipeline.steps[-1].operator].has_rounds:
        return 1
    return more_rounds(len(engine.table) / len(engine.fold_plan_of(trial.pipeline, trial.rows).final[-1][0]))


def warn_of_missed_rows(fold_plan: FoldPlan, table: Table, failure: str) -> None:
    warn(f"The model is fitted on {len(fold_plan.fitted)} of {len(table)} rows. Its refit failed: {failure}")


def _fallback(engine: Engine, table: Table) -> tuple[Trial, FittedPipeline]:
    fold_plan, seed = engine.largest_fold_plan(), engine.runner.seed
    train, valid = (_few_of(fold_plan.rows[positions], table, seed) for positions in fold_plan.final[0])
    small = holdout_plan(table, train, valid, seed)
    warn(
        f"No trial succeeded, so the model is a fallback: a small forest on {len(train)} rows. "
        "Unless the trials failed with an error, a longer time budget will help"
    )
    try:
        return engine.run_fallback(FALLBACK, small), engine.fitted(FALLBACK, small)
    except Halted:
        raise
    except (RuntimeError, ValueError) as error:
        raise PiperError(f"No trial succeeded, and neither did the fallback: {error}") from error


def _few_of(rows: np.ndarray, table: Table, seed: int) -> np.ndarray:
    return rows[stratified_sample(table.strata[rows], _FALLBACK_ROWS, seed)]


def report_failures(trials: list[Trial]) -> None:
    reasons = Counter(trial.reason for trial in trials if trial.status in ("failed", "crashed"))
    if reasons:
        warn(
            f"{reasons.total()} of {len(trials)} trials failed. The most common reason: {reasons.most_common(1)[0][0]}"
        )


def seconds_to_close(engine: Engine, budget: float) -> float:
    """Killing the workers and deleting the store, which grow with the table and with the time spent."""
    return 0.1 + min(0.02 * budget, 2) + engine.bytes_in_store / _BYTES_FREED_PER_SECOND


def seconds_to_read(engine: Engine, best: Trial) -> float:
    nodes = engine.graph(best.pipeline, engine.fold_plan_of(best.pipeline, best.rows))
    return sum(engine.runner.store.size(node.fitted_key) for node in nodes) / _BYTES_PER_SECOND


def _seconds_to_refit(engine: Engine, best: Trial) -> float:
    if not len(engine.fold_plan_of(best.pipeline, best.rows).held):
        return 0
    fold_plans = engine.runner.fold_plans_of(best.pipeline, best.rows)
    trained_on = sum(len(train) for fold_plan in fold_plans for train, _ in fold_plan.final)
    growth = len(engine.table) / trained_on
    return 0.1 + 2 * growth * growth_of_rounds(engine, best) * max(best.cost or 0, best.seconds)
