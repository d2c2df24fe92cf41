"""How a structure of families is measured: by the test loss of the pipeline that validates best."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import roc_auc_score

from piper_automl.engine.journal import Trial
from piper_automl.engine.setup import Setup
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.stages.datasets import Split
from piper_automl.stages.project import Params
from piper_automl.stages.record.tables import SCORING
from piper_automl.stages.trials import Entry, setup_for
from piper_automl.validation.folds import FoldPlan, one_holdout, plan_folds

# One split costs a third of what three folds do, and from so many rows on it has enough to choose among a few trials.
_ROWS_FOR_ONE_SPLIT = 1000
# That split validates on a quarter of the rows, as the record's does.
_PARTS = 4


@dataclass(frozen=True)
class FamilyLabels:
    """Measures a structure with the operators, folds and losses that a fit has."""

    split: Split
    params: Params

    def setup(self) -> Setup:
        problem = self.split.table.problem.name
        blocks = self.split.table.encoder.blocks
        return setup_for(CATALOGUES[problem]["default"].for_blocks(blocks), SCORING[problem], self.params)

    def fold_plans(self) -> tuple[FoldPlan, ...]:
        table = self.split.table
        seed = self.params["seed"]
        if len(table) >= _ROWS_FOR_ONE_SPLIT:
            return (one_holdout(table, _PARTS, seed),)
        return plan_folds(table, self.params["labels"]["folds"], seed)

    def validated(self, trial: Trial) -> Entry:
        return {"loss": _rounded(trial.loss)}

    def loss(self, trial: Entry) -> float:
        return float(trial["loss"])

    def chosen(self, trials: list[Entry]) -> dict[str, Entry]:
        return {"loss": min(trials, key=self.loss)}

    def tested(self, predictions: np.ndarray) -> Entry:
        """Return the log loss, or the RMSE in standard deviations of the target. Two classes also get 1 - AUC."""
        problem = self.split.table.problem
        target = self.split.test_labels
        loss = problem.loss(problem.bounded(predictions), target)
        found = {"test_loss": _rounded(problem.in_users_unit(loss) / problem.in_users_unit(1))}
        if problem.outputs == 2 and np.ptp(target):
            found["test_auc_loss"] = _rounded(1 - roc_auc_score(target, predictions[:, 1]))
        return found


def _rounded(loss: float | None) -> float:
    return float(f"{loss:.6g}")
