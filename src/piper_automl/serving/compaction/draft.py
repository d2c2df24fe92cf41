"""A compact model in the making, with the account of what has been done to it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from piper_automl.model.lineage import CompactionCost, Lineage
from piper_automl.model.model import Model
from piper_automl.serving.compaction.exact_values import rounding_moves_predictions, without_exact_values
from piper_automl.serving.compaction.traces import without_traces

_HOW_TO_MEASURE = "give compact labelled rows that are new to the model"


@dataclass(frozen=True)
class Draft:
    """`sentences` say what was done. There is a `cost` only if all of it has been measured.

    Otherwise `partial_costs` tell of those changes that have been.
    """

    model: Model
    sentences: list[str]
    cost: CompactionCost | None = None
    partial_costs: Sequence[str] = ()
    predicts_as_before: bool = False

    def after_unmeasured_change(self, model: Model, sentence: str) -> "Draft":
        """No stored error can show this change, so nothing that was measured before it describes the model."""
        return Draft(model.with_info(intervals=None), [*self.sentences, sentence])

    def anonymized(self) -> "Draft":
        """Remove the traces and the exact values of training rows."""
        rounded = without_exact_values(without_traces(self.model))
        if rounding_moves_predictions(self.model, rounded):
            return self.after_unmeasured_change(rounded, "The exact values that it held are rounded")
        return replace(self, model=rounded)

    def finished(self, original: Model) -> Model:
        """Return the compact model, with the account of how it was made from the original."""
        sentences = [*(original.info.lineage.sentences if original.info.lineage else ()), *self.sentences]
        if self.cost:
            sentences.append(str(self.cost))
        elif self.predicts_as_before:
            others = "It predicts rows that repeat no training row as before"
            sentences.append(others if original.repeats else "Nothing had to go, so it predicts as before")
        else:
            sentences += [*self.partial_costs, f"The whole cost is not measured. To measure it, {_HOW_TO_MEASURE}"]
        if original.repeats:
            sentences.append("It lacks the memory of repeated rows, so it predicts a repeat like any other row")
        if original.info.intervals and not self.model.info.intervals:
            sentences.append(f"It has no prediction intervals until you {_HOW_TO_MEASURE}")
        return self.model.with_info(lineage=Lineage(tuple(sentences), True, self.cost))
