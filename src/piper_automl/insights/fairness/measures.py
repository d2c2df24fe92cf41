"""What is measured in each group. The keys are public."""

import numpy as np

from piper_automl.insights.fairness.estimates import Measure
from piper_automl.model.scored_rows import PredictedRows
from piper_automl.problems.classification import Classification
from piper_automl.problems.exposure import ExposureRegression
from piper_automl.problems.scorer import ALL_ROWS

_CALIBRATION = "Actual / predicted", "the actual outcome over the predicted one"


def measures_of(predicted: PredictedRows, positive: int | None) -> dict[str, Measure]:
    """`positive` is the class that counts as selected. Among more than two it may be None."""
    model, predictions, truth = predicted.model, predicted.predictions, predicted.scorer.truth
    problem = model.info.problem
    every = np.ones(len(truth), bool)
    if not isinstance(problem, Classification):
        variances = _variances(predicted, problem.power) if isinstance(problem, ExposureRegression) else None
        return _of_numbers(model.answers(predictions), truth, predicted.scorer.exposure_of(ALL_ROWS), variances)
    decided = model.info.decision(predictions)
    error_rate = {"error_rate": _named("Error rate", decided != truth, every)}
    if positive is None:
        confidence = predictions[np.arange(len(truth)), decided].astype(float)
        return error_rate | {"calibration": _calibration(decided == truth, confidence)}
    names = [repr(name) for name in problem.class_names]
    other = names[1 - positive] if len(names) == 2 else f"other than {names[positive]}"
    is_selected, is_positive = decided == positive, truth == positive
    return {
        "selection_rate": _share(f"predicted {names[positive]}", is_selected),
        "non_selection_rate": _share(f"predicted {other}", ~is_selected),
        "false_positive_rate": _named("False positive rate", is_selected & ~is_positive, ~is_positive),
        "false_negative_rate": _named("False negative rate", ~is_selected & is_positive, is_positive),
        **error_rate,
        "base_rate": _share(f"actually {names[positive]}", is_positive),
        "calibration": _calibration(is_positive, predictions[:, positive].astype(float)),
    }


def _named(title: str, above: np.ndarray, below: np.ndarray) -> Measure:
    return Measure(title, f"the {title.lower()}", above, below)


def _share(what: str, mask: np.ndarray) -> Measure:
    return Measure(what[0].upper() + what[1:], f"the share that is {what}", mask, np.ones(len(mask), bool))


def _calibration(came_true: np.ndarray, probabilities: np.ndarray) -> Measure:
    return Measure(*_CALIBRATION, came_true, probabilities, probabilities * (1 - probabilities))


def _variances(predicted: PredictedRows, power: float) -> np.ndarray:
    """Return the variances that the deviance implies. They give an interval even to a group without any claim."""
    answers, scorer = predicted.model.answers(predicted.predictions), predicted.scorer
    squared_error, shape = np.average([(scorer.truth - answers) ** 2, answers**power], axis=1, weights=scorer.weights)
    return answers**power * squared_error / shape


def _of_numbers(
    answers: np.ndarray, truth: np.ndarray, exposure: np.ndarray | None, variances: np.ndarray | None
) -> dict[str, Measure]:
    """A ratio says nothing of numbers that may be negative, so their calibration is a difference."""
    every = np.ones(len(truth), bool)
    titles = ("Mean prediction", "Mean actual value") if exposure is None else ("Predicted rate", "Actual rate")
    per = every if exposure is None else exposure
    found = {
        "mean_prediction": _named(titles[0], answers, per),
        "mean_actual": _named(titles[1], truth, per),
    }
    if min(answers.min(), truth.min()) < 0:
        found["mean_error"] = Measure("Actual - predicted", "the mean error", truth - answers, every)
    else:
        found["calibration"] = Measure(*_CALIBRATION, truth, answers, variances)
    return found | {"mean_absolute_error": _named("Mean absolute error", np.abs(truth - answers), every)}
