"""How far a generated column may move merely because later rows have a longer history."""

import math

from piper_automl.related.history.features import ALL, Feature
from piper_automl.related.join_plan import JoinPlan

# Over all of the past, these grow without end.
_GROWING = ("count", "count of times", "distinct", "sum", "sum of products", "since first", "since last", "age")
_OF_TWO_WINDOWS = ("change of count", "change of sum")
# Any other statistic settles as its events become more. On drift's scale from 0 to 1, that moves it by less than this.
_CHANGE_BY_SETTLING = 0.4


def expected_changes(plan: JoinPlan) -> dict[str, float]:
    """Return the change that is no surprise, for each column that looks back to the start of its log."""
    spans = {table.name: table.coverage.span for table in plan.tables if table.coverage}
    changes = {}
    for name, feature in zip(plan.recipe.names, plan.recipe.features, strict=True):
        if _looks_back_without_limit(feature):
            changes[name] = 1 if feature.statistic in _GROWING and feature.window == ALL else _CHANGE_BY_SETTLING
        elif feature.source and _seconds_back(feature) > spans.get(feature.source.table, math.inf) / 2:
            # For the earlier training rows, this window began before the log did.
            changes[name] = 1 if feature.statistic in (*_GROWING, *_OF_TWO_WINDOWS) else _CHANGE_BY_SETTLING
    return changes


def _seconds_back(feature: Feature) -> float:
    windows = 2 if feature.statistic in _OF_TWO_WINDOWS else 1
    return (feature.window.offset + windows * (feature.window.length or 0)) / 1e9


def _looks_back_without_limit(feature: Feature) -> bool:
    if feature.source is None:
        return feature.statistic == "age"
    window = feature.window
    is_of_the_last = window.latest == 1 or feature.statistic == "last"
    return (
        feature.source.has_time
        and (window.length is None or feature.statistic == "change of mean")
        and not is_of_the_last
    )
