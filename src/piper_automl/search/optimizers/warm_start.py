"""Carrying pipelines that did well on other tables over to another structure."""

from piper_automl.operators.pipeline import Pipeline
from piper_automl.search.optimizers.space import Selection, Space

# Later pipelines of the portfolio are there to add to an ensemble, and are no better alone than random ones.
_MOST_STARTS = 12
# The paper's operators have no LightGBM, so its nearest relative stands in.
_PAPERS_COUNTERPARTS = {"LightGBM": "GradientBoosting"}


def selections_from_experience(space: Space) -> list[Selection]:
    """The last estimator of a stack reads class scores, so stacks learn from stacks and the rest from the rest."""
    is_stack = space.structure.count("e") > 1
    carried = (_carry_over(pipeline, space) for pipeline in space.experience if pipeline.is_stack == is_stack)
    return list(dict.fromkeys(filter(None, carried)))[:_MOST_STARTS]


def _carry_over(pipeline: Pipeline, space: Space) -> Selection | None:
    """Each node takes the next of the pipeline's operators that it offers, or else its own first."""
    *unused, last = (step.operator for step in pipeline.steps)
    last = last if last in space.operators[-1] else _PAPERS_COUNTERPARTS.get(last, last)
    if last not in space.operators[-1]:
        return None
    if not space.structure.count("N"):  # A feature generator would take the table's place.
        unused = [name for name in unused if not any(each.name == name and each.makes for each in space.choices[0])]
    selection = []
    for offered in space.operators[:-1]:
        name = next((name for name in unused if name in offered), None)
        selection.append(offered.index(name) if name else 0)
        if name:
            unused.remove(name)
    return *selection, space.operators[-1].index(last)
