"""Giving a fitted model the user's costs or threshold."""

from dataclasses import replace
from typing import Any

from piper_automl.errors import PiperError
from piper_automl.model.model import Model
from piper_automl.problems.classification import Classification
from piper_automl.problems.costs import checked_costs, checked_threshold
from piper_automl.problems.decision import Decision
from piper_automl.problems.labels import positive_position


def with_users_rule(model: Model, costs: Any, threshold: Any, positive_class: Any) -> Model:
    """Return the model, deciding by those costs or that threshold. With neither, it decides as suits its score."""
    info = model.info
    problem = info.problem
    if not isinstance(problem, Classification):
        raise PiperError("Costs and a threshold are for classes, and this model predicts a number")
    if costs is None and threshold is None and not info.decision.is_the_users:
        return model
    labels = list(map(_plain, problem.signature))
    decision = Decision(info.decision.costs_of_missing, checked_costs(problem, costs))
    parameters: dict[str, Any] = {
        "threshold": checked_threshold(problem, threshold),
        "costs": [[labels[true], labels[predicted], cost] for true, predicted, cost in decision.costs] or None,
    }
    named = None if threshold is None else positive_position(problem.classes, positive_class)
    if threshold is not None:
        positive = model.scorer.focus if named is None else named
        decision = replace(decision, threshold=parameters["threshold"], positive=positive or 0)
    if named is not None:
        parameters["positive_class"] = labels[named]
    elif info.decision.threshold is not None:  # The earlier threshold may have been about another class than the fit.
        parameters["positive_class"] = None if problem.positive is None else labels[problem.positive]
    if decision == info.decision:
        return model
    # `monotone` is about the positive class. If that changes, a new fit by these parameters needs the other directions.
    if (monotone := info.settings.parameters.get("monotone")) and model.with_info(
        decision=decision
    ).focus != model.focus:
        parameters["monotone"] = {name: -direction for name, direction in monotone.items()}
    scored = info.scores.earlier_decision or info.decision
    return model.with_info(
        decision=decision,
        settings=replace(info.settings, parameters=info.settings.parameters | parameters),
        scores=replace(info.scores, earlier_decision=None if scored == decision else scored),
    )


def costs_from(parameters: dict[str, Any]) -> dict[tuple[Any, Any], float] | None:
    """Return the costs as the estimator takes them, from the parameters that a model records."""
    return {(true, predicted): cost for true, predicted, cost in parameters.get("costs") or ()} or None


def _plain(label: Any) -> Any:
    return label if isinstance(label, bool | int | float | str) else str(label)
