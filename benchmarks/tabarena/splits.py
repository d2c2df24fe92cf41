"""TabArena's first split of a table, rebuilt without OpenML.

It is the first of OpenML's three folds, after TabArena had shuffled the rows once or twice.

In tables.csv, `autogluon_extreme` is AutoGluon 1.5's extreme preset after four hours, and `tabpfn3` is TabPFN-3. Both
are the losses on that split from TabArena's public results (tabarena.ai). TabArena rebuilt anneal from UCI's files, so
ours differs in how missing values are written.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.openml_folds import openml_split
from benchmarks.panel.tables import Split, as_target

TABLES = pd.read_csv(Path(__file__).with_name("tables.csv"), index_col="table")
_FOLDS = 3
_SEED_OF_SHUFFLES = 42


def first_split(folder: Path, name: str) -> Split:
    listed = TABLES.loc[name]
    X = pd.read_parquet(folder / f"{name}.parquet").drop(columns=listed.dropped if pd.notna(listed.dropped) else [])
    for _ in range(listed.shuffles):
        X = X.iloc[np.random.RandomState(_SEED_OF_SHUFFLES).permutation(len(X))]
    y, classes = as_target(X.pop(listed.target), listed.problem)
    if listed.logarithm:
        y = np.log(y)
    return openml_split(X, y, classes, fold=0, folds=_FOLDS)
