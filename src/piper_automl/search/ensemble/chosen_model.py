"""The model that a search has chosen, before it is measured and described."""

from dataclasses import dataclass, replace

import numpy as np

from piper_automl.engine.engine import Engine
from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.journal import Trial, TrialReason
from piper_automl.model.history import History, SearchRecord
from piper_automl.problems.decision import PLAIN_DECISION, Decision
from piper_automl.problems.scorer import Assessment


@dataclass(frozen=True)
class ChosenModel:
    """The chosen trial, its fitted pipeline, and how it did in validation.

    `members` has the number and weight of each trial in an ensemble. `validated` has the table's validation rows and
    the predictions for them, and `fold_sizes` says how many of those rows each fold has. A fallback has none of these.
    `size` is the pipeline's bytes.
    """

    trial: Trial
    pipeline: FittedPipeline
    validation: Assessment | None = None
    decision: Decision = PLAIN_DECISION
    members: tuple[tuple[int, float], ...] = ()
    validated: tuple[np.ndarray, np.ndarray] | None = None
    size: int = 0
    choices: tuple[TrialReason, ...] = ()
    fold_sizes: tuple[int, ...] = ()

    @classmethod
    def of(
        cls, engine: Engine, trial: Trial, pipeline: FittedPipeline, predictions: np.ndarray, decision: Decision
    ) -> "ChosenModel":
        """Assess the trial by its predictions for the validation rows. Its score becomes that of the decision."""
        scorer = engine.validation.scorer
        rows = engine.validation.rows
        validation = scorer.assess(predictions, rows, decision)
        if timeline := engine.table.timeline:
            validation = replace(validation, period=timeline.period(rows))
        score = trial.score if decision == PLAIN_DECISION else validation.scores[scorer.name]
        size = engine.bytes_of(pipeline.nodes)
        members = ((trial.number, 1.0),)
        fold_sizes = tuple(len(valid) for plan in engine.validation.plans for _, valid in plan.final if len(valid))
        scored = replace(trial, score=score)
        return cls(scored, pipeline, validation, decision, members, (rows, predictions), size, fold_sizes=fold_sizes)

    def history(self, engine: Engine, search: SearchRecord | None, portfolio: str | None = None) -> History:
        trials = tuple(self.trial if each.number == self.trial.number else each for each in engine.journal.trials)
        return History(
            seed=engine.seed,
            seconds=engine.elapsed,
            search=search,
            trials=trials,
            best_trial=self.trial.number,
            portfolio=portfolio,
            choices=self.choices,
        )
