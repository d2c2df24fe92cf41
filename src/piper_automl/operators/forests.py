"""A fitted forest in a form that is small to store and quick to ask.

scikit-learn keeps a score for every class in every node, and spends ten milliseconds on a hundred trees before it
looks at a row. Here only leaves have scores, and only for the classes that reached them.
"""

from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from sklearn.tree._tree import NODE_DTYPE, TREE_LEAF, Tree

_FIELDS = {"left_child": np.int32, "right_child": np.int32, "feature": np.int32, "threshold": np.float64}


class SlimForest:
    def __init__(self, forest: Any) -> None:
        trees = [estimator.tree_ for estimator in forest.estimators_]
        self.classes_ = forest.classes_
        self.width = forest.n_features_in_
        self.starts = np.cumsum([0, *(tree.node_count for tree in trees)])
        nodes = [tree.__getstate__()["nodes"] for tree in trees]
        self.nodes = {name: np.concatenate([each[name] for each in nodes]).astype(to) for name, to in _FIELDS.items()}
        leaves = np.flatnonzero(self.nodes["left_child"] == TREE_LEAF)
        scores = np.concatenate([tree.value[tree.children_left == TREE_LEAF, 0] for tree in trees])
        leaf, label = scores.nonzero()
        self.scores = scores[leaf, label].astype(np.float32)
        self.scored_nodes, self.scored_classes = leaves[leaf].astype(np.int32), label.astype(np.int32)

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        trees, scores = self._ready
        X = np.ascontiguousarray(X, dtype=np.float32)
        leaves = (np.array([tree.apply(X) for tree in trees]).T + self.starts[:-1]).ravel()
        rows = np.arange(0, len(leaves) + 1, len(trees))
        reached = csr_array((np.ones(len(leaves), np.float32), leaves, rows), shape=(len(X), scores.shape[0]))
        return (reached @ scores).toarray() / len(trees)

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
