"""The loop that asks optimizers, runs trials and tells them the results, until the budget is spent."""

import math
from collections.abc import Callable

from piper_automl.errors import Halted
from piper_automl.evaluation.deadline import Deadline, as_timeout
from piper_automl.evaluation.engine import Engine
from piper_automl.evaluation.journal import Trial
from piper_automl.operators.pipeline import Pipeline
from piper_automl.optimizers.memory import Memory
from piper_automl.optimizers.protocol import Optimizer, Proposal, Result

# With no time budget, this many trials are out at once even on one core, so that a seed gives the same model on one,
# two or three cores.
_REPEATABLE_WINDOW = 4
_SHARE_FOR_ONE_TRIAL = 1 / 4
# Boosting stops with what it has at this share of a trial's time, since it still has to be stored and scored.
_SHARE_FOR_BOOSTING = 0.75
# A share of `max_trials` is at least this many, since one trial compares nothing.
_FEWEST_IN_A_SHARE = 2


class Trials:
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
        self._memory = Memory(self._recall)
        self._proposals: dict[int, Proposal] = {}
        # One trial more than there are workers, so that none waits while the optimizer proposes.
        self._window = max(engine.workers.count + 1, 0 if deadline.is_set else _REPEATABLE_WINDOW)
        self._reserve: float | None = None

    def open_with(self, pipeline: Pipeline, rows: int | None = None) -> bool:
        """Start a trial that no optimizer asked for. It may take all the time that there is."""
        proposal = Proposal(pipeline, rows)
        if starts := self.can_go_on and self._memory.admit(proposal):
            self._submit(proposal, timeout=math.inf)
        return starts

    def repeat_inherited(self) -> list[Proposal]:
        """Start the trials of earlier calls that have to be run again."""
        proposals = (Proposal(trial.pipeline, trial.rows) for trial in self.engine.inherited.to_repeat)
        return [each for each in proposals if self.open_with(each.pipeline, each.rows)]

    def start_next(self, optimizer: Optimizer, timeout: float) -> Proposal | None:
        """Start the optimizer's next new proposal, if it has one."""
        if proposal := self._memory.next_from(optimizer, lambda: self.seconds_left > 0):
            self._submit(proposal, timeout)
        return proposal

    def optimize(self, optimizer: Optimizer, share: float = 1) -> None:
        """Ask until a share of the time or of the trials is spent, or the optimizer ends. Trials may run on."""
        turn = Deadline(self.deadline.budget * share)
        last = len(self._proposals) + max(self._max_trials * share, _FEWEST_IN_A_SHARE)
        has_begun = False

        def seconds_left() -> float:
            return min(self.seconds_left, turn.remaining if has_begun else math.inf)

        while self.can_go_on and seconds_left() > 0 and len(self._proposals) + 1 <= last:
            has_room = self.has_room
            if has_room and (proposal := self._memory.next_from(optimizer, lambda: seconds_left() > 0)):
                has_begun = True
                self._submit(proposal, self._trial_timeout())
            elif has_room and not self._memory.owes(optimizer):
                return
            else:
                self.collect(seconds_left())

    def wait(self, until: Callable[[], bool] = lambda: False) -> None:
        """Collect running trials, as long as there are any and time allows."""
        while self.engine.running and self.seconds_left > 0 and not until():
            self.collect()

    def collect(self, seconds: float = math.inf) -> Trial | None:
        """The next trial to end, which those who asked for it are told of. None if time runs out first."""
        try:
            trial = self.engine.collect(as_timeout(min(seconds, self.seconds_left)), in_order=not self.deadline.is_set)
        except Halted as error:
            # A run with a folder can go on later. One without has only this chance to keep what it found.
            if self.engine.folder or not self.engine.journal.best:
                raise
            self.deadline.cut_by, trial = str(error), None
        if trial:
            self._reserve = None
            self._memory.deliver(self._proposals[trial.number], self._result(trial))
        return trial

    @property
    def has_room(self) -> bool:
        return self.engine.running < self._window

    @property
    def can_go_on(self) -> bool:
        return len(self._proposals) < self._max_trials and self.seconds_left > 0

    @property
    def seconds_left(self) -> float:
        if not self.deadline.is_set:
            return self.deadline.remaining
        if self._reserve is None:
            self._reserve = self._seconds_to_finish()
        return self.deadline.remaining - self._reserve

    def _result(self, trial: Trial) -> Result:
        perfect = self.engine.task.perfect_score
        loss = math.inf if trial.score is None else perfect - trial.score
        return Result(loss, None if trial.training_score is None else perfect - trial.training_score)

    def _recall(self, proposal: Proposal) -> Result | None:
        """A trial that ran out of time is worth another try with much more of it."""
        trial = self._earlier.get((proposal.pipeline, proposal.rows or self.most_rows))
        if trial is None or (trial.status == "timeout" and self._trial_timeout() > 2 * trial.seconds):
            return None
        return self._result(trial)

    def _submit(self, proposal: Proposal, timeout: float) -> None:
        seconds = _SHARE_FOR_BOOSTING * min(timeout, self.seconds_left)
        pipeline, rows = proposal.pipeline, proposal.rows or self.most_rows
        number = self.engine.submit(pipeline, as_timeout(timeout), rows, proposal.wants_training_loss, seconds)
        self._proposals[number] = proposal

    def _trial_timeout(self) -> float:
        """No trial takes the budget for itself, unless the best one shows that this table needs that long."""
        best = self.engine.journal.best
        return max(self.deadline.budget * _SHARE_FOR_ONE_TRIAL, 2 * best.seconds if best else 0)
