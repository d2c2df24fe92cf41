"""Giving a fitted model the user's costs or threshold."""

from dataclasses import replace
from typing import Any

from piper_automl.errors import PiperError
from piper_automl.model.model import Model
from piper_automl.problems.classification import Classification
from piper_automl.problems.costs import checked_costs, checked_threshold
from piper_automl.problems.decision import Decision
from piper_automl.problems.labels import positive_position


def decided(model: Model, costs: Any, threshold: Any, positive_class: Any) -> Model:
    """With neither, it follows the rule that suited its score."""
    info, problem = model.info, model.info.problem
    if not isinstance(problem, Classification):
        raise PiperError("Costs and a threshold are for classes, and this model predicts a number")
    if costs is None and threshold is None and not info.decision.is_the_users:
        return model
    decision = Decision(info.decision.costs_of_missing, checked_costs(problem, costs))
    parameters: dict[str, Any] = {"threshold": checked_threshold(problem, threshold)}
    if threshold is not None:
        named = positive_position(problem.classes, positive_class)
        positive = model.scorer.focus if named is None else named
        decision = replace(decision, threshold=parameters["threshold"], positive=positive or 0)
        parameters |= {} if named is None else {"positive_class": _plain(problem.signature[named])}
    elif info.decision.threshold is not None:  # The threshold may have been about another class than the fit.
        parameters["positive_class"] = None if problem.positive is None else _plain(problem.signature[problem.positive])
    if decision == info.decision:
        return model
    labels = list(map(_plain, problem.signature))
    parameters["costs"] = [[labels[true], labels[said], cost] for true, said, cost in decision.costs] or None
    scored = info.scored_decision or info.decision
    changes: dict[str, Any] = {"decision": decision, "scored_decision": None if scored == decision else scored}
    return replace(model, info=replace(info, parameters=info.parameters | parameters, **changes))


def costs_from(parameters: dict[str, Any]) -> dict[tuple[Any, Any], float] | None:
    """As the estimator takes them, from the parameters that a model records."""
    return {(true, said): cost for true, said, cost in parameters.get("costs") or ()} or None


def _plain(label: Any) -> Any:
    return label if isinstance(label, bool | int | float | str) else str(label)
