"""The stages of dvc.yaml. Each is run as `python -m piper_automl.stages.NAME` in the project's folder.

The paper's pipeline is download, sample, optimize, describe, features, train, evaluate and register, in that order.
Then `record` stores the predictions of many pipelines on many tables, `portfolio` and `heuristic` learn from those,
`searches` runs real searches, and `compare` and `publish` report on them all. The other modules serve these stages.
"""

from piper_automl.utils.mlflow_store import keep_telemetry_off

keep_telemetry_off()  # Before any stage imports MLflow.
