"""Train the heuristic that the command line names, and judge it by replaying searches on tables left out."""

import sys
import time
from collections import ChainMap
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from piper_automl.errors import require_one_of
from piper_automl.stages.project import HEURISTICS, Params, run_stage, say
from piper_automl.stages.record.recording import Recording
from piper_automl.stages.record.stage import read_record
from piper_automl.stages.replay.left_out_groups import LOSSES, in_turns, write_losses
from piper_automl.stages.replay.listed_heuristics import PaperForestEntry, heuristics_in
from piper_automl.stages.replay.replayed_search import ReplayedSearch
from piper_automl.surrogate.by_name import FILE_NAME
from piper_automl.surrogate.heuristic import Heuristic
from piper_automl.surrogate.portfolio.portfolio import read_portfolios


def heuristic(name: str, params: Params) -> None:
    require_one_of("The heuristic", name, heuristics_in(params))
    started, record = time.monotonic(), read_record()
    turns = in_turns(partial(_turn, name, params), record, params)
    write_losses(HEURISTICS / name / LOSSES, dict(ChainMap(*turns)), params)
    say(f"{name}: {len(turns)} trainings and {len(record)} replays took {time.monotonic() - started:.0f} seconds")


def _turn(
    name: str, params: Params, seen: list[Recording], left_out: list[Recording], path: Path
) -> dict[str, list[float]]:
    entry, portfolios = heuristics_in(params)[name], read_portfolios(path)
    learned = (
        entry.without([each.dataset for each in left_out], params)
        if isinstance(entry, PaperForestEntry)
        else entry.learn(seen, portfolios, params)
    )
    if not left_out:
        learned.save(HEURISTICS / name / FILE_NAME)

    def rate(replay: ReplayedSearch) -> np.ndarray:
        """Measurements of format 1 have no meta-features, so those are filled in as missing."""
        return learned.predict(replay.steps().reindex(columns=pd.Index(learned.features, object)))

    seconds, workers = params["replay"]["seconds"], params["replay"]["workers"]
    delay = learned.seconds_to_describe if isinstance(learned, Heuristic) else 0
    replays = {each.dataset: ReplayedSearch(each, portfolios[each.problem_name]) for each in left_out}
    return {name: replay.run(rate, seconds, workers, delay) for name, replay in replays.items()}


if __name__ == "__main__":
    run_stage(partial(heuristic, sys.argv[1]))
