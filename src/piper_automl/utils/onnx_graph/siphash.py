"""SipHash-2-4 in an ONNX graph. pandas hashes texts with it, and a model knows rare categories only by those hashes."""

from typing import Any

import numpy as np

from piper_automl.utils.onnx_graph.ragged import Ragged
from piper_automl.utils.onnx_graph.tensor import Graph, Subgraph, Tensor, look_up, positions_up_to

_FIRST_STATE = np.frombuffer(b"somepseudorandomlygeneratedbytes", ">i8")
# This is the default key of `pandas.util.hash_array`.
_KEY = np.frombuffer(b"0123456789123456", "<i8")
_WORTH_OF_BYTES = 256 ** np.arange(8)


def siphash(messages: Ragged) -> Any:
    """Hash the bytes of each row.

    All rows take the steps of the longest. A step takes in eight bytes, and the two after a row's last finish its hash.
    """
    last = messages.lengths >> 3
    steps = np.concatenate([last, last.indices([0])]).max(axis=0, keepdims=True) + 3
    terms = messages.values * look_up(_WORTH_OF_BYTES, messages.places % 8)
    words = messages.holding(terms).matrix(messages.places >> 3, steps)
    after_last = positions_up_to(steps) - last[:, None]
    words = words + np.where(after_last == 0, (messages.lengths * _WORTH_OF_BYTES[-1])[:, None], 0)
    marks = (after_last == 1).cast(np.int64) * 0xFF

    # ONNX Runtime cannot scan over no rows, so one is added.
    words, marks = (each.apply("Pad", [0, 0, 1, 0]) for each in (words, marks))
    state = [(messages.count + 1).zeros(np.int64, 1) + each for each in _FIRST_STATE ^ np.tile(_KEY, 2)]
    *_, digests = state[0].apply_with_outputs(
        5, "Scan", *state[1:], words, marks, body=_step(last.graph), num_scan_inputs=2, scan_input_axes=[1, 1]
    )
    return digests.ravel()[(last + 2) * (messages.count + 1) + positions_up_to(messages.count)]


def _step(outer: Graph) -> Subgraph:
    graph = Graph(f"{outer.prefix}{len(outer.operations)}_")
    inputs = [Tensor(graph, f"{graph.prefix}i{nth}", np.int64, 1) for nth in range(6)]
    a, b, c, d, word, mark = inputs
    c, d = c ^ mark, d ^ word
    for _ in range(2):
        a, c = a + b, c + d
        a, b, d = _rotated(a, 32), _rotated(b, 13) ^ a, _rotated(d, 16) ^ c
        a, c = a + d, c + b
        b, c, d = _rotated(b, 17) ^ c, _rotated(c, 32), _rotated(d, 21) ^ a
    a = a ^ word
    return Subgraph(inputs, [a, b, c, d, a ^ b ^ c ^ d])


def _rotated(bits: Any, count: int) -> Any:
    return (bits * 2**count) ^ (bits >> (64 - count))
