"""The table of a fit's trials."""

from collections.abc import Callable, Mapping

import pandas as pd

from piper_automl.model.history import History
from piper_automl.model.info import ModelInfo


def leaderboard_of(info: ModelInfo) -> pd.DataFrame:
    problem = info.problem
    return table_of_trials(info.history, info.composition.weights_by_trial, problem.loss_name, problem.in_users_unit)


def table_of_trials(
    history: History, weights: Mapping[int, float], loss_name: str, in_users_unit: Callable[[float], float]
) -> pd.DataFrame:
    """Return a row for each trial, with the chosen one first."""
    choices = {choice.trial: choice for choice in history.choices}
    rows = []
    for trial in history.best_first:
        choice = choices.get(trial.number)
        rows.append(
            {
                "trial": trial.number,
                "score": trial.score,
                loss_name: None if trial.loss is None else in_users_unit(trial.loss),
                "structure": history.structure_of(trial.pipeline),
                "pipeline": str(trial.pipeline),
                "status": str(trial.status),
                "reason": trial.reason,
                "seconds": trial.seconds,
                "elapsed": trial.elapsed,
                "sample_rows": trial.rows,
                "weight": weights.get(trial.number, 0.0),
                "origin": choice and str(choice.origin),
                "expected_gain": choice and choice.expected_gain,
                "gain": choice and choice.gain,
            }
        )
    return pd.DataFrame(rows)
