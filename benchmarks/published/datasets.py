"""Tasks of the AutoML Benchmark, and its own folds of them. Nothing may be learned or tuned on them.

autogluon.csv has the AutoGluon team's loss on each fold (github.com/Innixma/autogluon-benchmark): version 1.0 at its
best quality, for four hours on eight cores.
The datasets belong to their creators. In datasets.csv, `source` names the public copy on GitHub that we measured on.
"""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.openml_folds import openml_split
from benchmarks.panel.tables import Split, as_target
from piper_automl.files.sources import read_source

DATASETS = pd.read_csv(Path(__file__).with_name("datasets.csv"), index_col="dataset")
AUTOGLUON_LOSSES = pd.read_csv(Path(__file__).with_name("autogluon.csv"), index_col=["dataset", "fold"])["loss"]
FOLDS = 10


@cache
def load(name: str) -> tuple[pd.DataFrame, np.ndarray, int]:
    X, y = read_source(f"openml:{DATASETS.openml_id[name]}").split(None)
    return X, *as_target(y, DATASETS.problem[name])


def fold_of(name: str, fold: int) -> Split:
    return openml_split(*load(name), fold, FOLDS)
