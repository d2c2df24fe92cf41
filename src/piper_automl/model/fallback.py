"""The pipeline that a fit falls back on when no trial succeeds."""

from piper_automl.grammar import Structure
from piper_automl.model.history import History
from piper_automl.operators.catalogues import FALLBACK_STEP
from piper_automl.operators.pipeline import Pipeline

FALLBACK = Pipeline(Structure.parse("N>e"), (FALLBACK_STEP,))


def no_trial_succeeded(history: History) -> bool:
    return not any(trial.succeeded for trial in history.trials)
