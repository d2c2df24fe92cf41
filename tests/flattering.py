"""Tables on which shuffled validation flatters a model."""

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors


def noise(rows=400, columns=6, share=0.5, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("x")
    return X, random.permutation(np.arange(rows) < share * rows)


def with_smote(X, y, seed=0):
    """New rows of the rare class, which is True, follow the given ones until the classes are equal in size."""
    random, rare = np.random.default_rng(seed), X.to_numpy(float)[y]
    first = random.integers(len(rare), size=len(y) - 2 * len(rare))
    second = NearestNeighbors(n_neighbors=5).fit(rare).kneighbors()[1][first, random.integers(5, size=len(first))]
    made = rare[first] + random.random((len(first), 1)) * (rare[second] - rare[first])
    return pd.concat([X, pd.DataFrame(made, columns=X.columns)], ignore_index=True), np.r_[y, np.ones(len(made), bool)]


def with_copies_of_the_rare_class(X, y, seed=0):
    rows = np.r_[np.arange(len(y)), np.random.default_rng(seed).choice(np.flatnonzero(y), len(y) - 2 * y.sum())]
    return X.iloc[rows].reset_index(drop=True), y[rows]


def in_two_batches(X, y):
    return pd.concat([X.assign(batch="first"), X.assign(batch="second")], ignore_index=True), np.tile(y, 2)


def shuffled(X, y):
    rows = np.random.default_rng(1).permutation(len(y))
    return X.iloc[rows].reset_index(drop=True), y[rows]


def by_store_and_date():
    X, y = noise(240, 2)
    return X.assign(store=np.arange(240) // 24, date=np.tile(pd.date_range("2020", periods=24), 10)), y


# The tables of the run folders in run-v2-flattered.zip, with their holdouts.
RUN_FOLDERS = {
    "series": (by_store_and_date(), 0.2),
    "batches": (in_two_batches(*noise(120, 3)), 0),
    "smote": (with_smote(*noise(150, 3, 0.2)), 0.2),
}
