"""The training rows of a heuristic: the steps that were open at some moments of replayed searches, and their gains."""

from collections.abc import Mapping, Sequence

import pandas as pd

from piper_automl.stages.record.recording import Recording
from piper_automl.stages.replay.replayed_search import ReplayedSearch
from piper_automl.surrogate.portfolio.portfolio import Portfolio

# Rows are taken after this many trials have begun, in the portfolio's order. The last of those is still running, as it
# would be with two workers. Early moments are denser, because early choices matter most.
_MOMENTS = (2, 3, 4, 6, 9, 13, 21, 40)


def training_steps(record: Sequence[Recording], portfolios: Mapping[str, Portfolio]) -> tuple[pd.DataFrame, pd.Series]:
    by_dataset = {each.dataset: _of(ReplayedSearch(each, portfolios[each.problem_name])) for each in record}
    steps = pd.concat(by_dataset, names=["dataset"])
    return steps, steps.pop("gain")


def _of(replay: ReplayedSearch) -> pd.DataFrame:
    frames, moments = [], _MOMENTS if len(replay.open) > _MOMENTS[0] else (1,)
    for place in replay.open[: _MOMENTS[-1]]:
        replay.begun.append(place)
        steps = replay.steps() if len(replay.begun) in moments and replay.open else None
        replay.end(place)
        # A step joins an ensemble that has the running trial in it by then.
        if steps is not None:
            frames.append(steps.assign(gain=replay.gains(replay.recorded.teaching)))
    return pd.concat(frames)
