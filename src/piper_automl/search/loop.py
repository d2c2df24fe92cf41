"""The loop that starts trials and hands out their results until the budget is spent. It drives every search."""

import math
from collections.abc import Callable

from piper_automl.engine.engine import Engine
from piper_automl.engine.journal import Trial
from piper_automl.errors import Halted
from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.optimizers.proposal_cache import ProposalCache
from piper_automl.search.optimizers.protocol import Optimizer, Proposal, Result
from piper_automl.utils.deadline import Deadline, as_timeout

# With no time budget, this many trials are out at once even on one core, so that a seed gives the same model on one,
# two or three cores.
_REPEATABLE_WINDOW = 4
_SHARE_FOR_ONE_TRIAL = 1 / 4
# Boosting stops with what it has at this share of a trial's time, since it still has to be stored and scored.
_SHARE_FOR_BOOSTING = 0.75
# A share of `max_trials` is at least this many, since one trial compares nothing.
_FEWEST_IN_A_SHARE = 2


class TrialLoop:
    """`seconds_to_finish` gives the time to leave unspent, which changes only when a trial ends.

    A trial that asks for all rows gets `most_rows`, if that is set. Trials that the journal has already are not run
    again, and count towards `max_trials`.
    """

    def __init__(
        self, engine: Engine, deadline: Deadline, max_trials: int | None, seconds_to_finish: Callable[[], float]
    ) -> None:
        self.engine = engine
        self.deadline = deadline
        self._seconds_to_finish = seconds_to_finish
        self.most_rows: int | None = None
        self.earlier = earlier = [trial for trial in engine.journal.trials if trial.status != "outdated"]
        self._max_trials = math.inf if max_trials is None else max_trials - len(earlier)
        self._earlier = {(trial.pipeline, trial.rows): trial for trial in earlier}
        self._proposal_cache = ProposalCache(self._recall)
        self._proposals: dict[int, Proposal] = {}
        # One trial more than there are workers, so that none waits while the optimizer proposes.
        self._window = max(engine.workers.count + 1, 0 if deadline.is_set else _REPEATABLE_WINDOW)
        self._reserve: float | None = None

    def open_with(self, pipeline: Pipeline, rows: int | None = None, seconds: float = math.inf) -> bool:
        """Start a trial that no optimizer asked for. It is not killed while there is time."""
        proposal = Proposal(pipeline, rows)
        if starts := self.can_go_on and self._proposal_cache.admit(proposal):
            self._submit(proposal, math.inf, seconds)
        return starts

    def repeat_inherited(self) -> list[Proposal]:
        """Start the trials of earlier calls that have to be run again. Their rounds share the time."""
        proposals = [Proposal(trial.pipeline, trial.rows) for trial in self.engine.inherited.to_repeat]
        seconds = _SHARE_FOR_BOOSTING * self.seconds_left * self.engine.workers.count / max(len(proposals), 1)
        return [each for each in proposals if self.open_with(each.pipeline, each.rows, seconds)]

    def start_next(
        self,
        optimizer: Optimizer,
        timeout: float,
        has_turn: Callable[[], bool] = lambda: True,
        seconds: float = math.inf,
    ) -> Proposal | None:
        """Start the optimizer's next new proposal, if it has one. Its rounds stop after `seconds` at the latest."""
        if proposal := self._proposal_cache.next_from(optimizer, lambda: self.seconds_left > 0 and has_turn()):
            self._submit(proposal, timeout, seconds)
        return proposal

    def fill(self, start_one: Callable[[], bool]) -> None:
        """Start trials as long as there is room, and `start_one` has one to start."""
        while self.can_go_on and self.has_room and start_one():
            pass

    def drive(
        self,
        start_one: Callable[[], bool],
        absorb: Callable[[Trial], None] = lambda trial: None,
        until: Callable[[], bool] = lambda: False,
        turn: Deadline | None = None,
    ) -> None:
        """Keep the workers busy, until time or the `turn` runs out, or nothing runs or can start. Trials may run on."""
        while True:
            self.fill(start_one)
            seconds = min(self.seconds_left, turn.remaining if turn else math.inf)
            if seconds <= 0 or not self.engine.running or until():
                return
            if trial := self._collect(seconds):
                absorb(trial)

    def optimize(self, optimizer: Optimizer, share: float = 1) -> None:
        """Ask until a share of the time or of the trials is spent, or the optimizer ends. It gets one at least."""
        turn, before = Deadline(self.deadline.budget * share), len(self._proposals)
        last, has_ended = before + max(self._max_trials * share, _FEWEST_IN_A_SHARE), False

        def has_turn() -> bool:
            return len(self._proposals) == before or (turn.remaining > 0 and len(self._proposals) + 1 <= last)

        def start_one() -> bool:
            nonlocal has_ended
            started = has_turn() and self.start_next(optimizer, self._trial_timeout(), has_turn)
            has_ended = not started and not self._proposal_cache.owes(optimizer)
            return bool(started)

        self.drive(start_one, until=lambda: has_ended or len(self._proposals) > before or not self.can_go_on)
        self.drive(start_one, until=lambda: has_ended or not has_turn() or not self.can_go_on, turn=turn)

    def wait(self, until: Callable[[], bool] = lambda: False) -> None:
        """Collect running trials, as long as there are any and time allows."""
        self.drive(lambda: False, until=until)

    def _collect(self, seconds: float) -> Trial | None:
        """The next trial to end, which those who asked for it are told of. None if time runs out first."""
        try:
            trial = self.engine.collect(as_timeout(seconds), in_order=not self.deadline.is_set)
        except Halted as error:
            # A run with a folder can go on later. One without has only this chance to keep what it found.
            if self.engine.folder or not self.engine.journal.best:
                raise
            self.deadline.cut_by, trial = str(error), None
        if trial:
            self._reserve = None
            self._proposal_cache.deliver(self._proposals[trial.number], self._result(trial))
        return trial

    @property
    def has_room(self) -> bool:
        return self.engine.running < self._window

    @property
    def can_go_on(self) -> bool:
        return len(self._proposals) < self._max_trials and self.seconds_left > 0

    def share_of_time(self, usual: float, of_a_lone_trial: float) -> float:
        """The share of the budget for the next trial. With few trials allowed, no time is saved for later ones."""
        return max(usual, of_a_lone_trial / max(self._max_trials, 1))

    @property
    def seconds_left(self) -> float:
        if not self.deadline.is_set:
            return self.deadline.remaining
        if self._reserve is None:
            self._reserve = self._seconds_to_finish()
        return self.deadline.remaining - self._reserve

    def _result(self, trial: Trial) -> Result:
        def shortfall(score: float) -> float:
            return (self.engine.validation.perfect_score - score) / self.engine.validation.unit_of_scores

        loss = math.inf if trial.score is None else shortfall(trial.score)
        return Result(loss, None if trial.training_score is None else shortfall(trial.training_score))

    def _recall(self, proposal: Proposal) -> Result | None:
        """A trial that ran out of time is worth another try with much more of it."""
        trial = self._earlier.get((proposal.pipeline, proposal.rows or self.most_rows))
        if trial is None or (trial.status == "timeout" and self._trial_timeout() > 2 * trial.seconds):
            return None
        return self._result(trial)

    def _submit(self, proposal: Proposal, timeout: float, seconds: float = math.inf) -> None:
        seconds = min(seconds, _SHARE_FOR_BOOSTING * min(timeout, self.seconds_left))
        pipeline, rows = proposal.pipeline, proposal.rows or self.most_rows
        number = self.engine.submit(pipeline, as_timeout(timeout), rows, proposal.wants_training_loss, seconds)
        self._proposals[number] = proposal

    def _trial_timeout(self) -> float:
        """No trial takes the budget for itself, unless the best one shows that this table needs that long."""
        best = self.engine.journal.best
        return max(self.deadline.budget * self.share_of_time(_SHARE_FOR_ONE_TRIAL, 1), 2 * best.seconds if best else 0)
