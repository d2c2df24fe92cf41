"""What a search hands over."""

from dataclasses import dataclass, replace

import numpy as np

from piper_automl.evaluation.decision import MOST_LIKELY, Decision
from piper_automl.evaluation.engine import Engine
from piper_automl.evaluation.fitted import FittedPipeline
from piper_automl.evaluation.journal import Trial
from piper_automl.model.assessment import Assessment
from piper_automl.model.history import History, SearchRecord


@dataclass(frozen=True)
class Found:
    """The chosen trial, how it did in validation, and the number and weight of each trial in an ensemble."""

    trial: Trial
    pipeline: FittedPipeline
    validation: Assessment | None = None
    decision: Decision = MOST_LIKELY
    members: tuple[tuple[int, float], ...] = ()

    @classmethod
    def of(
        cls, engine: Engine, trial: Trial, pipeline: FittedPipeline, scores: np.ndarray, decision: Decision
    ) -> "Found":
        """From the trial's class scores for the validation rows. Its score becomes that of the decision."""
        task, rows = engine.task, engine.task.validation_rows
        weights = None if task.weights is None else task.weights[rows]
        validation = Assessment.of(task.scorer, rows, scores, task.labels[rows], weights, decision)
        if timeline := engine.table.timeline:
            validation = replace(validation, period=timeline.period(rows))
        score = trial.score if decision == MOST_LIKELY else validation.scores[task.scorer.name]
        return cls(replace(trial, score=score), pipeline, validation, decision, ((trial.number, 1.0),))

    def history(self, engine: Engine, search: SearchRecord | None, portfolio: str | None = None) -> History:
        trials = tuple(self.trial if each.number == self.trial.number else each for each in engine.journal.trials)
        run = len(engine.task.labels), engine.task.seed, engine.elapsed
        return History(*run, search, trials, self.trial.number, self.members, portfolio, self.validation)
