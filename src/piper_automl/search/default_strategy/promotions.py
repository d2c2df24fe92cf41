"""More rows or more rounds for a pipeline that leads. The record cannot teach these, so they go first by rule."""

import math
from collections.abc import Callable, Collection

from piper_automl.engine.engine import Engine
from piper_automl.operators.pipeline import LEG, Pipeline
from piper_automl.search.default_strategy.allowance import Allowance
from piper_automl.search.ensemble.pool import EnsembleCandidate, Pool
from piper_automl.search.optimizers.protocol import Proposal, Result

_WEIGHT_FOR_PROMOTION, _FEWEST_RIVALS = 0.35, 3
_LEAST_GAIN_FROM_ROWS = 0.003


class Promotions:
    """Offers a heavy member more rows, or more rounds if time cut it short, unless the final fit will add rows to it.

    Rows come before variety, unless they have been seen not to pay.
    """

    def __init__(
        self,
        allowance: Allowance,
        pool: Pool,
        engine: Engine,
        planned_refits: Callable[[], Collection[EnsembleCandidate]],
    ) -> None:
        self._allowance, self._pool, self._engine, self._planned_refits = allowance, pool, engine, planned_refits
        self._promoted: set[tuple[Pipeline, int | None]] = set()

    def ask(self) -> Proposal | None:
        for member, weight in self._pool.weights.items():
            trial = member.trial
            if weight < _WEIGHT_FOR_PROMOTION or (trial.pipeline, trial.rows) in self._promoted:
                continue
            lacks_rows = len(self._engine.fold_plan_of(trial.pipeline, trial.rows).held)
            may_gain = (trial.rows or trial.was_cut_short) and not (lacks_rows and member in self._planned_refits())
            if may_gain and (proposal := self._next_for(member)):
                self._promoted.add((trial.pipeline, trial.rows))
                return proposal
        return None

    def tell(self, proposal: Proposal, result: Result) -> None:
        """The pool hears of every trial."""

    def _next_for(self, member: EnsembleCandidate) -> Proposal | None:
        pipeline, rows, last = member.pipeline, member.trial.rows, member.pipeline.steps[-1]
        has_rounds = self._engine.runner.catalogue[last.operator].has_rounds
        next_leg = pipeline.at_leg(last.count(LEG, 1) + 1)
        can_go_on = has_rounds and member.trial.was_cut_short and self._allowance.has_time_to_go_on(member.trial)
        more_rounds = Proposal(next_leg, rows) if can_go_on else None
        # Boosting is sure to do well on many rows. Any other leader may only lack rivals so far.
        is_sure = has_rounds or len(self._pool.members) >= _FEWEST_RIVALS
        if not rows or not is_sure or not self._rows_pay(member):
            return more_rounds
        larger = self._allowance.promotion(pipeline.at_leg(1), rows)
        # A fresh start ends a little better, so it goes on from its earlier rounds only where time is what limits it.
        if larger and larger.rows and has_rounds and len(pipeline.steps) == 1:
            return Proposal(next_leg, larger.rows)
        return larger or more_rounds

    def _rows_pay(self, member: EnsembleCandidate) -> bool:
        plain, rows = member.pipeline.at_leg(1), member.trial.rows or math.inf
        alike = (each for each in self._pool.members if each.pipeline.at_leg(1) == plain)
        smaller = [each.loss for each in alike if (each.trial.rows or math.inf) < rows]
        return member.loss < (1 - _LEAST_GAIN_FROM_ROWS) * min(smaller, default=math.inf)
