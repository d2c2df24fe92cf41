"""The scores that a model keeps from its fit."""

from dataclasses import dataclass
from typing import Any

from piper_automl.problems.by_name import assessment_from
from piper_automl.problems.decision import Decision
from piper_automl.problems.scorer import Assessment
from piper_automl.validation.split_summary import SplitSummary


@dataclass(frozen=True)
class ForwardCheck:
    """How pipelines that were validated on shuffled rows did on the latest rows, by a `column` of dates.

    They were fitted on `trained_on` earlier rows for that. `assessment` is None if there was no time to fit them.
    """

    column: str
    assessment: Assessment | None = None
    trained_on: int = 0
    is_clearly_worse: bool = False


@dataclass(frozen=True)
class StoredScores:
    """How the model did on the `validation` rows that chose it, and on the `holdout` rows that the fit never saw.

    `splitting` says how those rows were chosen, in so many `folds`, if the model's file records that. If the user has
    changed the decision rule since, `earlier_decision` is the rule that was scored.
    """

    validation: Assessment | None = None
    holdout: Assessment | None = None
    splitting: SplitSummary | None = None
    folds: int = 0
    forward_check: ForwardCheck | None = None
    earlier_decision: Decision | None = None

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "StoredScores":
        splitting = data["splitting"]
        check = data["forward_check"]
        return cls(
            validation=assessment_from(data["validation"]),
            holdout=assessment_from(data["holdout"]),
            splitting=splitting and SplitSummary(**splitting | {"series": tuple(splitting["series"])}),
            folds=data["folds"],
            forward_check=check and ForwardCheck(**check | {"assessment": assessment_from(check["assessment"])}),
            earlier_decision=data["earlier_decision"] and Decision.from_data(data["earlier_decision"]),
        )
