"""What a node reads. Fitting, predicting and ONNX all ask here, which is what makes a model obey its constraints.

No node sees the exposure. No transformer sees a constrained column, or a prediction that depends on one: those go
around it, to the next learner. So all that a learner reads is either independent of the constrained columns, or marked
with the direction in which it has to move the prediction.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from piper_automl.engine.graph import SOURCE, Node
from piper_automl.operators.graph_features import GraphFeatures
from piper_automl.tables.features import Block, Features


def input_of(node: Node, nodes: Sequence[Node], output_of: Callable[[str], Any]) -> Any:
    """`output_of` gives the table and the outputs of the other `nodes` by key, as `Features` or as `GraphFeatures`."""
    source: Features | GraphFeatures = output_of(SOURCE)
    join: Any = source.side_by_side
    if not any(block.direction or block.is_exposure for block in source.blocks):
        return join([source if key == SOURCE else output_of(key) for key in node.inputs])
    by_key = {each.key: each for each in nodes}
    is_monotone = any(block.direction for block in source.blocks)

    def part_of(key: str, is_wanted: Callable[[Block], bool]) -> Any:
        if key == SOURCE:
            return source.only(is_wanted) if any(map(is_wanted, source.blocks)) else None
        output = output_of(key)
        if is_monotone and by_key[key].is_learner:
            output = replace(output, blocks=tuple(replace(block, direction=1) for block in output.blocks))
        return output if all(map(is_wanted, output.blocks)) else None

    if node.is_learner:
        parts = [part_of(key, lambda block: not block.is_exposure) for key in node.inputs]
        withheld = (key for key in dict.fromkeys(_before_transformers(node, by_key)) if key not in node.inputs)
        parts += [part_of(key, lambda block: bool(block.direction)) for key in withheld if is_monotone]
    else:
        parts = [part_of(key, lambda block: block.is_unconstrained) for key in node.inputs]
    # An operator needs some column, even if there is none that it may see.
    return join([part for part in parts if part is not None] or [source.zeros()])


def _before_transformers(node: Node, by_key: dict[str, Node]) -> Iterator[str]:
    """Yield the keys of the table and of the learners that lead to the node, directly or through transformers alone."""
    for key in node.inputs:
        if key == SOURCE or by_key[key].is_learner:
            yield key
        else:
            yield from _before_transformers(by_key[key], by_key)
