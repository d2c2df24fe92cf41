"""Stored pipelines whose steps meant something else when they were stored."""

from dataclasses import replace

from piper_automl.operators.generators.target_means import TARGET_MEANS
from piper_automl.operators.parts import alone, with_generator
from piper_automl.operators.pipeline import Pipeline, Step


def up_to_date(pipeline: Pipeline) -> Pipeline:
    """Replace LightGBM's former categories="target" by TargetMeans before a LightGBM that takes categories natively."""
    steps = tuple(map(up_to_date_step, pipeline.steps))
    plain = replace(pipeline, steps=steps)
    if steps[-1] == pipeline.steps[-1] or not _last_step_reads_the_table(pipeline):
        return plain
    return with_generator(plain, alone(Step.of(TARGET_MEANS.name, TARGET_MEANS.defaults))) or plain


def up_to_date_step(step: Step) -> Step:
    if step.operator != "LightGBM" or ("categories", "target") not in step.parameters:
        return step
    return Step.from_data(step.operator, step.as_data() | {"categories": "native"})


def _last_step_reads_the_table(pipeline: Pipeline) -> bool:
    """Only the table itself has categories."""
    return pipeline.structure.length <= 3 and "N" in str(pipeline.structure)
