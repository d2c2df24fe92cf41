"""Filling the templates. Jinja escapes every value, so a user's names and labels stay text."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from piper_automl.model.assessment import Assessment
from piper_automl.model.importance import few_rows, importances, made_up_rows
from piper_automl.model.model import Facts, Model
from piper_automl.model.report import charts
from piper_automl.model.report.graph import Graph
from piper_automl.model.summary import decision_in_words, kept_rows_in_words
from piper_automl.model.testing import assess

_TRIALS_SHOWN, _COLUMNS_SHOWN = 15, 25


@dataclass(frozen=True)
class NewRows:
    name: str
    X: pd.DataFrame
    y: pd.Series
    weights: np.ndarray | None


def page_of(model: Model, rows: NewRows | None = None) -> str:
    facts, history = model.facts, model.facts.history
    assessment, basis = _assessment(model, rows)
    codes = few_rows(np.vstack(list(model.batches_of_codes(rows.X))), facts.encoder) if rows else made_up_rows(model)
    left_out = defaultdict(list)
    for name, reason in facts.encoder.left_out.items():
        left_out[reason].append(name)
    weights = {trial.number: weight for trial, weight in history.weighted_members}
    scored = [trial for trial in history.trials if trial.status == "ok"]
    ranked = sorted(scored, key=lambda trial: (trial.number != history.best_trial, trial.rank))
    return _render(
        "page.html",
        facts=facts,
        rows=rows,
        graph=Graph.of(history.best.pipeline),
        assessment=assessment,
        basis=basis,
        decision=decision_in_words(facts),
        kept_rows=kept_rows_in_words(facts),
        confusion=assessment and charts.confusion(assessment, facts.class_names),
        calibration=assessment and charts.calibration(assessment),
        over_time=charts.score_over_time(history, facts.parameters["scoring"]),
        importances=None if codes is None else list(importances(model, codes).items())[:_COLUMNS_SHOWN],
        kinds={column.name: column.kind for column in facts.encoder.columns},
        leaderboard=[each for place, each in enumerate(ranked) if place < _TRIALS_SHOWN or each.number in weights],
        weights=weights,
        left_out=left_out,
        failures=Counter((trial.status, trial.reason) for trial in history.trials if trial.status != "ok"),
    )


def notebook_html(facts: Facts) -> str:
    return _render("notebook.html", facts=facts, graph=Graph.of(facts.history.best.pipeline))


def _assessment(model: Model, rows: NewRows | None) -> tuple[Assessment | None, str]:
    """The most honest that there is, and which that is."""
    if rows:
        return assess(model, rows.X, rows.y, rows.weights), "given"
    return (model.facts.holdout, "holdout") if model.facts.holdout else (model.facts.history.validation, "validation")


def _render(template: str, **values: Any) -> str:
    return _templates().get_template(template).render(**values)


@cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader(__package__)
    templates = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.globals.update(chart_width=charts.WIDTH, chart_height=charts.HEIGHT)
    return templates
