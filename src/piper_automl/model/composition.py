"""What a model is made of, as plain data."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from piper_automl.engine.fitted_pipeline import FittedPipeline
from piper_automl.operators.catalogues import row_keepers
from piper_automl.operators.pipeline import Pipeline


@dataclass(frozen=True)
class WeightedPipeline:
    """One member of an ensemble. `trial` is the number of the trial that tried it, or None if no trial did."""

    pipeline: Pipeline
    weight: float
    trial: int | None


@dataclass(frozen=True)
class Composition:
    """The whole `pipeline` is the weighted mean of its `members`, the heaviest first, or it is its own only member.

    `row_keepers` are the operators that hold training rows. `generated_features` has the names of the features that
    each feature generator adds.
    """

    pipeline: Pipeline
    members: tuple[WeightedPipeline, ...]
    row_keepers: tuple[str, ...]
    generated_features: dict[str, list[str]]

    @classmethod
    def of(cls, pipeline: Pipeline, members: Sequence[WeightedPipeline], fitted: FittedPipeline) -> "Composition":
        keepers = row_keepers((node.step.operator for node in fitted.nodes), fitted.problem.name)
        return cls(pipeline, tuple(members), keepers, fitted.generated_features())

    @property
    def is_ensemble(self) -> bool:
        return self.members[0].pipeline != self.pipeline

    @property
    def weights_by_trial(self) -> dict[int, float]:
        return {member.trial: member.weight for member in self.members if member.trial is not None}

    def without_rows_of(self, operators: Collection[str]) -> "Composition":
        """Record that those operators no longer hold training rows."""
        return replace(self, row_keepers=tuple(name for name in self.row_keepers if name not in operators))

    def as_data(self) -> dict[str, Any]:
        members = [vars(member) | {"pipeline": _as_data(member.pipeline)} for member in self.members]
        return vars(self) | {"pipeline": _as_data(self.pipeline), "members": members}

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> "Composition":
        members = tuple(
            WeightedPipeline(Pipeline.from_data(**member["pipeline"]), member["weight"], member["trial"])
            for member in data["members"]
        )
        return cls(Pipeline.from_data(**data["pipeline"]), members, data["row_keepers"], data["generated_features"])


def _as_data(pipeline: Pipeline) -> dict[str, Any]:
    return {"structure": str(pipeline.structure), "steps": pipeline.steps_as_data()}
