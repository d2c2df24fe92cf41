"""What the author of an ONNX form sees of the graph builder."""

import numpy as np
import pytest

from piper_automl.utils.onnx_graph.tensor import Graph, NotPortable, Tensor


@pytest.mark.parametrize("function", [np.arcsinh, np.cumsum])
def test_a_function_without_a_translation_is_named(function):
    with pytest.raises(NotPortable, match=function.__name__):
        function(Tensor(Graph("_"), "X", float, ndim=2))
