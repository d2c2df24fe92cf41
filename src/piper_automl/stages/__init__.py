"""One module for each stage of dvc.yaml, run as `python -m piper_automl.stages.NAME` in the project's folder."""

from piper_automl.utils.mlflow_store import keep_telemetry_off

keep_telemetry_off()  # Before any stage imports MLflow.
