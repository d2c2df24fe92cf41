"""Decision trees as ONNX's tree ensemble."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from piper_automl.utils.onnx_graph.tensor import Tensor

_FRACTION_BITS_OF_FLOAT32 = 23


class TreeNode(NamedTuple):
    """`mode` is ONNX's name for the test, such as "BRANCH_LEQ". Nodes are numbered through all the trees."""

    tree: int
    mode: str = "LEAF"
    column: int = 0
    threshold: float = 0
    if_true: int = 0
    if_false: int = 0
    is_true_if_missing: bool = False


class LeafScore(NamedTuple):
    node: int
    output: int
    value: float


@dataclass
class TreeEnsemble:
    """The nodes of each tree follow one another, with the root first."""

    nodes: list[TreeNode] = field(default_factory=list)
    scores: list[LeafScore] = field(default_factory=list)

    def sums(self, columns: Tensor, outputs: int) -> Any:
        """For each row and output, the sum of the scores of the leaves that the row reaches.

        ONNX rounds each sum to single precision. So each score is split into a coarse part, whose sum stays exact, and
        a small remainder, and the two are summed apart.
        """
        trees, modes, tested, thresholds, if_true, if_false, if_missing = map(list, zip(*self.nodes, strict=True))
        leaves, scored_outputs, values = map(np.array, zip(*self.scores, strict=True))
        largest_sum = np.abs(values).max() * (trees[-1] + 1) or 1
        step = 2.0 ** (np.ceil(np.log2(largest_sum)) - _FRACTION_BITS_OF_FLOAT32)
        coarse = np.round(values / step) * step
        both = columns.apply(
            "TreeEnsembleRegressor",
            dtype=np.float32,
            n_targets=2 * outputs,
            nodes_treeids=trees,
            nodes_nodeids=list(range(len(trees))),
            nodes_modes=modes,
            nodes_featureids=tested,
            nodes_values_as_tensor=np.array(thresholds, float),
            nodes_truenodeids=if_true,
            nodes_falsenodeids=if_false,
            nodes_missing_value_tracks_true=list(map(int, if_missing)),
            target_treeids=np.array(trees)[leaves].repeat(2).tolist(),
            target_nodeids=leaves.repeat(2).tolist(),
            target_ids=np.column_stack([scored_outputs, outputs + scored_outputs]).ravel().tolist(),
            target_weights_as_tensor=np.column_stack([coarse, values - coarse]).ravel(),
        ).cast(float)
        return both[:, np.arange(outputs)] + both[:, outputs + np.arange(outputs)]
