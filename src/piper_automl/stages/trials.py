"""Running the trials of one table in a stage, on the same engine and trial loop as a fit."""

import json
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from piper_automl.engine.engine import Engine
from piper_automl.engine.journal import Trial
from piper_automl.engine.processes.cluster import Cluster
from piper_automl.engine.processes.workers import worker_count
from piper_automl.engine.setup import Setup
from piper_automl.errors import Halted
from piper_automl.operators.operator import Catalogue
from piper_automl.search.budget import TimeBudget, TrialLimits
from piper_automl.search.loop import TrialLoop
from piper_automl.search.optimizers.protocol import Optimizer
from piper_automl.stages.project import Params
from piper_automl.utils.deadline import Deadline

# One object of JSON in a stage's results.
Entry = dict[str, Any]

_connected = cache(Cluster)


def setup_for(catalogue: Catalogue, scoring: str, params: Params, nests_stacks: bool = True) -> Setup:
    """Return the setup for this machine's cores, or for the cluster that params.yaml names."""
    setup = Setup(catalogue, scoring, params["seed"], worker_count(params["n_jobs"]), nests_stacks=nests_stacks)
    return setup.on(_connected(params["cluster"])) if params.get("cluster") else setup


def run_to_the_end(
    engine: Engine, optimizers: Sequence[Optimizer], limits: TrialLimits, on_trial: Callable[[Trial], Any]
) -> None:
    """Run every proposal of the optimizers, with no time budget. A free worker goes to the first that has one."""
    deadline = Deadline(None)
    loop = TrialLoop(engine, TimeBudget(deadline, engine.workers.count), is_repeatable=False)
    loop.drive(lambda: any(loop.start_next(each, limits) for each in optimizers), on_trial)
    if deadline.cut_by:  # A fit would make do with the trials so far, but a stage needs them all.
        raise Halted(deadline.cut_by)


def as_line(entry: Entry) -> str:
    return json.dumps(entry, separators=(",", ":"), allow_nan=False)
