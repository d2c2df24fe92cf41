"""Logging to MLflow. It is an extra and slow to import, so each function that needs it imports it."""

from piper_automl.serving.tracking.autologging import without_autologging
from piper_automl.serving.tracking.runs import Copier, log_model, tracked_fit

__all__ = ["Copier", "log_model", "tracked_fit", "without_autologging"]
