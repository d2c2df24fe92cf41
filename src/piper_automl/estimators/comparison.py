"""Comparing two fitted estimators."""

from dataclasses import replace
from typing import Any

import numpy as np

from piper_automl.errors import PiperError, require_boolean
from piper_automl.estimators.base import PiperEstimator, model_of
from piper_automl.insights.comparison.contest import comparison_of, takes_related_tables
from piper_automl.insights.comparison.result import Comparison
from piper_automl.insights.labelled_rows import LabelledRows
from piper_automl.related.joiner import flat_table


def compare(
    old: PiperEstimator,
    new: PiperEstimator,
    X: Any,
    y: Any,
    *,
    related: Any = None,
    by: Any = None,
    scoring: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    ignore_periods: bool = False,
) -> Comparison:
    """Score a champion and a challenger on the rows that neither was trained on, and say whether to promote `new`.

    The result has `promote`, the sentence `verdict`, the `difference` with its 95% `interval`, and the DataFrames
    `scores` and `segments`. Printing it shows them all.

    Parameters
    ----------
    old, new : the fitted champion and challenger.
    related : the related tables, for whichever of the two was fitted with any.
    by : a column of X, or a value for each row. The difference is also given for each of its values or bands.
    scoring : the scikit-learn scorer that decides, or its name. By default it is the costs if a model has any, and
        otherwise the champion's own score. The log loss stands in for accuracy, since it needs far fewer rows.
    sample_weight : how much each row counts.
    groups : a column of X, or a value for each row. Rows of one group count as one piece of evidence. By default they
        are the groups of the fits, or else any ids that repeat. With "none", each row is a group of its own.
    ignore_periods : whether to count the rows of one period as separate evidence, if a fit had a time column.
    """
    for name, estimator in {"old": old, "new": new}.items():
        if not isinstance(estimator, PiperEstimator):
            raise PiperError(f"{name} must be a fitted PiperClassifier or PiperRegressor; got {estimator!r:.80}")
    require_boolean("ignore_periods", ignore_periods)
    is_none = isinstance(groups, str) and groups == "none"
    champion, challenger = model_of(old), model_of(new)
    for_old, for_new = (
        flat_table(model.info.related, X, related if needs_them else None)
        for model, needs_them in zip((champion, challenger), takes_related_tables(champion, challenger), strict=True)
    )
    given = LabelledRows.given(champion, for_old, y, sample_weight, None if is_none else groups, by)
    if is_none:
        given = replace(given, groups=np.arange(len(given.y)))
    return comparison_of(champion, challenger, given, replace(given, X=for_new), scoring, ignore_periods)
