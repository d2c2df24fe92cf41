"""A model in plain sentences: how good it is, against what, and what to beware of."""

from dataclasses import replace

from piper_automl.errors import figure
from piper_automl.model.model import ModelInfo
from piper_automl.operators.catalogues import built_in
from piper_automl.problems.class_scoring import COST, ClassAssessment, depends_on_the_decision
from piper_automl.problems.classification import Classification
from piper_automl.problems.decision import Decision
from piper_automl.problems.number_scoring import MAE, R2, RMSE
from piper_automl.problems.scoring import Assessment

_FEW_ROWS, _COSTS_SHOWN = 100, 6


def class_names(info: ModelInfo) -> list[str]:
    return info.problem.class_names if isinstance(info.problem, Classification) else []


def positive_of(info: ModelInfo) -> int:
    """Of two classes, the one that a threshold is about."""
    if info.decision.threshold is not None:
        return info.decision.positive
    known = info.holdout or info.history.validation
    if isinstance(known, ClassAssessment) and known.positive is not None:
        return known.positive
    return int(str(info.parameters.get("positive_class")) != class_names(info)[0])


def stored_assessment(info: ModelInfo) -> Assessment | None:
    """The most honest that the model holds, without what was true only of a rule that it no longer follows."""
    found = info.holdout or info.history.validation
    if not (info.scored_decision and isinstance(found, ClassAssessment)):
        return found
    scores = {name: score for name, score in found.scores.items() if not depends_on_the_decision(name)}
    return replace(found, scores=scores, confusion=[], plain_cost=None)


def verdict(assessment: Assessment | None, info: ModelInfo) -> list[str]:
    if isinstance(assessment, ClassAssessment):
        return [*_of_costs(assessment, info), *_of_classes(assessment, info)]
    if assessment is None or not {RMSE, MAE} <= assessment.scores.keys():
        return []
    mean, root, constant = (
        figure(-each) for each in (assessment.scores[MAE], assessment.scores[RMSE], assessment.baseline[MAE])
    )
    found = [
        f"A prediction is off by {mean} on average, and by {root} in the root mean square",
        f"One number for every row is off by {constant} on average",
    ]
    if assessment.scores.get(R2, 0) > 0:
        found[-1] += f". The model explains {assessment.scores[R2]:.1%} of the variance"
    return found


def cautions(assessment: Assessment | None, info: ModelInfo) -> list[str]:
    if assessment is None:
        return []
    found = []
    name = COST if COST in assessment.scores else info.parameters["scoring"]
    if name in assessment.scores and name in assessment.baseline:
        lowest = assessment.intervals.get(name, [assessment.scores[name]])[0]
        if lowest <= assessment.baseline[name]:
            found.append(f"By {name}, it is not clearly better than the baseline")
    if assessment.rows < _FEW_ROWS:
        found.append(f"These figures rest on only {assessment.rows} rows")
    if isinstance(assessment, ClassAssessment) and (ranking := assessment.ranking) and not info.decision.is_the_users:
        now = ranking.under(info.decision)
        for share, position in ((now["recall"], ranking.positive), (now["specificity"], 1 - ranking.positive)):
            if share < 0.5:
                found.append(
                    f"It misses {1 - share:.0%} of the rows of {class_names(info)[position]!r}. If that is the dearer "
                    "mistake, give it costs or a threshold with piper decide"
                )
    return found


def decision_in_words(info: ModelInfo) -> str | None:
    """None if the model predicts the most likely class."""
    decision, names = info.decision, class_names(info)
    if not (decision.is_the_users or decision.costs_of_missing):
        return None
    why = "At the least expected cost" if decision.costs else f"To suit {info.parameters['scoring']}"
    if len(names) > 2:
        rule = f"{why}, each class's probability is weighed before one is taken"
    else:
        why, positive = why if decision.threshold is None else "As it was told", positive_of(info)
        rule = f"{why}, it predicts {names[positive]!r} above a probability of {decision.threshold_for(positive):.3g}"
    return f"{rule}. The costs: {_costs_in_words(decision, names)}" if decision.costs else rule


def _costs_in_words(decision: Decision, names: list[str]) -> str:
    costs = [f"{cost:g} for {names[true]!r} predicted as {names[said]!r}" for true, said, cost in decision.costs]
    hidden, mistakes = len(costs) - _COSTS_SHOWN, sum(true != said for true, said, _ in decision.costs)
    others = ["1 for any other mistake"] * (mistakes < len(names) * (len(names) - 1))
    return ", ".join([*costs[:_COSTS_SHOWN], *[f"{hidden} more"] * (hidden > 0), *others])


def kept_rows_in_words(info: ModelInfo) -> str | None:
    ours = [name for name in info.row_keepers if name in built_in(info.problem.name)]
    others = [name for name in info.row_keepers if name not in built_in(info.problem.name)]
    parts = [f"The model holds training rows, which it needs for {' and '.join(ours)}"] * bool(ours)
    parts += [f"Training rows may be held by {' and '.join(others)}"] * bool(others)
    return ". ".join(parts) or None


def baseline_in_words(info: ModelInfo) -> str:
    return "the classes' shares alone" if class_names(info) else "one number for every row"


def outcome_in_words(info: ModelInfo) -> str:
    """What importance and contributions are about."""
    if not (names := class_names(info)):
        return "the prediction"
    return f"the probability of {repr(names[positive_of(info)]) if len(names) == 2 else 'the predicted class'}"


def move_in_words(move: float, info: ModelInfo) -> str:
    return f"{move:.1%}" if class_names(info) else figure(move)


def _amount(cost: float) -> str:
    return f"{cost + 0:,.0f}" if abs(cost) >= 100 else f"{cost + 0:.3g}"


def _of_classes(assessment: ClassAssessment, info: ModelInfo) -> list[str]:
    found = []
    if "accuracy" in assessment.scores:
        found.append(
            f"It is right for {assessment.scores['accuracy']:.1%} of the rows, against "
            f"{assessment.baseline['accuracy']:.1%} for always predicting the commonest class"
        )
    if ranking := assessment.ranking:
        name, now, first = class_names(info)[ranking.positive], ranking.under(info.decision), ranking.deciles()[0]
        found += [
            f"It predicts {name!r} for {now['chosen']:.1%} of the rows. Of those {now['precision']:.0%} are {name!r}, "
            f"and it finds {now['recall']:.0%} of all {name!r}"
            if now["chosen"]
            else f"It predicts {name!r} for none of the rows",
            f"In the tenth that it ranks highest, {first['rate']:.0%} are {name!r}, against {ranking.base_rate:.0%} "
            f"of all rows: a lift of {first['lift']:.1f}",
        ]
    return found


def _of_costs(assessment: ClassAssessment, info: ModelInfo) -> list[str]:
    if COST in assessment.scores and assessment.plain_cost is not None:
        about, costs = "", (-assessment.scores[COST], assessment.plain_cost, -assessment.baseline[COST])
    elif info.decision.costs and (ranking := assessment.ranking):
        plain, *constants = (ranking.at(threshold, info.decision)["cost"] for threshold in (0.5, -1, 1))
        about, costs = "about ", (ranking.under(info.decision)["cost"], plain, min(constants))
    else:
        return []
    own, most_likely, constant = (_amount(each * assessment.rows) for each in costs)
    return [
        f"Its decisions on these rows cost {about}{own}, against {most_likely} for the most likely class, and "
        f"{constant} for one answer to all"
    ]
