"""The operators as the committed results were measured with them. One that is added later is not among them."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.decomposition import PCA

from piper_automl.operators.catalogues import CATALOGUES
from piper_automl.operators.makers.target_means import TARGET_MEANS
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.scikit import ScikitTransformer
from piper_automl.problems.classification import Classification

_OF_CLASSES = CATALOGUES[Classification.name]
_NAMES = (
    *("StandardScaler", "MinMaxScaler", "RobustScaler", "Normalizer", "Nystroem", "PCA", "QuantileScaler"),
    *("SquashingScaler", "Crosses", "LightGBM", "LogisticRegression", "ExtraTrees", "RandomForest", "KernelRidge"),
    *("Network", "Discriminant", "KNeighbors", "LinearSVC", "GaussianNB", "MultinomialNB"),
)


def _share_of_all_components(arguments: dict[str, Any], features: np.ndarray) -> dict[str, Any]:
    share = arguments.pop("share")
    return arguments | {"n_components": math.ceil(share * min(features.shape))}


# The survey's and the portfolio's.
MEASURED = Catalogue(tuple(_OF_CLASSES["default"][name] for name in _NAMES), spare=(TARGET_MEANS,))
# The paper's labels have a PCA that also keeps directions with no variance.
AS_LABELLED = Catalogue(
    tuple(
        replace(each, fit=ScikitTransformer(PCA, adapt=_share_of_all_components)) if each.name == "PCA" else each
        for each in _OF_CLASSES["paper"].operators
    )
)
