"""Scoring a fitted model on rows that it has not seen."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing

from piper_automl.errors import collected_warnings, warn
from piper_automl.model.last_values import KnownValues, LastValuePredictions, find_columns, hash_series
from piper_automl.model.model import Model
from piper_automl.problems.score_intervals import Dependence, with_intervals
from piper_automl.problems.scorer import Assessment, Scorer
from piper_automl.utils.deadline import Deadline
from piper_automl.validation.inputs import Inputs, checked_weights
from piper_automl.validation.timeline import Timeline

# The held-out rows are predicted in batches that double from this size, and each one times the next.
_FIRST_HELD_ROWS = 1000


@dataclass(frozen=True)
class PredictedRows:
    """A model's predictions for a table of labelled rows, which the scorer is on. Any of those rows can be scored."""

    model: Model
    scorer: Scorer
    predictions: np.ndarray
    dependence: Dependence
    timeline: Timeline | None
    repeated: LastValuePredictions | None

    @classmethod
    def on(cls, model: Model, X: pd.DataFrame, scorer: Scorer, timeline: Timeline | None) -> "PredictedRows":
        dependence = Dependence(groups_of_the_fit(model, X), timeline.times if timeline else None)
        repeated = _repeated(model, X, scorer.truth, timeline) if timeline else None
        return cls(model, scorer, model.predictions(X), dependence, timeline, repeated)

    def has_weight(self, rows: np.ndarray) -> bool:
        return bool(len(rows) if self.scorer.weights is None else self.scorer.weights[rows].any())

    def overall(self, rows: np.ndarray) -> Assessment:
        assessment = self.assess(rows)
        if self.scorer.name not in assessment.scores:
            warn(f"The score {self.scorer.name} is missing: {_why_unscored(self.model)}")
        return assessment

    def by_segment(self, segments: dict[str, np.ndarray], rows: np.ndarray) -> dict[str, Assessment]:
        """Score each segment on those of its rows that are among `rows`. A segment with no weight is left out."""
        counted = {name: np.intersect1d(own, rows, assume_unique=True) for name, own in segments.items()}
        return {name: self.assess(own) for name, own in counted.items() if self.has_weight(own)}

    def assess(self, rows: np.ndarray, deadline: Deadline | None = None) -> Assessment:
        scored = self.predictions[rows], rows, self.model.info.decision
        assessment = with_intervals(self.scorer.assess(*scored), self.scorer, *scored, self.dependence, deadline)
        if self.repeated:
            assessment = self.repeated.take(rows).added_to(assessment, self.scorer, rows)
        return replace(assessment, period=self.timeline.period(rows)) if self.timeline else assessment


def groups_of_the_fit(model: Model, X: pd.DataFrame) -> np.ndarray | None:
    if (name := model.info.training.groups) is None:
        return None
    if (column := find_columns(X, [name])) is None:
        warn(f"The table lacks the fit's groups, {name!r}, so the intervals count its rows as independent")
        return None
    return hash_series(column)


def _repeated(model: Model, X: pd.DataFrame, truth: np.ndarray, timeline: Timeline) -> LastValuePredictions | None:
    """Repeat values from the earlier rows of this table, and from what the model remembers of each series."""
    training = model.info.training
    times = timeline.times
    rows = np.arange(len(X))
    if (columns := find_columns(X, training.series)) is None:
        warn("The table lacks a column that tells its series apart, so the last known value is no baseline here")
        return None
    series = hash_series(columns)
    end = training.period[1] if training.period else -np.inf
    known = KnownValues(model.info.problem, truth, times, series, timeline.gap)
    last_known = known.before(rows, times)
    last_trained = known.before(rows, np.minimum(times, np.nextafter(end + timeline.gap, np.inf)))
    if model.last_values:
        remembered = model.last_values.of_rows(series)
        # What the model remembers is the latest value until the table's own rows of a later time take over.
        is_later = (times > end) & ~np.isnan(remembered[:, 0])
        is_first = times == pd.Series(times).where(is_later).groupby(series).transform("min").to_numpy()
        last_trained[is_later] = remembered[is_later]
        last_known[is_first] = remembered[is_first]
    return LastValuePredictions(last_known, last_trained)


def assess_held_rows(
    model: Model, inputs: Inputs, known: KnownValues | None, deadline: Deadline, n_jobs: int | None
) -> Assessment:
    """Score all rows that were held out, or as large a sample of them as there is time to predict.

    `known` are the values of all the given rows, if they are in time.
    """
    rows = np.random.default_rng(0).permutation(inputs.held)
    batches = []
    done = 0
    while done < len(rows):
        started = deadline.elapsed
        size = max(done, _FIRST_HELD_ROWS)
        with collected_warnings(passes_on=False):  # A few rows may well lack a column's values.
            batches.append(model.predictions(_safe_indexing(inputs.X, rows[done : done + size]), n_jobs))
        done += len(batches[-1])
        if deadline.remaining < (deadline.elapsed - started) * min(done, len(rows) - done) / len(batches[-1]):
            break
    rows = rows[:done]
    weights = None if inputs.weights is None else checked_weights(inputs.weights[rows])
    scorer = model.scorer.on(inputs.truth[rows], weights, inputs.X, rows)
    timeline = inputs.timeline.take(rows) if inputs.timeline else None
    repeated = None
    if timeline and inputs.timeline and known:
        start = np.full(done, inputs.timeline.times[inputs.held].min())
        repeated = LastValuePredictions(known.before(rows, timeline.times), known.before(rows, start))
    dependence = Dependence(
        None if inputs.groups is None else inputs.groups[rows], timeline.times if timeline else None
    )
    predicted = PredictedRows(model, scorer, np.vstack(batches), dependence, timeline, repeated)
    return predicted.assess(np.arange(done), deadline)


def _why_unscored(model: Model) -> str:
    if model.own_scorer or not model.info.settings.scoring.startswith("<"):
        return "it is not defined for these rows"
    if recipe := model.info.settings.scorer_recipe:
        return f"it is code of your own. To import and run it, give --trust {recipe['function']}"
    return "it is code of your own that no module holds, so the model's file cannot name it"
