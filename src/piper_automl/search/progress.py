"""Plain lines on standard error about a fit in progress."""

import sys

from piper_automl.evaluation.deadline import Deadline
from piper_automl.evaluation.journal import Journal, Trial

_SECONDS_OF_SILENCE = 10


class Progress:
    """Verbosity 1 tells of each better trial, and at least every few seconds of the count. 2 tells of every trial."""

    def __init__(self, verbose: int, deadline: Deadline) -> None:
        self._verbose = verbose
        self._deadline = deadline
        self._spoke = 0.0

    def say(self, message: str) -> None:
        if self._verbose:
            self._spoke = self._deadline.elapsed
            print(f"[{self._spoke:5.1f} s] {message}", file=sys.stderr, flush=True)

    def on_trial(self, trial: Trial, journal: Journal) -> None:
        name = f"trial {trial.number}" + (f" on {trial.rows} rows" if trial.rows else "")
        if trial is journal.best:
            self.say(f"{name}: {trial.score:.4f}, the best so far, with {trial.pipeline.structure}")
        elif self._verbose > 1:
            self.say(f"{name}: {trial.reason or format(trial.score, '.4f')}")
        elif self._deadline.elapsed - self._spoke > _SECONDS_OF_SILENCE:
            left = f", {max(self._deadline.remaining, 0):.0f} s left" if self._deadline.is_set else ""
            self.say(f"{len(journal.trials)} trials{left}")
