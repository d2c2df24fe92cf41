"""The progress of a fit on standard error: one live line on a terminal, and plain lines in a log."""

import threading

from tqdm import tqdm

from piper_automl.engine.journal import Journal, Trial
from piper_automl.errors import figure
from piper_automl.operators.catalogues import structure_in_families
from piper_automl.operators.learners.blend import weights_of
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.streams import LossyStderr

# A log that says nothing for longer than this looks as if the fit had hung.
_SECONDS_OF_SILENCE = 10
# The live line is redrawn often enough for its seconds to count down evenly.
_SECONDS_BETWEEN_TICKS = 0.25


class Progress:
    """Verbosity 1 reports each better trial, and now and then the number of trials. Verbosity 2 reports every trial.

    Within a `with` block, verbosity 1 on a terminal keeps one line up to date instead.
    """

    def __init__(self, verbose: int, deadline: Deadline) -> None:
        self._verbose = verbose
        self._deadline = deadline
        self._stderr = LossyStderr()
        self._spoke = 0.0
        self._journal = Journal()
        self._ticker: threading.Thread | None = None
        self._has_ended = threading.Event()

    def __enter__(self) -> "Progress":
        if self._verbose == 1 and self._stderr.isatty():
            self._ticker = threading.Thread(target=self._tick, daemon=True)
            self._ticker.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._has_ended.set()
        if self._ticker:
            self._ticker.join()

    def say(self, message: str) -> None:
        if self._verbose and not self._ticker:
            self._spoke = self._deadline.elapsed
            self._stderr.write(f"[{self._spoke:5.1f} s] {message}\n")

    def on_trial(self, trial: Trial, journal: Journal) -> None:
        self._journal = journal
        if not self._verbose:
            return
        name = f"trial {trial.number}" + (f" on {trial.rows} rows" if trial.rows else "")
        name = "the ensemble" if weights_of(trial.pipeline.steps[-1]) else name
        if trial is journal.best:
            structure = structure_in_families(trial.pipeline)
            self.say(f"{name}: {figure(trial.score or 0)}, the best so far, with {structure}")
        elif self._verbose > 1:
            self.say(f"{name}: {trial.reason or figure(trial.score or 0)}")
        elif self._deadline.elapsed - self._spoke > _SECONDS_OF_SILENCE:
            self.say(self._standing())

    def _standing(self) -> str:
        deadline = self._deadline
        best = self._journal.best
        clock = f"{max(deadline.remaining, 0):.0f} s left" if deadline.is_set else f"{deadline.elapsed:.0f} s"
        score = f", best score {figure(best.score or 0)}" if best else ""
        return f"{clock}, {len(self._journal.trials)} trials{score}"

    def _tick(self) -> None:
        deadline = self._deadline
        layout = "|{bar:20}| {desc}" if deadline.is_set else "{desc}"
        with tqdm(
            desc=self._standing(), total=1, file=self._stderr, bar_format=layout, leave=False, dynamic_ncols=True
        ) as line:
            while not self._has_ended.wait(_SECONDS_BETWEEN_TICKS):
                line.n = min(deadline.elapsed / deadline.budget, 1)
                line.set_description_str(self._standing())
