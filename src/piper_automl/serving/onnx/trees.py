"""Boosted trees and forests as ONNX's ensemble of trees."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from piper_automl.operators.learners.boosting import BoostedTrees, Codes
from piper_automl.operators.learners.forests import SlimForest
from piper_automl.serving.onnx.tensor import NotPortable, Tensor, softmax

_BITS_OF_A_SINGLE = 23


@dataclass
class _Trees:
    """A node is its tree, mode, column, threshold, and the next nodes if its test holds and if not.

    A score is its node, its output and its value. Nodes are numbered through all trees, and a root comes first.
    """

    nodes: list[Any] = field(default_factory=list)
    scores: list[Any] = field(default_factory=list)

    def sums(self, dense: Tensor, outputs: int) -> Any:
        """ONNX rounds each sum to single precision. So a coarse part, which that leaves exact, is summed apart."""
        trees, modes, columns, thresholds, if_true, if_false = map(list, zip(*self.nodes, strict=True))
        leaves, places, values = map(np.array, zip(*self.scores, strict=True))
        step = 2.0 ** (np.ceil(np.log2(np.abs(values).max() * (trees[-1] + 1) or 1)) - _BITS_OF_A_SINGLE)
        coarse = np.round(values / step) * step
        both = dense.through(
            "TreeEnsembleRegressor",
            dtype=np.float32,
            n_targets=2 * outputs,
            nodes_treeids=trees,
            nodes_nodeids=list(range(len(trees))),
            nodes_modes=modes,
            nodes_featureids=columns,
            nodes_values_as_tensor=np.array(thresholds, float),
            nodes_truenodeids=if_true,
            nodes_falsenodeids=if_false,
            target_treeids=np.array(trees)[leaves].repeat(2).tolist(),
            target_nodeids=leaves.repeat(2).tolist(),
            target_ids=np.column_stack([places, outputs + places]).ravel().tolist(),
            target_weights_as_tensor=np.column_stack([coarse, values - coarse]).ravel(),
        ).cast(float)
        return both[:, np.arange(outputs)] + both[:, outputs + np.arange(outputs)]


def boosted(model: BoostedTrees, dense: Any) -> Any:
    if model.recoding and not isinstance(model.recoding, Codes):
        raise NotPortable("it encodes the target in the way of an earlier release")
    dump, trees = model.booster.dump_model(num_iteration=model.rounds), _Trees()
    outputs, objective = dump["num_tree_per_iteration"], dump["objective"].split()[0]
    for nth, tree in enumerate(dump["tree_info"]):
        _add(trees, tree["tree_structure"], nth, nth % outputs, model.recoding)
    raw = trees.sums(dense, outputs)
    if model.reshaping:
        return model.reshaping.backward(np.exp(raw) if objective in ("poisson", "tweedie") else raw)
    return softmax(np.hstack([raw * 0, raw]) if outputs == 1 else raw)


def forest(model: SlimForest, dense: Any) -> Any:
    count, nodes = len(model.starts) - 1, model.nodes
    owners, is_leaf = np.repeat(np.arange(count), np.diff(model.starts)), nodes["left_child"] < 0
    children = (np.where(is_leaf, 0, nodes[side] + model.starts[owners]) for side in ("left_child", "right_child"))
    parts = owners, np.where(is_leaf, "LEAF", "BRANCH_LEQ"), nodes["feature"].clip(0), nodes["threshold"], *children
    scores = zip(model.scored_nodes, model.scored_classes, model.scores.astype(float), strict=True)
    trees = _Trees(list(zip(*(each.tolist() for each in parts), strict=True)), list(scores))
    return trees.sums(dense.astype(np.float32), len(model.classes_)) / count


def _add(trees: _Trees, node: dict[str, Any], tree: int, output: int, codes: Codes | None) -> int:
    """Returns the node's number. A test for a set of levels becomes a chain of tests of their indicators."""
    first = len(trees.nodes)
    if "leaf_value" in node:
        trees.nodes.append((tree, "LEAF", 0, 0, 0, 0))
        trees.scores.append((first, output, float(node["leaf_value"])))
        return first
    sides, column = ["left_child", "right_child"], node["split_feature"]
    if codes and node["decision_type"] == "==":
        (start, stop), left = codes.spans[column].tolist(), set(map(int, str(node["threshold"]).split("||")))
        # The code 0 has no indicator, so it has to be on the side that is not tested for.
        tested = [start + code - 1 for code in range(1, stop - start + 1) if (code in left) != (0 in left)]
        tests = [("BRANCH_GT", each, 0.5) for each in tested] or [("BRANCH_GT", start, 1.5)]
        sides = sides[::-1] if 0 in left else sides
    else:
        tests = [("BRANCH_LEQ", int(codes.others[column - len(codes.spans)]) if codes else column, node["threshold"])]
    trees.nodes += [None] * len(tests)
    if_true, if_false = (_add(trees, node[side], tree, output, codes) for side in sides)
    onwards = [*range(first + 1, first + len(tests)), if_false]
    trees.nodes[first : first + len(tests)] = [
        (tree, *test, if_true, to) for test, to in zip(tests, onwards, strict=True)
    ]
    return first
