"""A model in plain sentences: how good it is, against which baseline, and what to be careful of."""

import math
import shlex
from dataclasses import replace

from piper_automl.errors import figure
from piper_automl.insights.report import last_value
from piper_automl.insights.report.validation_sentences import validation_in_words
from piper_automl.model.info import ModelInfo
from piper_automl.operators.catalogues import built_in
from piper_automl.problems.classification import Classification
from piper_automl.problems.classification_scores import COST, ClassAssessment, depends_on_the_decision
from piper_automl.problems.decision import Decision
from piper_automl.problems.exposure_scores import EXPLAINED
from piper_automl.problems.regression_scores import MAE, R2, RMSE, NumberAssessment
from piper_automl.problems.scorer import Assessment

# With fewer rows, the 95% interval of an accuracy can be over 20 points wide.
_FEW_ROWS = 100
# These are all the mistakes among three classes.
_COSTS_SHOWN = 6


def class_names(info: ModelInfo) -> list[str]:
    return info.problem.class_names if isinstance(info.problem, Classification) else []


def positive_of(info: ModelInfo) -> int:
    """Return the position of the class that a threshold is about, for a model of two classes."""
    if info.decision.threshold is not None:
        return info.decision.positive
    known = info.scores.holdout or info.scores.validation
    if isinstance(known, ClassAssessment) and known.positive is not None:
        return known.positive
    return int(str(info.settings.parameters.get("positive_class")) != class_names(info)[0])


def why_no_score(info: ModelInfo) -> str | None:
    """If no score of the fit says how new rows will do, return the reason as a clause."""
    return info.scores.splitting.no_honest_score if info.scores.splitting and not info.lineage else None


def stored_assessment(info: ModelInfo) -> Assessment | None:
    """Return the holdout's scores, or else the validation's, without those of an earlier decision rule."""
    found = None if why_no_score(info) else info.scores.holdout or info.scores.validation
    if not (info.scores.earlier_decision and isinstance(found, ClassAssessment)):
        return found
    scores = {name: score for name, score in found.scores.items() if not depends_on_the_decision(name)}
    return replace(found, scores=scores, confusion=[], plain_cost=None, errors_as_amounts=None)


def stored_verdict(info: ModelInfo) -> list[str]:
    """Return the verdict on the model's own held-out or validation rows, with how they were chosen."""
    if why := why_no_score(info):
        sentences = [f"PIPER has no score for new rows, since {why}. Score other rows with piper evaluate"]
    else:
        sentences = verdict(stored_assessment(info), info)
    return [*sentences, *validation_in_words(info), *_forward_check_in_words(info)]


def verdict(assessment: Assessment | None, info: ModelInfo) -> list[str]:
    if assessment is None:
        return []
    beaten = last_value.beats_the_model(assessment, info)
    if isinstance(assessment, ClassAssessment):
        own = [
            *_of_costs(assessment, info),
            *_of_classification(assessment, info, beaten),
            *_of_amounts(assessment, info),
        ]
    elif isinstance(assessment, NumberAssessment) and info.problem.exposure is not None:
        own = _of_exposure(assessment, info)
    else:
        own = _of_regression(assessment, beaten)
    return [*last_value.shortcoming(assessment, info), *own, *last_value.in_words(assessment, info)]


def _forward_check_in_words(info: ModelInfo) -> list[str]:
    if not (check := info.scores.forward_check):
        return []
    advice = f"To predict later dates, fit with --time {shlex.quote(check.column)}"
    if not check.assessment:
        return [
            f"It could not be checked on the latest rows by {check.column!r} within the fit's time and memory",
            advice,
        ]
    if not check.is_clearly_worse:
        return [
            f"Fitted on {check.trained_on:,} earlier rows, it does not do clearly worse on the latest by "
            f"{check.column!r}"
        ]
    scores = check.assessment.scores
    scoring = info.settings.scoring
    if info.scores.earlier_decision:
        scores = {name: score for name, score in scores.items() if not depends_on_the_decision(name)}
    found = [result] if (result := last_value.result_in_words(scores)) else []
    if scoring in scores and scoring not in ("accuracy", MAE, RMSE):
        found.append(f"scores {figure(scores[scoring])} by {scoring}")
    return [
        f"It does clearly worse on the latest rows by {check.column!r}, {check.assessment.period}",
        f"There, a fit on {check.trained_on:,} earlier rows {', and '.join(found) or 'has a greater loss'}",
        advice,
    ]


def _of_amounts(assessment: ClassAssessment, info: ModelInfo) -> list[str]:
    if not assessment.errors_as_amounts or info.settings.problem_was_named:
        return []
    own, constant = map(figure, assessment.errors_as_amounts)
    return [
        f"As a number, a prediction is off by {own} on average, and one number for every row by {constant}",
        "The numbers were taken as classes. If they are amounts, as ratings or counts are, give --problem regression",
    ]


def _of_regression(assessment: Assessment, is_beaten: bool) -> list[str]:
    if not {RMSE, MAE} <= assessment.scores.keys():
        return []
    mean, root, constant = (
        figure(-each) for each in (assessment.scores[MAE], assessment.scores[RMSE], assessment.baseline[MAE])
    )
    found = [
        f"A prediction is off by {mean} on average, and by {root} in the root mean square",
        f"One number for every row is off by {constant} on average",
    ]
    if assessment.scores.get(R2, 0) > 0 and not is_beaten:
        found[-1] += f". The model explains {assessment.scores[R2]:.1%} of the variance"
    return found


def _of_exposure(assessment: NumberAssessment, info: ModelInfo) -> list[str]:
    """Where most rows have 0, the mean error favours predicting 0. So the totals and the deviance are told."""
    predicted, observed = (sum(band[place] * band[-1] for band in assessment.by_prediction) for place in (0, 1))
    found = [f"It predicts a total of {figure(predicted)} for these rows, whose actual total is {figure(observed)}"]
    name = info.settings.scoring
    if name.endswith("_deviance") and name in assessment.scores and assessment.baseline.get(name):
        own, one_rate = -assessment.scores[name], -assessment.baseline[name]
        found.append(f"Its deviance is {figure(own)}, and that of one rate for every row is {figure(one_rate)}")
        if own < one_rate:
            found[-1] += f". The model explains {1 - own / one_rate:.1%} of the deviance"
    return found


def cautions(assessment: Assessment | None, info: ModelInfo) -> list[str]:
    if assessment is None:
        return []
    found = []
    # The interval of a deviance is wide with the number of events, which the baseline shares. This share's is not.
    name = next((each for each in (COST, EXPLAINED) if each in assessment.scores), info.settings.scoring)
    if name in assessment.scores and name in assessment.baseline:
        lowest = assessment.intervals.get(name, [assessment.scores[name]])[0]
        if lowest <= assessment.baseline[name]:
            found.append(f"By {name}, it is not clearly better than the baseline")
        elif lowest <= assessment.last_known.get(name, -math.inf) <= assessment.scores[name]:
            found.append(f"By {name}, it is not clearly better than repeating the last known value")
    if assessment.rows < _FEW_ROWS:
        found.append(f"These figures rest on only {assessment.rows} rows")
    if isinstance(assessment, ClassAssessment) and (ranking := assessment.ranking) and not info.decision.is_the_users:
        now = ranking.under(info.decision)
        for share, position in ((now["recall"], ranking.positive), (now["specificity"], 1 - ranking.positive)):
            if share < 0.5:
                found.append(
                    f"It misses {1 - share:.0%} of the rows of {class_names(info)[position]!r}. If that is the "
                    "costlier mistake, give it costs or a threshold with piper decide"
                )
    return found


def decision_in_words(info: ModelInfo) -> str | None:
    """Return None if the model predicts the most likely class."""
    decision = info.decision
    names = class_names(info)
    if not (decision.is_the_users or decision.costs_of_missing):
        return None
    why = "At the least expected cost" if decision.costs else f"To suit {info.settings.parameters['scoring']}"
    if len(names) > 2:
        rule = f"{why}, it weights the classes' probabilities before it chooses one"
    else:
        positive = positive_of(info)
        why = why if decision.threshold is None else "By its threshold"
        rule = f"{why}, it predicts {names[positive]!r} above a probability of {decision.threshold_for(positive):.3g}"
    return f"{rule}. The costs: {_costs_in_words(decision, names)}" if decision.costs else rule


def _costs_in_words(decision: Decision, names: list[str]) -> str:
    parts = [
        f"{cost:g} for {names[true]!r} predicted as {names[predicted]!r}"
        for true, predicted, cost in decision.costs[:_COSTS_SHOWN]
    ]
    if len(decision.costs) > _COSTS_SHOWN:
        parts.append(f"{len(decision.costs) - _COSTS_SHOWN} more")
    mistakes_with_a_cost = sum(true != predicted for true, predicted, _ in decision.costs)
    if mistakes_with_a_cost < len(names) * (len(names) - 1):
        parts.append("1 for any other mistake")
    return ", ".join(parts)


def kept_rows_in_words(info: ModelInfo) -> str | None:
    ours = [name for name in info.composition.row_keepers if name in built_in(info.problem.name)]
    others = [name for name in info.composition.row_keepers if name not in ours]
    sentences = []
    if ours:
        sentences.append(f"The model holds training rows, which it needs for {' and '.join(ours)}")
    if remembered := info.training.remembered_rows:
        sentences.append(
            f"It remembers {remembered:,} distinct training rows and their targets, to predict exact repeats of them. "
            "The fit's own scores are without that memory"
        )
    if others:
        sentences.append(f"Training rows may be held by {' and '.join(others)}")
    return ". ".join(sentences) or None


def baseline_in_words(info: ModelInfo) -> str:
    if info.problem.exposure is not None:
        return "one rate for every row"
    return "the classes' shares alone" if class_names(info) else "one number for every row"


def outcome_in_words(info: ModelInfo) -> str:
    """Name what importance and contributions are about."""
    if not (names := class_names(info)):
        return "the prediction"
    return f"the probability of {repr(names[positive_of(info)]) if len(names) == 2 else 'the predicted class'}"


def move_in_words(move: float, info: ModelInfo) -> str:
    return f"{move:.1%}" if class_names(info) else figure(move)


def _amount(cost: float) -> str:
    return f"{cost + 0:,.0f}" if abs(cost) >= 100 else f"{cost + 0:.3g}"


def _of_classification(assessment: ClassAssessment, info: ModelInfo, is_beaten: bool) -> list[str]:
    found = []
    if "accuracy" in assessment.scores:
        found.append(
            f"It is right for {assessment.scores['accuracy']:.1%} of the rows, against "
            f"{assessment.baseline['accuracy']:.1%} for always predicting the commonest class"
        )
    if ranking := assessment.ranking:
        name = class_names(info)[ranking.positive]
        now = ranking.under(info.decision)
        first = ranking.deciles()[0]
        found.append(
            f"It predicts {name!r} for {now['chosen']:.1%} of the rows. Of those {now['precision']:.0%} are {name!r}, "
            f"and it finds {now['recall']:.0%} of all {name!r}"
            if now["chosen"]
            else f"It predicts {name!r} for none of the rows"
        )
        if not is_beaten:
            found.append(
                f"In the tenth that it ranks highest, {first['rate']:.0%} are {name!r}, against "
                f"{ranking.base_rate:.0%} of all rows: a lift of {first['lift']:.1f}"
            )
    return found


def _of_costs(assessment: ClassAssessment, info: ModelInfo) -> list[str]:
    if COST in assessment.scores and assessment.plain_cost is not None:
        about = ""
        costs = -assessment.scores[COST], assessment.plain_cost, -assessment.baseline[COST]
    elif info.decision.costs and (ranking := assessment.ranking):
        plain, *constants = (ranking.at(threshold, info.decision)["cost"] for threshold in (0.5, -1, 1))
        about = "about "
        costs = ranking.under(info.decision)["cost"], plain, min(constants)
    else:
        return []
    own, most_likely, constant = (_amount(each * assessment.rows) for each in costs)
    return [
        f"Its decisions on these rows cost {about}{own}, against {most_likely} for the most likely class, and "
        f"{constant} for the best constant answer"
    ]
