"""Weigh stored predictions with each rule of ensemble selection switched off in turn, and write replays.csv.

    python -m benchmarks.ablation.replays

Run it in the project's folder. It fits nothing.
"""

from collections.abc import Iterator
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.ablation.figures import RESULTS
from piper_automl.search.ensemble import selection
from piper_automl.stages.project import RECORD
from piper_automl.stages.record.recording import Recording
from piper_automl.stages.replay.prediction_arrays import PredictionArrays
from piper_automl.surrogate.portfolio.by_name import portfolio_for

TRIALS = (20, 50, 100)
SWITCHES = {
    "nothing": nullcontext(),
    "the penalty on late trials": patch.object(selection, "_PENALTY_FOR_LATE_TRIALS", 0),
}
AFRESH = "moving votes"


def weights_of(recorded: PredictionArrays, places: list[int], earlier: dict[int, float]) -> dict[int, float]:
    rows = recorded.validation.shape[1]
    weights = selection.select_weights(
        recorded.problem,
        recorded.validation[places],
        np.full(rows, 1 / rows, np.float32),
        [place + 1 for place in places],
        earlier=np.array([earlier.get(place, 0) for place in places]),
    )
    return {place: weight for place, weight in zip(places, weights, strict=True) if weight}


def measured(recorded: PredictionArrays, weights: dict[int, float]) -> dict:
    problem = recorded.problem
    loss = float(problem.losses(np.array(list(weights.values())) @ recorded.test[list(weights)]).mean())
    return {"members": len(weights), "loss": problem.in_users_unit(loss + problem.small_loss)}


def rows_of(recorded: PredictionArrays, without: str) -> Iterator[dict]:
    """Take the portfolio's pipelines in their order, and weigh after each one as a fit does."""
    losses = recorded.problem.losses(recorded.validation).mean(axis=1)
    weights: dict[int, float] = {}
    places: list[int] = []
    for count, place in enumerate(np.flatnonzero(recorded.succeeded)[: max(TRIALS)].tolist(), start=1):
        waiting = sorted((each for each in places if each not in weights), key=losses.__getitem__)
        places = sorted([*weights, *waiting[: selection.MOST_IN_WAITING], place], key=losses.__getitem__)
        weights = weights_of(recorded, places, weights)
        if count in TRIALS:
            yield {"trials": count, "without": without} | measured(recorded, weights)
        if count in TRIALS and without == "nothing":
            yield {"trials": count, "without": AFRESH} | measured(recorded, weights_of(recorded, places, {}))


def main() -> None:
    rows = []
    for path in sorted(RECORD.glob("*.npz")):
        recording = Recording.read(path)
        order = portfolio_for(recording.problem_name).order_for(
            recording.rows, recording.size.blocks, recording.size.outputs
        )
        recorded = PredictionArrays(recording, order)
        for name, switch in SWITCHES.items():
            with switch:
                rows += [{"table": path.stem} | row for row in rows_of(recorded, name)]
    RESULTS.mkdir(exist_ok=True)
    pd.DataFrame(rows).to_csv(RESULTS / "replays.csv", index=False, float_format="%.6g")


if __name__ == "__main__":
    main()
