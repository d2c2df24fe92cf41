"""Running, resuming and storing the trials of one table. The paper's labels and the record are both measured so."""

import json
import math
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from functools import cache
from typing import Any

from piper_automl.engine.engine import Engine
from piper_automl.engine.journal import Trial
from piper_automl.engine.processes.cluster import Cluster
from piper_automl.engine.processes.workers import worker_count
from piper_automl.engine.setup import Setup
from piper_automl.operators.operator import Catalogue
from piper_automl.operators.pipeline import Pipeline
from piper_automl.stages.project import CHECKPOINTS, Params

Entry = dict[str, Any]
# It yields a pipeline and is sent that trial's entry. With one trial out at a time, it does not depend on timing.
Lane = Generator[Pipeline, Entry, None]

_connected = cache(Cluster)


def setup_for(catalogue: Catalogue, scoring: str, params: Params, nests_stacks: bool = True) -> Setup:
    """On this machine's cores, or on the cluster that params.yaml names."""
    setup = Setup(catalogue, scoring, params["seed"], worker_count(params["n_jobs"]), nests_stacks=nests_stacks)
    return setup.on(_connected(params["cluster"])) if params.get("cluster") else setup


class Checkpoint:
    """A file of JSON lines that grows while a dataset is measured under one fingerprint of the settings."""

    def __init__(self, dataset: str, fingerprint: str) -> None:
        self._path = CHECKPOINTS / f"{dataset}-{fingerprint}.jsonl"
        self.lines: list[Entry] = []
        for line in self._path.read_bytes().splitlines() if self._path.exists() else []:
            with suppress(ValueError):  # A kill may have cut it short.
                self.lines.append(json.loads(line))

    @property
    def trials(self) -> dict[Pipeline, Entry]:
        lines = (line for line in self.lines if "trial" in line)
        return {Pipeline.from_data(line["structure"], line["trial"]["steps"]): line["trial"] for line in lines}

    def append(self, line: Entry) -> None:
        CHECKPOINTS.mkdir(parents=True, exist_ok=True)
        with self._path.open("a", encoding="utf-8") as file:
            # Starting with the line break keeps a line apart from one that was cut short.
            file.write("\n" + as_line(line))

    def discard(self) -> None:
        self.lines = []
        self._path.unlink(missing_ok=True)


def as_line(entry: Entry) -> str:
    return json.dumps(entry, separators=(",", ":"), allow_nan=False)


def run_lanes(
    engine: Engine,
    lanes: Iterable[Lane],
    checkpoint: Checkpoint,
    entry_of: Callable[[Trial], Entry],
    timeout: float,
    seconds_for_rounds: float = math.inf,
) -> None:
    """`entry_of` may read the trial's nodes. After a kill the lanes ask the same again, and are told from memory."""
    waiting, running, known = deque(lanes), dict[int, Lane](), checkpoint.trials

    def advance(lane: Lane, entry: Any) -> None:
        with suppress(StopIteration):
            while (pipeline := lane.send(entry)) in known:
                entry = known[pipeline]
            engine.hold(pipeline)
            running[engine.submit(pipeline, timeout, seconds=seconds_for_rounds)] = lane

    while waiting or running:
        # One trial more than there are workers, so that none waits while this process proposes or scores.
        if waiting and len(running) <= engine.workers.count:
            advance(waiting.popleft(), None)
        elif trial := engine.collect():
            entry = {"steps": trial.pipeline.steps_as_data(), "status": trial.status, **entry_of(trial)}
            engine.release(trial.pipeline)
            checkpoint.append({"structure": str(trial.pipeline.structure), "trial": entry})
            advance(running.pop(trial.number), entry)
