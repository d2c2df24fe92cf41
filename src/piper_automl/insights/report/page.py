"""The report's page, from its templates. Jinja escapes every value, so a user's names and labels stay text."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice
from typing import Any

import jinja2
import pandas as pd

from piper_automl.engine.processes.workers import worker_count
from piper_automl.errors import collected_warnings, figure
from piper_automl.insights.drift import drift_of
from piper_automl.insights.importance import few_rows, measure_importance, synthetic_rows
from piper_automl.insights.report import charts, verdict
from piper_automl.insights.report.diagram import Diagram
from piper_automl.insights.report.evaluation import Evaluation
from piper_automl.insights.report.fit_record import record_in_words
from piper_automl.insights.report.score_tables import score_rows
from piper_automl.insights.report.summary import gain_in_words, generated_features_in_words
from piper_automl.insights.report.trends import trend_of
from piper_automl.insights.report.validation_sentences import resampling_in_words
from piper_automl.model.info import ModelInfo
from piper_automl.model.model import Model
from piper_automl.problems.classification_scores import ClassAssessment
from piper_automl.problems.ranking import Ranking
from piper_automl.problems.regression_scores import NumberAssessment
from piper_automl.problems.scorer import Assessment

# Each list is cut to a length that can be taken in at a glance.
_TRIALS_SHOWN = 15
_COLUMNS_SHOWN = 25
_FEATURES_SHOWN = 12
_TRENDS_SHOWN = 4
# Low thresholds lie closer together, since the positive class is usually the rare one.
_THRESHOLDS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 0.9)


@dataclass(frozen=True)
class EvaluatedRows:
    """Labelled rows, and how the model did on them. `segments` is a table of text."""

    X: pd.DataFrame
    evaluation: Evaluation
    segments: list[list[str]] = field(default_factory=list)


def page_of(model: Model, rows: EvaluatedRows | None = None) -> str:
    info = model.info
    given = rows.evaluation.overall if rows else None
    assessment = given or verdict.stored_assessment(info)
    sentences = verdict.stored_verdict(info)
    if rows and given:
        sentences = verdict.verdict(given, info) if rows.evaluation.has_only_new_rows_scored else []
    left_out = defaultdict(list)
    for name, reason in info.encoder.left_out.items():
        left_out[reason].append(name)
    return render(
        "page.html",
        info=info,
        rows=rows,
        assessment=assessment,
        basis="given" if given else "holdout" if info.scores.holdout else "validation",
        verdict=sentences,
        has_score=not verdict.why_no_score(info),
        resampling=assessment and resampling_in_words(assessment),
        cautions=[*verdict.cautions(assessment, info), *_drift_in_words(model, rows), verdict.kept_rows_in_words(info)],
        decision=verdict.decision_in_words(info),
        classes=verdict.class_names(info),
        baseline=verdict.baseline_in_words(info),
        scores=assessment and score_rows(assessment),
        charts=_charts_of(assessment, info),
        kinds={column.name: column.kind for column in info.encoder.columns},
        generated=generated_features_in_words(info, _FEATURES_SHOWN),
        left_out=left_out,
        record=record_in_words(info),
        **_reasons(model, rows),
        **_search(info),
    )


def notebook_html(info: ModelInfo) -> str:
    return render("notebook.html", info=info, graph=Diagram.of(info.composition.pipeline))


def _drift_in_words(model: Model, rows: EvaluatedRows | None) -> list[str]:
    if not rows or model.summary is None:
        return []
    with collected_warnings(passes_on=False):  # Scoring the rows has already warned of their cells.
        table = drift_of(model, rows.X)
    details = table["detail"][table["drifted"] & (table.index != model.info.training.time)].head(_TRENDS_SHOWN)
    return [
        f"In {rows.evaluation.name}, {name!r} is unlike the training rows: {detail}" for name, detail in details.items()
    ]


def _charts_of(assessment: Assessment | None, info: ModelInfo) -> dict[str, Any]:
    if isinstance(assessment, NumberAssessment):
        return {"agreement": charts.predicted_against_actual(assessment), "residuals": charts.residuals(assessment)}
    if not isinstance(assessment, ClassAssessment):
        return {}
    found: dict[str, Any] = _thresholds(ranking, info) if (ranking := assessment.ranking) else {}
    if assessment.calibration:
        found["calibration"] = charts.calibration(assessment)
    if assessment.confusion:
        found["confusion"] = charts.confusion(assessment, verdict.class_names(info))
    return found


def _thresholds(ranking: Ranking, info: ModelInfo) -> dict[str, Any]:
    now = ranking.under(info.decision)["threshold"]
    thresholds = sorted([now, *(each for each in _THRESHOLDS if abs(each - now) > 1e-3)])
    return {
        "precision": charts.precision_and_recall(ranking, info.decision),
        "cost": charts.cost(ranking, info.decision),
        "thresholds": [(ranking.at(each, info.decision), each == now) for each in thresholds],
        "deciles": ranking.deciles(),
    }


def _reasons(model: Model, rows: EvaluatedRows | None) -> dict[str, Any]:
    info = model.info
    threads = worker_count(-1)
    names = verdict.class_names(info)
    some = few_rows(model, rows.X) if rows else synthetic_rows(model)
    importance = info.importance
    if some and (rows or not importance):
        importance = measure_importance(model, rows.X if rows else None, threads)
    moves = importance.by_column if importance else {}
    tried = (trend_of(model, some, name, threads) for name, move in moves.items() if some and move)
    trends = list(islice(filter(None, tried), _TRENDS_SHOWN))
    return {
        "importance": list(moves.items())[:_COLUMNS_SHOWN],
        "outcome": verdict.outcome_in_words(info),
        "move": partial(verdict.move_in_words, info=info),
        "trends": list(zip(trends, charts.trends(trends, "Probability" if names else "Prediction"), strict=True)),
    }


def _search(info: ModelInfo) -> dict[str, Any]:
    history = info.history
    weights = info.composition.weights_by_trial
    ranked = [trial for trial in history.best_first if trial.score is not None]
    return {
        "graph": Diagram.of(info.composition.pipeline),
        "structure": info.history.families_of(info.composition.pipeline),
        "over_time": charts.score_over_time(history),
        "leaderboard": [each for place, each in enumerate(ranked) if place < _TRIALS_SHOWN or each.number in weights],
        "weights": weights,
        "failures": Counter((trial.status, trial.reason) for trial in history.trials if trial.score is None),
    }


def render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader(__package__)
    templates = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters.update(figure=figure, gain=gain_in_words, percent="{:.1%}".format)
    templates.globals.update(chart_width=charts.WIDTH, chart_height=charts.HEIGHT)
    return templates
