"""The catalogues that `operators=` names."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier

from piper_automl.errors import require_one_of
from piper_automl.operators.operator import Catalogue, Operator
from piper_automl.operators.paper import PAPER
from piper_automl.operators.ranges import Integer, Real

_LIGHTGBM = Operator(
    "LightGBM",
    "e",
    LGBMClassifier,
    {
        "n_estimators": Integer(30, 400, 60, log=True),
        "learning_rate": Real(0.02, 0.2, 0.1, log=True),
        "num_leaves": Integer(4, 128, 24, log=True),
        "min_child_samples": Integer(2, 60, 10, log=True),
        "colsample_bytree": Real(0.3, 1, 0.8),
        "reg_lambda": Real(0.01, 30, 1, log=True),
    },
    # Left to itself, LightGBM times two ways of building histograms, and a seed would not repeat.
    {"n_jobs": 1, "verbose": -1, "deterministic": True, "force_col_wise": True},
)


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


def _with_more_trees(forest: Operator) -> Operator:
    return replace(forest, ranges={**forest.ranges, "n_estimators": Integer(30, 200, 60, log=True)})


DEFAULT = Catalogue(
    (
        *(transformer for transformer in PAPER.for_symbol("t") if transformer.name != "PCA"),
        replace(PAPER["PCA"], adapt=_share_of_real_components),
        _LIGHTGBM,
        PAPER["LogisticRegression"],
        _with_more_trees(PAPER["ExtraTrees"]),
        _with_more_trees(PAPER["RandomForest"]),
        PAPER["KNeighbors"],
        PAPER["LinearSVC"],
        PAPER["GaussianNB"],
        PAPER["MultinomialNB"],
    )
)

CATALOGUES = {"default": DEFAULT, "paper": PAPER}


def catalogue_named(name: str) -> Catalogue:
    require_one_of("operators", name, CATALOGUES)
    return CATALOGUES[name]
