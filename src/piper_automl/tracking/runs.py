"""Logging a model as a run, through a client of its own, so that the user's runs stay as they are.

At a fit, the parameters also have `surrogate_version`, `surrogate_digest` and `portfolio_digest`. A store that is
silent for a fifth of the budget is not waited for, and if it never answers there is no run id. A server that falls
silent during an upload delays the return by 2 seconds, and one more for each MB.
"""

import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from piper_automl.errors import PiperError, warn
from piper_automl.model.model import Model, ModelInfo
from piper_automl.quiet import quietly
from piper_automl.registry import (
    LONGEST_WAIT,
    asking_store,
    awaited,
    embedded_file,
    experiment_id,
    in_background,
    require_mlflow,
    tracking_uri,
)
from piper_automl.runtime.deadline import Deadline
from piper_automl.tracking.packaging import own_code, save_for_mlflow

_SHARE_FOR_OPENING = 0.2
_SHARE_FOR_LOGGING, _LEAST_SECONDS_FOR_LOGGING = 0.03, 0.7
# Even past the deadline a request gets this long, so that a store which works is not cut off.
_SHORTEST_WAIT, _SLOWEST_BYTES_A_SECOND = 2.0, 1e6
_METRICS_IN_A_REQUEST = 1000


@dataclass(frozen=True)
class TrackedFit:
    """`opening` gives a client and the run's id, and `began` is in seconds since the epoch."""

    uri: str
    opening: Future[tuple[Any, str]]
    began: float
    deadline: Deadline
    seconds_kept: float

    @property
    def run_id(self) -> str | None:
        """None as long as the store has not opened the run."""
        return self.opening.result()[1] if self.opening.done() and not self.opening.exception() else None

    def log(self, model: Model) -> None:
        """A store that fails or falls silent costs a warning, and never the model."""
        try:
            self.upload(model)
        except PiperError as error:
            if not isinstance(error.__cause__, TimeoutError):
                self.abandon("FAILED")
            warn(f"{error}. The fit itself succeeded")

    def upload(self, model: Model) -> str:
        """Returns the run's id."""
        with asking_store("log the model in", self.uri), tempfile.TemporaryDirectory() as scratch:
            client, run_id = awaited(self.opening, self._patience)
            metrics = self._metrics(model.info)
            for start in range(0, len(metrics), _METRICS_IN_A_REQUEST):
                self._ask(partial(client.log_batch, run_id, metrics[start : start + _METRICS_IN_A_REQUEST]))
            folder = _artifacts(model, Path(scratch))
            for path in filter(Path.is_file, sorted(folder.rglob("*"))):
                place = None if path.parent == folder else path.parent.relative_to(folder).as_posix()
                self._ask(partial(client.log_artifact, run_id, str(path), place), path.stat().st_size)
            self._ask(partial(client.set_terminated, run_id))
            return run_id

    def abandon(self, status: str) -> None:
        with suppress(PiperError), asking_store("end the run in", self.uri):
            client, run_id = awaited(self.opening, _SHORTEST_WAIT)
            awaited(in_background(partial(client.set_terminated, run_id, status)), _SHORTEST_WAIT)

    @property
    def _patience(self) -> float:
        return min(max(self.deadline.remaining + self.seconds_kept, _SHORTEST_WAIT), LONGEST_WAIT)

    def _ask(self, request: Callable[[], object], size: int = 0) -> None:
        awaited(in_background(request), self._patience + size / _SLOWEST_BYTES_A_SECOND)

    def _metrics(self, info: ModelInfo) -> list[Any]:
        from mlflow.entities import Metric

        if info.scored_decision:  # Its scores are those of another rule.
            return []
        history, curve = info.history, () if info.lineage else info.history.best_so_far()
        totals = {"holdout_score": info.holdout.scores.get(info.parameters["scoring"]) if info.holdout else None}
        if not info.lineage:  # The search's figures are not those of a model that has been changed since.
            totals |= {
                "validation_score": history.best.score,
                "seconds": history.seconds,
                "trials": len(history.trials),
            }
        points = [
            *(("best_score", best.score or 0, last.elapsed, step) for step, last, best in curve),
            *((name, value, history.seconds, 0) for name, value in totals.items() if value is not None),
        ]
        return [Metric(name, value, round(1000 * (self.began + at)), step) for name, value, at, step in points]


@contextmanager
def tracked_fit(experiment: str, settings: dict[str, Any], deadline: Deadline) -> Iterator[TrackedFit]:
    """Opens the run before the work, so that a wrong store fails at once. The work goes ahead of a slow one.

    The time for logging is taken off the deadline.
    """
    if not isinstance(experiment, str) or not experiment.strip():
        raise PiperError(f"mlflow_experiment must be the name of an experiment; got {experiment!r}")
    require_mlflow("mlflow_experiment")
    import skops.io  # noqa: F401  Its import is slow, and no time is left for that after the search.

    own_code()
    uri, began = tracking_uri(), time.time() - deadline.elapsed
    with asking_store(f"start a run of {experiment!r} in", uri):
        database = embedded_file(uri)
        # An exit in the middle of creating a database would leave it unusable.
        is_new = database and not database.exists()
        opening = in_background(partial(_open_run, uri, experiment, settings, began))
        if wait([opening], None if is_new else min(_SHARE_FOR_OPENING * deadline.remaining, LONGEST_WAIT)).done:
            opening.result()
    least = _LEAST_SECONDS_FOR_LOGGING if database else _SHORTEST_WAIT
    kept = min(max(_SHARE_FOR_LOGGING * deadline.budget, least), deadline.budget / 2) if deadline.is_set else 0
    deadline.budget -= kept
    tracked = TrackedFit(uri, opening, began, deadline, kept)
    try:
        yield tracked
    except BaseException as error:
        tracked.abandon("FAILED" if isinstance(error, Exception) else "KILLED")
        raise


def log_model(model: Model, experiment: str) -> str:
    """As a run of its own, whose id it returns. Unlike at a fit, a failure is an error."""
    info, history = model.info, model.info.history
    settings = info.parameters | {"seed": history.seed, "rows": history.rows, "columns": len(info.columns)}
    settings |= {"changed": ". ".join(info.lineage.sentences)} if info.lineage else {}
    with tracked_fit(experiment, settings | {"mlflow_experiment": experiment}, Deadline(None)) as tracked:
        return replace(tracked, began=tracked.began - history.seconds).upload(model)


def _open_run(uri: str, experiment: str, settings: dict[str, Any], began: float) -> tuple[Any, str]:
    from mlflow import MlflowClient
    from mlflow.entities import Param

    client, flat = MlflowClient(uri), pd.json_normalize(settings).to_dict("records")[0]
    run_id = client.create_run(experiment_id(client, experiment), round(1000 * began)).info.run_id
    client.log_batch(run_id, params=[Param(name, str(value)) for name, value in flat.items()])
    return client, run_id


def _artifacts(model: Model, scratch: Path) -> Path:
    with quietly():
        save_for_mlflow(model, scratch / "artifacts/model", scratch)
    model.info.history.leaderboard(model.info.problem).to_csv(scratch / "artifacts/leaderboard.csv", index=False)
    return scratch / "artifacts"
