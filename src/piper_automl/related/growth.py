"""How far a generated column may move merely because later rows have a longer history."""

from piper_automl.related.history.features import ALL, Feature
from piper_automl.related.history.recipe import HistoryRecipe

# Over all of the past, these grow without end.
_GROWING = ("count", "count of times", "distinct", "sum", "sum of products", "since first", "since last", "age")
# Any other statistic settles as its events become more. On drift's scale from 0 to 1, that moves it by less than this.
_CHANGE_BY_SETTLING = 0.4


def expected_changes(recipe: HistoryRecipe) -> dict[str, float]:
    """Return the change that is no surprise, for each column that looks back without a limit in time."""
    return {
        name: 1 if feature.statistic in _GROWING and feature.window == ALL else _CHANGE_BY_SETTLING
        for name, feature in zip(recipe.names, recipe.features, strict=True)
        if _looks_back_without_limit(feature)
    }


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
