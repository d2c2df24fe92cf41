"""Taking a model into production: compact models, ONNX, a standalone script, and models logged to MLflow."""
