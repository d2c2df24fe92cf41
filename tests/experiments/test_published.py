"""The comparison with published results, on made-up tables and losses."""

import numpy as np
import pandas as pd
import pytest
from support import credit_table, prices_table

from benchmarks.panel.tables import as_target
from benchmarks.published import datasets, figures, plot, runs
from benchmarks.published.datasets import DATASETS, FOLDS, fold_of


@pytest.fixture(autouse=True)
def made_up_tables(monkeypatch):
    def load(name):
        X, y = (credit_table if DATASETS.problem[name] == "classification" else prices_table)()
        return X, *as_target(y, DATASETS.problem[name])

    monkeypatch.setattr(datasets, "load", load)


def test_the_folds_test_each_row_once_and_train_on_the_others():
    splits, y = [fold_of("boston", fold) for fold in range(FOLDS)], sorted(prices_table()[1])
    assert sorted(np.concatenate([each.y_test for each in splits])) == y
    assert all(sorted([*each.y, *each.y_test]) == y for each in splits)


def test_it_goes_fold_by_fold_and_repeats_neither_a_fit_nor_a_failure(tmp_path):
    path, systems = tmp_path / "runs.csv", {each.system for each in runs.ENTRIES}
    everything = runs.missing(path, systems, FOLDS)
    folds = [fold for _, fold, _ in everything]
    assert len(everything) == 35 * (10 + 5 + 2 + 10) and folds == sorted(folds)

    some = [("kc1", 0, runs.FOREST), ("boston", 0, runs.FOREST), ("kc1", 1, runs.AUTOGLUON)]
    runs.run_all(some, path, ["false"])
    assert runs.missing(path, systems, FOLDS) == [each for each in everything if each not in some]
    of_classes, of_numbers, failed = runs.read_runs(path).itertuples()
    assert of_classes.loss < 0.1 and 10 < of_numbers.loss < 60 and "ended with 1" in failed.failure
    assert "| 2 of 350" in figures.as_markdown(runs.read_runs(path))


def test_ratios_are_of_mean_losses_on_shared_folds_and_only_our_failure_decides_one(tmp_path):
    times_published = {
        ("boston", runs.MINUTE): [0.5, 1.5, 1.03],
        ("boston", runs.AUTOGLUON): [2, np.nan],
        ("boston", runs.FOREST): [1, 2, 3, 10],
        ("quake", runs.MINUTE): [1, np.nan],
        ("tecator", runs.MINUTE): [1.03],
        ("kc1", runs.MINUTE): [0],
        ("kick", runs.MINUTE): [1],
    }
    lines = [
        (name, fold, entry.system, entry.budget, 59 + fold, factor * DATASETS.autogluon_4h[name], *[None] * 3)
        for (name, entry), factors in times_published.items()
        for fold, factor in enumerate(factors)
    ]
    made_up, ours = pd.DataFrame(lines, columns=runs.COLUMNS), runs.MINUTE.label
    ratios = figures.against_published(made_up)
    assert ratios[ours]["kc1"] == pytest.approx(0.001 / (DATASETS.autogluon_4h["kc1"] + 0.001))
    assert figures.summary(ratios)[ours][["Classes, without bench", "Numbers"]].tolist() == [
        "1.000; 1 of 1 (100%)",
        "1.030; 1 of 3 (33%)",
    ]
    assert figures.against_minute(made_up)[ours].to_dict() == {"boston": 0.25}
    assert ratios[runs.FOREST.label]["boston"] == pytest.approx(4)
    assert figures.on_the_minutes_folds(made_up)[runs.FOREST.label]["boston"] == pytest.approx(2)
    assert figures.worst_five(made_up, runs.MINUTE).index[:3].tolist() == ["quake", "tecator", "boston"]
    assert figures.timekeeping(made_up).loc[ours, ["Late", "No answer"]].tolist() == [1, 1]
    plot.draw(ratios, tmp_path / "ratios.png")
    assert (tmp_path / "ratios.png").read_bytes().startswith(b"\x89PNG")
