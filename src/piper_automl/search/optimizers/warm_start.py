"""Where an optimizer starts: from default parameters, and from pipelines that did well on other tables."""

from itertools import chain, zip_longest

from piper_automl.grammar.structure import families_of
from piper_automl.operators.operator import Operator
from piper_automl.operators.pipeline import Pipeline, Step
from piper_automl.search.optimizers.space import Point, Selection, Setting, Space

# Later pipelines of the portfolio are there to add to an ensemble, and are no better alone than random ones.
_MOST_STARTS = 12
# The later operators of a family are the weaker ones, which an optimizer can still draw.
_MOST_LEARNERS_AT_DEFAULTS = 3
# With the defaults, this leaves hyperopt a few of its ten random trials.
_MOST_OPENINGS_FROM_EXPERIENCE = 6


def openings(space: Space) -> list[Point]:
    """List the points to try before any random one, if the structure names the family of its last learner.

    Default parameters and those of the portfolio both beat most random ones, so the two take turns.
    """
    if not families_of(space.structure)[-1]:
        return []
    before = [Setting(operators[0], {}) for operators in space.choices[:-1]]
    at_defaults = [(*before, Setting(learner, {})) for learner in space.choices[-1][:_MOST_LEARNERS_AT_DEFAULTS]]
    of_family = [pipeline for pipeline in space.experience if pipeline.steps[-1].operator in space.operators[-1]]
    experienced = [_carried_over(pipeline, space) for pipeline in of_family[:_MOST_OPENINGS_FROM_EXPERIENCE]]
    return [point for point in chain.from_iterable(zip_longest(at_defaults, experienced)) if point]


def selections_from_experience(space: Space) -> list[Selection]:
    """The last estimator of a stack reads class scores, so stacks learn from stacks and the rest from the rest."""
    is_stack = space.structure.count("e") > 1
    points = (_carried_over(pipeline, space) for pipeline in space.experience if pipeline.is_stack == is_stack)
    selections = (space.selection_of(space.proposal(point)) for point in points if point)
    return list(dict.fromkeys(selections))[:_MOST_STARTS]


def _carried_over(pipeline: Pipeline, space: Space) -> Point | None:
    """Each node takes the next of the pipeline's steps whose operator it offers, or else its own first operator."""
    *unused, last = pipeline.steps
    if last.operator not in space.operators[-1]:
        stand_ins = [each.name for each in space.choices[-1] if each.stands_in_for == last.operator]
        if not stand_ins:
            return None
        last = Step(stand_ins[0])
    if not space.structure.count("N") and not families_of(space.structure)[0]:
        # A feature generator would take the table's place.
        generators = {operator.name for operator in space.choices[0] if operator.is_generator}
        unused = [step for step in unused if step.operator not in generators]
    point = []
    for operators, names in zip(space.choices[:-1], space.operators, strict=False):
        step = next((step for step in unused if step.operator in names), None)
        point.append(_setting_of(step, operators) if step else Setting(operators[0], {}))
        if step:
            unused.remove(step)
    return *point, _setting_of(last, space.choices[-1])


def _setting_of(step: Step, offered: list[Operator]) -> Setting:
    """The paper's operators share names with the default ones, and may have other parameters or narrower ranges."""
    operator = next(each for each in offered if each.name == step.operator)
    positions = {
        name: min(max(operator.ranges[name].position_of(value), 0), 1)
        for name, value in step.arguments.items()
        if name in operator.ranges
    }
    return Setting(operator, positions)
