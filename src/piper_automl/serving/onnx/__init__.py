"""A fitted model as an ONNX graph, from its raw columns to its answers."""
