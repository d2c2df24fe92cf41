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

_STRUCTURES_SHOWN = 10


def summary_data(facts: Facts) -> dict[str, Any]:
    """The keys are public: they may be added to, and never removed."""
    history, best = facts.history, facts.history.best
    return {
        "target": facts.target,
        "classes": facts.class_names,
        "rows": history.rows,
        "columns": {column.name: column.kind for column in facts.encoder.columns},
        "left_out": facts.encoder.left_out,
        "structure": str(best.pipeline.structure),
        "pipeline": str(best.pipeline),
        "scoring": facts.parameters["scoring"],
        "best_score": best.score,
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
    names = facts.class_names
    confusion = [{"true": names[true], "predicted": names[said], "rows": n} for true, said, n in assessment.confusion]
    return {
        "rows": assessment.rows,
        "scores": assessment.scores,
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
    """Unless `in_full`, pipelines are shown without their parameters."""
    history, best = facts.history, facts.history.best
    lines = [
        f"Target      {facts.target or '(unnamed)'}: {quoted(facts.class_names)}",
        f"Table       {history.rows} rows, {len(facts.encoder.columns)} columns in use",
        *(
            f"Left out    {quoted(name for name, why in facts.encoder.left_out.items() if why == reason)}: {reason}"
            for reason in dict.fromkeys(facts.encoder.left_out.values())
        ),
        *_trial_lines(history),
        *_score_lines(facts),
        f"Structure   {best.pipeline.structure}",
    ]
    if (members := history.weighted_members)[0][0] != best:
        blend = "Ensemble    The calibrated mean of these pipelines, by weight"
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


def _score_lines(facts: Facts) -> list[str]:
    best, scoring, holdout = facts.history.best, facts.parameters["scoring"], facts.holdout
    lines = [f"Score       {best.score:.4f} {scoring} in validation. It was selected on, so expect less"]
    if scoring in OF_ONE_CLASS and (validation := facts.history.validation) and validation.positive is not None:
        lines.append(f"            It is about the class {facts.class_names[validation.positive]!r}")
    if best.rows:
        lines.append(f"            That trial was trained on a sample of {best.rows} rows")
    if holdout and scoring in holdout.scores:
        lines.append(f"Held out    {holdout.scores[scoring]:.4f} on {holdout.rows} rows that the fit never saw")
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
