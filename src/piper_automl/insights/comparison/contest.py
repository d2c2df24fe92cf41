"""Scoring the champion and the challenger by one standard, which is the champion's."""

from dataclasses import replace
from typing import Any

import numpy as np

from piper_automl.errors import PiperError, quoted, warn
from piper_automl.insights.comparison.differences import Contestant, Difference, differences
from piper_automl.insights.comparison.result import Comparison
from piper_automl.insights.comparison.ties import periods_among, ties_among
from piper_automl.insights.comparison.unseen_rows import KnownRows, unseen_rows
from piper_automl.insights.labelled_rows import LabelledRows
from piper_automl.insights.report.verdict import class_names, decision_in_words
from piper_automl.model.constraints import constraints_lacking
from piper_automl.model.model import Model
from piper_automl.problems.by_name import scorer_for
from piper_automl.problems.classification import Classification
from piper_automl.problems.classification_scores import COST, ClassScorer
from piper_automl.problems.decision import Decision
from piper_automl.problems.exposure import ExposureRegression
from piper_automl.problems.labels import positions_among

_ACCURACY = "accuracy"
_LOG_LOSS = "neg_log_loss"


def require_comparable(old: Model, new: Model) -> None:
    if old.info.problem.name != new.info.problem.name:
        raise PiperError(
            f"The champion is for {old.info.problem.name} and the challenger for {new.info.problem.name}, so no score "
            "compares them"
        )


def takes_related_tables(old: Model, new: Model) -> tuple[bool, bool]:
    """Say which of the two gets the related tables. If neither has a use for any, the challenger refuses them."""
    return old.info.related is not None, new.info.related is not None or old.info.related is None


def comparison_of(
    old: Model,
    new: Model,
    given: LabelledRows,
    as_new_reads_it: LabelledRows,
    scoring: Any,
    ignore_periods: bool,
    assume_new: bool,
) -> Comparison:
    """The two tables have the same rows. Each has the cells as its model reads them, and its generated columns."""
    require_comparable(old, new)
    with_costs = next((model for model in (old, new) if model.info.decision.costs), None)
    if scoring == COST and not with_costs:
        raise PiperError(f"{COST} needs costs, and neither model has any")
    computed = old.scoring if scoring in (None, COST) else scoring
    champion = _contestant(old, given, old, computed, with_costs)
    challenger = _contestant(new, as_new_reads_it, old, computed, with_costs)
    deciding = COST if with_costs and scoring in (None, COST) else champion.scorer.name
    safeguard = None
    if scoring is None and deciding == _ACCURACY:
        # A fit for accuracy minimizes the log loss, which shows a gain on far fewer rows. A threshold of the user's
        # own gives up accuracy on purpose.
        deciding, safeguard = _LOG_LOSS, _ACCURACY if old.info.decision.threshold is None else None
    if deciding != COST:
        _warn_of_other_rules(old, new)

    known = KnownRows.of(old, given), KnownRows.of(new, as_new_reads_it)
    have_same_data = old.info.record.data_hash is not None and old.info.record.data_hash == new.info.record.data_hash
    # A model with an exposure gives no weight to the rows that have none, so the other must not be scored on them.
    is_counted = champion.has_weight & challenger.has_weight
    rows = unseen_rows(*known, given.name, is_counted, have_same_data, assume_new)
    truth = champion.scorer.truth
    if class_names(old.info) and not np.ptp(truth[rows]):
        raise PiperError(
            f"The rows of {given.name} that are new to both models have only one class, so whichever favours that "
            "class would win. Give more rows, or wait until their outcomes are known"
        )
    ties = ties_among([old, new], given, truth)
    times = next((each.times for each in known if each.times is not None and not ignore_periods), None)

    def compared_on(some: np.ndarray) -> dict[str, Difference]:
        return differences(champion, challenger, some, ties | ({} if times is None else periods_among(some, times)))

    overall = compared_on(rows)
    if deciding not in overall:
        whose = "challenger" if deciding in champion.scores(rows, rows) else "champion"
        trust = ", or --trust for a scorer of your own" if deciding.startswith("<") else ""
        raise PiperError(
            f"The score {deciding} is not defined for the {whose}'s predictions of these rows. Give another scoring "
            f"(--scoring){trust}"
        )
    segments = {name: np.intersect1d(own, rows, assume_unique=True) for name, own in given.segments.items()}
    return Comparison(
        name=given.name,
        rows_given=len(given.y),
        rows_seen=(known[0].count, known[1].count),
        rows=len(rows),
        scoring=deciding,
        safeguard=safeguard,
        lacks=_lacking(old, new, deciding),
        overall={deciding: overall[deciding]} | overall,
        by=given.by,
        by_segment={name: (len(own), compared_on(own).get(deciding)) for name, own in segments.items() if len(own)},
    )


def _contestant(model: Model, given: LabelledRows, old: Model, scoring: Any, with_costs: Model | None) -> Contestant:
    """Its scores are about the champion's positive class and the champion's deviance, whatever its own are."""
    problem = model.info.problem
    if isinstance(problem, ExposureRegression) and isinstance(old.info.problem, ExposureRegression):
        problem = replace(problem, power=old.info.problem.power)
    if isinstance(problem, Classification) and isinstance(theirs := old.info.problem, Classification):
        positive = theirs.positive
        place = -1 if positive is None else int(positions_among(problem.classes, [theirs.classes[positive]])[0])
        problem = replace(problem, positive=None if place < 0 else place)
    scorer = scorer_for(problem, scoring).with_truth_of(given.y, given.weights, given.X)
    costs = Decision()
    if with_costs and isinstance(scorer, ClassScorer):
        labels = np.array([*scorer.problem.classes, *scorer.new_classes], object)
        places = positions_among(labels, class_names(with_costs.info)).tolist()
        costs = Decision(costs=tuple((places[a], places[b], cost) for a, b, cost in with_costs.info.decision.costs))
    return Contestant(scorer, model.predictions(given.X), model.info.decision, costs)


def _lacking(old: Model, new: Model, deciding: str) -> tuple[str, ...]:
    """Name what the champion was approved with, and the challenger would silently take out of use.

    A challenger tends to score better without constraints. If it was fitted anew, it may also lack the threshold that
    `piper decide` gave the champion, which only a comparison of costs would show.
    """
    lacking = []
    if columns := constraints_lacking(new.info, old.info):
        lacking.append(f"the constraint on {quoted(columns, len(columns))}")
    if deciding != COST and old.info.decision.threshold is not None and not new.info.decision.is_the_users:
        lacking.append("a threshold")
    return tuple(lacking)


def _warn_of_other_rules(old: Model, new: Model) -> None:
    rules = [
        decision_in_words(model.info) if model.info.decision.is_the_users else "It has no costs and no threshold"
        for model in (old, new)
    ]
    if rules[0] != rules[1]:
        warn(f"The two models decide by different rules. The champion: {rules[0]}. The challenger: {rules[1]}")
