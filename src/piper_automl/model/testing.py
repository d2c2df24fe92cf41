"""Scoring a fitted model on rows that it has not seen."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from piper_automl.errors import collected_warnings, warn
from piper_automl.model.model import Model
from piper_automl.problems.resampling import with_intervals
from piper_automl.problems.scoring import Assessment, Scorer
from piper_automl.runtime.deadline import Deadline
from piper_automl.validation.inputs import Inputs, checked_weights

_FIRST_HELD_ROWS = 1000


@dataclass(frozen=True)
class Tested:
    """A model's predictions for some labelled rows, which the scorer is on."""

    model: Model
    scorer: Scorer
    predictions: np.ndarray

    @classmethod
    def on(cls, model: Model, X: Any, y: pd.Series, sample_weight: np.ndarray | None = None) -> "Tested":
        return cls(model, model.scorer.with_truth_of(y, checked_weights(sample_weight), X), model.predictions(X))

    def overall(self) -> Assessment:
        assessment = self._assess(np.arange(len(self.predictions)))
        if self.scorer.name not in assessment.scores:
            warn(f"The score {self.scorer.name} is missing: {_why_unscored(self.model)}")
        return assessment

    def by_segment(self, segments: dict[str, np.ndarray]) -> dict[str, Assessment]:
        """Given each one's rows. One whose rows have no weight is left out."""
        weights = self.scorer.weights
        return {name: self._assess(rows) for name, rows in segments.items() if weights is None or weights[rows].any()}

    def _assess(self, rows: np.ndarray) -> Assessment:
        scored = self.predictions[rows], rows, self.model.info.decision
        return with_intervals(self.scorer.assess(*scored), self.scorer, *scored)


def assess_held_rows(model: Model, inputs: Inputs, deadline: Deadline, n_jobs: int | None) -> Assessment:
    """On all rows that were held out, or on as large a sample of them as there is time to predict."""
    rows, batches, done = np.random.default_rng(0).permutation(inputs.held), [], 0
    while done < len(rows):
        started, size = deadline.elapsed, max(done, _FIRST_HELD_ROWS)
        with collected_warnings(passes_on=False):  # A few rows may well lack a column's values.
            batches.append(model.predictions(_safe_indexing(inputs.X, rows[done : done + size]), n_jobs))
        done += len(batches[-1])
        if deadline.remaining < (deadline.elapsed - started) * min(done, len(rows) - done) / len(batches[-1]):
            break
    rows = rows[:done]
    weights = None if inputs.weights is None else checked_weights(inputs.weights[rows])
    scorer = model.scorer.on(inputs.truth[rows], weights, inputs.X, rows)
    scored = np.vstack(batches), np.arange(done), model.info.decision
    assessment = with_intervals(scorer.assess(*scored), scorer, *scored, deadline)
    return replace(assessment, period=inputs.timeline.period(inputs.held)) if inputs.timeline else assessment


def _why_unscored(model: Model) -> str:
    if model.own_scorer or not model.info.parameters["scoring"].startswith("<"):
        return "it is not defined for these rows"
    if recipe := model.info.scorer_recipe:
        return f"it is code of your own. To import and run it, give --trust {recipe['function']}"
    return "it is code of your own that no module holds, so the model's file cannot name it"
