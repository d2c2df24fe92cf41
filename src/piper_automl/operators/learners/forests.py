"""Random forests and extra trees, kept in a form that is small to store and quick to predict.

scikit-learn keeps a score for every class in every node, and spends ten milliseconds on a hundred trees before it
looks at a row. Here only leaves have scores, and only for the classes that reached them.
"""

import math
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.base import is_classifier
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, Tree

from piper_automl.operators.fitted import OmitsCaches, PredictionTime
from piper_automl.operators.graph_features import GraphFeatures
from piper_automl.operators.learners.reshaping import RESHAPED
from piper_automl.operators.learners.scikit import ScikitClassifier, ScikitRegressor
from piper_automl.operators.operator import CLASSIFICATION, REGRESSION, Operator
from piper_automl.operators.ranges import Choice, Integer, Range, Real
from piper_automl.operators.scikit import onnx_form, rounded_copy, time_to_predict
from piper_automl.tables.rounding import rounded_within
from piper_automl.utils.onnx_graph.trees import LeafScore, TreeEnsemble, TreeNode
from piper_automl.utils.stored_types import stored

_NODE_FIELDS = {"left_child": np.int32, "right_child": np.int32, "feature": np.int32, "threshold": np.float64}
# Until it is slimmed, a tree has a score for every class in every node. So many bytes of them are grown at a time.
_BYTES_AT_ONCE = 30_000_000


class _SlimTree(NamedTuple):
    nodes: dict[str, np.ndarray]
    scores: np.ndarray
    scored_nodes: np.ndarray
    scored_classes: np.ndarray

    @classmethod
    def of(cls, tree: Tree) -> "_SlimTree":
        nodes = tree.__getstate__()["nodes"]
        scores = tree.value[:, 0]
        leaves, labels = np.nonzero((scores != 0) & (tree.children_left == TREE_LEAF)[:, None])
        fields = {name: nodes[name].astype(dtype) for name, dtype in _NODE_FIELDS.items()}
        return cls(fields, scores[leaves, labels].astype(np.float32), leaves, labels.astype(np.int32))


@stored("slim forest")
class SlimForest(OmitsCaches):
    """The `nodes` of all trees follow one another, and `starts` says where each tree begins.

    A regression forest counts as having one class, whose score is the predicted number.
    """

    def __init__(self, forest: Any, trees: Sequence[_SlimTree] = ()) -> None:
        """The `trees` are the fitted forest's, if those have been slimmed already."""
        trees = trees or [_SlimTree.of(estimator.tree_) for estimator in forest.estimators_]
        self.classes_ = getattr(forest, "classes_", np.arange(1))
        self.width = forest.n_features_in_
        self.starts = np.cumsum([0, *(len(tree.nodes["feature"]) for tree in trees)])
        self.nodes = {name: np.concatenate([tree.nodes[name] for tree in trees]) for name in _NODE_FIELDS}
        self.scores = np.concatenate([tree.scores for tree in trees])
        scored_nodes = [start + tree.scored_nodes for start, tree in zip(self.starts, trees, strict=False)]
        self.scored_nodes = np.concatenate(scored_nodes).astype(np.int32)
        self.scored_classes = np.concatenate([tree.scored_classes for tree in trees])
        self._round(keeps_order=getattr(forest, "monotonic_cst", None) is not None)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        X = np.ascontiguousarray(X, dtype=np.float32)
        leaves = (np.array([tree.apply(X) for tree in self._trees]).T + self.starts[:-1]).ravel()
        row_starts = np.arange(0, len(leaves) + 1, len(self._trees))
        reached = csr_array((np.ones(len(leaves), np.float32), leaves, row_starts), shape=(len(X), self.starts[-1]))
        return (reached @ self._scores_by_node).toarray() / len(self._trees)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Only a regression forest is used in this way."""
        return self.predict_proba(X)[:, 0]

    def onnx(self, features: GraphFeatures) -> Any:
        tree_count = len(self.starts) - 1
        trees = np.repeat(np.arange(tree_count), np.diff(self.starts))
        is_leaf = self.nodes["left_child"] == TREE_LEAF
        modes = np.where(is_leaf, "LEAF", "BRANCH_LEQ")
        left = np.where(is_leaf, 0, self.nodes["left_child"] + self.starts[trees])
        right = np.where(is_leaf, 0, self.nodes["right_child"] + self.starts[trees])
        fields = trees, modes, self.nodes["feature"].clip(0), self.nodes["threshold"], left, right
        ensemble = TreeEnsemble(
            list(map(TreeNode, *(each.tolist() for each in fields))),
            list(map(LeafScore, self.scored_nodes, self.scored_classes, self.scores.astype(float))),
        )
        return ensemble.sums(features.dense.astype(np.float32), len(self.classes_)) / tree_count

    def prediction_time(self, width: int) -> PredictionTime:
        trees = len(self.starts) - 1
        return PredictionTime(170 + 5 * trees, 0.02 * trees * math.log2(self.starts[-1] / trees + 1))

    def rounded(self) -> Self:
        """Only one that an earlier release fitted has yet to be rounded."""
        return self if hasattr(self, "is_rounded") else copy(self)._round()

    def _round(self, keeps_order: bool = False) -> Self:
        """In a regression forest, a leaf with one row holds that row's target. Far leaves are rounded more."""
        if len(self.classes_) == 1 and len(self.scores):
            low, middle, high = np.quantile(np.unique(self.scores), [0.25, 0.5, 0.75])
            spreads = np.maximum(high - low, abs(self.scores - middle))
            order = np.argsort(self.scores) if keeps_order else None
            self.scores = rounded_within(self.scores, spreads).astype(np.float32)
            if order is not None:  # Where the step of the rounding changes, two close scores could change places.
                self.scores[order] = np.maximum.accumulate(self.scores[order])
        self.is_rounded = True
        return self

    @cached_property
    def _trees(self) -> list[Tree]:
        """scikit-learn's trees without their scores, which serve only to find each row's leaf."""
        trees = []
        for start, stop in pairwise(self.starts):
            nodes = np.zeros(stop - start, NODE_DTYPE)
            for name, values in self.nodes.items():
                nodes[name] = values[start:stop]
            tree = Tree(self.width, np.ones(1, np.intp), 1)
            no_scores = np.zeros((len(nodes), 1, 1))
            tree.__setstate__({"max_depth": 0, "node_count": len(nodes), "nodes": nodes, "values": no_scores})
            trees.append(tree)
        return trees

    @cached_property
    def _scores_by_node(self) -> csr_array:
        shape = self.starts[-1], len(self.classes_)
        return csr_array((self.scores, (self.scored_nodes, self.scored_classes)), shape=shape)


onnx_form.register(SlimForest, SlimForest.onnx)
time_to_predict.register(SlimForest, SlimForest.prediction_time)
rounded_copy.register(SlimForest, SlimForest.rounded)


def _grown_and_slimmed(forest: Any, X: np.ndarray, y: np.ndarray, **weights: np.ndarray) -> SlimForest:
    """Grow a few trees at a time. With a warm start they get the same seeds as they would all at once."""
    wanted = forest.n_estimators
    outputs = len(np.unique(y)) if is_classifier(forest) else 1
    at_once = max(_BYTES_AT_ONCE // (2 * len(X) * outputs * 8), 1)
    X = X.astype(np.float32)
    trees: list[_SlimTree] = []
    while len(trees) < wanted:
        forest.set_params(warm_start=True, n_estimators=min(len(trees) + at_once, wanted)).fit(X, y, **weights)
        trees += [_SlimTree.of(estimator.tree_) for estimator in forest.estimators_[len(trees) :]]
        forest.estimators_ = [None] * len(trees)
    return SlimForest(forest, trees)


def with_least_leaf_weight(arguments: dict[str, Any], features: np.ndarray) -> dict[str, Any]:
    """A leaf needs half the weight of an average row. Otherwise rows that hardly count would get their own leaves."""
    return arguments | {"min_weight_fraction_leaf": 0.5 / len(features)}


def forest_arguments(arguments: dict[str, Any], features: np.ndarray) -> dict[str, Any]:
    """A split sees a power of the column count, so that one range suits narrow and wide tables. 0.5 is the root."""
    exponent = arguments.pop("columns_exponent")
    return with_least_leaf_weight(arguments, features) | {"max_features": round(features.shape[1] ** exponent)}


_CLASSIFICATION_RANGES: dict[str, Range] = {
    "n_estimators": Integer(30, 200, 60, log=True),
    "columns_exponent": Real(0.3, 0.95, 0.5),
    "min_samples_leaf": Integer(1, 10, 1, log=True),
    "criterion": Choice(("gini", "entropy")),
}
_REGRESSION_RANGES: dict[str, Range] = {
    "n_estimators": Integer(30, 200, 60, log=True),
    "columns_exponent": Real(0.4, 1, 0.8),
    "min_samples_leaf": Integer(1, 30, 2, log=True),
    **RESHAPED,
}


def _for_both_problems(name: str, classifier: type, regressor: type) -> tuple[Operator, Operator]:
    shared: dict[str, Any] = {"adapt": forest_arguments, "train": _grown_and_slimmed, "directions_in": "monotonic_cst"}
    fit_regressor = ScikitRegressor(regressor, for_deviance={"criterion": "poisson"}, **shared)
    traits: dict[str, Any] = {"family": "forest", "is_random": True, "obeys_monotone": True, "fits_deviance": True}
    return (
        Operator(name, "e", ScikitClassifier(classifier, **shared), _CLASSIFICATION_RANGES, CLASSIFICATION, **traits),
        Operator(name, "e", fit_regressor, _REGRESSION_RANGES, REGRESSION, loss_parameters=(*RESHAPED,), **traits),
    )


EXTRA_TREES = _for_both_problems("ExtraTrees", ExtraTreesClassifier, ExtraTreesRegressor)
RANDOM_FOREST = _for_both_problems("RandomForest", RandomForestClassifier, RandomForestRegressor)
