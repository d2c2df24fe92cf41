"""What `piper show` prints."""

import math
from collections import Counter
from dataclasses import asdict
from typing import Any

from piper_automl.errors import quoted
from piper_automl.evaluation.scoring import OF_ONE_CLASS
from piper_automl.grammar.structure import slots
from piper_automl.model.assessment import Assessment
from piper_automl.model.fallback import no_trial_succeeded
from piper_automl.model.history import History, SearchRecord, Weighed
from piper_automl.model.model import Facts
from piper_automl.operators.catalogues import BUILT_IN

_STRUCTURES_SHOWN = 10


def summary_data(facts: Facts) -> dict[str, Any]:
    """The keys are public: they may be added to, and never removed."""
    history, best = facts.history, facts.history.best
    return {
        "warnings": list(facts.warnings),
        "target": facts.target,
        "classes": facts.class_names,
        "rows": history.rows,
        "columns": {column.name: column.kind for column in facts.encoder.columns},
        "left_out": facts.encoder.left_out,
        "structure": str(best.pipeline.structure),
        "pipeline": str(best.pipeline),
        "scoring": facts.parameters["scoring"],
        "best_score": best.score,
        "time": facts.time,
        "costs_of_missing": (costs := facts.decision.costs_of_missing)
        and dict(zip(facts.class_names, costs, strict=True)),
        "keeps_training_rows": list(facts.row_keepers),
        "validation": assessment_data(history.validation, facts),
        "holdout": assessment_data(facts.holdout, facts),
        "members": [
            {"trial": trial.number, "weight": weight, "pipeline": str(trial.pipeline)}
            for trial, weight in history.weighted_members
        ],
        "portfolio_digest": history.portfolio,
        "trials": len(history.trials),
        "seconds": history.seconds,
        "seed": history.seed,
        "search": asdict(history.search) if history.search else None,
    }


def assessment_data(assessment: Assessment | None, facts: Facts) -> dict[str, Any] | None:
    if assessment is None:
        return None
    names = [*facts.class_names, *assessment.new_classes]
    confusion = [{"true": names[true], "predicted": names[said], "rows": n} for true, said, n in assessment.confusion]
    return {
        "rows": assessment.rows,
        "period": assessment.period,
        "scores": {facts.parameters["scoring"]: None} | assessment.scores,
        "baseline": assessment.baseline,
        "confusion": confusion,
    }


def assessment_lines(assessment: Assessment) -> list[str]:
    width = max(map(len, assessment.scores))
    rows = (
        f"{name:<{width}}  {score:8.4f}  {assessment.baseline.get(name, math.nan):8.4f}"
        for name, score in assessment.scores.items()
    )
    return [f"{f'{assessment.rows} rows':<{width}}     Model  Baseline", *rows]


def result_lines(facts: Facts, in_full: bool = True) -> list[str]:
    """Unless `in_full`, pipelines are shown without their parameters, and the fit's warnings not again."""
    history, best = facts.history, facts.history.best
    lines = [
        *(f"Warning     {warning}" for warning in facts.warnings if in_full),
        f"Target      {facts.target or '(unnamed)'}: {quoted(facts.class_names)}",
        f"Table       {history.rows} rows, {len(facts.encoder.columns)} columns in use",
        *(f"Left out    {each}" for each in left_out_in_words(facts.encoder.left_out)),
        *_trial_lines(history),
        *_score_lines(facts),
        *([f"Decision    {rule}"] if (rule := decision_in_words(facts)) else []),
        *([f"Privacy     {kept}"] if (kept := kept_rows_in_words(facts)) else []),
        f"Structure   {best.pipeline.structure}",
    ]
    if (members := history.weighted_members)[0][0] != best:
        blend = "Ensemble    The mean of these pipelines, by weight"
        return [
            *lines,
            blend,
            *(f"  {weight:<10.2f}{trial.pipeline if in_full else trial.pipeline.outline}" for trial, weight in members),
        ]
    symbols = slots(best.pipeline.structure)
    return lines + [f"  {symbol}         {step}" for symbol, step in zip(symbols, best.pipeline.steps, strict=True)]


def _trial_lines(history: History) -> list[str]:
    fell_back = no_trial_succeeded(history)
    counts = Counter(trial.status for trial in history.trials if not (fell_back and trial.status == "ok"))
    statuses = ", ".join(f"{count} {status}" for status, count in counts.items()) or "none began"
    lines = [f"Trials      {counts.total()} in {history.seconds:.1f} s ({statuses}), seed {history.seed}"]
    return [*lines, "            None succeeded, so the model is only a fallback"] if fell_back else lines


def left_out_in_words(left_out: dict[str, str]) -> list[str]:
    reasons = dict.fromkeys(left_out.values())
    return [f"{quoted(name for name, why in left_out.items() if why == reason)}: {reason}" for reason in reasons]


def decision_in_words(facts: Facts) -> str | None:
    """None if the model predicts the most likely class."""
    if not (costs := facts.decision.costs_of_missing):
        return None
    scoring, validation = facts.parameters["scoring"], facts.history.validation
    if len(costs) > 2:
        return f"To suit {scoring}, each class's probability is weighed before the greatest is taken"
    positive = 1 if validation is None or validation.positive is None else validation.positive
    threshold = facts.decision.threshold_for(positive)
    return f"To suit {scoring}, it predicts {facts.class_names[positive]!r} above a probability of {threshold:.3g}"


def kept_rows_in_words(facts: Facts) -> str | None:
    ours = [name for name in facts.row_keepers if name in BUILT_IN]
    others = [name for name in facts.row_keepers if name not in BUILT_IN]
    parts = [f"The model holds training rows, which it needs for {' and '.join(ours)}"] * bool(ours)
    parts += [f"Training rows may be held by {' and '.join(others)}"] * bool(others)
    return ". ".join(parts) or None


def _score_lines(facts: Facts) -> list[str]:
    best, scoring, holdout = facts.history.best, facts.parameters["scoring"], facts.holdout
    lines = [f"Score       {best.score:.4f} {scoring} in validation. It was selected on, so expect less"]
    if (validation := facts.history.validation) and validation.period:
        lines.append(f"            Validated forwards by {facts.time!r}, on {validation.period}")
    if scoring in OF_ONE_CLASS and validation and validation.positive is not None:
        lines.append(f"            It is about the class {facts.class_names[validation.positive]!r}")
    if best.rows:
        lines.append(f"            That trial was trained on a sample of {best.rows} rows")
    if holdout and scoring in holdout.scores:
        lines.append(f"Held out    {holdout.scores[scoring]:.4f} on {holdout.rows} rows that the fit never saw")
        lines += [f"            They are the latest, from {holdout.period}"] * bool(holdout.period)
    if (latest := holdout or facts.history.validation) and scoring in latest.baseline:
        lines.append(f"Baseline    {latest.baseline[scoring]:.4f} on the same rows, from the classes' shares alone")
    return lines


def search_lines(facts: Facts) -> list[str]:
    search = facts.history.search
    if search is None:
        why = "the structure was given" if facts.parameters["structure"] else "there was no time for one"
        return [f"Search      none: {why}"]
    ranked = sorted(search.weighed, key=lambda each: (each.structure != search.found, -each.estimate))
    hidden = len(ranked) - _STRUCTURES_SHOWN
    return [
        f"Surrogate   {search.surrogate}, digest {search.surrogate_digest}",
        f"Search      {search.settings['variant']} weighed {len(ranked)} structures in {search.seconds:.2f} s"
        + (", and was cut short" if search.cut_short else ""),
        f"            Their estimated {search.estimate_of} follows. A d is a place that was still open.",
        *(f"  {each.estimate:<10.4f}{each.structure}{_fate(each, search)}" for each in ranked[:_STRUCTURES_SHOWN]),
        *([f"            and {hidden} more, which --json lists"] if hidden > 0 else []),
    ]


def _fate(weighed: Weighed, search: SearchRecord) -> str:
    return "  (first choice)" if weighed.structure == search.found else "  (expanded)" if weighed.expanded else ""
