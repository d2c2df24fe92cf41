"""The paper's 6 transformers. It gives no ranges, so these are ours.

The committed labels were measured with them: a change here calls for a new `labels.version`.
"""

import math
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.preprocessing import MinMaxScaler, Normalizer, RobustScaler, StandardScaler

from piper_automl.operators.operator import Operator
from piper_automl.operators.ranges import Choice, Integer, Real
from piper_automl.operators.scikit import ScikitTransformer


def _share_of_real_components(arguments: dict[str, Any], features: np.ndarray) -> dict[str, Any]:
    """One-hot columns, and the outputs of some learners, sum to 1, so some directions have no variance.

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


PAPERS_TRANSFORMERS = (
    Operator("StandardScaler", "t", ScikitTransformer(StandardScaler), family="scale"),
    Operator("MinMaxScaler", "t", ScikitTransformer(MinMaxScaler), family="scale"),
    Operator("RobustScaler", "t", ScikitTransformer(RobustScaler), family="scale"),
    Operator("Normalizer", "t", ScikitTransformer(Normalizer), {"norm": Choice(("l2", "l1", "max"))}, family="rotate"),
    Operator(
        "Nystroem",
        "t",
        ScikitTransformer(Nystroem, adapt=_kernel_for_shape),
        {"n_components": Integer(20, 150, 100, log=True), "gamma_times_columns": Real(0.01, 10, 1, log=True)},
        keeps_rows=True,
        family="rotate",
    ),
    Operator(
        "PCA",
        "t",
        ScikitTransformer(PCA, adapt=_share_of_real_components),
        {"share": Real(0.2, 1, 1), "whiten": Choice((False, True))},
        family="rotate",
        leads_family=True,
    ),
)
