"""Turning the pool's ensemble into one fitted pipeline, and the time to set aside for that."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from piper_automl.engine.engine import Engine
from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.journal import Trial
from piper_automl.engine.step_fit import Calibrated
from piper_automl.operators.learners.blend import Blend
from piper_automl.operators.parts import branch_order, stacked
from piper_automl.search.ensemble.baseline import baseline_as_model, baseline_wins
from piper_automl.search.ensemble.best_decision import best_decision
from piper_automl.search.ensemble.blending import beats_the_ensemble, calibration_of_blend
from piper_automl.search.ensemble.finish import (
    seconds_to_assess,
    seconds_to_close,
    seconds_to_finish,
    seconds_to_read,
    warn_of_missed_rows,
)
from piper_automl.search.ensemble.pool import EnsembleCandidate, Pool, family_of
from piper_automl.search.ensemble.search_result import ChosenModel
from piper_automl.utils.deadline import Deadline, as_timeout
from piper_automl.validation.folds import FoldPlan, refit_plan

_SHARE_FOR_REFITS = 0.38
_MARGIN_ON_REFITS, _MOST_ERROR_OF_A_PRICE = 1.1, 2
# Blending copies each member's predictions, and calibrating passes over them a few more times.
_SECONDS_TO_BLEND, _SECONDS_A_PREDICTION, _PASSES_TO_CALIBRATE = 0.05, 1.5e-8, 3


class Assembly:
    def __init__(
        self, engine: Engine, pool: Pool, price_of_refit: Callable[[Trial, FoldPlan], float], deadline: Deadline
    ) -> None:
        self._engine, self._pool, self._price_of_refit, self._deadline = engine, pool, price_of_refit, deadline
        self._table = engine.table
        self._most_for_refits = math.inf

    def seconds_needed(self) -> float:
        members, predictions = list(self._pool.weights), len(self._engine.validation.rows) * self._table.problem.outputs
        blending = _SECONDS_A_PREDICTION * predictions * (len(members) + _PASSES_TO_CALIBRATE)
        if not members:
            return blending + seconds_to_finish(self._engine, self._deadline.budget)
        blending += _SECONDS_TO_BLEND + seconds_to_assess(self._engine)
        return blending + self._seconds_for_refits() + self._seconds_after_refits(members)

    def make_way(self, is_promoting: bool) -> None:
        """A promotion is given the time that is left, so the refits of later members must not take that back."""
        self._most_for_refits = self._seconds_for_refits() if is_promoting else math.inf

    def planned_refits(self) -> dict[EnsembleCandidate, float]:
        return self._refits(list(self._pool.weights), _SHARE_FOR_REFITS * self._deadline.budget)

    def finish(self) -> ChosenModel:
        engine, validation, weights = self._engine, self._engine.validation, self._pool.weights
        members = list(weights)
        members = [members[place] for place in branch_order([member.pipeline for member in members])]
        blend = Blend(np.array([weights[member] for member in members]))
        by_member = [engine.predictions(member.pipeline, member.trial.rows) for member in members]
        predictions = blend.of(by_member)
        if calibration := calibration_of_blend(validation, predictions) if len(members) > 1 else None:
            predictions = validation.problem.bounded(calibration(predictions))
        decision, score = best_decision(validation, predictions)
        if beats_the_ensemble(validation, (alone := self._pool.top_scorer).trial.score or 0, score):
            members, predictions = [alone], engine.predictions(alone.pipeline, alone.trial.rows)
            decision, score = best_decision(validation, predictions)
        if baseline_wins(validation, predictions, score):
            return baseline_as_model(engine)
        if len(members) == 1:
            return ChosenModel.of(engine, members[0].trial, self._fitted(members)[0], predictions, decision)
        blend = blend.validated(by_member, validation.problem, validation.target, validation.weights, validation.rows)
        pipeline = stacked([member.pipeline for member in members], blend.step)
        trial = engine.record(pipeline, predictions, sum(member.trial.cost or 0 for member in members))
        last = Calibrated(blend, calibration) if calibration else blend
        fitted = FittedPipeline.joining(self._fitted(members), blend.step, last)
        by_trial = tuple((member.trial.number, weight) for member, weight in weights.items())
        return replace(ChosenModel.of(engine, trial, fitted, predictions, decision), members=by_trial)

    def _fitted(self, members: list[EnsembleCandidate]) -> list[FittedPipeline]:
        engine = self._engine
        fold_plans = {member: engine.fold_plan_of(member.pipeline, member.trial.rows) for member in members}
        seconds = self._deadline.remaining - self._seconds_after_refits(members)
        by_weight = sorted(members, key=lambda member: -self._pool.weights.get(member, 1))
        refits = self._refits(by_weight, seconds * _MARGIN_ON_REFITS)
        price = self._price_of_refit(by_weight[0].trial, self._whole)
        lacks_rows = len(fold_plans[by_weight[0]].held)
        # A price is only a guess, and time that nothing else needs is worth staking on the missing rows.
        if lacks_rows and not refits and price <= _MOST_ERROR_OF_A_PRICE * seconds:
            refits = {by_weight[0]: price}
        # The heaviest must not be the one that time runs out for. Long ones first leave the least idle at the end.
        in_order = sorted(refits, key=lambda member: (member is not by_weight[0], -refits[member]))
        # A pipeline that joined at two sample sizes has one refit, which takes after the larger.
        validated_in = {
            each.pipeline: fold_plans[each] for each in sorted(members, key=lambda each: len(fold_plans[each].fitted))
        }
        jobs = [(member.pipeline, validated_in[member.pipeline]) for member in in_order]
        outcomes = engine.refit(jobs, self._whole, as_timeout(seconds)) if jobs else []
        failures = dict(zip(in_order, outcomes, strict=True))
        fold_plans |= {member: self._whole for member, failure in failures.items() if failure is None}
        if len((heaviest := fold_plans[by_weight[0]]).held):
            too_long = f"it would take about {price:.1f} s, and {max(seconds, 0):.1f} s were left"
            warn_of_missed_rows(heaviest, self._table, failures.get(by_weight[0]) or too_long)
        return [engine.fitted(member.pipeline, fold_plans[member]) for member in members]

    def _refits(self, members: list[EnsembleCandidate], seconds: float) -> dict[EnsembleCandidate, float]:
        """The members to fit again on all rows, with their prices. The first ones have the first claim on the time."""
        refits: dict[EnsembleCandidate, float] = {}
        for member in filter(self._gains_from_refit, members):
            price = self._price_of_refit(member.trial, self._whole)
            if self._makespan([*refits.values(), price]) <= seconds:
                refits[member] = price
        return refits

    def _seconds_for_refits(self) -> float:
        return min(self._makespan(list(self.planned_refits().values())), self._most_for_refits)

    def _gains_from_refit(self, member: EnsembleCandidate) -> bool:
        """After folds, one model on all rows is quicker to ask than their mean, and for most operators as good."""
        if len(self._engine.fold_plan_of(member.pipeline, member.trial.rows).held):
            return True
        last = self._engine.runner.catalogue[family_of(member.pipeline)]
        return not (member.pipeline.is_stack or last.is_random)

    def _makespan(self, prices: list[float]) -> float:
        loads = [0.0] * self._engine.workers.count
        for price in sorted(prices, reverse=True):
            loads[loads.index(min(loads))] += price
        return _MARGIN_ON_REFITS * max(loads)

    def _seconds_after_refits(self, members: list[EnsembleCandidate]) -> float:
        reading = sum(seconds_to_read(self._engine, member.trial) for member in members)
        return seconds_to_close(self._engine, self._deadline.budget) + reading

    @cached_property
    def _whole(self) -> FoldPlan:
        return refit_plan(self._table, self._engine.largest_fold_plan(), self._engine.runner.seed)
