"""The paper's 6 transformers and 8 estimators. It gives no ranges, so these are ours.

The committed labels were measured with them: a change here calls for a new `labels.version`.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.ensemble import ExtraTreesClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler, Normalizer, RobustScaler, StandardScaler
from sklearn.svm import LinearSVC

from piper_automl.operators.operator import Catalogue, Operator
from piper_automl.operators.ranges import Choice, Integer, Range, Real


def _share_of_components(arguments: dict[str, Any], features: np.ndarray) -> dict[str, Any]:
    share = arguments.pop("share")
    return arguments | {"n_components": math.ceil(share * min(features.shape))}


def _share_of_real_components(arguments: dict[str, Any], features: np.ndarray) -> dict[str, Any]:
    """One-hot columns and class scores sum to 1, so some directions have no variance.

    Whitening or scaling such a direction divides by zero, which only a new row that leaves it, such as one with an
    unknown category, would show.
    """
    centred = features - features.mean(axis=0)
    variances = np.linalg.eigvalsh(centred.T @ centred if len(centred) > centred.shape[1] else centred @ centred.T)
    rank = max(int((variances > variances[-1] * 1e-12).sum()), 1)
    share = arguments.pop("share")
    return arguments | {"n_components": math.ceil(share * rank)}


def _kernel_for_shape(arguments: dict[str, Any], features: np.ndarray) -> dict[str, Any]:
    gamma = arguments.pop("gamma_times_columns") / features.shape[1]
    return arguments | {"gamma": gamma, "n_components": min(arguments["n_components"], len(features))}


def _neighbours_within_rows(arguments: dict[str, Any], features: np.ndarray) -> dict[str, Any]:
    return arguments | {"n_neighbors": min(arguments["n_neighbors"], len(features))}


def columns_per_split(arguments: dict[str, Any], features: np.ndarray) -> dict[str, Any]:
    """A power of the column count, so that one range suits narrow and wide tables. 0.5 is the usual square root."""
    exponent = arguments.pop("columns_exponent")
    return arguments | {"max_features": round(features.shape[1] ** exponent)}


_FOREST: dict[str, Range] = {
    "n_estimators": Integer(12, 48, 32, log=True),
    "columns_exponent": Real(0.3, 0.7, 0.5),
    "min_samples_leaf": Integer(1, 10, 1, log=True),
}

PAPER = Catalogue(
    (
        Operator("StandardScaler", "t", StandardScaler),
        Operator("MinMaxScaler", "t", MinMaxScaler),
        Operator("RobustScaler", "t", RobustScaler),
        Operator("Normalizer", "t", Normalizer, {"norm": Choice(("l2", "l1", "max"))}),
        Operator(
            "Nystroem",
            "t",
            Nystroem,
            {"n_components": Integer(20, 150, 100, log=True), "gamma_times_columns": Real(0.01, 10, 1, log=True)},
            adapt=_kernel_for_shape,
            keeps_rows=True,
        ),
        Operator(
            "PCA",
            "t",
            PCA,
            {"share": Real(0.2, 1, 1), "whiten": Choice((False, True))},
            adapt=_share_of_real_components,
        ),
        Operator("LogisticRegression", "e", LogisticRegression, {"C": Real(0.01, 1000, 1, log=True)}),
        Operator("GaussianNB", "e", GaussianNB, {"var_smoothing": Real(1e-9, 0.1, 1e-9, log=True)}),
        Operator(
            "GradientBoosting",
            "e",
            GradientBoostingClassifier,
            {
                "n_estimators": Integer(8, 30, 20, log=True),
                "learning_rate": Real(0.08, 0.6, 0.2, log=True),
                "max_depth": Integer(2, 5, 3),
            },
            {"max_features": "sqrt", "min_samples_leaf": 5},
        ),
        Operator(
            "KNeighbors",
            "e",
            KNeighborsClassifier,
            {"n_neighbors": Integer(1, 50, 5, log=True), "weights": Choice(("uniform", "distance"))},
            {"algorithm": "brute"},
            adapt=_neighbours_within_rows,
            keeps_rows=True,
        ),
        Operator("MultinomialNB", "e", MultinomialNB, {"alpha": Real(0.01, 10, 1, log=True)}, needs_non_negative=True),
        Operator("LinearSVC", "e", LinearSVC, {"C": Real(0.01, 30, 1, log=True)}, {"dual": False, "max_iter": 30}),
        Operator("RandomForest", "e", RandomForestClassifier, _FOREST, adapt=columns_per_split),
        Operator("ExtraTrees", "e", ExtraTreesClassifier, _FOREST, adapt=columns_per_split),
    )
)

# The committed labels were measured with a PCA that also keeps directions with no variance.
AS_LABELLED = Catalogue(
    tuple(replace(each, adapt=_share_of_components) if each.name == "PCA" else each for each in PAPER.operators)
)
