"""A new model from an old one, without anything that was measured on the old one alone."""

from collections.abc import Sequence
from dataclasses import replace

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.journal import Trial
from piper_automl.model.history import History
from piper_automl.model.lineage import Lineage
from piper_automl.model.model import Model
from piper_automl.operators.pipeline import Pipeline

_NOT_VALIDATED = "made from the search's trials, and not validated"


def derived(
    model: Model, fitted: FittedPipeline, whole: Pipeline, members: Sequence[tuple[Pipeline, float]], lineage: Lineage
) -> Model:
    """`whole` is the pipeline that was `fitted`, which is made of the weighted `members`."""
    info = replace(
        model.info,
        history=_with_trials_of(model.info.history, whole, members),
        holdout=None,
        scored_decision=None,
        made_features=fitted.made_features(),
        lineage=lineage,
    )
    return replace(model, info=info, pipeline=fitted)


def _with_trials_of(history: History, whole: Pipeline, members: Sequence[tuple[Pipeline, float]]) -> History:
    """The search's trials stay with their scores. The new model and its members are further ones, with none."""
    searched = [trial for trial in history.trials if trial.reason != _NOT_VALIDATED]
    pipelines = [pipeline for pipeline, _ in members] + [whole] * (len(members) > 1)
    added = [
        Trial(number, pipeline, "outdated", 0, history.seconds, reason=_NOT_VALIDATED)
        for number, pipeline in enumerate(pipelines, start=1 + max(trial.number for trial in searched))
    ]
    weights = tuple((trial.number, weight) for trial, (_, weight) in zip(added, members, strict=False))
    history = replace(history, trials=(*searched, *added), best_trial=added[-1].number, members=weights)
    return replace(history, validation=None, forward_check=None)
