"""The two problems by name, and what goes with each."""

from typing import Any

import numpy as np

from piper_automl.errors import PiperError, placeholder, require_one_of
from piper_automl.problems.classification import Classification
from piper_automl.problems.classification_scores import ClassAssessment, ClassScorer
from piper_automl.problems.exposure import ExposureRegression
from piper_automl.problems.exposure_scores import ExposureScorer
from piper_automl.problems.problem import Problem
from piper_automl.problems.regression import Regression
from piper_automl.problems.regression_scores import NUMBER_SCORES, NumberAssessment, NumberScorer
from piper_automl.problems.scorer import Assessment, Scorer, require_scorer_name

PROBLEMS = (Classification.name, Regression.name)


def scorer_for(problem: Problem, scoring: Any) -> Scorer:
    """A name in angle brackets stands for a scorer of the user's own that is not at hand."""
    kind: Any = NumberScorer if isinstance(problem, Regression) else ClassScorer
    kind = kind if problem.exposure is None else ExposureScorer
    if callable(scoring):
        return kind(placeholder(scoring), problem, scoring)
    if not (isinstance(scoring, str) and scoring.startswith("<")):
        require_scorer_name(scoring)
        if (served := problem_scored_by(scoring)) != problem.name:
            raise PiperError(f"{scoring} is a score for {served}, and this is {problem.name}")
    return kind(scoring, problem)


def problem_scored_by(scoring: str) -> str:
    return Regression.name if scoring in NUMBER_SCORES else Classification.name


def problem_from(data: dict[str, Any]) -> Problem:
    """Read a stored problem. Its classes come back as their names."""
    if data["name"] == Regression.name:
        return (ExposureRegression if "exposure" in data else Regression).from_data(data)
    require_one_of("The problem", data["name"], PROBLEMS)
    return Classification(np.array([str.__str__(name) for name in data["classes"]], object))


def assessment_from(data: dict[str, Any] | None) -> Assessment | None:
    return (NumberAssessment if "residuals" in data else ClassAssessment)(**data) if data else None
