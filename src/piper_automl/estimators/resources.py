"""What a fit opens and has to close again: its run folder and its cluster."""

import re
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from typing import Any

import joblib
import sklearn

from piper_automl.engine.processes.cluster import SECONDS_TO_CONNECT, Cluster
from piper_automl.engine.run_folder import RunFolder
from piper_automl.engine.setup import Setup
from piper_automl.search.best_first import BestFirst, with_default_settings
from piper_automl.utils.deadline import Deadline

# These parameters say only how long and where to work. Every call in one run folder has to share the others.
_FREE = (
    "time_budget",
    "max_trials",
    "n_jobs",
    "memory_limit",
    "cluster",
    "run_dir",
    "verbose",
    "mlflow_experiment",
    "mlflow_whole_model",
)
# A longer setting is recorded as its hash, since it would make an error message unreadable.
_LONGEST_SETTING = 300


@contextmanager
def with_run_folder_and_cluster(
    setup: Setup, parameters: dict[str, Any], deadline: Deadline
) -> Iterator[tuple[Setup, RunFolder | None]]:
    with ExitStack() as opened:
        folder = None
        if parameters["run_dir"] is not None:
            settings = {name: _as_text(value) for name, value in parameters.items() if name not in _FREE}
            folder = opened.enter_context(RunFolder.opened(parameters["run_dir"], settings))
            setup = setup if folder.seed is None else replace(setup, seed=folder.seed)
        if parameters["cluster"] is not None:
            seconds = min(SECONDS_TO_CONNECT, max(deadline.remaining / 3, 1))
            setup = setup.on(opened.enter_context(closing(Cluster(parameters["cluster"], seconds))))
        yield setup, folder


def _as_text(value: Any) -> str:
    """Describe a parameter by a text that is the same in every process."""
    value = with_default_settings(value) if isinstance(value, BestFirst) else value
    if isinstance(value, list | tuple) and value and not isinstance(value[0], str) and hasattr(value[0], "__iter__"):
        return f"<{joblib.hash(value)}>"
    with sklearn.config_context(print_changed_only=True):
        text = re.sub(r" at 0x\w+", "", repr(getattr(value, "name", value) if hasattr(value, "__fspath__") else value))
    return text if len(text) < _LONGEST_SETTING else f"<{joblib.hash(text)}>"
