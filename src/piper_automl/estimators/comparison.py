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
    assume_new: bool = False,
) -> Comparison:
    """Say whether `new` is clearly better than `old`, on the rows that neither was trained on.

    In the result, `promote` is True if it is, and `verdict` says so in a sentence. `difference` is the difference in
    score, and `interval` is its 95% interval. The DataFrames `scores` and `segments` have the details. Printing the
    result shows all of these.

    Parameters
    ----------
    old : PiperClassifier or PiperRegressor
        The model in use, which the result calls the champion.
    new : PiperClassifier or PiperRegressor
        The model that might replace it, which the result calls the challenger.
    X : table
        The rows to compare them on.
    y : array
        The true targets of those rows.
    related : dict, optional
        The related tables, if either model was fitted with any.
    by : str or array, optional
        A column of X, or a value for each row. The difference is also given for each of its categories, or for each
        range of its numbers.
    scoring : str or callable, optional
        The scikit-learn scorer that decides, or its name. By default the costs decide if either model has any, and
        otherwise the score that `old` was fitted for. The log loss is used in place of accuracy, because it needs
        far fewer rows to show a difference.
    sample_weight : array, optional
        How much each row counts.
    groups : str or array, optional
        A column of X, or a value for each row. The rows of one group count as one piece of evidence. The default is
        the groups of the fits, or else any column of ids that repeat. With "none", every row counts separately.
    ignore_periods : bool, default=False
        Whether to treat the rows of one period as independent, if a fit had a time column.
    assume_new : bool, default=False
        Whether to assume that the rows are new to a model that cannot tell, such as a compact one.
    """
    for name, estimator in {"old": old, "new": new}.items():
        if not isinstance(estimator, PiperEstimator):
            raise PiperError(f"{name} must be a fitted PiperClassifier or PiperRegressor; got {estimator!r:.80}")
    require_boolean("ignore_periods", ignore_periods)
    require_boolean("assume_new", assume_new)
    is_none = isinstance(groups, str) and groups == "none"
    champion, challenger = model_of(old), model_of(new)
    for_old, for_new = (
        flat_table(model.info.related, X, related if needs_them else None)
        for model, needs_them in zip((champion, challenger), takes_related_tables(champion, challenger), strict=True)
    )
    given = LabelledRows.given(champion, for_old, y, sample_weight, None if is_none else groups, by)
    if is_none:
        given = replace(given, groups=np.arange(len(given.y)))
    return comparison_of(champion, challenger, given, replace(given, X=for_new), scoring, ignore_periods, assume_new)
