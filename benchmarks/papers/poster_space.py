"""The poster's space: 8 scalers, 8 transformers, 6 selectors and 8 estimators. It names none, so these are ours."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import feature_selection, preprocessing
from sklearn.cluster import FeatureAgglomeration
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.random_projection import GaussianRandomProjection

from piper_automl import Structure
from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.operators.operator import Catalogue, Operator
from piper_automl.operators.scikit import ScikitTransformer
from piper_automl.search.optimizers.space import Space
from piper_automl.surrogate.portfolio.by_name import portfolio_for

PAPER = CATALOGUES["classification"]["paper"]


def _half_of_the_columns(arguments: dict[str, Any], features: np.ndarray) -> dict[str, Any]:
    """The default asks for more components than these tables have columns."""
    return {"n_components": max(features.shape[1] // 2, 1)}


def _at_defaults(*classes: type) -> list[Operator]:
    return [Operator(each.__name__, "t", ScikitTransformer(each)) for each in classes]


def _without_ranges(operator: Operator) -> Operator:
    return replace(
        operator, ranges={}, fit=replace(operator.fit, fixed={**(operator.fit.fixed or {}), **operator.defaults})
    )


_NONE = Operator("None", "t", ScikitTransformer(preprocessing.FunctionTransformer))
SCALERS = [
    _NONE,
    *_at_defaults(preprocessing.StandardScaler, preprocessing.MinMaxScaler, preprocessing.MaxAbsScaler),
    *_at_defaults(preprocessing.RobustScaler, preprocessing.Normalizer, preprocessing.QuantileTransformer),
    *_at_defaults(preprocessing.Binarizer),
]
TRANSFORMERS = [
    _NONE,
    *_at_defaults(PCA, TruncatedSVD, FeatureAgglomeration, Nystroem, RBFSampler),
    Operator("GaussianRandomProjection", "t", ScikitTransformer(GaussianRandomProjection, adapt=_half_of_the_columns)),
    Operator("KBinsDiscretizer", "t", ScikitTransformer(preprocessing.KBinsDiscretizer, fixed={"encode": "ordinal"})),
]
SELECTORS = [
    _NONE,
    *_at_defaults(feature_selection.VarianceThreshold, feature_selection.SelectPercentile),
    *_at_defaults(feature_selection.SelectKBest, feature_selection.SelectFpr, feature_selection.SelectFwe),
]
ESTIMATORS = [_without_ranges(estimator) for estimator in PAPER.for_symbol("e")]
STAGES = [SCALERS, TRANSFORMERS, SELECTORS, ESTIMATORS]


def poster_space(rows: int) -> Space:
    catalogue = Catalogue(tuple(operator for stage in STAGES for operator in stage))
    experience = portfolio_for("classification").pipelines_for(rows, CATALOGUES["classification"]["default"])
    space = Space(Structure.parse("t>t>t>e"), catalogue, rows, experience)
    space.choices = STAGES
    return space
