"""Filling the templates. Jinja escapes every value, so a user's names and labels stay text."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from piper_automl.errors import figure
from piper_automl.model.model import Model, ModelInfo
from piper_automl.model.testing import assess
from piper_automl.problems.class_scoring import ClassAssessment
from piper_automl.problems.number_scoring import NumberAssessment
from piper_automl.problems.scoring import Assessment
from piper_automl.report import charts
from piper_automl.report.graph import Graph
from piper_automl.report.importance import few_rows, importances, made_up_rows
from piper_automl.report.summary import (
    baseline_in_words,
    class_names,
    decision_in_words,
    errors_in_words,
    kept_rows_in_words,
    made_in_words,
)

_TRIALS_SHOWN, _COLUMNS_SHOWN, _MADE_SHOWN = 15, 25, 12


@dataclass(frozen=True)
class NewRows:
    name: str
    X: pd.DataFrame
    y: pd.Series
    weights: np.ndarray | None


def page_of(model: Model, rows: NewRows | None = None) -> str:
    info, history = model.info, model.info.history
    assessment, basis = _assessment(model, rows)
    features = few_rows(model, rows.X) if rows else made_up_rows(model)
    left_out = defaultdict(list)
    for name, reason in info.encoder.left_out.items():
        left_out[reason].append(name)
    weights = {trial.number: weight for trial, weight in history.weighted_members}
    scored = [trial for trial in history.trials if trial.status == "ok"]
    ranked = sorted(scored, key=lambda trial: (trial.number != history.best_trial, trial.rank))
    return _render(
        "page.html",
        info=info,
        rows=rows,
        graph=Graph.of(history.best.pipeline),
        assessment=assessment,
        basis=basis,
        decision=decision_in_words(info),
        kept_rows=kept_rows_in_words(info),
        made=made_in_words(info, _MADE_SHOWN),
        classes=class_names(info),
        baseline=baseline_in_words(info),
        errors=errors_in_words(assessment),
        charts=_charts_of(assessment, info),
        over_time=charts.score_over_time(history),
        importances=None if features is None else list(importances(model, features).items())[:_COLUMNS_SHOWN],
        kinds={column.name: column.kind for column in info.encoder.columns},
        leaderboard=[each for place, each in enumerate(ranked) if place < _TRIALS_SHOWN or each.number in weights],
        weights=weights,
        left_out=left_out,
        failures=Counter((trial.status, trial.reason) for trial in history.trials if trial.status != "ok"),
    )


def notebook_html(info: ModelInfo) -> str:
    return _render("notebook.html", info=info, graph=Graph.of(info.history.best.pipeline))


def _assessment(model: Model, rows: NewRows | None) -> tuple[Assessment | None, str]:
    """The most honest that there is, and which that is."""
    if rows:
        return assess(model, rows.X, rows.y, rows.weights), "given"
    return (model.info.holdout, "holdout") if model.info.holdout else (model.info.history.validation, "validation")


def _charts_of(assessment: Assessment | None, info: ModelInfo) -> dict[str, Any]:
    if isinstance(assessment, NumberAssessment):
        return {"agreement": charts.predicted_against_actual(assessment), "residuals": charts.residuals(assessment)}
    if not isinstance(assessment, ClassAssessment):
        return {}
    calibration = {"calibration": charts.calibration(assessment)} if assessment.calibration else {}
    return {"confusion": charts.confusion(assessment, class_names(info)), **calibration}


def _render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader(__package__)
    templates = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters["figure"] = figure
    templates.globals.update(chart_width=charts.WIDTH, chart_height=charts.HEIGHT)
    return templates
