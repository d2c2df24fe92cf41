"""Taking an ensemble apart, and putting one together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.step_fit import Calibrated, uncalibrated
from piper_automl.model.model import Model
from piper_automl.operators.generators.target_means import TargetMeans
from piper_automl.operators.learners.blend import Blend
from piper_automl.operators.parts import branch_order, stacked
from piper_automl.operators.pipeline import Pipeline
from piper_automl.tables.features import Features


@dataclass(frozen=True)
class EnsembleMember:
    pipeline: Pipeline
    fitted: FittedPipeline
    weight: float

    @property
    def folds(self) -> int:
        """How many models its last learner has, whose mean it predicts."""
        return len(self.fitted.fitted[self.fitted.nodes[-1].key])

    @property
    def operators(self) -> list[str]:
        return [node.step.operator for node in self.fitted.nodes]

    def thinned_to(self, folds: int) -> "EnsembleMember":
        last, models = self.fitted.nodes[-1].key, self.fitted.fitted
        return replace(self, fitted=replace(self.fitted, fitted=models | {last: models[last][:folds]}))


def with_joined_tables(pipeline: FittedPipeline) -> FittedPipeline:
    """With one look-up where each fold of a maker had its own. It predicts the same."""
    tables = {
        key: [TargetMeans.mean_of(models)]
        for key, models in pipeline.fitted.items()
        if all(isinstance(each, TargetMeans) and each.tuples == models[0].tuples for each in models)
    }
    return replace(pipeline, fitted=pipeline.fitted | tables)


def blend_of(pipeline: FittedPipeline) -> Blend | None:
    last = uncalibrated(pipeline.fitted[pipeline.nodes[-1].key][0])
    return last if isinstance(last, Blend) else None


def members_of(model: Model, fitted: FittedPipeline) -> list[EnsembleMember]:
    """In the order of the blend. `fitted` is the model's own graph, or one of the same shape."""
    pipelines = [member.pipeline for member in model.info.composition.members]
    if not (blend := blend_of(fitted)):
        return [EnsembleMember(model.info.composition.pipeline, fitted, 1)]
    places = zip(branch_order(pipelines), fitted.nodes[-1].inputs, blend.weights, strict=True)
    return [EnsembleMember(pipelines[place], fitted.up_to(key), float(weight)) for place, key, weight in places]


def side_by_side(members: Sequence[EnsembleMember]) -> FittedPipeline:
    """One graph with all their nodes, so that any which they share is computed once."""
    blend = Blend(np.full(len(members), 1 / len(members)))
    return FittedPipeline.joining([member.fitted for member in members], blend.step, blend)


def by_fold(members: Sequence[EnsembleMember], features: Features) -> list[np.ndarray]:
    """For each member, what each of its fold models predicts."""
    whole = side_by_side(members)
    outputs, found = whole.outputs(features), []
    for member in members:
        last = member.fitted.nodes[-1]
        given = Features.side_by_side([outputs[key] for key in last.inputs])
        found.append(np.array([whole.problem.repaired(each.output(given)) for each in member.fitted.fitted[last.key]]))
    return found


def joined(
    members: Sequence[EnsembleMember], earlier: FittedPipeline | None
) -> tuple[Pipeline, FittedPipeline, list[EnsembleMember]]:
    """Their blend, calibrated as the `earlier` one was, and the members with the heaviest first."""
    by_weight = sorted(members, key=lambda member: -member.weight)
    if len(members) == 1:
        return members[0].pipeline, members[0].fitted, by_weight
    ordered = [by_weight[place] for place in branch_order([member.pipeline for member in by_weight])]
    blend = Blend(np.array([member.weight for member in ordered]))
    old = earlier.fitted[earlier.nodes[-1].key][0] if earlier else None
    last = Calibrated(blend, old.calibration) if isinstance(old, Calibrated) else blend
    fitted = FittedPipeline.joining([member.fitted for member in ordered], blend.step, last)
    return stacked([member.pipeline for member in ordered], blend.step), fitted, by_weight
