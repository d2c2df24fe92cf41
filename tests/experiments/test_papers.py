"""The machinery behind the papers' claims in docs/figures.md, on made-up runs and a bundled table."""

from dataclasses import replace

import mlflow
import pytest
from sklearn.datasets import load_breast_cancer
from synthetic import numbered_space

from benchmarks.papers.command import Experiment, Scale
from benchmarks.papers.comparison import Comparison
from benchmarks.papers.piper_runs import CHAIN, run_piper
from benchmarks.papers.recording import Record, Recording
from benchmarks.papers.replay import replay
from benchmarks.papers.report import report
from benchmarks.papers.runs import Ledger, Run, curves_of
from benchmarks.papers.splits import split_table
from piper_automl import DAUB
from piper_automl.search.optimizers.random import RandomSearch


@pytest.fixture(scope="module")
def split():
    return split_table("cancer", *load_breast_cancer(return_X_y=True, as_frame=True), seed=0)


def made_up_runs():
    """`quick` reaches the last loss of `random` in a quarter of the time, and does worse on untouched rows."""
    for dataset, gap in enumerate([0.01, 0.02, 0.03]):
        for seed in range(2):
            yield Run(dataset, f"d{dataset}", "random", seed, 64, 2, [(1, 0.4), (32, 0.2)], [(1, 0.4), (32, 0.2)])
            yield Run(dataset, f"d{dataset}", "quick", seed, 64, 2, [(8, 0.2), (16, 0.1)], [(8, 0.2 + gap)])


def test_the_statistics_have_their_known_values_and_skip_a_seed_in_progress():
    comparison = Comparison([*made_up_runs(), Run(0, "d0", "quick", 2, 64, 1, [(1, 0)], [(1, 0)])], 6, 1)
    assert comparison.seeds == 2 and comparison.losses("validation", 4).loc["d0"].tolist() == [0.4, 1]
    assert [comparison.ranks(rows, 64)["quick"].mean() for rows in ("validation", "test")] == [1, 2]
    assert comparison.time_ratios("random")["median"].to_dict() == {"random": 1, "quick": 0.25}
    untouched = comparison.differences([("quick", "random")]).iloc[1]
    assert untouched[["final loss", "better", "worse"]].tolist() == ["0.0200 ± 0.0248", 0, 3]


@pytest.mark.slow
def test_a_report_is_logged_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ledger = Ledger(tmp_path / "out/runs.jsonl")
    for run in made_up_runs():
        ledger.add(run)
    runs = Ledger(tmp_path / "out/runs.jsonl").matching([0, 1, 2], ["random", "quick"], 2, 64)
    experiment = Experiment("made-up", Scale((0, 1, 2), 64, 2), tmp_path / "out", False)
    for _ in range(2):
        report(experiment, Comparison(runs, 6, 1), "error", {})
    logged = mlflow.search_runs(experiment_names=["made-up"]).set_index("params.system")
    assert len(logged) == 2 and logged.loc["quick", "metrics.test_loss"] == pytest.approx(0.22)
    assert {path.name for path in (tmp_path / "out").iterdir()} >= {"ranks.png", "test.png", "tables.md"}


def test_only_answers_within_the_budget_count_and_only_standing_ones_are_tested():
    answers = [(0.5, 0.5, 0.55), (0.9, 0.4, 0.45), (40, 0.3, 0.35), (65, 0.1, 0.15)]
    curves = curves_of(answers, 64, test_loss=float)
    assert curves == {"validation": [(0.5, 0.5), (0.9, 0.4), (40, 0.3)], "test": [(0.9, 0.45), (40, 0.35)]}


def test_the_simulated_clock_charges_each_trial_to_one_worker():
    def recorded(selection, rows):
        return Record(1 / rows + selection[-1] / 10, 0, 0, cost=2)

    space = numbered_space()
    assert [replay(RandomSearch(space, 0), space, recorded, 21, workers)["trials"] for workers in (1, 3)] == [10, 30]
    assert replay(DAUB()(space, 0), space, recorded, 4)["notes"]["largest_size"] == 200


def test_a_recording_is_measured_once_and_survives_a_kill(split, tmp_path):
    path, scaled_linear = tmp_path / "cancer.csv", (1, 0, 0, 0)
    record = Recording(path, split).get(scaled_linear, 100)
    assert 0 < record.validation < 0.05 and record.test != record.validation
    path.write_text(path.read_text() + "1001,100,0.0")
    again = Recording(path, split)
    assert again.get(scaled_linear, 100) == record and again.get((1, 0, 0, 1), 100).cost > 0
    assert len(path.read_text().splitlines()) == 3


def test_a_real_run_never_sees_the_untouched_rows(split):
    assert (len(split.train), len(split.valid), len(split.y_test)) == (318, 137, 114)
    flipped = replace(split, y_test=1 - split.y_test)
    measured = run_piper(flipped, 5, 0, structure=CHAIN, optimizer="blds")
    assert measured["validation"][-1][1] < 0.1 and measured["test"][-1][1] > 0.9
