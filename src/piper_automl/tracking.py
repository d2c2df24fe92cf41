"""Logging a fit to MLflow, through a client of its own, so that the user's active run stays as it is.

MLflow is an extra and slow to import, so each function imports it.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from piper_automl.errors import PiperError, warn
from piper_automl.model.file import write_model
from piper_automl.model.history import History
from piper_automl.model.model import Model
from piper_automl.registry import asking_store, require_mlflow

_SHARE_FOR_LOGGING, _LEAST_SECONDS_FOR_LOGGING = 0.03, 0.7


def seconds_to_log(budget: float) -> float:
    return min(max(_SHARE_FOR_LOGGING * budget, _LEAST_SECONDS_FOR_LOGGING), budget / 2)


@dataclass(frozen=True)
class TrackedFit:
    run_id: str
    began: float

    def log(self, model: Model) -> None:
        """A store that has gone away since the fit began must not cost the user the model."""
        try:
            with asking_store("log the model in") as client:
                client.log_batch(self.run_id, metrics=self._metrics(model.facts.history))
                with tempfile.TemporaryDirectory() as folder:
                    client.log_artifacts(self.run_id, str(_artifacts(model, Path(folder))))
                client.set_terminated(self.run_id)
        except PiperError as error:
            warn(f"{error}. The fit itself succeeded")

    def _metrics(self, history: History) -> list[Any]:
        from mlflow.entities import Metric

        totals = {
            "validation_score": history.best.score or 0,
            "seconds": history.seconds,
            "trials": len(history.trials),
        }
        points = [
            *(("best_score", best.score or 0, last.elapsed, step) for step, last, best in history.best_so_far()),
            *((name, value, history.seconds, 0) for name, value in totals.items()),
        ]
        return [Metric(name, value, round(1000 * (self.began + at)), step) for name, value, at, step in points]


@contextmanager
def tracked_fit(experiment: str, settings: dict[str, Any], began: float) -> Iterator[TrackedFit]:
    """Opens the run before the work, so that a wrong store fails at once. `began` is in seconds since the epoch."""
    if not isinstance(experiment, str) or not experiment.strip():
        raise PiperError(f"mlflow_experiment must be the name of an experiment; got {experiment!r}")
    require_mlflow("mlflow_experiment")
    import skops.io  # noqa: F401  Its import is slow, and no time is left for that after the search.
    from mlflow.entities import Param

    flat = pd.json_normalize(settings).to_dict("records")[0]
    with asking_store(f"start a run of {experiment!r} in") as client:
        run_id = client.create_run(_experiment_id(client, experiment), round(1000 * began)).info.run_id
        client.log_batch(run_id, params=[Param(name, str(value)) for name, value in flat.items()])
    try:
        yield TrackedFit(run_id, began)
    except BaseException as error:
        with suppress(PiperError), asking_store("end the run in") as client:
            client.set_terminated(run_id, "FAILED" if isinstance(error, Exception) else "KILLED")
        raise


def _experiment_id(client: Any, name: str) -> str:
    from mlflow import MlflowException

    if not client.get_experiment_by_name(name):
        try:
            client.create_experiment(name)
        except MlflowException as error:
            if error.error_code != "RESOURCE_ALREADY_EXISTS":  # Another fit may have just made it.
                raise
    return str(client.get_experiment_by_name(name).experiment_id)


def _artifacts(model: Model, scratch: Path) -> Path:
    import mlflow

    write_model(model, scratch / "model.piper")
    mlflow.pyfunc.save_model(
        scratch / "artifacts/model",
        loader_module="piper_automl.pyfunc",
        data_path=str(scratch / "model.piper"),
        pip_requirements=[
            f"piper-automl>={version('piper-automl')}",
            *(f"{name}=={version(name)}" for name in ("scikit-learn", "lightgbm")),
        ],
    )
    model.facts.history.leaderboard().to_csv(scratch / "artifacts/leaderboard.csv", index=False)
    return scratch / "artifacts"
