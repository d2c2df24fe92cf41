"""A regression forest as plain arrays, which predicts the same under any version of scikit-learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

_LEAF = -1


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees, one tree after another. `roots` says where each tree starts.

    The fields' names are also the keys in a surrogate's file. `gaps_go_left` says where a missing value goes.
    """

    roots: np.ndarray
    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    gaps_go_left: np.ndarray
    value: np.ndarray

    @classmethod
    def from_sklearn(cls, regressor: Any) -> "Forest":
        trees = [estimator.tree_ for estimator in regressor.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])

        def joined(attribute: str) -> np.ndarray:
            return np.concatenate([getattr(tree, attribute).ravel() for tree in trees])

        is_leaf, offsets = joined("children_left") == _LEAF, np.repeat(roots, sizes)
        return cls(
            roots=roots.astype("<i4"),
            left=np.where(is_leaf, _LEAF, joined("children_left") + offsets).astype("<i4"),
            right=np.where(is_leaf, _LEAF, joined("children_right") + offsets).astype("<i4"),
            feature=np.where(is_leaf, 0, joined("feature")).astype("<i4"),
            threshold=joined("threshold").astype("<f8"),
            gaps_go_left=joined("missing_go_to_left").astype(bool),
            value=np.where(is_leaf, joined("value"), 0).astype("<f4"),
        )

    @classmethod
    def from_lightgbm(cls, booster: Any) -> "Forest":
        """Boosted trees add up where a forest's are averaged, so each leaf is multiplied by their number."""
        nodes = booster.trees_to_dataframe()
        places, is_leaf = pd.Index(nodes["node_index"]), nodes["left_child"].isna().to_numpy()
        threshold = nodes["threshold"].fillna(0).to_numpy(float)
        # A split that saw no missing value takes one for 0.
        gaps_go_left = np.where(nodes["missing_type"] == "NaN", nodes["missing_direction"] == "left", threshold >= 0)
        return cls(
            roots=np.flatnonzero(nodes["node_depth"] == 1).astype("<i4"),
            left=places.get_indexer(nodes["left_child"]).astype("<i4"),
            right=places.get_indexer(nodes["right_child"]).astype("<i4"),
            feature=pd.Index(booster.feature_name()).get_indexer(nodes["split_feature"]).clip(0).astype("<i4"),
            threshold=threshold.astype("<f8"),
            gaps_go_left=gaps_go_left.astype(bool),
            value=np.where(is_leaf, nodes["value"] * booster.num_trees(), 0).astype("<f4"),
        )

    def is_sound(self, feature_count: int) -> bool:
        """Check that every path ends in a leaf and reads only features that exist, since a file may be damaged."""
        size = len(self.value)
        per_node = (self.left, self.right, self.feature, self.threshold, self.gaps_go_left, self.value)
        if any(array.shape != (size,) for array in per_node) or self.roots.ndim != 1 or not len(self.roots):
            return False
        indices = (self.roots, self.left, self.right, self.feature)
        kinds = {"i": indices, "f": (self.threshold, self.value), "b": (self.gaps_go_left,)}
        if any(array.dtype.kind != kind for kind, arrays in kinds.items() for array in arrays):
            return False
        inner = np.flatnonzero(self.left != _LEAF)
        return bool(
            all(((inner < child[inner]) & (child[inner] < size)).all() for child in (self.left, self.right))
            and ((self.roots >= 0) & (self.roots < size)).all()
            and ((self.feature >= 0) & (self.feature < feature_count)).all()
            and np.isfinite(self.value).all()
        )

    def predict(self, features: np.ndarray) -> np.ndarray:
        features = features.astype(np.float32)  # As scikit-learn's trees do.
        rows = np.repeat(np.arange(len(features)), len(self.roots))
        nodes = np.tile(self.roots, len(features))
        moving = np.flatnonzero(self.left[nodes] != _LEAF)
        while len(moving):
            here = nodes[moving]
            values = features[rows[moving], self.feature[here]]
            go_left = np.where(np.isnan(values), self.gaps_go_left[here], values <= self.threshold[here])
            nodes[moving] = np.where(go_left, self.left[here], self.right[here])
            moving = moving[self.left[nodes[moving]] != _LEAF]
        return self.value[nodes].reshape(len(features), len(self.roots)).mean(axis=1, dtype=float)
