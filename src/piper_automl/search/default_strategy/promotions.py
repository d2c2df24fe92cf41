"""More rows or more rounds for a pipeline that leads. No surrogate has learned of these, so they go first by rule."""

import math
from collections.abc import Callable, Collection

from piper_automl.engine.engine import Engine
from piper_automl.engine.journal import Trial
from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.budget import TimeBudget
from piper_automl.search.default_strategy.sample_sizes import SampleSizes
from piper_automl.search.ensemble.pool import Pool, learner_of
from piper_automl.search.optimizers.protocol import Proposal, Result

# A promotion may take most of the budget, so it is only for the one or two members that carry the ensemble.
_LEAST_WEIGHT = 0.35
# With fewer trials than this, a leader may only lack rivals.
_FEWEST_RIVALS = 3
# If its last promotion lowered its loss by less than this share, a further one is not worth its time.
_LEAST_GAIN_FROM_ROWS = 0.003


class Promotions:
    """An optimizer that offers a heavy member more rows, or more rounds if time cut it short.

    It leaves alone a member to which the final fit will add rows. While it `waits_for_rivals`, it offers nothing until
    a few trials have ended, since a learner of another family may be far better.
    """

    def __init__(
        self,
        engine: Engine,
        budget: TimeBudget,
        pool: Pool,
        sample_sizes: SampleSizes,
        planned_refits: Callable[[], Collection[Trial]],
    ) -> None:
        self.waits_for_rivals = False
        self._engine = engine
        self._budget = budget
        self._pool = pool
        self._sample_sizes = sample_sizes
        self._planned_refits = planned_refits
        self._promoted: set[tuple[Pipeline, int | None]] = set()

    def ask(self) -> Proposal | None:
        if self.waits_for_rivals and len(self._pool.trials) < _FEWEST_RIVALS:
            return None
        for member, weight in self._pool.weights.items():
            if weight >= _LEAST_WEIGHT and self._may_gain(member) and (proposal := self._next_for(member)):
                self._promoted.add((member.pipeline, member.rows))
                return proposal
        return None

    def tell(self, proposal: Proposal, result: Result) -> None:
        """There is nothing to note, since the pool hears of every trial."""

    def _may_gain(self, member: Trial) -> bool:
        if (member.pipeline, member.rows) in self._promoted or not (member.rows or member.was_cut_short):
            return False
        lacks_rows = len(self._engine.fold_plan_of(member.pipeline, member.rows).held) > 0
        return not (lacks_rows and member in self._planned_refits())

    def _next_for(self, member: Trial) -> Proposal | None:
        pipeline = member.pipeline
        has_rounds = self._engine.catalogue[learner_of(pipeline)].has_rounds
        continued = pipeline.with_continuations(pipeline.steps[-1].continuations + 1)
        # Going on from earlier rounds begins with predicting all rows, which takes up to half as long as they did.
        can_go_on = has_rounds and member.was_cut_short and self._budget.seconds_left > (member.cost or 0)
        more_rounds = Proposal(continued, member.rows) if can_go_on else None
        # Boosting is sure to do well on many rows.
        is_sure = has_rounds or len(self._pool.trials) >= _FEWEST_RIVALS
        if not member.rows or not is_sure or not self._gained_from_rows(member):
            return more_rounds
        larger = self._sample_sizes.for_promotion(pipeline.with_continuations(0), member.rows, member.was_cut_short)
        # A fresh start ends a little better, so it goes on from its earlier rounds only where time is what limits it.
        if larger and larger.rows and has_rounds and len(pipeline.steps) == 1:
            return Proposal(continued, larger.rows)
        return larger or more_rounds

    def _gained_from_rows(self, member: Trial) -> bool:
        """Say whether it clearly beats the same pipeline on fewer rows, as it does if that was never tried."""
        plain = member.pipeline.with_continuations(0)
        alike = (each for each in self._pool.trials if each.pipeline.with_continuations(0) == plain)
        losses = [each.loss or 0 for each in alike if (each.rows or math.inf) < (member.rows or math.inf)]
        return (member.loss or 0) < (1 - _LEAST_GAIN_FROM_ROWS) * min(losses, default=math.inf)
