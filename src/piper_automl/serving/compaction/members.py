"""Taking a fitted ensemble apart into its members, and putting one together."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.step_fit import Calibrated, uncalibrated
from piper_automl.model.derived_models import derived_model
from piper_automl.model.lineage import Lineage
from piper_automl.model.model import Model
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
    def fold_models(self) -> list[Any]:
        """The models of its last learner, whose mean it predicts."""
        return self.fitted.fitted[self.fitted.nodes[-1].key]

    @property
    def folds(self) -> int:
        return len(self.fold_models)

    @property
    def operators(self) -> list[str]:
        return [node.step.operator for node in self.fitted.nodes]

    def thinned_to(self, folds: int) -> "EnsembleMember":
        models = self.fitted.fitted | {self.fitted.nodes[-1].key: self.fold_models[:folds]}
        return replace(self, fitted=replace(self.fitted, fitted=models))


# Some of a model's members, each under its position in the model's blend.
Members = dict[int, EnsembleMember]


def with_changed_models(
    pipeline: FittedPipeline, change: Callable[[Any], Any], operators: Container[str] | None = None
) -> FittedPipeline:
    """Apply a change to each fitted model of those operators, or of all. The calibrations stay."""

    def changed(model: Any) -> Any:
        return replace(model, model=change(model.model)) if isinstance(model, Calibrated) else change(model)

    keys = [node.key for node in pipeline.nodes if operators is None or node.step.operator in operators]
    return replace(pipeline, fitted=pipeline.fitted | {key: list(map(changed, pipeline.fitted[key])) for key in keys})


def blend_of(pipeline: FittedPipeline) -> Blend | None:
    last = uncalibrated(pipeline.fitted[pipeline.nodes[-1].key][0])
    return last if isinstance(last, Blend) else None


def members_of(model: Model, fitted: FittedPipeline) -> list[EnsembleMember]:
    """List them in the order of the blend. `fitted` is the model's own graph, or one of the same shape."""
    blend = blend_of(fitted)
    if not blend:
        return [EnsembleMember(model.info.composition.pipeline, fitted, 1)]
    pipelines = [member.pipeline for member in model.info.composition.members]
    places = zip(branch_order(pipelines), fitted.nodes[-1].inputs, blend.weights, strict=True)
    return [EnsembleMember(pipelines[place], fitted.up_to(key), float(weight)) for place, key, weight in places]


def inputs_of_nodes(members: Sequence[EnsembleMember], features: Features) -> dict[str, Features]:
    """Return what each node of the members reads for these rows, by its key. A shared node is computed once."""
    blend = Blend(np.full(len(members), 1 / len(members)))
    whole = FittedPipeline.joining([member.fitted for member in members], blend.step, blend)
    outputs = whole.outputs(features)
    return {node.key: whole.input_of(node, outputs) for node in whole.nodes}


def predictions_by_fold(members: Sequence[EnsembleMember], features: Features) -> np.ndarray:
    """Return the predictions of each fold model of the first member, then of the second, and so on."""
    inputs = inputs_of_nodes(members, features)
    return np.array(
        [
            member.fitted.times_exposure(
                member.fitted.of_rates.problem.repaired(model.output(inputs[member.fitted.nodes[-1].key])), features
            )
            for member in members
            for model in member.fold_models
        ]
    )


def in_hundredths(weights: np.ndarray) -> list[float]:
    """Round weights as a blend's step keeps them, so that their sum stays 1."""
    return (np.diff(np.round(100 * np.cumsum([0, *weights]))) / 100).tolist()


def made_of(model: Model, members: Sequence[EnsembleMember], keeps_calibration: bool) -> Model:
    """Return the model with the blend of these members, which hold no training rows, in place of its pipeline."""
    by_weight = sorted(members, key=lambda member: -member.weight)
    pipeline, fitted = by_weight[0].pipeline, by_weight[0].fitted
    if len(members) > 1:
        ordered = [by_weight[place] for place in branch_order([member.pipeline for member in by_weight])]
        blend = Blend(np.array([member.weight for member in ordered]))
        old = model.pipeline.fitted[model.pipeline.nodes[-1].key][0]
        last = Calibrated(blend, old.calibration) if keeps_calibration and isinstance(old, Calibrated) else blend
        pipeline = stacked([member.pipeline for member in ordered], blend.step)
        fitted = FittedPipeline.joining([member.fitted for member in ordered], blend.step, last)
    model = model.with_info(composition=replace(model.info.composition, row_keepers=()))
    weighted = [(member.pipeline, member.weight) for member in by_weight]
    return derived_model(model, fitted, pipeline, weighted, Lineage((), True))
