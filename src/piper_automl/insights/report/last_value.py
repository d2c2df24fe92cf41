"""How a model compares with repeating the last known value, in plain sentences."""

from piper_automl.errors import figure
from piper_automl.model.info import ModelInfo
from piper_automl.problems.regression_scores import MAE, RMSE
from piper_automl.problems.scorer import Assessment


def beats_the_model(assessment: Assessment, info: ModelInfo) -> bool:
    """Say whether repeating a value does better by the model's score, or by any that the verdict quotes."""
    return any(_better_by(each, assessment, info) for each in (assessment.last_known, assessment.last_trained))


def shortcoming(assessment: Assessment, info: ModelInfo) -> list[str]:
    """Return the sentence that leads the verdict of a model which is worse than repeating a value."""
    by_known, by_trained = (
        _better_by(each, assessment, info) for each in (assessment.last_known, assessment.last_trained)
    )
    if not (name := by_known or by_trained):
        return []
    sentence = f"By {name}, the model is worse than repeating the last known value{_of_each_series(info)}"
    if assessment.last_trained and not by_trained and not _better_by(assessment.baseline, assessment, info):
        return [sentence, "It can help only to predict further ahead than the next step"]
    return [sentence]


def in_words(assessment: Assessment, info: ModelInfo) -> list[str]:
    known, trained = result_in_words(assessment.last_known), result_in_words(assessment.last_trained)
    sentences = [f"Repeating the last known value{_of_each_series(info)} {known}"] if known else []
    if trained and trained != known:
        sentences.append(f"Repeating the last value from the training period {trained}")
    return sentences


def _better_by(baseline: dict[str, float], assessment: Assessment, info: ModelInfo) -> str | None:
    names = [info.settings.scoring, RMSE, MAE]
    # Where the commonest class is right as often as the last value, accuracy says nothing of what repeating is worth.
    if baseline.get("accuracy", 0) > assessment.baseline.get("accuracy", 0):
        names.append("accuracy")
    shared = (name for name in names if name in baseline and name in assessment.scores)
    return next((name for name in shared if baseline[name] > assessment.scores[name]), None)


def result_in_words(scores: dict[str, float]) -> str | None:
    if {MAE, RMSE} <= scores.keys():
        return f"is off by {figure(-scores[MAE])} on average, and by {figure(-scores[RMSE])} in the root mean square"
    return f"is right for {scores['accuracy']:.1%} of the rows" if "accuracy" in scores else None


def _of_each_series(info: ModelInfo) -> str:
    return f" of each {' and '.join(map(repr, info.training.series))}" if info.training.series else ""
