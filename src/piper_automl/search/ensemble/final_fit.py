"""Making one fitted model of the trials, and estimating how long that will take.

One model that is fitted on all rows predicts several times as quickly as the models of all folds, so the members of an
ensemble are refitted as time allows. Forests and networks keep the mean of their fold models, which is better.
"""

from collections import Counter
from dataclasses import replace
from functools import cache, cached_property

import numpy as np

from piper_automl.engine.engine import Engine
from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.journal import Trial
from piper_automl.engine.status import Status
from piper_automl.engine.step_fit import Calibrated
from piper_automl.errors import warn
from piper_automl.operators.learners.blend import Blend
from piper_automl.operators.parts import branch_order, stacked
from piper_automl.problems.problem import Calibrator
from piper_automl.search.budget import FinalCosts, TimeBudget
from piper_automl.search.cost_estimates import CostEstimator
from piper_automl.search.ensemble.chosen_model import ChosenModel
from piper_automl.search.ensemble.last_resorts import SECONDS_FOR_FALLBACK, baseline_model, fallback_model
from piper_automl.search.ensemble.pool import Pool, learner_of
from piper_automl.search.ensemble.verdicts import baseline_wins, beats_the_ensemble, best_decision, blend_calibration
from piper_automl.utils.deadline import as_timeout
from piper_automl.validation.folds import FoldPlan, refit_plan

# A refit takes as long again as its trial, which is better spent on other trials if it would add so few rows.
_NEARLY_ALL_ROWS = 0.97
# Joining the members' graphs and writing the ensemble's pipeline take about this long.
_SECONDS_TO_BLEND = 0.05
# Blending copies the predictions of each member, at a slow machine's pace, and calibrating passes over a few more.
_SECONDS_A_PREDICTION = 1.5e-8
_PASSES_TO_CALIBRATE = 3
# The model and a baseline are each scored in the user's way and in our own, beside once for each decision rule.
_FURTHER_SCORINGS = 4
# A slow machine reads fitted models back at this pace.
_BYTES_READ_PER_SECOND = 2e8
# A run folder is tidied before the fit returns. A busy disk takes its time for each node's files, however small.
_BYTES_DELETED_PER_SECOND = 3e9
_SECONDS_TO_DELETE_A_NODE = 2e-3


class FinalFit:
    """The model is the `pool`'s ensemble. Without a pool, or while that is empty, it is the journal's best trial."""

    def __init__(self, engine: Engine, estimator: CostEstimator, budget: TimeBudget, pool: Pool | None = None) -> None:
        self._engine = engine
        self._budget = budget
        self._pool = pool
        # The costs are asked for after every trial, and the members seldom change.
        self._seconds_to_refit = cache(lambda trial: estimator.seconds_to_refit(trial, self._all_rows))
        self._bytes_to_read = cache(self._bytes_of)

    def costs(self) -> FinalCosts:
        """Estimate the work that `model` would have to do now."""
        return self._costs_of(list(self._weights))

    def planned_refits(self) -> list[Trial]:
        """Return the members for whose refits the budget has set time aside."""
        members = self._worth_refitting(list(self._weights))
        return [members[position] for position in self._budget.planned_refits(self.costs())]

    def model(self) -> ChosenModel:
        """End the search, and make the best model of what it found."""
        engine = self._engine
        validation = engine.validation
        engine.stop_trials()
        warn_of_failures(engine.journal.trials)
        weights = self._weights
        if not weights and self._budget.deadline.cut_by:
            raise KeyboardInterrupt
        if not weights:
            return fallback_model(engine)

        members = list(weights)
        members = [members[place] for place in branch_order([member.pipeline for member in members])]
        blend = Blend(np.array([weights[member] for member in members]))
        predictions, calibration = self._blended(members, blend)
        decision, score = best_decision(validation, predictions)
        if self._pool and self._pool.weights and beats_the_ensemble(validation, self._pool.top_scorer, score):
            members = [self._pool.top_scorer]
            weights = {members[0]: 1.0}
            predictions = self._predictions(members[0])
            decision, score = best_decision(validation, predictions)
        if baseline_wins(validation, predictions, score):
            return baseline_model(engine)
        if len(members) == 1:
            return ChosenModel.of(engine, members[0], self._fitted(members)[members[0]], predictions, decision)

        by_member = map(self._predictions, members)
        blend = blend.validated(by_member, validation.problem, validation.target, validation.weights, validation.rows)
        pipeline = stacked([member.pipeline for member in members], blend.step)
        trial = engine.record(pipeline, predictions, sum(member.cost or 0 for member in members))
        fitted = self._fitted(list(weights))
        last = Calibrated(blend, calibration) if calibration else blend
        joined = FittedPipeline.joining([fitted[member] for member in members], blend.step, last)
        by_number = tuple((member.number, weight) for member, weight in weights.items())
        return replace(ChosenModel.of(engine, trial, joined, predictions, decision), members=by_number)

    @property
    def _weights(self) -> dict[Trial, float]:
        if self._pool and self._pool.weights:
            return self._pool.weights
        return {best: 1.0} if (best := self._engine.journal.best) else {}

    def _blended(self, members: list[Trial], blend: Blend) -> tuple[np.ndarray, Calibrator | None]:
        """Return the ensemble's predictions for the validation rows, and the calibration that they include."""
        if len(members) == 1:
            return self._predictions(members[0]), None
        validation = self._engine.validation
        # With hundreds of outputs, the predictions of all members would not fit into memory at once.
        mean = np.zeros((len(validation.rows), validation.problem.outputs))
        for member, weight in zip(members, blend.weights, strict=True):
            mean += weight * self._predictions(member)
        calibration = blend_calibration(validation, mean)
        return (validation.problem.bounded(calibration(mean)) if calibration else mean), calibration

    def _fitted(self, members: list[Trial]) -> dict[Trial, FittedPipeline]:
        """Refit those that there is time for, and read the models of all. The heaviest member comes first."""
        failures = self._refit(members)
        refitted = {member for member, failure in failures.items() if failure is None}
        heaviest = members[0]
        if heaviest not in refitted and self._lacks_rows(heaviest):
            rows = f"{len(self._fold_plan(heaviest).fitted)} of {len(self._engine.table)} rows"
            warn(f"The model is fitted on {rows}. Its refit failed: {failures.get(heaviest, 'time ran out')}")
        return {
            member: self._engine.fitted(
                member.pipeline, self._all_rows if member in refitted else self._fold_plan(member)
            )
            for member in members
        }

    def _refit(self, members: list[Trial]) -> dict[Trial, str | None]:
        """Return the members whose refit was tried, each with the reason if that failed."""
        costs = self._costs_of(members)
        worthwhile = self._worth_refitting(members)
        chosen = [worthwhile[position] for position in self._budget.affordable_refits(costs)]
        heaviest = members[0]
        seconds = self._budget.seconds_for_refits(costs)
        # An estimate may be too high, and time that nothing else needs is worth staking on the missing rows.
        # But a refit on more rows cannot be quicker than one fold of its trial was.
        least = (heaviest.cost or 0) / self._fold_count(heaviest)
        if not chosen and self._lacks_rows(heaviest) and seconds > least:
            chosen = [heaviest]
        if not chosen:
            return {}
        # The heaviest must not be the one that time runs out for. Long ones first leave the least idle time at the end.
        chosen.sort(key=lambda member: (member is not heaviest, -self._seconds_to_refit(member)))
        # A pipeline that joined at two sample sizes has one refit, which follows the larger.
        by_size = sorted(members, key=lambda member: len(self._fold_plan(member).fitted))
        validated_in = {member.pipeline: self._fold_plan(member) for member in by_size}
        jobs = {member.pipeline: validated_in[member.pipeline] for member in chosen}
        reasons = self._engine.refit(list(jobs.items()), self._all_rows, as_timeout(seconds))
        failures = dict(zip(jobs, reasons, strict=True))
        # Refits that are late would take the cores from the work that is left.
        self._engine.stop_trials()
        return {member: failures[member.pipeline] for member in chosen}

    def _costs_of(self, members: list[Trial]) -> FinalCosts:
        engine = self._engine
        validation = engine.validation
        predictions = len(validation.rows) * validation.problem.outputs
        before = _SECONDS_A_PREDICTION * predictions * (len(members) + _PASSES_TO_CALIBRATE)
        before += _SECONDS_TO_BLEND if members else SECONDS_FOR_FALLBACK
        after = 0.0
        # A temporary store is deleted in the background.
        if engine.folder:
            after += engine.bytes_in_store / _BYTES_DELETED_PER_SECOND
            after += engine.nodes_in_store * _SECONDS_TO_DELETE_A_NODE
        if members:
            before += (self._decision_count + _FURTHER_SCORINGS) * engine.seconds_to_score
            after += sum(map(self._bytes_to_read, members)) / _BYTES_READ_PER_SECOND
        return FinalCosts(before, tuple(map(self._seconds_to_refit, self._worth_refitting(members))), after)

    def _worth_refitting(self, members: list[Trial]) -> list[Trial]:
        return [member for member in members if self._lacks_rows(member) or self._gains_speed(member)]

    def _lacks_rows(self, trial: Trial) -> bool:
        """Under a time budget a few rows do not count, unless they are the latest of a table in time."""
        plan = self._fold_plan(trial)
        has_nearly_all = len(plan.fitted) >= _NEARLY_ALL_ROWS * len(self._engine.table)
        return len(plan.held) > 0 and not (has_nearly_all and self._pool and self._budget.is_set and not plan.in_time)

    def _gains_speed(self, trial: Trial) -> bool:
        """Say whether one model should replace those of the trial's folds. Only the default strategy does that."""
        if not self._pool or len(self._fold_plan(trial).held):
            return False
        return not trial.pipeline.is_stack and not self._engine.catalogue[learner_of(trial.pipeline)].is_random

    def _fold_count(self, trial: Trial) -> int:
        return sum(len(plan.final) for plan in self._engine.runner.fold_plans_of(trial.pipeline, trial.rows))

    def _fold_plan(self, trial: Trial) -> FoldPlan:
        return self._engine.fold_plan_of(trial.pipeline, trial.rows)

    def _predictions(self, trial: Trial) -> np.ndarray:
        return self._engine.predictions(trial.pipeline, trial.rows)

    def _bytes_of(self, trial: Trial) -> int:
        nodes = self._engine.graph(trial.pipeline, self._fold_plan(trial))
        return self._engine.bytes_of(nodes)

    @cached_property
    def _decision_count(self) -> int:
        return len(self._engine.validation.scorer.decisions())

    @cached_property
    def _all_rows(self) -> FoldPlan:
        return refit_plan(self._engine.table, self._engine.largest_fold_plan(), self._engine.seed)


def warn_of_failures(trials: list[Trial]) -> None:
    reasons = Counter(trial.reason for trial in trials if trial.status in (Status.FAILED, Status.CRASHED))
    if reasons:
        commonest, _ = reasons.most_common(1)[0]
        warn(f"{reasons.total()} of {len(trials)} trials failed. The most common reason: {commonest}")
