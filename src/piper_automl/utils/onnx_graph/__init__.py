"""Building an ONNX graph as plain data, with NumPy's notation. Nothing here needs the `onnx` package."""
