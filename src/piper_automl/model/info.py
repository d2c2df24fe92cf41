"""The part of a model that is plain data, which can be read without building any fitted object."""

from dataclasses import asdict, dataclass, field
from typing import Any

from piper_automl.model.composition import Composition
from piper_automl.model.fit_record import FitRecord
from piper_automl.model.history import History
from piper_automl.model.lineage import Lineage
from piper_automl.model.schema import Schema
from piper_automl.model.stored_scores import StoredScores
from piper_automl.model.training_data import TrainingData
from piper_automl.problems.by_name import problem_from
from piper_automl.problems.decision import Decision
from piper_automl.problems.prediction_intervals import Intervals
from piper_automl.problems.problem import Problem
from piper_automl.related.join_plan import JoinPlan
from piper_automl.tables.encoder import Encoder


@dataclass(frozen=True)
class FitSettings:
    """What the user asked of the fit.

    `parameters` are the estimator's, as plain data. `scorer_recipe` says how to import a scorer of the user's own.
    `problem_was_named` is true if a flag of `piper fit` chose between classification and regression. Unless
    `scoring_was_named`, the score in the `parameters` is the one that the fit chose.
    """

    parameters: dict[str, Any]
    scorer_recipe: dict[str, Any] | None = None
    problem_was_named: bool = False
    scoring_was_named: bool = True

    @property
    def scoring(self) -> str:
        """The name of the score."""
        return self.parameters["scoring"]


@dataclass(frozen=True)
class Importance:
    """How far each column moves a prediction on average, with the greatest first.

    It was measured on a sample of `real_rows` rows, or on synthetic rows if that number is 0.
    """

    by_column: dict[str, float]
    real_rows: int = 0


@dataclass(frozen=True)
class ModelInfo:
    """The parts that a model file holds as JSON. Each part's own type describes it."""

    # These parts lead from the user's table to the pipeline, and from its output to the user's answer.
    schema: Schema
    encoder: Encoder
    problem: Problem
    decision: Decision
    # These parts say what the model is and how it came to be.
    composition: Composition
    settings: FitSettings
    training: TrainingData
    history: History
    record: FitRecord
    lineage: Lineage | None = None
    related: JoinPlan | None = None
    warnings: tuple[str, ...] = ()
    # These parts were measured on the fitted model.
    scores: StoredScores = field(default_factory=StoredScores)
    intervals: Intervals | None = None
    importance: Importance | None = None

    @property
    def best_score(self) -> float | None:
        """The validation score on which the model was chosen. A refitted or compact model has none."""
        return None if self.lineage else self.history.best.score

    @property
    def holdout_score(self) -> float | None:
        return self.scores.holdout.scores.get(self.settings.scoring) if self.scores.holdout else None

    @property
    def generated_columns(self) -> tuple[str, ...]:
        """The columns that the model computes from related tables."""
        return self.related.recipe.names if self.related else ()

    def as_data(self) -> dict[str, Any]:
        return {
            "schema": asdict(self.schema),
            "encoder": asdict(self.encoder),
            "problem": self.problem.as_data(),
            "decision": asdict(self.decision),
            "composition": self.composition.as_data(),
            "settings": asdict(self.settings),
            "training": asdict(self.training),
            "history": self.history.as_data(),
            "record": asdict(self.record),
            "lineage": self.lineage and asdict(self.lineage),
            "related": self.related and self.related.as_data(),
            "warnings": self.warnings,
            "scores": asdict(self.scores),
            "intervals": self.intervals and asdict(self.intervals),
            "importance": self.importance and asdict(self.importance),
        }

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "ModelInfo":
        return cls(
            schema=Schema.from_data(data["schema"]),
            encoder=Encoder.from_data(data["encoder"]),
            problem=problem_from(data["problem"]),
            decision=Decision.from_data(data["decision"]),
            composition=Composition.from_data(data["composition"]),
            settings=FitSettings(**data["settings"]),
            training=TrainingData.from_data(data["training"]),
            history=History.from_data(data["history"]),
            record=FitRecord(**data["record"]),
            lineage=data["lineage"] and Lineage.from_data(data["lineage"]),
            related=JoinPlan.from_data(data["related"]) if data.get("related") else None,
            warnings=data["warnings"],
            scores=StoredScores.from_data(data["scores"]),
            intervals=data["intervals"] and Intervals.from_data(data["intervals"]),
            importance=data["importance"] and Importance(**data["importance"]),
        )
