"""The comparison with peers, on made-up runs and on the systems that need no other environment."""

import math

import pandas as pd
import psutil
import pytest
from sklearn.datasets import load_wine

from benchmarks.peers import standings
from benchmarks.peers.contest import run_entry
from benchmarks.peers.entries import Entry


def made_up_runs(errors):
    """From (system, budget, split) to the errors on three datasets."""
    lines = [
        {"dataset": number, "name": f"d{number}", "split": split, "system": system, "budget": budget, "error": error}
        for (system, budget, split), each in errors.items()
        for number, error in enumerate(each)
    ]
    return pd.DataFrame(lines).assign(metric="accuracy", log_loss=0.5, **dict.fromkeys(standings.COSTS, 1.0))


RUNS = made_up_runs(
    {
        ("piper", 10, 0): [0.1, 0.2, 0.3],
        ("piper", 10, 1): [0.9, 0.9, 0.9],
        ("flaml", 60, 0): [0.2, 0.2, math.nan],
        ("autogluon-default", 60, 0): [0.05, 0.1, 0.5],
        ("autogluon-best", 60, 0): [0.3, 0.3, 0.4],
    }
)


def test_a_duel_uses_the_splits_that_both_ran_and_the_better_preset():
    duels = standings.duels(RUNS).loc["error", "10 s"]
    assert duels.loc["flaml 60 s"].tolist() == [2, 1, 0, 0.75, 1]
    assert duels.loc["autogluon-default 60 s"].tolist()[:3] == [1, 0, 2] and len(duels) == 2


def test_a_mean_covers_the_same_datasets_and_splits_for_every_entry():
    summary = standings.summary(RUNS).droplevel(["budget", "metric"])
    assert summary.loc[["piper", "flaml"], ["error", "no answer"]].to_numpy().tolist() == [[0.15, 0], [0.2, 1]]


def test_splits_that_the_others_lack_are_shown_apart():
    errors = standings.by_split(RUNS.assign(pace_ms=50))["error"]
    assert errors.to_dict() == {("piper", 10, "accuracy", 0): 0.2, ("piper", 10, "accuracy", 1): 0.9}


def test_an_entry_that_is_under_way_is_left_out_and_the_other_preset_stands_in():
    more = made_up_runs({("autogluon-default", 300, 0): [0.2, 0.1, 0.4], ("autogluon-best", 300, 0): [0.0]})
    runs = standings.finished(pd.concat([RUNS, more], ignore_index=True))
    assert standings.duels(runs).loc["error", "10 s", "autogluon-default 300 s"].tolist()[:3] == [2, 0, 1]
    assert standings.summary(runs).loc["piper", 10, "accuracy"]["error"] == 0.15


@pytest.mark.slow
def test_a_run_is_scored_on_rows_that_it_never_saw():
    X, y = load_wine(return_X_y=True, as_frame=True)
    shuffled = y.sample(frac=1, random_state=0).set_axis(y.index)
    real, noise = (run_entry(Entry("forest", 60), X, labels, 0) for labels in (y, shuffled))
    assert real["error"] < 0.1 and noise["error"] > 0.5 and real["log_loss"] < noise["log_loss"]
    assert all(real[cost] > 0 for cost in standings.COSTS)


@pytest.mark.slow
def test_a_run_that_overshoots_is_ended_with_its_workers():
    before = set(psutil.Process().children(recursive=True))
    measured = run_entry(Entry("piper", 60), *load_wine(return_X_y=True, as_frame=True), 0, timeout=3)
    assert measured["failure"] == "no answer in 3 seconds" and "error" not in measured
    assert set(psutil.Process().children(recursive=True)) <= before


def test_a_system_that_cannot_start_is_not_recorded_as_a_loss():
    with pytest.raises(RuntimeError, match=r"(?s)could not start.*no-such-metric"):
        run_entry(Entry("piper", 10, "no-such-metric"), *load_wine(return_X_y=True, as_frame=True), 0)
