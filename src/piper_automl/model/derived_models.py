"""Deriving a refitted or compact model from its original."""

from collections.abc import Sequence
from dataclasses import replace

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.model.composition import Composition, WeightedPipeline
from piper_automl.model.lineage import Lineage
from piper_automl.model.model import Model
from piper_automl.model.stored_scores import StoredScores
from piper_automl.operators.pipeline import Pipeline


def derived_model(
    model: Model, fitted: FittedPipeline, whole: Pipeline, members: Sequence[tuple[Pipeline, float]], lineage: Lineage
) -> Model:
    """Return the model with another fitted pipeline, and without the scores that were measured on the original.

    `whole` is the pipeline that was `fitted`, and it is made of the weighted `members`. The new model has the same
    `row_keepers`, since only the caller knows whether it has removed any rows.
    """
    earlier = model.info.composition
    trials = {member.pipeline: member.trial for member in earlier.members}
    weighted = tuple(WeightedPipeline(pipeline, weight, trials.get(pipeline)) for pipeline, weight in members)
    return replace(model, pipeline=fitted).with_info(
        composition=Composition(whole, weighted, earlier.row_keepers, fitted.generated_features()),
        # A later refit still has to know whether the first fit had groups.
        scores=StoredScores(splitting=model.info.scores.splitting),
        lineage=lineage,
    )
