"""Leaving groups of tables out in turn, and the file that holds the losses of one heuristic's replays."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import pandas as pd
from joblib import Parallel, delayed, parallel_config
from threadpoolctl import threadpool_limits

from piper_automl.engine.processes.workers import worker_count
from piper_automl.errors import PiperError, require_integer, require_positive
from piper_automl.stages.project import PORTFOLIO, Params, read_csv, write_csv
from piper_automl.stages.record.recording import Recording
from piper_automl.surrogate.portfolio.portfolio import FILE_NAME

BASELINES = ("portfolio", "random", "oracle")
LOSSES = "losses.csv"
# With fewer datasets, starting processes takes longer than the work.
_FEWEST_FOR_PROCESSES = 10

_Result = TypeVar("_Result")
# The datasets to learn from, those left out, and the file of the portfolio that learns from the first.
Turn = Callable[[list[Recording], list[Recording], Path], _Result]


def in_turns(turn: Turn[_Result], record: Sequence[Recording], params: Params) -> list[_Result]:
    """The last turn learns from all datasets, and leaves none out."""
    _check(params["replay"])
    count = min(params["replay"]["groups"], len(record))
    # In this order, each group has both problems and tables of all sizes.
    ranked = sorted(record, key=lambda each: (each.problem_name, each.rows, each.dataset))
    groups = {f"without-{nth + 1}.json": ranked[nth::count] for nth in range(count)}
    groups[FILE_NAME] = []
    cores = worker_count(params["n_jobs"]) if len(record) >= _FEWEST_FOR_PROCESSES else 1
    with threadpool_limits(1), parallel_config("loky", inner_max_num_threads=1):
        return Parallel(cores)(
            delayed(turn)([each for each in ranked if each not in group], group, PORTFOLIO / name)
            for name, group in groups.items()
        )


def write_losses(path: Path, by_dataset: dict[str, list[float]], params: Params) -> None:
    losses = pd.DataFrame(by_dataset, index=params["replay"]["seconds"]).T
    write_csv(path, losses.rename_axis("dataset").sort_index().reset_index())


def read_losses(path: Path) -> pd.DataFrame:
    """A row for each dataset, and a column for each number of seconds."""
    return read_csv(path).set_index("dataset").rename(columns=float)


def _check(settings: Params) -> None:
    require_integer("replay.groups", settings["groups"], 2)
    require_integer("replay.workers", settings["workers"], 1)
    if not isinstance(seconds := settings["seconds"], list) or not seconds:
        raise PiperError(f"replay.seconds must be a list such as [10, 60]; got {seconds!r}")
    for each in seconds:
        require_positive("Each of replay.seconds", each)
    if seconds != sorted(set(seconds)):
        raise PiperError(f"replay.seconds must rise; got {seconds}")
