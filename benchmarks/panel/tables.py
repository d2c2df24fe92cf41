"""The tables, their splits and the loss."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split

RESULTS = Path(__file__).parents[1] / "results" / "panel"
TABLES = pd.read_csv(Path(__file__).with_name("tables.csv"), index_col="table")
TEST_SHARE = 0.3


@dataclass(frozen=True)
class Split:
    """Labels are whole numbers from 0. A number to predict has no `classes`."""

    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray
    classes: int
    seed: int

    def loss(self, predicted: np.ndarray) -> float:
        """1 - AUC for two classes, log loss for more, and RMSE for a number."""
        if not self.classes:
            return root_mean_squared_error(self.y_test, predicted)
        if self.classes == 2:
            return 1 - roc_auc_score(self.y_test, predicted[:, 1])
        floored = predicted.astype(float).clip(1e-15)
        return log_loss(self.y_test, floored / floored.sum(axis=1, keepdims=True), labels=range(self.classes))


def read(folder: Path, name: str) -> tuple[pd.DataFrame, np.ndarray, int]:
    X = pd.read_parquet(folder / f"{name}.parquet")
    y = X.pop(TABLES.target[name])
    return X, *as_target(y, TABLES.problem[name])


def as_target(y: pd.Series, problem: str) -> tuple[np.ndarray, int]:
    """A split's `y` and `classes`."""
    if problem == "regression":
        return y.to_numpy(float), 0
    return pd.factorize(y.astype(str), sort=True)[0], y.nunique()


def shuffled_split(folder: Path, name: str, seed: int) -> Split:
    return split_of(*read(folder, name), seed)


def split_of(X: pd.DataFrame, y: np.ndarray, classes: int, seed: int) -> Split:
    X, X_test, y, y_test = train_test_split(
        X, y, test_size=TEST_SHARE, stratify=y if classes else None, random_state=seed
    )
    return Split(X.reset_index(drop=True), y, X_test.reset_index(drop=True), y_test, classes, seed)
