"""Turning the best trial into a fitted pipeline, and the time to set aside for that."""

from collections import Counter

import numpy as np

from piper_automl.errors import Halted, PiperError, warn
from piper_automl.evaluation.classification import more_rounds
from piper_automl.evaluation.deadline import Deadline, as_timeout
from piper_automl.evaluation.engine import Engine
from piper_automl.evaluation.fitted import FittedPipeline
from piper_automl.evaluation.journal import Trial
from piper_automl.model.fallback import FALLBACK
from piper_automl.operators.boosting import Boosting
from piper_automl.search.baseline import baseline_as_model, baseline_wins
from piper_automl.search.deciding import best_decision, decisions_to_try
from piper_automl.search.found import Found
from piper_automl.tables.folds import Layout, holdout_layout, refit_layout
from piper_automl.tables.samples import stratified_sample
from piper_automl.tables.table import Table

_FALLBACK_ROWS = 1000
_FALLBACK_SECONDS = 0.15
# A slow machine's pace of reading fitted nodes back.
_BYTES_PER_SECOND = 2e8


def seconds_to_finish(engine: Engine, budget: float) -> float:
    best = engine.journal.best
    if best is None:
        return seconds_to_close(budget) + _FALLBACK_SECONDS
    refit = _seconds_to_refit(engine, best)
    after_refit = seconds_to_close(budget) + seconds_to_read(engine, best)
    return seconds_to_assess(engine) + after_refit + (refit if refit < budget / 2 else 0)


def finish(engine: Engine, table: Table, deadline: Deadline) -> Found:
    engine.stop_trials()
    report_failures(engine.journal.trials)
    best = engine.journal.best
    if best is None and deadline.cut_by:
        raise KeyboardInterrupt
    if best is None:
        return Found(*_fallback(engine, table))
    scores = engine.validation_scores(best.pipeline, best.rows)
    decision, score = best_decision(engine.task, scores)
    if baseline_wins(engine.task, scores, score):
        return baseline_as_model(engine)
    layout = engine.layout_of(best.pipeline, best.rows)
    if len(layout.held):
        whole = refit_layout(table, layout, engine.task.seed)
        seconds = deadline.remaining - seconds_to_close(deadline.budget) - seconds_to_read(engine, best)
        if failure := engine.refit([(best.pipeline, layout)], whole, as_timeout(seconds))[0]:
            warn_of_missed_rows(layout, table, failure)
        else:
            layout = whole
    return Found.of(engine, best, engine.fitted(best.pipeline, layout), scores, decision)


def seconds_to_assess(engine: Engine) -> float:
    """Decisions are weighed. Then the model and a baseline are scored, in the user's way and in our own."""
    return (len(decisions_to_try(engine.task)) + 4) * engine.seconds_to_score


def longer_boosting(engine: Engine, trial: Trial) -> float:
    """How many times as many rounds the trial's refit takes."""
    if engine.task.catalogue[trial.pipeline.steps[-1].operator].constructor is not Boosting:
        return 1
    return more_rounds(len(engine.task.labels) / len(engine.layout_of(trial.pipeline, trial.rows).final[-1][0]))


def warn_of_missed_rows(layout: Layout, table: Table, failure: str) -> None:
    warn(f"The model is fitted on {len(layout.fitted)} of {len(table.labels)} rows. Its refit failed: {failure}")


def _fallback(engine: Engine, table: Table) -> tuple[Trial, FittedPipeline]:
    layout, seed = engine.largest_layout(), engine.task.seed
    train, valid = (_few_of(layout.rows[positions], table, seed) for positions in layout.final[0])
    small = holdout_layout(table, train, valid, seed)
    warn(
        f"No trial succeeded, so the model is a fallback: a small forest on {len(train)} rows. "
        "Unless the trials failed with an error, a longer time budget will help"
    )
    try:
        return engine.run_here(FALLBACK, small), engine.fitted(FALLBACK, small)
    except Halted:
        raise
    except (RuntimeError, ValueError) as error:
        raise PiperError(f"No trial succeeded, and neither did the fallback: {error}") from error


def _few_of(rows: np.ndarray, table: Table, seed: int) -> np.ndarray:
    return rows[stratified_sample(table.labels[rows], _FALLBACK_ROWS, seed)]


def report_failures(trials: list[Trial]) -> None:
    reasons = Counter(trial.reason for trial in trials if trial.status in ("failed", "crashed"))
    if reasons:
        warn(
            f"{reasons.total()} of {len(trials)} trials failed. The most common reason: {reasons.most_common(1)[0][0]}"
        )


def seconds_to_close(budget: float) -> float:
    """Killing the workers and deleting the cache, which grows with the time spent."""
    return 0.1 + min(0.02 * budget, 2)


def seconds_to_read(engine: Engine, best: Trial) -> float:
    nodes = engine.graph(best.pipeline, engine.layout_of(best.pipeline, best.rows))
    return sum(engine.task.store.size(node.fitted_key) for node in nodes) / _BYTES_PER_SECOND


def _seconds_to_refit(engine: Engine, best: Trial) -> float:
    if not len(engine.layout_of(best.pipeline, best.rows).held):
        return 0
    layouts = engine.task.layouts_of(best.pipeline, best.rows)
    trained_on = sum(len(train) for layout in layouts for train, _ in layout.final)
    growth = len(engine.task.labels) / trained_on
    return 0.1 + 2 * growth * longer_boosting(engine, best) * max(best.cost or 0, best.seconds)
