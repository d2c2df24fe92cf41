"""What a search hands over."""

from dataclasses import dataclass, replace

import numpy as np

from piper_automl.engine.engine import Engine
from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.journal import Trial, TrialReason
from piper_automl.model.history import History, SearchRecord
from piper_automl.problems.decision import PLAIN_DECISION, Decision
from piper_automl.problems.scoring import Assessment


@dataclass(frozen=True)
class ChosenModel:
    """The chosen trial, how it did in validation, and the number and weight of each trial in an ensemble.

    `validated` has the table's validation rows, and the predictions for them. `size` is the pipeline's bytes.
    `fold_sizes` says how many of the `validated` rows each fold has, in their order.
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
        """From the trial's predictions for the validation rows. Its score becomes that of the decision."""
        scorer, rows = engine.validation.scorer, engine.validation.rows
        validation = scorer.assess(predictions, rows, decision)
        if timeline := engine.table.timeline:
            validation = replace(validation, period=timeline.period(rows))
        score = trial.score if decision == PLAIN_DECISION else validation.scores[scorer.name]
        size = sum(engine.runner.store.size(node.fitted_key) for node in pipeline.nodes)
        members = ((trial.number, 1.0),)
        fold_sizes = tuple(len(valid) for plan in engine.validation.plans for _, valid in plan.final if len(valid))
        scored = replace(trial, score=score)
        return cls(scored, pipeline, validation, decision, members, (rows, predictions), size, fold_sizes=fold_sizes)

    def history(self, engine: Engine, search: SearchRecord | None, portfolio: str | None = None) -> History:
        trials = tuple(self.trial if each.number == self.trial.number else each for each in engine.journal.trials)
        run = len(engine.table), engine.runner.seed, engine.elapsed
        return History(*run, search, trials, self.trial.number, self.members, portfolio, self.validation, self.choices)
