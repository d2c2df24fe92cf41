"""A pipeline as a list of steps whose settings are all decided, so that it can be fitted with no validation.

A refit, the check on the latest rows and an exported script all fit a recipe. The script shows it for a person to edit.
"""

import re
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.engine.graph import SOURCE, Graph, Node, Role
from piper_automl.engine.graph_fit import GraphFitter
from piper_automl.engine.step_fit import GROWTH_OF_ROUNDS, ValidatedSettings, uncalibrated
from piper_automl.errors import PiperError, quoted, require_integer, suggestion
from piper_automl.operators.catalogues import LAST_STEPS, built_in, name_of
from piper_automl.operators.custom import CustomOperator, operator_of
from piper_automl.operators.generators.target_means import TARGET_MEANS
from piper_automl.operators.learners.baseline import BASELINE
from piper_automl.operators.learners.blend import BLEND, weights_of
from piper_automl.operators.migration import up_to_date_step
from piper_automl.operators.operator import Operator
from piper_automl.operators.pipeline import Step
from piper_automl.utils.threads import one_thread
from piper_automl.validation.folds import holdout_plan, plan_folds
from piper_automl.validation.table import Table


@dataclass(frozen=True)
class RecipeStep:
    """An operator that `reads` the outputs of earlier steps side by side. The table's own features are "source".

    A parameter that is left out has its default. A learner whose predictions no other learner reads is the mean of one
    model for each of its `folds`. `rounds` and `calibration` are what validation rows decided for the step.
    """

    name: str
    operator: str | CustomOperator | Operator
    parameters: dict[str, Any] = field(default_factory=dict)
    reads: Sequence[str] = (SOURCE,)
    _: KW_ONLY
    folds: int = 1
    rounds: int | None = None
    seed_offset: int = 0
    calibration: Any = None


def recipe_for(pipeline: FittedPipeline, rows: int | None = None) -> list[RecipeStep]:
    """Return the recipe of a fitted pipeline. With `rows`, its rounds of training suit a table of so many."""
    names = {SOURCE: SOURCE}
    steps: list[RecipeStep] = []
    learned_from = {key for node in pipeline.nodes if node.step.operator not in LAST_STEPS for key in node.inputs}

    def next_name(operator: str) -> str:
        return f"{re.sub('(?<=[a-z])(?=[A-Z])', '_', operator).lower()}_{len(steps) + 1}"

    for node in pipeline.nodes:
        models = pipeline.fitted[node.key]
        reads = [names[key] for key in node.inputs]
        step = up_to_date_step(node.step)
        if step != node.step and SOURCE in reads:
            steps.append(RecipeStep(next_name(TARGET_MEANS.name), TARGET_MEANS.name))
            reads.append(steps[-1].name)
        operator, parameters = _operator_and_parameters(step, models, pipeline.problem.name)
        names[node.key] = next_name(step.operator)
        steps.append(
            RecipeStep(
                names[node.key],
                operator,
                parameters,
                reads,
                folds=len(models) if node.is_learner and node.key not in learned_from else 1,
                rounds=_rounds_for(models, rows),
                seed_offset=step.seed_offset,
                calibration=ValidatedSettings.of(models[0]).calibration,
            )
        )
    return steps


def fit_recipe(steps: Sequence[RecipeStep], table: Table, seed: int, threads: int = 1) -> FittedPipeline:
    """Fit the steps on all rows of the table. Each comes after those that it reads, and the last one predicts."""
    steps = _steps_in_use(steps)
    operators = {step.name: _operator_of(step, table.problem.name) for step in steps}
    nodes = _nodes_of(steps, operators)
    fitter = GraphFitter({}, table.features, table.target, table.learning_weights, table.problem, seed)
    all_rows = np.arange(len(table))
    whole = holdout_plan(table, all_rows, all_rows[:0], seed, in_time=table.is_in_time)
    begun: dict[str, Future[None]] = {}

    def fit(step: RecipeStep, node: Node) -> None:
        for name in begun.keys() & node.inputs:
            begun[name].result()
        has_folds = step.folds > 1 and node.role is Role.FINAL_LEARNER and not table.is_in_time
        graph = Graph(plan_folds(table, step.folds, seed)[0] if has_folds else whole, nodes)
        with one_thread():
            fitter.fit(operators[step.name], [(graph, node)], settled=ValidatedSettings(step.rounds, step.calibration))

    pool = ThreadPoolExecutor(threads)
    try:
        # OpenMP's limit is set in each thread. OpenBLAS may ignore one that is set there, so it is also set here.
        with one_thread():
            for step, node in zip(steps, nodes, strict=True):
                begun[step.name] = pool.submit(fit, step, node)
            for each in begun.values():
                each.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return fitter.fitted_pipeline(nodes)


def _operator_and_parameters(
    step: Step, models: list[Any], problem: str
) -> tuple[str | CustomOperator, dict[str, Any]]:
    """An operator that PIPER does not have, or not with those parameters, becomes a copy of what was fitted."""
    ours = built_in(problem).get(step.operator)
    if step.operator in LAST_STEPS or (ours and step.arguments.keys() <= ours.ranges.keys()):
        return step.operator, step.arguments
    # A fold in which there was nothing to learn has no estimator.
    fitted = next((each.estimator for each in map(uncalibrated, models) if hasattr(each, "estimator")), None)
    return BASELINE.name if fitted is None else CustomOperator(clone(fitted), name=step.operator), {}


def _rounds_for(models: list[Any], rows: int | None) -> int | None:
    """Return the rounds of a step's fold models, scaled to suit the same folds of a table of so many rows."""
    rounds = ValidatedSettings.of(models[0]).rounds
    rows_before = getattr(uncalibrated(models[0]), "training_rows", None)
    if not (rounds and rows and rows_before):
        return rounds
    share_in_a_fold = (len(models) - 1) / len(models) if len(models) > 1 else 1
    return max(round(rounds * (rows * share_in_a_fold / rows_before) ** GROWTH_OF_ROUNDS), 1)


def _steps_in_use(steps: Sequence[RecipeStep]) -> list[RecipeStep]:
    """Check the names, and leave out the steps that do not lead to the last one."""
    if not steps:
        raise PiperError("A recipe needs at least one step")
    known = [SOURCE]
    for step in steps:
        if step.name in known:
            raise PiperError(f"The name {step.name!r} is taken. Give each step a name of its own")
        if isinstance(step.reads, str) or not step.reads or set(step.reads) - set(known):
            raise PiperError(f"The step {step.name!r} must read a list of names from {quoted(known)}; got {step.reads}")
        known.append(step.name)
    needed = {steps[-1].name}
    for step in reversed(steps):
        if step.name in needed:
            needed.update(step.reads)
    return [step for step in steps if step.name in needed]


def _operator_of(step: RecipeStep, problem: str) -> Operator:
    given = step.operator
    if isinstance(given, Operator):
        return given
    if isinstance(given, str):
        ours = built_in(problem) | LAST_STEPS
        if given not in ours:
            raise PiperError(f"The step {step.name!r} has an unknown operator: {given!r}.{suggestion(given, ours)}")
        return ours[given]
    custom = given if isinstance(given, CustomOperator) else CustomOperator(given)
    return operator_of(custom, custom.name or name_of(custom, problem))


def _nodes_of(steps: Sequence[RecipeStep], operators: dict[str, Operator]) -> list[Node]:
    learned_from = {name for step in steps if operators[step.name].name != BLEND.name for name in step.reads}
    nodes = []
    for step in steps:
        operator = operators[step.name]
        settings = replace(Step.of(operator.name, operator.defaults | step.parameters), seed_offset=step.seed_offset)
        _check_settings(step, settings, operator)
        role = Role.of(operator, is_final=step.name not in learned_from)
        nodes.append(Node(step.name, role, settings, tuple(step.reads)))
    if not nodes[-1].is_learner:
        raise PiperError(f"The last step must be a learner, and {steps[-1].name!r} is a transformer")
    return nodes


def _check_settings(step: RecipeStep, settings: Step, operator: Operator) -> None:
    """A person may have edited the step, and an edit that has no effect must not go unnoticed."""
    require_integer(f"folds in {step.name!r}", step.folds, 1)
    if step.rounds is not None:
        require_integer(f"rounds in {step.name!r}", step.rounds, 1)
    if operator.name == BLEND.name:
        weights = weights_of(settings)
        if len(weights) != len(step.reads) or min(weights) < 0 or not any(weights):
            raise PiperError(
                f"The step {step.name!r} needs a weight for each of the {len(step.reads)} steps that it reads, with "
                f"none below 0 and one above it; got {weights}"
            )
    elif unknown := step.parameters.keys() - operator.ranges.keys():
        raise PiperError(
            f"The step {step.name!r} cannot take {quoted(sorted(unknown))}. "
            f"{operator.name} has these parameters: {quoted(operator.ranges, 30) or 'none'}"
        )
