"""Measuring a compact model on labelled rows that are new, and refusing one that is no better than a constant."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from piper_automl.errors import PiperError, collected_warnings, figure, warn
from piper_automl.model.lineage import CompactionCost
from piper_automl.model.model import Model
from piper_automl.model.training_rows import seen_rows
from piper_automl.operators.learners.baseline import BASELINE
from piper_automl.problems.prediction_intervals import MOST_ROWS, learn_intervals
from piper_automl.problems.regression_scores import NumberAssessment, best_constant
from piper_automl.problems.scorer import ALL_ROWS
from piper_automl.tables.rounding import rounded_up
from piper_automl.validation.inputs import checked_weights

# A loss on fewer rows would be mostly chance.
FEWEST_ROWS = 20
# So small a share of new rows may equal training rows by chance, and could not flatter a loss in any case.
_NEGLIGIBLE_SHARE = 0.005


@dataclass(frozen=True)
class NewRows:
    """Labelled rows that the model was not trained on. The frame has the names of the model's columns."""

    frame: pd.DataFrame
    truth: np.ndarray
    weights: np.ndarray | None

    @classmethod
    def among(cls, model: Model, X: Any, frame: pd.DataFrame, y: Any, sample_weight: Any) -> "NewRows":
        """`frame` is the user's X with the model's names."""
        truth = model.info.problem.truth_of(y)
        is_new = seen_rows(model, X, y).is_new
        is_new = is_new | ((~is_new).mean() <= _NEGLIGIBLE_SHARE)
        if is_new.sum() < FEWEST_ROWS:
            raise PiperError(
                f"Only {is_new.sum()} of these {len(frame)} rows are new to the model, and measuring needs "
                f"{FEWEST_ROWS}. The others are training rows, or lie in the training period. Give new rows, or give "
                "these without the target"
            )
        if not is_new.all():
            warn(f"Leaving out {(~is_new).sum()} of {len(frame)} rows, which are training rows or lie in their period")
        elif model.row_hashes is None and len(frame) == model.info.training.rows:
            warn("These are as many rows as the model was fitted on. If they are those rows, the figures are too good")
        weights = None if sample_weight is None else checked_weights(np.asarray(sample_weight)[is_new])
        return cls(frame[is_new], truth[is_new], weights)

    def loss(self, model: Model, predictions: np.ndarray) -> float:
        """The loss is in the user's unit."""
        problem = model.pipeline.problem
        weights = problem.learning_weights(self.truth, self.weights)
        return problem.in_users_unit(problem.loss(predictions, problem.target_of(self.truth), weights))

    def loss_of_a_constant(self, model: Model) -> float:
        problem = model.pipeline.problem
        exposure = model.scorer.on(self.truth, self.weights, self.frame).exposure_of(ALL_ROWS)
        return self.loss(model, best_constant(problem, self.truth, self.weights, exposure))


def measured_on(rows: NewRows, model: Model, compact: Model) -> tuple[Model, CompactionCost]:
    """Return the compact model with its scores and intervals from those rows, and what it cost."""
    before = _with_names(model).predictions(rows.frame)
    with collected_warnings(passes_on=False):  # The full model has warned of the same cells.
        batches = [(batch.codes, each) for batch, each in _with_names(compact).predicted_batches(rows.frame, -1)]
    codes, after = map(np.vstack, zip(*batches, strict=True))
    info = compact.info
    counted = np.arange(len(after)) if rows.weights is None else np.flatnonzero(rows.weights)
    some = np.random.default_rng(0).permutation(counted)[:MOST_ROWS]
    known = rows.truth[some], None if rows.weights is None else rows.weights[some]
    intervals = learn_intervals(info.problem, info.encoder, compact.summary, codes[some], after[some], *known)
    holdout = compact.scorer.on(rows.truth, rows.weights, rows.frame).assess(after, decision=info.decision)
    if isinstance(holdout, NumberAssessment):  # Each band's percentiles may be the exact targets of two rows.
        bands = [
            (predicted, mean, float(rounded_up(low)), float(rounded_up(high)), count)
            for predicted, mean, low, high, count in holdout.by_prediction
        ]
        holdout = replace(holdout, by_prediction=bands)
    cost = CompactionCost("given", len(after), rows.loss(model, before), rows.loss(model, after))
    return compact.with_info(scores=replace(info.scores, holdout=holdout), intervals=intervals), cost


def require_better_than_a_constant(model: Model, cost: CompactionCost, constant: float, advice: str) -> None:
    """A model that is a constant itself has nothing to lose."""
    if cost.compact_loss > constant and any(node.step.operator != BASELINE.name for node in model.pipeline.nodes):
        raise PiperError(
            f"The compact model would be worse than a constant on these {cost.rows} rows: its loss is "
            f"{figure(cost.compact_loss)}, a constant's {figure(constant)}, and the full model's "
            f"{figure(cost.full_loss)}. {'Check the rows, or fit it again' if cost.full_loss > constant else advice}"
        )


def _with_names(model: Model) -> Model:
    """Let the model take a frame that has the names of the model's columns, even if those are positions."""
    return model.with_info(schema=replace(model.info.schema, has_names=True))
