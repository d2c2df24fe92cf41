"""Tasks of the AutoML Benchmark, and our folds of them. Nothing may be learned or tuned on them.

In datasets.csv, `autogluon_4h` is the AutoGluon team's result (github.com/Innixma/autogluon-benchmark): version 1.0 at
its best quality, for four hours on eight cores, as a mean over the benchmark's ten folds, which are not ours.
The datasets belong to their creators. `source` names the public copy on GitHub that we measured on.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, StratifiedKFold

from benchmarks.panel.tables import Split, as_target
from piper_automl.files.sources import read_source

DATASETS = pd.read_csv(Path(__file__).with_name("datasets.csv"), index_col="dataset")
FOLDS = 10


@cache
def load(name: str) -> tuple[pd.DataFrame, np.ndarray, int]:
    X, y = read_source(f"openml:{DATASETS.openml_id[name]}").split(None)
    return X, *as_target(y, DATASETS.problem[name])


def fold_of(name: str, fold: int) -> Split:
    X, y, classes = load(name)
    splitter = (StratifiedKFold if classes else KFold)(FOLDS, shuffle=True, random_state=0)
    train, test = list(splitter.split(X, y))[fold]
    X_train, X_test = (X.iloc[rows].reset_index(drop=True) for rows in (train, test))
    return Split(X_train, y[train], X_test, y[test], classes, seed=fold)
