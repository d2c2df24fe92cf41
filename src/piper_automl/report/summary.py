"""What `piper show` prints."""

import math
from collections import Counter
from dataclasses import asdict
from typing import Any

from piper_automl.errors import figure, quoted
from piper_automl.grammar.structure import slots
from piper_automl.model.fallback import no_trial_succeeded
from piper_automl.model.history import History, SearchRecord, Weighed
from piper_automl.model.model import ModelInfo
from piper_automl.operators.catalogues import built_in
from piper_automl.problems.class_scoring import OF_ONE_CLASS, ClassAssessment
from piper_automl.problems.classification import Classification
from piper_automl.problems.number_scoring import MAE, RMSE, NumberAssessment
from piper_automl.problems.scoring import Assessment

_STRUCTURES_SHOWN, _MADE_SHOWN = 10, 3


def summary_data(info: ModelInfo) -> dict[str, Any]:
    """The keys are public: they may be added to, and never removed."""
    history, best = info.history, info.history.best
    return {
        "warnings": list(info.warnings),
        "target": info.target,
        "problem": info.problem.name,
        "classes": class_names(info) or None,
        "rows": history.rows,
        "columns": {column.name: column.kind for column in info.encoder.columns},
        "left_out": info.encoder.left_out,
        "structure": str(best.pipeline.structure),
        "pipeline": str(best.pipeline),
        "scoring": info.parameters["scoring"],
        "best_score": best.score,
        "time": info.time,
        "costs_of_missing": (costs := info.decision.costs_of_missing)
        and dict(zip(class_names(info), costs, strict=True)),
        "keeps_training_rows": list(info.row_keepers),
        "made_features": info.made_features,
        "validation": assessment_data(history.validation, info),
        "holdout": assessment_data(info.holdout, info),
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


def assessment_data(assessment: Assessment | None, info: ModelInfo) -> dict[str, Any] | None:
    if assessment is None:
        return None
    data = {
        "rows": assessment.rows,
        "period": assessment.period,
        "scores": {info.parameters["scoring"]: None} | assessment.scores,
        "baseline": assessment.baseline,
    }
    if not isinstance(assessment, ClassAssessment):
        return data
    names = [*class_names(info), *assessment.new_classes]
    confusion = [{"true": names[true], "predicted": names[said], "rows": n} for true, said, n in assessment.confusion]
    return data | {"confusion": confusion}


def assessment_lines(assessment: Assessment) -> list[str]:
    width = max(map(len, assessment.scores))
    rows = (
        f"{name:<{width}}  {figure(score):>9}  {figure(assessment.baseline.get(name, math.nan)):>9}"
        for name, score in assessment.scores.items()
    )
    return [f"{f'{assessment.rows} rows':<{width}}      Model   Baseline", *rows]


def result_lines(info: ModelInfo, in_full: bool = True) -> list[str]:
    """Unless `in_full`, pipelines are shown without their parameters, and the fit's warnings not again."""
    history, best = info.history, info.history.best
    lines = [
        *(f"Warning     {warning}" for warning in info.warnings if in_full),
        f"Target      {info.target or '(unnamed)'}: {quoted(class_names(info)) or 'a number'}",
        f"Table       {history.rows} rows, {len(info.encoder.columns)} columns in use",
        *(f"Left out    {each}" for each in left_out_in_words(info.encoder.left_out)),
        *_trial_lines(history),
        *_score_lines(info),
        *([f"Decision    {rule}"] if (rule := decision_in_words(info)) else []),
        *([f"Privacy     {kept}"] if (kept := kept_rows_in_words(info)) else []),
        *(f"{'Made' if not nth else '':<12}{line}" for nth, line in enumerate(made_in_words(info))),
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


def class_names(info: ModelInfo) -> list[str]:
    return info.problem.class_names if isinstance(info.problem, Classification) else []


def baseline_in_words(info: ModelInfo) -> str:
    return "the classes' shares alone" if class_names(info) else "one number for every row"


def errors_in_words(assessment: Assessment | None) -> str | None:
    """Of a number, in its own unit."""
    if not isinstance(assessment, NumberAssessment) or not {RMSE, MAE} <= assessment.scores.keys():
        return None
    mean, root = (figure(-assessment.scores[name]) for name in (MAE, RMSE))
    return f"A prediction is off by {mean} on average, and by {root} in the root mean square"


def _positive(info: ModelInfo) -> int | None:
    return validation.positive if isinstance(validation := info.history.validation, ClassAssessment) else None


def left_out_in_words(left_out: dict[str, str]) -> list[str]:
    reasons = dict.fromkeys(left_out.values())
    return [f"{quoted(name for name, why in left_out.items() if why == reason)}: {reason}" for reason in reasons]


def made_in_words(info: ModelInfo, most: int = _MADE_SHOWN) -> list[str]:
    """A line for each maker that the model uses."""
    return [
        f"{maker}: {'; '.join(names[:most])}" + (f"; and {len(names) - most} more" if len(names) > most else "")
        for maker, names in info.made_features.items()
    ]


def decision_in_words(info: ModelInfo) -> str | None:
    """None if the model predicts the most likely class."""
    if not (costs := info.decision.costs_of_missing):
        return None
    scoring, named = info.parameters["scoring"], _positive(info)
    if len(costs) > 2:
        return f"To suit {scoring}, each class's probability is weighed before the greatest is taken"
    positive = 1 if named is None else named
    threshold = info.decision.threshold_for(positive)
    return f"To suit {scoring}, it predicts {class_names(info)[positive]!r} above a probability of {threshold:.3g}"


def kept_rows_in_words(info: ModelInfo) -> str | None:
    ours = [name for name in info.row_keepers if name in built_in(info.problem.name)]
    others = [name for name in info.row_keepers if name not in built_in(info.problem.name)]
    parts = [f"The model holds training rows, which it needs for {' and '.join(ours)}"] * bool(ours)
    parts += [f"Training rows may be held by {' and '.join(others)}"] * bool(others)
    return ". ".join(parts) or None


def _score_lines(info: ModelInfo) -> list[str]:
    best, scoring, holdout = info.history.best, info.parameters["scoring"], info.holdout
    lines = [f"Score       {figure(best.score or 0)} {scoring} in validation. It was selected on, so expect less"]
    if (validation := info.history.validation) and validation.period:
        lines.append(f"            Validated forwards by {info.time!r}, on {validation.period}")
    if scoring in OF_ONE_CLASS and (positive := _positive(info)) is not None:
        lines.append(f"            It is about the class {class_names(info)[positive]!r}")
    if best.rows:
        lines.append(f"            That trial was trained on a sample of {best.rows} rows")
    if holdout and scoring in holdout.scores:
        lines.append(f"Held out    {figure(holdout.scores[scoring])} on {holdout.rows} rows that the fit never saw")
        lines += [f"            They are the latest, from {holdout.period}"] * bool(holdout.period)
    if (latest := holdout or info.history.validation) and scoring in latest.baseline:
        lines.append(f"Baseline    {figure(latest.baseline[scoring])} on the same rows, from {baseline_in_words(info)}")
    return [*lines, f"Errors      {errors}"] if (errors := errors_in_words(latest)) else lines


def search_lines(info: ModelInfo) -> list[str]:
    search = info.history.search
    if search is None:
        why = "the structure was given" if info.parameters["structure"] else "there was no time for one"
        return [f"Search      none: {why}"]
    ranked = sorted(search.weighed, key=lambda each: (each.structure != search.found, -each.estimate))
    hidden = len(ranked) - _STRUCTURES_SHOWN
    return [
        f"Surrogate   {search.surrogate}, digest {search.surrogate_digest}",
        *["            It learned on classes, and was shown the target in bins"] * (not class_names(info)),
        f"Search      {search.settings['variant']} weighed {len(ranked)} structures in {search.seconds:.2f} s"
        + (", and was cut short" if search.cut_short else ""),
        f"            Their estimated {search.estimate_of} follows. A d is a place that was still open.",
        *(f"  {each.estimate:<10.4f}{each.structure}{_fate(each, search)}" for each in ranked[:_STRUCTURES_SHOWN]),
        *([f"            and {hidden} more, which --json lists"] if hidden > 0 else []),
    ]


def _fate(weighed: Weighed, search: SearchRecord) -> str:
    return "  (first choice)" if weighed.structure == search.found else "  (expanded)" if weighed.expanded else ""
