"""The loop that starts trials and hands out their results until the budget is spent. It drives every search."""

import math
from collections.abc import Callable

from piper_automl.engine.engine import Engine
from piper_automl.engine.journal import Trial
from piper_automl.engine.status import Status
from piper_automl.errors import Halted
from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.budget import FinalCosts, TimeBudget, TrialKind, TrialLimits, Turn
from piper_automl.search.optimizers.proposal_cache import ProposalCache
from piper_automl.search.optimizers.protocol import Optimizer, Proposal, Result
from piper_automl.utils.deadline import Deadline, as_timeout

# When results are taken in order, this many trials are under way even on one core, so that a seed gives the same model
# on one, two or three cores.
_REPEATABLE_WINDOW = 4
# An optimizer's share of `max_trials` is at least this many, since one trial compares nothing.
_FEWEST_IN_A_SHARE = 2
# A trial that ran out of time in an earlier call is tried again if it can now have this many times as long.
_TIMES_AS_LONG_TO_RETRY = 2


class TrialLoop:
    """It keeps the engine's workers busy within the budget, and never runs a trial that the journal already has.

    `final_costs` estimates the work after the search, and is asked again after each trial. With no time budget,
    results are taken in the order in which their trials began, so that a seed repeats, unless `is_repeatable` is false.
    A trial that asks for all rows gets `most_rows`, if that is set.
    """

    def __init__(
        self,
        engine: Engine,
        budget: TimeBudget,
        final_costs: Callable[[], FinalCosts] = FinalCosts,
        is_repeatable: bool = True,
    ) -> None:
        self.engine = engine
        self.budget = budget
        self.most_rows: int | None = None
        self._final_costs = final_costs
        self._max_trials = math.inf if budget.max_trials is None else budget.max_trials
        self._earlier = {(trial.pipeline, trial.rows): trial for trial in engine.journal.standing}
        self._proposal_cache = ProposalCache(self._recall)
        self._proposals: dict[int, Proposal] = {}
        self._is_in_order = is_repeatable and not budget.is_set
        # There is one trial more than there are workers, so that none waits while the optimizer proposes.
        self._window = max(engine.workers.count + 1, _REPEATABLE_WINDOW if self._is_in_order else 0)
        self._reserve_time()

    @property
    def can_go_on(self) -> bool:
        return len(self._proposals) < self._max_trials and self.budget.seconds_left > 0

    def start(self, pipeline: Pipeline, rows: int | None = None, together: int = 1) -> bool:
        """Start a trial that no optimizer asked for, as one of so many `together`. Return whether it did start."""
        proposal = Proposal(pipeline, rows)
        if not self.can_go_on or not self._proposal_cache.admit(proposal):
            return False
        self._submit(proposal, self.budget.limits(TrialKind.ESSENTIAL, together=together))
        return True

    def repeat_inherited(self) -> list[Proposal]:
        """Start the trials of earlier calls that have to be run again."""
        proposals = [Proposal(trial.pipeline, trial.rows) for trial in self.engine.inherited.to_repeat]
        return [each for each in proposals if self.start(each.pipeline, each.rows, together=len(proposals))]

    def start_next(
        self, optimizer: Optimizer, limits: TrialKind | TrialLimits, has_turn: Callable[[], bool] = lambda: True
    ) -> Proposal | None:
        """Start the optimizer's next new proposal, if it has one, within those limits or those of that kind."""
        proposal = self._proposal_cache.next_from(optimizer, lambda: self.budget.seconds_left > 0 and has_turn())
        if proposal:
            # Proposing takes time, so the budget is asked only now.
            self._submit(proposal, self._limits(limits) if isinstance(limits, TrialKind) else limits)
        return proposal

    def fill(self, start_one: Callable[[], bool]) -> None:
        """Start trials as long as there is room for them, and `start_one` has one to start."""
        while self.can_go_on and self.engine.running < self._window and start_one():
            pass

    def drive(
        self,
        start_one: Callable[[], bool],
        absorb: Callable[[Trial], None] = lambda trial: None,
        until: Callable[[], bool] = lambda: False,
        turn: Deadline | None = None,
    ) -> None:
        """Start trials, and pass each to `absorb` as it ends.

        It returns when the time or the `turn` runs out, or when nothing is running. Trials may still run afterwards.
        """
        while True:
            self.fill(start_one)
            seconds = min(self.budget.seconds_left, turn.remaining if turn else math.inf)
            if seconds <= 0 or not self.engine.running or until():
                return
            if trial := self._collect(seconds):
                absorb(trial)
                self._reserve_time()

    def optimize(self, optimizer: Optimizer, share: Turn = Turn.WHOLE) -> None:
        """Run the optimizer's proposals until it ends, or has had that share of the time or of the trials.

        It gets at least one trial, even if its share is spent while it waits for a free worker.
        """
        turn = self.budget.begin_turn(share)
        before = len(self._proposals)
        most = max(self._max_trials * share, _FEWEST_IN_A_SHARE)
        has_ended = False

        def started() -> int:
            return len(self._proposals) - before

        def has_turn() -> bool:
            return not started() or (turn.remaining > 0 and started() + 1 <= most)

        def start_one() -> bool:
            nonlocal has_ended
            proposal = self.start_next(optimizer, TrialKind.PROPOSED, has_turn) if has_turn() else None
            has_ended = not proposal and not self._proposal_cache.owes(optimizer)
            return proposal is not None

        self.drive(start_one, until=lambda: has_ended or started() > 0 or not self.can_go_on)
        self.drive(start_one, until=lambda: has_ended or not has_turn() or not self.can_go_on, turn=turn)

    def wait(self, until: Callable[[], bool] = lambda: False) -> None:
        """Collect the running trials, as long as there are any and time allows."""
        self.drive(lambda: False, until=until)

    def _collect(self, seconds: float) -> Trial | None:
        """Wait for the next trial to end, and tell the optimizers that asked for it. Return None if time runs out."""
        try:
            trial = self.engine.collect(as_timeout(seconds), in_order=self._is_in_order)
        except Halted as error:
            # A run with a folder can go on later. One without has only this chance to keep what it found.
            if self.engine.folder or not self.engine.journal.best:
                raise
            self.budget.deadline.cut_by = str(error)
            return None
        if trial:
            self._proposal_cache.deliver(self._proposals[trial.number], self._result(trial))
        return trial

    def _reserve_time(self) -> None:
        if self.budget.is_set:
            self.budget.reserve(self._final_costs())

    def _limits(self, kind: TrialKind) -> TrialLimits:
        best = self.engine.journal.best
        return self.budget.limits(kind, best.seconds if best else 0)

    def _submit(self, proposal: Proposal, limits: TrialLimits) -> None:
        rows = proposal.rows or self.most_rows
        timeout = as_timeout(limits.kill_after)
        number = self.engine.submit(
            proposal.pipeline, timeout, rows, proposal.wants_training_loss, limits.stop_rounds_after
        )
        self._proposals[number] = proposal

    def _recall(self, proposal: Proposal) -> Result | None:
        trial = self._earlier.get((proposal.pipeline, proposal.rows or self.most_rows))
        if trial is None:
            return None
        has_more_time = self._limits(TrialKind.PROPOSED).kill_after > _TIMES_AS_LONG_TO_RETRY * trial.seconds
        return None if trial.status is Status.TIMEOUT and has_more_time else self._result(trial)

    def _result(self, trial: Trial) -> Result:
        def shortfall(score: float) -> float:
            return (self.engine.validation.perfect_score - score) / self.engine.validation.unit_of_scores

        loss = math.inf if trial.score is None else shortfall(trial.score)
        return Result(loss, None if trial.training_score is None else shortfall(trial.training_score))
