"""One module for each stage of dvc.yaml, run as `python -m piper_automl.stages.NAME` in the project's folder."""
