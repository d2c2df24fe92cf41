"""What `--json` prints. The keys are public: they may be added to, and never removed."""

from dataclasses import asdict
from typing import Any

from piper_automl.insights.report.fit_record import record_data
from piper_automl.insights.report.verdict import class_names, positive_of, stored_verdict
from piper_automl.model.info import ModelInfo
from piper_automl.problems.classification_scores import ClassAssessment
from piper_automl.problems.decision import Decision
from piper_automl.problems.scorer import Assessment


def summary_data(info: ModelInfo) -> dict[str, Any]:
    history = info.history
    pipeline = info.composition.pipeline
    names = class_names(info)
    decision = info.decision
    scored_by = info.scores.earlier_decision or decision
    # It describes the model of the search, and not a refitted or compact one.
    splitting = None if info.lineage else info.scores.splitting
    check = info.scores.forward_check
    return {
        "warnings": list(info.warnings),
        "record": record_data(info),
        "target": info.schema.target,
        "problem": info.problem.name,
        "classes": names or None,
        "rows": info.training.rows,
        "columns": {column.name: column.kind for column in info.encoder.columns},
        "left_out": info.encoder.left_out,
        "related": info.related and {"links": info.related.links_data(), "columns": list(info.related.recipe.names)},
        "importance": info.importance and info.importance.by_column,
        "structure": history.structure_of(pipeline),
        "families": history.families_of(pipeline),
        "pipeline": str(pipeline),
        "scoring": info.settings.scoring,
        "best_score": info.best_score,
        "time": info.training.time,
        "costs": [{"true": names[true], "predicted": names[said], "cost": cost} for true, said, cost in decision.costs],
        "threshold": {names[positive_of(info)]: decision.threshold_for(positive_of(info))} if len(names) == 2 else None,
        "costs_of_missing": decision.costs_of_missing and dict(zip(names, decision.costs_of_missing, strict=True)),
        "decided_after_scoring": info.scores.earlier_decision is not None,
        "has_intervals": info.intervals is not None,
        "keeps_training_rows": [*info.composition.row_keepers, *["repeats"] * bool(info.training.remembered_rows)],
        "remembered_rows": info.training.remembered_rows,
        "made_features": info.composition.generated_features,
        "validation": info.scores.validation and assessment_data(info.scores.validation, info, scored_by),
        "holdout": info.scores.holdout and assessment_data(info.scores.holdout, info, scored_by),
        "verdict": stored_verdict(info),
        "validated_by": splitting and asdict(splitting) | {"folds": info.scores.folds},
        "forward_check": check
        and {
            "time": check.column,
            "trained_on": check.trained_on,
            "is_clearly_worse": check.is_clearly_worse,
            "latest_rows": check.assessment and assessment_data(check.assessment, info, scored_by),
        },
        "lineage": info.lineage and asdict(info.lineage),
        "members": [
            {"trial": member.trial, "weight": member.weight, "pipeline": str(member.pipeline)}
            for member in info.composition.members
        ],
        "portfolio_digest": history.portfolio,
        "trials": len(history.trials),
        "seconds": history.seconds,
        "seed": history.seed,
        "choices": [
            asdict(choice) | {"pipeline": str(trial.pipeline)} for choice, trial in history.trials_with_reasons
        ],
        "search": asdict(history.search) if history.search else None,
    }


def assessment_data(assessment: Assessment, info: ModelInfo, decision: Decision) -> dict[str, Any]:
    data = {
        "rows": assessment.rows,
        "period": assessment.period,
        "scores": {info.settings.scoring: None} | assessment.scores,
        "intervals": assessment.intervals,
        "baseline": assessment.baseline,
        "resampled": assessment.resampled,
        "last_known_value": assessment.last_known or None,
        "last_training_value": assessment.last_trained or None,
    }
    if not isinstance(assessment, ClassAssessment):
        return data
    names = [*class_names(info), *assessment.new_classes]
    ranking = assessment.ranking
    errors = assessment.errors_as_amounts
    confusion = [{"true": names[true], "predicted": names[said], "rows": n} for true, said, n in assessment.confusion]
    return data | {
        "confusion": confusion,
        "mean_absolute_error": errors and {"model": errors[0], "constant": errors[1]},
        "cost_of_most_likely": assessment.plain_cost,
        "decision": ranking and {"positive": names[ranking.positive], **ranking.under(decision)},
        "deciles": ranking and ranking.deciles(),
    }
