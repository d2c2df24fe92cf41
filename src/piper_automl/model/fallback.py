"""The pipeline that a fit falls back on when no trial succeeds."""

from piper_automl.grammar import Structure
from piper_automl.model.history import History
from piper_automl.operators.pipeline import Pipeline, Step

FALLBACK = Pipeline(
    Structure.parse("N>e"),
    (Step.of("ExtraTrees", {"n_estimators": 16, "columns_exponent": 0.5, "min_samples_leaf": 2}),),
)


def no_trial_succeeded(history: History) -> bool:
    return not any(trial.status == "ok" for trial in history.trials)
