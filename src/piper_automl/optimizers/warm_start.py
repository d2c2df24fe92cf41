"""Carrying pipelines that did well on other tables over to another structure."""

from piper_automl.operators.pipeline import Pipeline
from piper_automl.optimizers.space import Selection, Space


def selections_from_experience(space: Space) -> list[Selection]:
    """The last estimator of a stack reads class scores, so stacks learn from stacks and the rest from the rest."""
    is_stack = space.structure.count("e") > 1
    alike = (pipeline for pipeline in space.experience if pipeline.is_stack == is_stack)
    return list(dict.fromkeys(_carry_over(pipeline, space) for pipeline in alike))


def _carry_over(pipeline: Pipeline, space: Space) -> Selection:
    """Each node takes the next of the pipeline's operators that it offers, or else its own first."""
    *unused, last = (step.operator for step in pipeline.steps)
    selection = []
    for offered in space.operators[:-1]:
        name = next((name for name in unused if name in offered), None)
        selection.append(offered.index(name) if name else 0)
        if name:
            unused.remove(name)
    final = space.operators[-1]
    return *selection, final.index(last) if last in final else 0
