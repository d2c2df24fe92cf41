"""Trying the learners on the engine, and weighing them by their backtests."""

from dataclasses import dataclass

import numpy as np

from piper_automl.engine.engine import Engine
from piper_automl.engine.journal import Trial
from piper_automl.engine.run_folder import RunFolder
from piper_automl.engine.setup import Setup
from piper_automl.engine.status import Status
from piper_automl.errors import PiperError, warn
from piper_automl.forecasting.backtests import Backtests, Model
from piper_automl.forecasting.bands import Bands, Forecasts, movements_of
from piper_automl.forecasting.learners.catalogue import (
    FOLLOW_UPS,
    OPENING,
    SEASONAL_NAIVE,
    seconds_to_forecast,
)
from piper_automl.forecasting.learners.simple import SeasonalNaive
from piper_automl.forecasting.scores import Example, Scores, baselines_of, scores_of
from piper_automl.model.history import History
from piper_automl.operators.learners.blend import Blend
from piper_automl.operators.parts import branch_order, stacked
from piper_automl.search.budget import FinalCosts, TimeBudget, TrialKind
from piper_automl.search.ensemble.final_fit import warn_of_failures
from piper_automl.search.ensemble.pool import Pool, learner_of
from piper_automl.search.loop import TrialLoop
from piper_automl.search.optimizers.protocol import Proposal, Result
from piper_automl.search.progress import Progress

# Backtests are few and share their shocks, so this share of the weight goes to all trials that did about as well as the
# best. A trial's part of it falls by a factor of e with each such share by which its loss is greater.
_SHARE_FOR_ALL, _LOSS_THAT_COUNTS = 0.5, 0.08
_LEAST_WEIGHT = 0.01
# A learner gets further trials if it has this weight in the ensemble.
_WEIGHT_TO_FOLLOW_UP = 0.1
# On a slow machine, blending the members, learning the bands and scoring take about this long.
_SECONDS_TO_FINISH, _SECONDS_TO_FINISH_A_ROW = 0.25, 5e-6


@dataclass(frozen=True)
class ChosenEnsemble:
    """The ensemble's `models` have the `weights`, which go by the numbers of their trials."""

    models: list[Model]
    weights: dict[int, float]
    bands: Bands
    scores: Scores
    examples: list[Example]
    history: History


def search(
    backtests: Backtests, setup: Setup, folder: RunFolder | None, budget: TimeBudget, progress: Progress
) -> ChosenEnsemble:
    # All that needs no model is done first, while time is not yet short.
    baselines = baselines_of(backtests)
    movements = backtests.by_window(movements_of)
    table = backtests.table()
    plans = backtests.fold_plans()
    if folder:
        if folder.encoder is not None and not folder.holds(table):
            raise PiperError(f"The run in {folder.path} is of other data. Give the same rows, or choose another folder")
        plans = folder.fold_plans(table, setup.seed, backtests.fold_plans)
    deadline = budget.deadline
    with deadline.cut_by_signals(), Engine(table, plans, setup, progress.on_trial, deadline, folder) as engine:
        weights = _shrunk_weights(_run_trials(engine, backtests, budget))
        if weights:
            whole = engine.validation.plans[-1]
            by_member = [backtests.unscaled(engine.predictions(each.pipeline)[:, 0]) for each in weights]
            models = [engine.runner.fitter.models_of(engine.graph(each.pipeline, whole)[-1])[0] for each in weights]
        elif deadline.cut_by:
            raise KeyboardInterrupt
        else:
            warn("No trial succeeded in time, so the forecaster is seasonal naive. Give it a longer time budget")
            by_member, models = baselines[:1], [SeasonalNaive()]
            weights = {_record_fallback(engine, backtests.scaled(baselines[0])): 1.0}
        forecasts = Forecasts.of(np.array(by_member), np.array(list(weights.values())), movements)
        chosen = _record_ensemble(engine, weights, backtests.scaled(forecasts.values))
    if deadline.cut_by:
        warn("The fit ended early, and the model is the best that was found until then", detail=deadline.cut_by)
    with np.errstate(all="ignore"):
        bands = Bands.learn(forecasts, backtests.truth, backtests.panel.richest_season)
        scores, examples = scores_of(backtests, forecasts, bands, baselines)
    history = History(setup.seed, engine.elapsed, None, tuple(engine.journal.trials), chosen.number)
    return ChosenEnsemble(
        models, {trial.number: each for trial, each in weights.items()}, bands, scores, examples, history
    )


class _Schedule:
    """An optimizer that proposes the catalogue's pipelines in order, but for those that there is no time for."""

    def __init__(self, budget: TimeBudget, pool: Pool) -> None:
        self._budget = budget
        self._pool = pool
        self._waiting = [*OPENING, *FOLLOW_UPS]

    def ask(self) -> Proposal | None:
        weights = _shrunk_weights(self._pool)
        for pipeline in self._waiting:
            weight = sum(each for trial, each in weights.items() if learner_of(trial.pipeline) == learner_of(pipeline))
            is_due = pipeline in OPENING or weight >= _WEIGHT_TO_FOLLOW_UP
            if is_due and self._budget.may_start(pipeline, None, TrialKind.ORDINARY):
                self._waiting.remove(pipeline)
                return Proposal(pipeline)
        return None

    def tell(self, proposal: Proposal, result: Result) -> None:
        """The pool has the results."""


def _run_trials(engine: Engine, backtests: Backtests, budget: TimeBudget) -> Pool:
    values_read = backtests.panel.recent().values.size * len(engine.validation.plans)
    budget.begin_search(lambda pipeline, rows: seconds_to_forecast(pipeline, values_read))
    pool = Pool(engine, max_members=None)
    costs = FinalCosts(after_refits=_SECONDS_TO_FINISH + _SECONDS_TO_FINISH_A_ROW * backtests.truth.size)
    loop = TrialLoop(engine, budget, lambda: costs)
    schedule = _Schedule(budget, pool)

    def absorb(trial: Trial) -> None:
        if trial.succeeded:
            pool.add(trial)

    loop.repeat_inherited()
    loop.drive(lambda: loop.start_next(schedule, TrialKind.ORDINARY) is not None, absorb)
    engine.stop_trials()
    warn_of_failures(engine.journal.trials)
    return pool


def _shrunk_weights(pool: Pool) -> dict[Trial, float]:
    """Return the pool's ensemble, moved towards an even mix of the good trials. The heaviest member comes first."""
    trials = pool.trials
    if not trials:
        return {}
    losses = np.array([trial.loss for trial in trials]) + 1e-9
    even = np.exp((1 - losses / losses.min()) / _LOSS_THAT_COUNTS)
    # A learner gains nothing from having had many trials.
    even /= [sum(learner_of(other.pipeline) == learner_of(trial.pipeline) for other in trials) for trial in trials]
    selected = np.array([pool.weights.get(trial, 0) for trial in trials])
    weights = (1 - _SHARE_FOR_ALL) * selected + _SHARE_FOR_ALL * even / even.sum()
    kept = np.argsort(-weights, kind="stable")[: np.count_nonzero(weights >= _LEAST_WEIGHT)]
    return {trials[place]: float(weights[place] / weights[kept].sum()) for place in kept}


def _record_fallback(engine: Engine, predictions: np.ndarray) -> Trial:
    score, loss = engine.validation.score_and_loss(predictions[:, None])
    number = 1 + max((trial.number for trial in engine.journal.trials), default=0)
    trial = Trial(
        number, SEASONAL_NAIVE, Status.FALLBACK, 0, engine.elapsed, score, loss, 0, reason="no trial succeeded"
    )
    engine.journal.record(trial)
    return trial


def _record_ensemble(engine: Engine, weights: dict[Trial, float], predictions: np.ndarray) -> Trial:
    members = list(weights)
    if len(members) == 1:
        return members[0]
    members = [members[place] for place in branch_order([member.pipeline for member in members])]
    pipeline = stacked(
        [member.pipeline for member in members], Blend(np.array([weights[each] for each in members])).step
    )
    return engine.record(pipeline, predictions[:, None], sum(member.cost or 0 for member in members))
