"""Random forests and extra trees, fitted into a form that is small to store and quick to ask.

scikit-learn keeps a score for every class in every node, and spends ten milliseconds on a hundred trees before it
looks at a row. Here only leaves have scores, and only for the classes that reached them.
"""

from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, Tree

from piper_automl.operators.learners.reshaping import RESHAPED
from piper_automl.operators.learners.scikit import ScikitClassifier, ScikitRegressor
from piper_automl.operators.operator import CLASSIFICATION, REGRESSION, Operator
from piper_automl.operators.ranges import Choice, Integer, Range, Real
from piper_automl.tables.rounding import rounded_within
from piper_automl.utils.stored_types import stored

_FIELDS = {"left_child": np.int32, "right_child": np.int32, "feature": np.int32, "threshold": np.float64}


@stored("slim forest")
class SlimForest:
    """A forest of numbers has one class, whose score is the number."""

    def __init__(self, forest: Any) -> None:
        trees = [estimator.tree_ for estimator in forest.estimators_]
        self.classes_ = getattr(forest, "classes_", np.arange(1))
        self.width = forest.n_features_in_
        self.starts = np.cumsum([0, *(tree.node_count for tree in trees)])
        nodes = [tree.__getstate__()["nodes"] for tree in trees]
        self.nodes = {name: np.concatenate([each[name] for each in nodes]).astype(to) for name, to in _FIELDS.items()}
        leaves = np.flatnonzero(self.nodes["left_child"] == TREE_LEAF)
        scores = np.concatenate([tree.value[tree.children_left == TREE_LEAF, 0] for tree in trees])
        leaf, label = scores.nonzero()
        self.scores = scores[leaf, label].astype(np.float32)
        self.scored_nodes, self.scored_classes = leaves[leaf].astype(np.int32), label.astype(np.int32)
        self._round()

    def rounded(self) -> Self:
        """For one that an earlier release fitted. Any other is returned as it is."""
        return self if hasattr(self, "is_rounded") else copy(self)._round()

    def _round(self) -> Self:
        """In a forest of numbers, a leaf with one row holds that row's target. Far leaves are rounded more."""
        if len(self.classes_) == 1 and len(self.scores):
            low, middle, high = np.quantile(np.unique(self.scores), [0.25, 0.5, 0.75])
            spreads = np.maximum(high - low, abs(self.scores - middle))
            self.scores = rounded_within(self.scores, spreads).astype(np.float32)
        self.is_rounded = True
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        trees, scores = self._ready
        X = np.ascontiguousarray(X, dtype=np.float32)
        leaves = (np.array([tree.apply(X) for tree in trees]).T + self.starts[:-1]).ravel()
        rows = np.arange(0, len(leaves) + 1, len(trees))
        reached = csr_array((np.ones(len(leaves), np.float32), leaves, rows), shape=(len(X), scores.shape[0]))
        return (reached @ scores).toarray() / len(trees)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Of a forest of numbers."""
        return self.predict_proba(X)[:, 0]

    @cached_property
    def _ready(self) -> tuple[list[Tree], csr_array]:
        nodes = np.zeros(self.starts[-1], NODE_DTYPE)
        for name, values in self.nodes.items():
            nodes[name] = values
        trees = []
        for part in np.split(nodes, self.starts[1:-1]):
            trees.append(Tree(self.width, np.ones(1, np.intp), 1))
            values = np.zeros((len(part), 1, 1))
            trees[-1].__setstate__({"max_depth": 0, "node_count": len(part), "nodes": part, "values": values})
        shape = len(nodes), len(self.classes_)
        return trees, csr_array((self.scores, (self.scored_nodes, self.scored_classes)), shape=shape)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_ready"}


def weighty_leaves(arguments: dict[str, Any], features: np.ndarray) -> dict[str, Any]:
    """A leaf needs half the weight of an average row. Or rows that hardly count would decide their own leaves."""
    return arguments | {"min_weight_fraction_leaf": 0.5 / len(features)}


def forest_arguments(arguments: dict[str, Any], features: np.ndarray) -> dict[str, Any]:
    """A split sees a power of the column count, so one range suits narrow and wide tables. 0.5 is the root."""
    exponent = arguments.pop("columns_exponent")
    return weighty_leaves(arguments, features) | {"max_features": round(features.shape[1] ** exponent)}


def _forms(name: str, of_classes: type, of_numbers: type) -> tuple[Operator, Operator]:
    trees = Integer(30, 200, 60, log=True)
    for_classes: dict[str, Range] = {
        "n_estimators": trees,
        "columns_exponent": Real(0.3, 0.95, 0.5),
        "min_samples_leaf": Integer(1, 10, 1, log=True),
        "criterion": Choice(("gini", "entropy")),
    }
    for_numbers: dict[str, Range] = {
        "n_estimators": trees,
        "columns_exponent": Real(0.4, 1, 0.8),
        "min_samples_leaf": Integer(1, 30, 2, log=True),
        **RESHAPED,
    }
    classifier = ScikitClassifier(of_classes, adapt=forest_arguments, slimmed=SlimForest)
    regressor = ScikitRegressor(of_numbers, adapt=forest_arguments, slimmed=SlimForest)
    return (
        Operator(name, "e", classifier, for_classes, CLASSIFICATION, is_random=True, family="forest"),
        Operator(name, "e", regressor, for_numbers, REGRESSION, is_random=True, family="forest"),
    )


EXTRA_TREES = _forms("ExtraTrees", ExtraTreesClassifier, ExtraTreesRegressor)
RANDOM_FOREST = _forms("RandomForest", RandomForestClassifier, RandomForestRegressor)
