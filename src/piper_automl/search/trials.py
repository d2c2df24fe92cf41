"""The loop that asks an optimizer, runs trials and tells it the results, until the budget is spent."""

import math

from piper_automl.evaluation.deadline import Deadline, as_timeout
from piper_automl.evaluation.engine import Engine
from piper_automl.operators.pipeline import Pipeline
from piper_automl.optimizers.space import Optimizer
from piper_automl.search.finish import seconds_to_finish

# With no time budget, this many trials are out at once even on one core, so that a seed gives the same model on one,
# two or three cores.
_REPEATABLE_WINDOW = 4
_SHARE_FOR_ONE_TRIAL = 1 / 4


class Trials:
    def __init__(self, engine: Engine, deadline: Deadline, max_trials: int | None) -> None:
        self._engine = engine
        self._deadline = deadline
        self._opened_with: set[Pipeline] = set()
        self._left = math.inf if max_trials is None else max_trials
        # One trial more than there are workers, so that none waits while the optimizer proposes.
        self._window = max(engine.workers.count + 1, 0 if deadline.is_set else _REPEATABLE_WINDOW)

    def open_with(self, pipeline: Pipeline) -> None:
        """Start a trial that no optimizer asked for. It may take all the time that there is."""
        if self._left and self.seconds_left > 0 and pipeline not in self._opened_with:
            self._opened_with.add(pipeline)
            self._left -= 1
            self._engine.submit(pipeline)

    def optimize(self, optimizer: Optimizer) -> None:
        engine, asked = self._engine, set()
        while self.seconds_left > 0:
            if self._left and engine.running < self._window and (pipeline := optimizer.ask()):
                self._left -= 1
                asked.add(engine.submit(pipeline, self._trial_timeout()))
            elif not engine.running:
                return
            else:
                trial = engine.collect(as_timeout(self.seconds_left), in_order=not self._deadline.is_set)
                if trial and trial.number in asked:
                    optimizer.tell(trial.pipeline, None if trial.score is None else -trial.score)

    @property
    def seconds_left(self) -> float:
        if not self._deadline.is_set:
            return math.inf
        return self._deadline.remaining - seconds_to_finish(self._engine, self._deadline.budget)

    def _trial_timeout(self) -> float | None:
        """No trial takes the budget for itself, unless the best one shows that this table needs that long."""
        best = self._engine.journal.best
        return as_timeout(max(self._deadline.budget * _SHARE_FOR_ONE_TRIAL, 2 * best.seconds if best else 0))
