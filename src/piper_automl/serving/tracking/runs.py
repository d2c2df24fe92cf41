"""Logging a model as a run, through a client of its own, so that the user's runs stay as they are.

At a fit, the parameters also have `surrogate_version`, `surrogate_digest` and `portfolio_digest`. A store that is
silent for a fifth of the budget is not waited for, and if it never answers there is no run id. A server that falls
silent during an upload delays the return by 2 seconds, and one more for each MB.

What is uploaded is usually a copy of the model without training rows. The tag `piper.model` says which it is.
"""

import json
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
from piper_automl.insights.leaderboard import leaderboard_of
from piper_automl.insights.report.fit_record import record_data
from piper_automl.model.info import ModelInfo
from piper_automl.model.model import Model
from piper_automl.serving.tracking.model_folder import own_code, save_for_mlflow
from piper_automl.utils.deadline import Deadline
from piper_automl.utils.mlflow_store import (
    LONGEST_WAIT,
    asking_store,
    awaited,
    embedded_file,
    experiment_id,
    in_background,
    require_mlflow,
    tracking_uri,
)
from piper_automl.utils.quiet import quietly

_SHARE_FOR_OPENING = 0.2
_SHARE_FOR_LOGGING, _LEAST_SECONDS_FOR_LOGGING = 0.03, 0.7
# Even past the deadline a request gets this long, so that a store which works is not cut off.
_SHORTEST_WAIT, _SLOWEST_BYTES_A_SECOND = 2.0, 1e6
_METRICS_IN_A_REQUEST = 1000
_SHARE_FOR_COPYING = 0.05

# Makes the model to upload in place of the whole one, by the deadline if it can.
Copier = Callable[[Model, Deadline], Model]


@dataclass(frozen=True)
class RunContent:
    """What a run holds beside its parameters. Each file in the `folder` becomes an artifact.

    A metric has a name, a value, the seconds since the fit began, and a step.
    """

    tags: dict[str, str]
    metrics: list[tuple[str, float, float, int]]
    folder: Path


# It is given a scratch folder to write the artifacts in.
ContentWriter = Callable[[Path], RunContent]


@dataclass(frozen=True)
class TrackedFit:
    """`opening` gives a client and the run's id, and `began` is in seconds since the epoch.

    The `deadline` is the fit's. It lacks the `seconds_kept` for logging, which include the `seconds_to_copy`.
    """

    uri: str
    opening: Future[tuple[Any, str]]
    began: float
    deadline: Deadline
    seconds_kept: float
    seconds_to_copy: float

    @property
    def run_id(self) -> str | None:
        """None as long as the store has not opened the run."""
        return self.opening.result()[1] if self.opening.done() and not self.opening.exception() else None

    def log(self, write: ContentWriter) -> None:
        """A store that fails or falls silent costs a warning, and never the model."""
        try:
            self.upload(write)
        except PiperError as error:
            if not isinstance(error.__cause__, TimeoutError):
                self.abandon("FAILED")
            warn(f"{error}. The fit itself succeeded")

    def content_of(self, model: Model, copier: Copier | None, scratch: Path) -> RunContent:
        """Without a `copier`, the run gets the whole model."""
        # What the fit has left unused also serves the copy.
        left = Deadline(self.deadline.remaining + self.seconds_to_copy if self.deadline.is_set else None)
        uploaded = copier(model, left) if copier else model
        tags = _tags(model.info, uploaded.info, is_whole=not copier)
        return RunContent(tags, self._metrics(model.info, uploaded.info), _artifacts(model, uploaded, scratch))

    def upload(self, write: ContentWriter) -> str:
        """Returns the run's id."""
        from mlflow.entities import Metric, RunTag

        with asking_store("log the model in", self.uri), tempfile.TemporaryDirectory() as scratch:
            client, run_id = awaited(self.opening, self._patience)
            content = write(Path(scratch))
            metrics = [
                Metric(name, value, round(1000 * (self.began + at)), step) for name, value, at, step in content.metrics
            ]
            self._ask(partial(client.log_batch, run_id, tags=[RunTag(*each) for each in content.tags.items()]))
            for start in range(0, len(metrics), _METRICS_IN_A_REQUEST):
                self._ask(partial(client.log_batch, run_id, metrics[start : start + _METRICS_IN_A_REQUEST]))
            folder = content.folder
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

    def _metrics(self, info: ModelInfo, uploaded: ModelInfo) -> list[tuple[str, float, float, int]]:
        """The scores are the fit's. What a condensed copy loses against it has metrics of its own."""
        if info.scores.earlier_decision:  # Its scores are those of another rule.
            return []
        history, curve = info.history, () if info.lineage else info.history.best_so_far()
        totals = {"holdout_score": info.holdout_score}
        if uploaded.lineage != info.lineage:
            totals["condensed_holdout_score"] = uploaded.holdout_score
        if cost := uploaded.lineage and uploaded.lineage.cost:
            totals |= {"full_loss": cost.full_loss, "compact_loss": cost.compact_loss}
        if not info.lineage:  # The search's figures are not those of a model that has been changed since.
            totals |= {
                "validation_score": history.best.score,
                "seconds": history.seconds,
                "trials": len(history.trials),
            }
        return [
            *(("best_score", best.score or 0, last.elapsed, step) for step, last, best in curve),
            *((name, value, history.seconds, 0) for name, value in totals.items() if value is not None),
        ]


@contextmanager
def tracked_fit(experiment: str, settings: dict[str, Any], deadline: Deadline, copies: bool) -> Iterator[TrackedFit]:
    """Opens the run before the work, so that a wrong store fails at once. The work goes ahead of a slow one.

    The time for logging is taken off the deadline, and is longer if it `copies` the model.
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
    budget = deadline.budget if deadline.is_set else 0
    to_copy = _SHARE_FOR_COPYING * budget if copies else 0
    kept = min(max(_SHARE_FOR_LOGGING * budget, least) + to_copy, budget / 2)
    deadline.budget -= kept
    tracked = TrackedFit(uri, opening, began, deadline, kept, to_copy)
    try:
        yield tracked
    except BaseException as error:
        tracked.abandon("FAILED" if isinstance(error, Exception) else "KILLED")
        raise


def log_model(model: Model, experiment: str, copier: Copier | None) -> str:
    """As a run of its own, whose id it returns. Unlike at a fit, a failure is an error."""
    info, history = model.info, model.info.history
    settings = info.settings.parameters | {
        "seed": history.seed,
        "rows": info.training.rows,
        "columns": len(info.schema.columns),
    }
    settings |= {"changed": ". ".join(info.lineage.sentences)} if info.lineage else {}
    with tracked_fit(experiment, settings | {"mlflow_experiment": experiment}, Deadline(None), bool(copier)) as tracked:
        return replace(tracked, began=tracked.began - history.seconds).upload(
            partial(tracked.content_of, model, copier)
        )


def _open_run(uri: str, experiment: str, settings: dict[str, Any], began: float) -> tuple[Any, str]:
    from mlflow import MlflowClient
    from mlflow.entities import Param

    client, flat = MlflowClient(uri), pd.json_normalize(settings).to_dict("records")[0]
    run_id = client.create_run(experiment_id(client, experiment), round(1000 * began)).info.run_id
    client.log_batch(run_id, params=[Param(name, str(value)) for name, value in flat.items()])
    return client, run_id


def _tags(info: ModelInfo, uploaded: ModelInfo, is_whole: bool) -> dict[str, str]:
    """MLflow shows the note as the run's description."""
    facts = {name: getattr(info.record, name) for name in ("fitted_at", "data_hash", "period")}
    record = {f"piper.{name}": value for name, value in facts.items() if value}
    if uploaded.lineage is None or uploaded.lineage == info.lineage:
        return record | {"piper.model": "whole" if is_whole else "without training rows"}
    opening = "The model of this run is a condensed copy, without training rows. The scores are the whole model's"
    note = ". ".join((opening, *uploaded.lineage.sentences))
    return record | {"piper.model": "condensed copy", "mlflow.note.content": note}


def _artifacts(model: Model, uploaded: Model, scratch: Path) -> Path:
    with quietly():
        save_for_mlflow(uploaded, scratch / "artifacts/model", scratch)
    # The search's own, with the reasons for failures as the uploaded model gives them.
    reasons = {trial.number: trial.reason for trial in uploaded.info.history.trials}
    leaderboard = leaderboard_of(model.info)
    leaderboard.assign(reason=leaderboard["trial"].map(reasons)).to_csv(
        scratch / "artifacts/leaderboard.csv", index=False
    )
    (scratch / "artifacts/record.json").write_text(json.dumps(record_data(model.info), indent=2))
    return scratch / "artifacts"
