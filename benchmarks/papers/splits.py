"""The papers' preparation and 70/30 split, with rows set aside first that no system ever sees."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.datasets import load
from piper_automl.tables.encoder import Encoder

UNTOUCHED_SHARE = 0.2
VALIDATION_SHARE = 0.3


@dataclass(frozen=True)
class Split:
    """`train` and `valid` are positions in `X` and `y`, which hold everything but the untouched rows."""

    name: str
    X: np.ndarray
    y: np.ndarray
    train: np.ndarray
    valid: np.ndarray
    X_test: np.ndarray
    y_test: np.ndarray


def load_split(dataset_id: int, seed: int) -> Split:
    return split_table(*load(dataset_id), seed)


def split_table(name: str, X: pd.DataFrame, y: pd.Series, seed: int) -> Split:
    labels = pd.factorize(y.astype(str), sort=True)[0]
    seen, test, y_seen, y_test = train_test_split(
        X, labels, test_size=UNTOUCHED_SHARE, stratify=labels, random_state=seed
    )
    train, valid = train_test_split(
        np.arange(len(seen)), test_size=VALIDATION_SHARE, stratify=y_seen, random_state=seed
    )
    encoder = Encoder.learn(seen, as_in_paper=True)
    X_seen, X_test = (encoder.features_of(part).dense for part in (seen, test))
    return Split(name, X_seen, y_seen, train, valid, X_test, y_test)
