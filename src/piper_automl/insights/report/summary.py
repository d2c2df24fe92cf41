"""What `piper show` prints: first what a manager needs, and last how the model was found."""

from collections import Counter
from collections.abc import Iterable

from piper_automl.engine.journal import Trial, TrialReason
from piper_automl.errors import figure, quoted
from piper_automl.grammar.structure import slots
from piper_automl.insights.report.fit_record import record_in_words
from piper_automl.insights.report.verdict import (
    baseline_in_words,
    cautions,
    class_names,
    decision_in_words,
    kept_rows_in_words,
    move_in_words,
    outcome_in_words,
    positive_of,
    stored_assessment,
    stored_verdict,
    why_no_score,
)
from piper_automl.model.constraints import constraints_in_words
from piper_automl.model.fallback import no_trial_succeeded
from piper_automl.model.history import History, RatedStructure, SearchRecord
from piper_automl.model.info import ModelInfo
from piper_automl.problems.classification_scores import OF_ONE_CLASS
from piper_automl.problems.scorer import Assessment

# These keep the summary to about one screen. The option --json has the whole lists.
_STRUCTURES_SHOWN = 10
_FEATURES_SHOWN = 3
_COLUMNS_SHOWN = 5
_CHOICES_SHOWN = 12
_WIDTH_OF_THE_RECORD = 100


def result_lines(info: ModelInfo, in_full: bool = True) -> list[str]:
    """Describe the model. Unless `in_full`, leave out the fit's warnings and the ensemble members' parameters.

    In full, the constraints are left to the record that follows.
    """
    assessment = stored_assessment(info)
    return [
        *(f"Warning     {warning}" for warning in info.warnings if in_full),
        f"Target      {info.schema.target or '(unnamed)'}: {quoted(class_names(info)) or 'a number'}",
        *under("Changed", info.lineage.sentences if info.lineage else ()),
        *_verdict_lines(assessment, info),
        *_score_lines(info),
        *under("Decision", [decision_in_words(info)]),
        *under("Constraints", () if in_full else constraints_in_words(info)),
        *_importance_lines(info),
        *under("Caution", cautions(assessment, info)),
        *under("Privacy", [kept_rows_in_words(info)]),
        f"Table       {info.training.rows} rows, {len(info.encoder.columns)} columns in use",
        *under("Related", info.related.in_words() if info.related else ()),
        *(f"Left out    {each}" for each in left_out_in_words(info.encoder.left_out)),
        "",
        *trial_lines(info.history),
        *under("Generated", generated_features_in_words(info)),
        *_pipeline_lines(info, in_full),
    ]


def record_lines(info: ModelInfo) -> list[str]:
    """The phrases under a title fill lines, and none of them is broken."""
    found = []
    for title, (first, *others) in record_in_words(info).items():
        lines = [first]
        for phrase in others:
            lines[-1] += ","
            if len(lines[-1]) + len(phrase) < _WIDTH_OF_THE_RECORD:
                lines[-1] += f" {phrase}"
            else:
                lines.append(phrase)
        found += under(title, lines)
    return found


def left_out_in_words(left_out: dict[str, str]) -> list[str]:
    reasons = dict.fromkeys(left_out.values())
    return [f"{quoted(name for name, why in left_out.items() if why == reason)}: {reason}" for reason in reasons]


def generated_features_in_words(info: ModelInfo, most: int = _FEATURES_SHOWN) -> list[str]:
    """Return a line for each feature generator that the model uses."""
    return [
        f"{generator}: {'; '.join(names[:most])}" + (f"; and {len(names) - most} more" if len(names) > most else "")
        for generator, names in info.composition.generated_features.items()
    ]


def under(title: str, lines: Iterable[str | None]) -> list[str]:
    return [f"{'' if nth else title:<12}{line}" for nth, line in enumerate(filter(None, lines))]


def _verdict_lines(assessment: Assessment | None, info: ModelInfo) -> list[str]:
    rows = f"On {assessment.rows} {'held-out' if info.scores.holdout else 'validation'} rows:" if assessment else None
    return under("Verdict", [rows, *stored_verdict(info)])


def _score_lines(info: ModelInfo) -> list[str]:
    if why_no_score(info):
        return []
    validation = info.scores.validation
    holdout = info.scores.holdout
    scoring = info.settings.scoring
    lines = [] if info.lineage else under("Score", _validation_score_in_words(info))
    if holdout and scoring in holdout.scores:
        score = f"{figure(holdout.scores[scoring])} on {holdout.rows} rows that the fit never saw"
        lines += under("Held out", [score + _interval(holdout, scoring)])
    if (latest := holdout or validation) and scoring in latest.baseline:
        lines.append(f"Baseline    {figure(latest.baseline[scoring])} on the same rows, from {baseline_in_words(info)}")
        if scoring in latest.last_known:
            lines.append(f"            {figure(latest.last_known[scoring])} from the last known value")
    check = info.scores.forward_check
    if check and check.is_clearly_worse and (later := check.assessment) and scoring in later.scores:
        score = f"{figure(later.scores[scoring])} on {later.rows} of the latest rows, from a fit on earlier ones"
        lines += under("Latest", [score + _interval(later, scoring)])
    if lines and info.scores.earlier_decision:
        lines.append(
            "            These scores are from before its decision rule was changed. piper evaluate gives new ones"
        )
    return lines


def _validation_score_in_words(info: ModelInfo) -> list[str]:
    best = info.history.best
    scoring = info.settings.scoring
    validation = info.scores.validation
    sentences = [
        f"{figure(best.score or 0)} {scoring} in validation{_interval(validation, scoring)}. "
        "These rows chose the model, so expect less"
    ]
    if scoring in OF_ONE_CLASS and len(class_names(info)) == 2 and validation:
        sentences.append(f"It is about the class {class_names(info)[positive_of(info)]!r}")
    if best.rows:
        sentences.append(f"That trial was trained on a sample of {best.rows} rows")
    return sentences


def _interval(assessment: Assessment | None, scoring: str) -> str:
    ends = assessment.intervals.get(scoring) if assessment else None
    if not (assessment and ends):
        return ""
    units = " and ".join(assessment.resampled)
    return f" (95% interval {' to '.join(map(figure, ends))}{'' if units == 'rows' else f', over whole {units}'})"


def _importance_lines(info: ModelInfo) -> list[str]:
    if not info.importance:
        return []
    moving = [(name, move) for name, move in info.importance.by_column.items() if move][:_COLUMNS_SHOWN]
    if not moving:
        return []
    basis = "" if info.importance.real_rows else " over synthetic rows"
    return [
        f"Importance  How far each column moves {outcome_in_words(info)}, on average{basis}",
        *(f"  {move_in_words(move, info):<9} {name!r}" for name, move in moving),
    ]


def trial_lines(history: History) -> list[str]:
    fell_back = no_trial_succeeded(history)
    counts = Counter(trial.status for trial in history.trials if trial.status != "fallback")
    statuses = ", ".join(f"{count} {status}" for status, count in counts.items()) or "none began"
    lines = [f"Trials      {counts.total()} in {history.seconds:.1f} s ({statuses}), seed {history.seed}"]
    return [*lines, "            None succeeded, so the model is only a fallback"] if fell_back else lines


def _pipeline_lines(info: ModelInfo, in_full: bool) -> list[str]:
    composition = info.composition
    whole = composition.pipeline
    lines = [f"Structure   {info.history.families_of(whole)}"]
    if composition.is_ensemble:
        lines.append("Ensemble    The weighted mean of these pipelines")
        for member in composition.members:
            lines.append(f"  {member.weight:<10.2f}{member.pipeline if in_full else member.pipeline.outline}")
    else:
        for symbol, step in zip(slots(whole.structure), whole.steps, strict=True):
            lines.append(f"  {symbol}         {step}")
    return lines


def search_lines(info: ModelInfo) -> list[str]:
    search = info.history.search
    if search is None:
        why = "the structure was given" if info.settings.parameters["structure"] else "there was no time for one"
        return [f"Search      none: {why}"]
    lines = [f"Surrogate   {search.surrogate}, digest {search.surrogate_digest}"]
    if not class_names(info) and search.estimate_of == "accuracy":
        lines.append("            It was trained on classification, so it was shown the target in bins")
    return [*lines, *_choice_lines(info.history), *(_structure_lines(search) if search.found else [])]


def _choice_lines(history: History) -> list[str]:
    if not (shown := _notable_choices(history, _CHOICES_SHOWN)):
        return []
    hidden = len(history.choices) - len(shown)
    return [
        "Steps       The expected and the real fall in the ensemble's validation loss from each trial",
        "  Trial     Expected  Real      From        Pipeline",
        *(
            f"  {choice.trial:<10}{gain_in_words(choice.expected_gain):<10}{gain_in_words(choice.gain):<10}"
            f"{choice.origin:<12}{trial.pipeline.outline}"
            for choice, trial in shown
        ),
        *([f"            and {hidden} more that gained less, which --json lists"] if hidden else []),
    ]


def _notable_choices(history: History, most: int) -> list[tuple[TrialReason, Trial]]:
    """Return the first few trials and those that gained most, in the order in which they ended."""
    chosen = history.trials_with_reasons
    by_gain = sorted(chosen[most // 3 :], key=lambda each: -(each[0].gain or 0))
    return [each for each in chosen if each not in by_gain[most - most // 3 :]]


def gain_in_words(gain: float | None) -> str:
    return "-" if gain is None else f"{round(gain, 4) + 0.0:.2%}"


def _structure_lines(search: SearchRecord) -> list[str]:
    ranked = sorted(search.weighed, key=lambda each: (each.structure != search.found, -each.estimate))
    hidden = len(ranked) - _STRUCTURES_SHOWN
    return [
        f"Search      {search.settings['variant']} rated {len(ranked)} structures in {search.seconds:.2f} s"
        + (", and was cut short" if search.cut_short else ""),
        f"            Each is listed with its estimated {search.estimate_of}. A d marks an unfinished part.",
        *(f"  {each.estimate:<10.4f}{each.structure}{_remark(each, search)}" for each in ranked[:_STRUCTURES_SHOWN]),
        *([f"            and {hidden} more, which --json lists"] if hidden > 0 else []),
    ]


def _remark(weighed: RatedStructure, search: SearchRecord) -> str:
    if weighed.structure == search.found:
        return "  (first choice)"
    return "  (expanded)" if weighed.expanded else ""
