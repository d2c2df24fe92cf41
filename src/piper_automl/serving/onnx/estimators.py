"""Scalers and learners with scikit-learn's interface in ONNX. They read the dense view."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn import decomposition, ensemble, linear_model, pipeline, preprocessing, svm

from piper_automl.operators.generators.crosses import Crosses
from piper_automl.operators.learners import kernels, network
from piper_automl.operators.learners.discriminant import Discriminant
from piper_automl.operators.learners.forests import SlimForest
from piper_automl.operators.learners.quadratic import Quadratic
from piper_automl.operators.scalers.robust import QuantileScaler, SquashingScaler
from piper_automl.serving.onnx.tensor import NotPortable, softmax
from piper_automl.serving.onnx.trees import forest


def applied(estimator: Any, X: Any, width: int) -> Any:
    """A transformer's columns, a classifier's probabilities of the classes that it saw, or a column of numbers."""
    if isinstance(estimator, pipeline.Pipeline):
        return applied(estimator[-1], applied(estimator[0], X, width), width)
    if isinstance(estimator, SquashingScaler | QuantileScaler):
        places, columns = np.arange(width), estimator.columns_
        places[columns] = width + np.arange(len(columns))
        scale: Any = _by_quantiles if isinstance(estimator, QuantileScaler) else SquashingScaler.squashed
        return np.hstack([X, scale(estimator, X[:, columns])])[:, places] if len(columns) else X
    if type(estimator) not in _TRANSLATIONS:
        raise NotPortable
    return _TRANSLATIONS[type(estimator)](estimator, X)


def _by_quantiles(scaler: QuantileScaler, X: Any) -> Any:
    knots, scores = scaler.knots_, scaler.scores_
    values = np.maximum(X, knots[:, 0])
    places = (values[:, :, None] >= knots).cast(np.int64).sum(axis=2) + (np.arange(len(knots)) * knots.shape[1] - 1)
    slope, knot, score = (places.rows_of(each.ravel()) for each in (scaler.slopes, knots, scores))
    return slope * (values - knot) + score


def _from_0_to_1(scaler: preprocessing.MinMaxScaler, X: Any) -> Any:
    scaled = X * scaler.scale_ + scaler.min_
    return scaled.clip(0, 1) if scaler.clip else scaled


def _normalized(scaler: preprocessing.Normalizer, X: Any) -> Any:
    sizes = X * X if scaler.norm == "l2" else abs(X)
    norms = (sizes.max if scaler.norm == "max" else sizes.sum)(axis=1, keepdims=True)
    norms = np.sqrt(norms) if scaler.norm == "l2" else norms
    return X / np.where(norms < 10 * np.finfo(float).eps, 1, norms)


def _components(pca: decomposition.PCA, X: Any) -> Any:
    projected = X @ pca.components_.T - pca.mean_ @ pca.components_.T
    return projected / np.sqrt(pca.explained_variance_).clip(np.finfo(float).eps) if pca.whiten else projected


def _linear(model: Any, X: Any) -> Any:
    return X @ np.atleast_2d(model.coef_).T + model.intercept_


def _logistic(model: linear_model.LogisticRegression, X: Any) -> Any:
    margins = _linear(model, X)
    return softmax(np.hstack([margins * 0, margins]) if len(model.classes_) == 2 else margins)


def _of_margins(model: Any, margins: Any) -> Any:
    return softmax(np.hstack([-margins, margins]) if len(model.classes_) == 2 else 2 * margins)


def _kernel_outputs(machine: Any, X: Any) -> Any:
    def of(part: Any) -> Any:
        if hasattr(part, "halves"):
            return np.where((points @ part.direction <= part.cut)[:, None], *map(of, part.halves))
        centred, known = points - part.centre, part.points.astype(float)
        squared = (centred * centred).sum(axis=1, keepdims=True) + centred @ (-2 * known.T) + (known**2).sum(axis=1)
        return part.similarity(np.maximum(squared, 0)) @ part.weights + part.offset

    points = machine.points_of(X)
    return of(machine.root_)


_FORESTS = (
    *(ensemble.RandomForestClassifier, ensemble.RandomForestRegressor),
    *(ensemble.ExtraTreesClassifier, ensemble.ExtraTreesRegressor),
)
_TRANSLATIONS: dict[type, Callable[[Any, Any], Any]] = {
    preprocessing.StandardScaler: lambda scaler, X: (X - scaler.mean_) / scaler.scale_,
    preprocessing.RobustScaler: lambda scaler, X: (X - scaler.center_) / scaler.scale_,
    preprocessing.MinMaxScaler: _from_0_to_1,
    preprocessing.Normalizer: _normalized,
    decomposition.PCA: _components,
    Crosses: Crosses.transform,
    linear_model.LogisticRegression: _logistic,
    linear_model.PoissonRegressor: lambda model, X: np.exp(_linear(model, X)),
    **dict.fromkeys((linear_model.Ridge, linear_model.BayesianRidge, svm.LinearSVR), _linear),
    svm.LinearSVC: lambda model, X: _of_margins(model, _linear(model, X)),
    Quadratic: lambda model, X: _linear(model.ridge_, model.expanded(X)),
    Discriminant: lambda model, X: softmax(model.logits(X)),
    network.NetworkClassifier: lambda model, X: softmax(model.outputs(X)),
    network.NetworkRegressor: lambda model, X: model.outputs(X),
    kernels.KernelClassifier: lambda model, X: _of_margins(model, _kernel_outputs(model, X)),
    kernels.KernelRegressor: _kernel_outputs,
    SlimForest: forest,
    **dict.fromkeys(_FORESTS, lambda model, X: forest(SlimForest(model), X)),
}
