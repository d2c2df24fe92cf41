"""Stored pipelines whose steps meant something else when they were stored."""

from dataclasses import replace

from piper_automl.operators.generators.target_means import TARGET_MEANS
from piper_automl.operators.parts import alone, with_maker
from piper_automl.operators.pipeline import Pipeline, Step


def up_to_date(pipeline: Pipeline) -> Pipeline:
    """LightGBM's categories="target" is the maker TargetMeans, before a LightGBM that takes categories natively."""
    steps = tuple(map(up_to_date_step, pipeline.steps))
    plain = replace(pipeline, steps=steps)
    if steps[-1] == pipeline.steps[-1] or not _reads_the_table(pipeline):
        return plain
    return with_maker(plain, alone(Step.of(TARGET_MEANS.name, TARGET_MEANS.defaults))) or plain


def up_to_date_step(step: Step) -> Step:
    if step.operator != "LightGBM" or ("categories", "target") not in step.parameters:
        return step
    return Step.of(step.operator, dict(step.parameters) | {"categories": "native"})


def _reads_the_table(pipeline: Pipeline) -> bool:
    """Whether its last step does. No other has categories."""
    return pipeline.structure.length <= 3 and "N" in str(pipeline.structure)
