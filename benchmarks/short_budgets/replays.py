"""Replay searches of a few trials over the record, and write replays.csv. Run it in the project's folder.

Each table is judged with a portfolio and a family forest that learned without its fifth of the tables.
"""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from benchmarks.panel.left_out import champion_of
from benchmarks.short_budgets import RESULTS
from piper_automl.operators.catalogues import structure_in_families
from piper_automl.stages.family_forests import family_forests_in
from piper_automl.stages.features import read_meta_dataset
from piper_automl.stages.grammars import FAMILY_GRAMMAR
from piper_automl.stages.project import PARAMS
from piper_automl.stages.record.recording import Recording
from piper_automl.stages.record.stage import read_record
from piper_automl.stages.replay.left_out_groups import in_turns
from piper_automl.stages.replay.replayed_search import ReplayedSearch
from piper_automl.surrogate.family_surrogate import FamilySurrogate, with_problem
from piper_automl.surrogate.portfolio.portfolio import read_portfolios
from piper_automl.surrogate.step_ratings import rated_by_quality, weights_of_costs
from piper_automl.surrogate.steps import StartedTrial

TRIALS = (2, 3, 4, 6)


def loss_after(replay: ReplayedSearch, trials: int, surrogate: FamilySurrogate | None) -> float:
    """As in a fit with no time budget, the first trial is the portfolio's, and no choice waits for a result."""
    recorded = replay.recorded
    recording = recorded.recording
    described = {name: math.nan if value is None else value for name, value in recording.described.items()}
    quality = surrogate.given(with_problem(described, recording.problem_name)) if surrogate else None
    replay.restart()
    while len(replay.begun) < trials:
        places = replay.open
        chosen = 0
        if quality and replay.begun:
            pipelines = [recorded.pipelines[place] for place in places]
            qualities = np.array(quality(list(map(structure_in_families, pipelines))))
            tried = [StartedTrial(recorded.pipelines[place]) for place in replay.begun]
            ratings = rated_by_quality(pipelines, places, qualities, tried, recorded.problem)
            chosen = (ratings * weights_of_costs(replay.expected_seconds(), math.inf, trials)).argmax()
        replay.begun.append(places[chosen])
        replay.end(places[chosen])
    return replay.test_loss()


def turn(seen: list[Recording], left_out: list[Recording], path: Path) -> list[dict]:
    params = yaml.safe_load(PARAMS.read_bytes())
    labels, _ = read_meta_dataset(FAMILY_GRAMMAR)
    champion = family_forests_in(params)[champion_of(params)]
    surrogate = champion.learn(labels, params, without=[each.dataset for each in left_out])
    portfolios = read_portfolios(path)
    return [
        {
            "table": recording.dataset,
            "rows": recording.rows,
            "trials": trials,
            "surrogate": loss_after(replay, trials, surrogate),
            "fixed-order": loss_after(replay, trials, None),
        }
        for recording in left_out
        for replay in [ReplayedSearch(recording, portfolios[recording.problem_name])]
        for trials in TRIALS
    ]


def main() -> None:
    turns = in_turns(turn, read_record(), yaml.safe_load(PARAMS.read_bytes()))
    results = pd.DataFrame([row for rows in turns for row in rows]).sort_values(["table", "trials"])
    RESULTS.mkdir(exist_ok=True)
    results.to_csv(RESULTS / "replays.csv", index=False, float_format="%.6g")


if __name__ == "__main__":
    main()
