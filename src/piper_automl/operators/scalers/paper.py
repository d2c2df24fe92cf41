"""The paper's 6 transformers. It gives no ranges, so these are ours.

The committed labels were measured with them: a change here calls for a new `labels.version`.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.kernel_approximation import Nystroem
from sklearn.preprocessing import MinMaxScaler, Normalizer, RobustScaler, StandardScaler

from piper_automl.operators.graph_features import GraphFeatures
from piper_automl.operators.operator import CostEstimate, Operator
from piper_automl.operators.ranges import Choice, Integer, Real
from piper_automl.operators.scikit import ScikitTransformer, onnx_form
from piper_automl.tables.features import Block

_EPSILON = np.finfo(float).eps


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


def _cost_of_nystroem(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    return CostEstimate(width=parameters["n_components"])


def _cost_of_pca(parameters: Mapping[str, Any], blocks: Sequence[Block], outputs: int) -> CostEstimate:
    return CostEstimate(width=math.ceil(parameters["share"] * sum(block.width for block in blocks)))


@onnx_form.register
def _standard_scaler_in_onnx(scaler: StandardScaler, features: GraphFeatures) -> Any:
    return (features.dense - scaler.mean_) / scaler.scale_


@onnx_form.register
def _min_max_scaler_in_onnx(scaler: MinMaxScaler, features: GraphFeatures) -> Any:
    scaled = features.dense * scaler.scale_ + scaler.min_
    return scaled.clip(0, 1) if scaler.clip else scaled


@onnx_form.register
def _robust_scaler_in_onnx(scaler: RobustScaler, features: GraphFeatures) -> Any:
    return (features.dense - scaler.center_) / scaler.scale_


@onnx_form.register
def _normalizer_in_onnx(scaler: Normalizer, features: GraphFeatures) -> Any:
    X = features.dense
    if scaler.norm == "l2":
        norms = np.sqrt((X * X).sum(axis=1, keepdims=True))
    elif scaler.norm == "l1":
        norms = abs(X).sum(axis=1, keepdims=True)
    else:
        norms = abs(X).max(axis=1, keepdims=True)
    return X / np.where(norms < 10 * _EPSILON, 1, norms)  # scikit-learn leaves a row of zeros as it is.


@onnx_form.register
def _pca_in_onnx(pca: PCA, features: GraphFeatures) -> Any:
    projected = features.dense @ pca.components_.T - pca.mean_ @ pca.components_.T
    return projected / np.sqrt(pca.explained_variance_).clip(_EPSILON) if pca.whiten else projected


STANDARD_SCALER = Operator("StandardScaler", "t", ScikitTransformer(StandardScaler), family="scale")
MIN_MAX_SCALER = Operator("MinMaxScaler", "t", ScikitTransformer(MinMaxScaler), family="scale")
ROBUST_SCALER = Operator("RobustScaler", "t", ScikitTransformer(RobustScaler), family="scale")
ROTATIONS = (
    Operator("Normalizer", "t", ScikitTransformer(Normalizer), {"norm": Choice(("l2", "l1", "max"))}, family="rotate"),
    Operator(
        "Nystroem",
        "t",
        ScikitTransformer(Nystroem, adapt=_kernel_for_shape),
        {"n_components": Integer(20, 150, 100, log=True), "gamma_times_columns": Real(0.01, 10, 1, log=True)},
        family="rotate",
        cost=_cost_of_nystroem,
        keeps_rows=True,
    ),
    Operator(
        "PCA",
        "t",
        ScikitTransformer(PCA, adapt=_share_of_real_components),
        {"share": Real(0.2, 1, 1), "whiten": Choice((False, True))},
        family="rotate",
        leads_family=True,
        cost=_cost_of_pca,
    ),
)
TRANSFORMERS = (STANDARD_SCALER, MIN_MAX_SCALER, ROBUST_SCALER, *ROTATIONS)
