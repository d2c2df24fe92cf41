"""The steps of a fitted model, with all that its validation settled for them."""

import re
from collections.abc import Sequence
from typing import Any

from sklearn.base import clone

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.graph import SOURCE, Role
from piper_automl.engine.recipe import RecipeStep
from piper_automl.engine.step_fit import Settled, uncalibrated
from piper_automl.model.info import ModelInfo
from piper_automl.operators.catalogues import LAST_STEPS, built_in
from piper_automl.operators.custom import CustomOperator, operator_of
from piper_automl.operators.generators.target_means import TARGET_MEANS
from piper_automl.operators.learners.baseline import BASELINE
from piper_automl.operators.migration import up_to_date_step
from piper_automl.operators.operator import Operator
from piper_automl.operators.pipeline import Step
from piper_automl.problems.problem import Problem


def recipe_for(pipeline: FittedPipeline, rows: int | None = None) -> list[RecipeStep]:
    """With `rows`, the rounds of boosting suit a table of so many."""
    names, steps = {SOURCE: SOURCE}, list[RecipeStep]()
    learned_from = {key for node in pipeline.nodes if node.step.operator not in LAST_STEPS for key in node.inputs}

    def add(operator: Operator, step: Step, reads: list[str], role: Role, models: list[Any]) -> str:
        name = f"{re.sub('(?<=[a-z])(?=[A-Z])', '_', operator.name).lower()}_{len(steps) + 1}"
        # A recipe searches nothing, so it needs only the way to fit.
        plain = Operator(operator.name, operator.symbol, operator.fit)
        folds, settled = len(models) if role == "final" else 1, Settled.for_table(models, rows) if models else Settled()
        steps.append(RecipeStep(name, plain, dict(step.parameters), reads, role, folds, settled))
        return name

    for node in pipeline.nodes:
        models, reads = pipeline.fitted[node.key], [names[key] for key in node.inputs]
        if (step := up_to_date_step(node.step)) != node.step and SOURCE in reads:
            reads.append(add(TARGET_MEANS, Step.of(TARGET_MEANS.name, TARGET_MEANS.defaults), [SOURCE], "maker", []))
        # On shared folds, one node is both a member and the inner learner of a stack.
        role: Role = "inner" if node.is_learner and node.key in learned_from else node.role
        names[node.key] = add(*_operator_of(step, models, pipeline.problem), reads, role, models)
    return steps


def positions_in(info: ModelInfo) -> Sequence[Any]:
    """The names of the columns at fit, or a range if they had none."""
    return info.schema.columns if info.schema.has_names else range(len(info.schema.columns))


def _operator_of(step: Step, models: list[Any], problem: Problem) -> tuple[Operator, Step]:
    """One that the catalogue does not have, or not with those parameters, is a copy of what was fitted."""
    if step.operator in LAST_STEPS:
        return LAST_STEPS[step.operator], step
    if (ours := built_in(problem.name).get(step.operator)) and step.own_parameters.keys() <= ours.ranges.keys():
        return ours, step
    # A fold in which there was nothing to learn has no estimator.
    fitted = next((each.estimator for each in map(uncalibrated, models) if hasattr(each, "estimator")), None)
    operator = BASELINE if fitted is None else operator_of(CustomOperator(clone(fitted)), step.operator)
    return operator, Step(step.operator)
