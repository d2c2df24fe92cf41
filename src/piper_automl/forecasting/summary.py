"""A forecaster in words: what was found in the table, and how good the forecasts are."""

from dataclasses import asdict
from typing import Any

import numpy as np

from piper_automl.errors import figure, quoted
from piper_automl.forecasting.info import ForecasterInfo, SeriesSummary
from piper_automl.forecasting.scores import Errors, Scores
from piper_automl.insights.report.score_tables import aligned
from piper_automl.insights.report.summary import left_out_in_words, trial_lines, under

_BASELINES = {"seasonal_naive": "seasonal naive", "last_value": "the last value"}
# Beyond so many steps, a row of the table covers several.
_MOST_ROWS = 24


def verdict(scores: Scores, has_season: bool) -> list[str]:
    """Compare with each baseline, overall and at each step. Without a season, the two are the same."""
    sentences = []
    for field, name in list(_BASELINES.items())[not has_season :]:
        own, other = scores.overall.mase, getattr(scores.overall, field)
        behind = [step for step, each in scores.by_step.items() if each.mase > getattr(each, field) * (1 + 1e-9)]
        if not other or abs(own / other - 1) < 0.005:
            sentences.append(
                f"Its error is {'greater than' if own > 1e-9 and not other else 'the same as'} that of {name}"
            )
            continue
        where = "not greater at any step ahead"
        if behind:
            where = f"greater at {len(behind)} of {len(scores.by_step)} steps ({quoted(behind, 8)})"
        change = f"{abs(own / other - 1):.0%} {'less' if own < other else 'more'}"
        sentences.append(f"Its error is {change} than that of {name}, and is {where}")
    return [*sentences, f"Its 80% band held {scores.overall.coverage:.0%} of the values"]


def basis_in_words(scores: Scores, info: ForecasterInfo, are_backtests: bool) -> list[str]:
    """Say what the scores come from, and what they leave unchecked."""
    series = info.series.count
    origins = f"{scores.origins} origin{'s' * (scores.origins > 1)}"
    sentences = [f"{scores.values:,} values of {scores.series:,} series were forecast, from {origins}"]
    if (sampled := scores.series + scores.skipped) < series:
        sentences.append(f"The search ran on a sample of {sampled:,} of the {series:,} series")
    if scores.skipped:
        sentences.append(
            f"{scores.skipped:,} series were skipped, since they have no values on both sides of an origin"
        )
    if (farthest := max(scores.by_step)) < info.horizon:
        sentences.append(f"No forecast beyond step {farthest} of {info.horizon} could be checked")
    if 0 < scores.constant < scores.series:
        sentences.append(f"{scores.constant:,} series never change, and do not count")
    if are_backtests:
        sentences.append("These backtests chose the ensemble and its band, so expect a little less of new forecasts")
    return sentences


def findings(series: SeriesSummary) -> dict[str, str]:
    """Return what was found in the table, by title."""
    seasons = " and ".join(map(str, series.seasons))
    found = {
        "Series": f"{series.count:,}" + (f", told apart by {quoted(series.keys)}" if series.keys else ""),
        "Time": f"{series.time!r}, {series.frequency}, from {' to '.join(series.period)}",
        "Seasons": f"{seasons} steps" if seasons else "None",
        "Known ahead": quoted(series.known),
        "Past only": quoted(series.past),
        "Fixed facts": quoted(series.facts),
        "Left out": "; ".join(left_out_in_words(series.left_out)),
    }
    return {title: text for title, text in found.items() if text}


def stored_rows_in_words(info: ForecasterInfo) -> str:
    return (
        f"It holds the last {info.series.stored_steps:,} steps of every series, so treat its file as you do the table"
    )


def step_rows(scores: Scores) -> list[list[str]]:
    """Return a table of the errors, for all steps together and then by step."""

    def row(name: str, errors: list[Errors]) -> list[str]:
        *means, coverage = np.mean([list(vars(each).values()) for each in errors], axis=0)
        return [name, *map(figure, means), f"{coverage:.0%}"]

    steps = list(scores.by_step)
    size = -(-len(steps) // _MOST_ROWS)
    groups = [steps[start : start + size] for start in range(0, len(steps), size)]
    return [
        ["Steps ahead", "MASE", "Seasonal naive", "Last value", "In the 80% band"],
        row("All", [scores.overall]),
        *(
            row(" to ".join(map(str, sorted({each[0], each[-1]}))), [scores.by_step[step] for step in each])
            for each in groups
        ),
    ]


def score_lines(scores: Scores, info: ForecasterInfo, are_backtests: bool) -> list[str]:
    basis = basis_in_words(scores, info, are_backtests)
    return [
        *under("Verdict", verdict(scores, bool(info.series.seasons))),
        *under("Backtests" if are_backtests else "Rows", basis),
        "",
        *aligned(step_rows(scores)),
    ]


def summary_lines(info: ForecasterInfo, in_full: bool = True) -> list[str]:
    """Unless `in_full`, leave out the fit's warnings and the ensemble members' parameters."""
    members = ((info.history.trial(number).pipeline, weight) for number, weight in info.weights.items())
    return [
        *under("Warning", info.warnings if in_full else ()),
        f"Target      {info.target or '(unnamed)'}, up to {info.horizon} steps ahead",
        *(line for title, text in findings(info.series).items() for line in under(title, [text])),
        *under(
            "Updated", [f"{info.updates} time{'s' * (info.updates > 1)} since its backtests"] if info.updates else ()
        ),
        *under("Privacy", [stored_rows_in_words(info)]),
        *score_lines(info.backtests, info, are_backtests=True),
        "",
        *trial_lines(info.history),
        "Ensemble    The mean of these learners, by weight",
        *(f"  {weight:<10.2f}{pipeline.steps[0] if in_full else pipeline.outline}" for pipeline, weight in members),
    ]


def scores_data(scores: Scores, info: ForecasterInfo) -> dict[str, Any]:
    """The keys are public."""
    by_step = [{"step": step, **asdict(each)} for step, each in scores.by_step.items()]
    return asdict(scores) | {"by_step": by_step, "verdict": verdict(scores, bool(info.series.seasons))}


def summary_data(info: ForecasterInfo) -> dict[str, Any]:
    """The keys are public."""
    members = [
        {"trial": number, "weight": weight, "pipeline": str(info.history.trial(number).pipeline)}
        for number, weight in info.weights.items()
    ]
    data = {name: value for name, value in info.as_data().items() if name not in ("weights", "history")}
    return {
        "problem": "forecasting",
        **data,
        "backtests": scores_data(info.backtests, info),
        "members": members,
        "seed": info.history.seed,
    }
