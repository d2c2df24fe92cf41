"""LightGBM's trees in ONNX."""

from typing import Any

from piper_automl.utils.onnx_graph.tensor import Tensor
from piper_automl.utils.onnx_graph.trees import LeafScore, TreeEnsemble, TreeNode


def raw_scores_in_onnx(dump: dict[str, Any], matrix: Tensor) -> Any:
    """`dump` is the booster's `dump_model()`, and `matrix` has the columns that the booster reads."""
    outputs = dump["num_tree_per_iteration"]
    trees = TreeEnsemble()
    for number, tree in enumerate(dump["tree_info"]):
        _add_node(trees, tree["tree_structure"], number, number % outputs)
    return trees.sums(matrix, outputs)


def _add_node(trees: TreeEnsemble, node: dict[str, Any], tree: int, output: int) -> int:
    """Add a node with all below it, and return its number. A test for a set of categories becomes a chain of tests."""
    first = len(trees.nodes)
    if "leaf_value" in node:
        trees.nodes.append(TreeNode(tree))
        trees.scores.append(LeafScore(first, output, float(node["leaf_value"])))
        return first
    column = node["split_feature"]
    if node["decision_type"] == "==":  # A missing category always goes right.
        tests = [TreeNode(tree, "BRANCH_EQ", column, int(code)) for code in str(node["threshold"]).split("||")]
    else:
        # If no value was missing in training, LightGBM takes a missing one for 0.
        missing_goes_left = node["default_left"] if node["missing_type"] == "NaN" else node["threshold"] >= 0
        tests = [TreeNode(tree, "BRANCH_LEQ", column, node["threshold"], is_true_if_missing=missing_goes_left)]
    trees.nodes += tests
    left = _add_node(trees, node["left_child"], tree, output)
    right = _add_node(trees, node["right_child"], tree, output)
    for number, test in enumerate(tests, start=first):
        is_last = number == first + len(tests) - 1
        trees.nodes[number] = test._replace(if_true=left, if_false=right if is_last else number + 1)
    return first
