"""The comparison with published results, on generated tables and losses."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import credit_table, prices_table

from benchmarks.panel.tables import as_target
from benchmarks.published import datasets, figures, plot, runs
from benchmarks.published.datasets import AUTOGLUON_LOSSES, DATASETS, FOLDS, fold_of


@pytest.fixture(autouse=True)
def generated_tables(monkeypatch):
    def load(name):
        X, y = (credit_table if DATASETS.problem[name] == "classification" else prices_table)()
        return X, *as_target(y, DATASETS.problem[name])

    monkeypatch.setattr(datasets, "load", load)


def test_the_folds_test_each_row_once_and_train_on_the_others():
    splits, y = [fold_of("boston", fold) for fold in range(FOLDS)], sorted(prices_table()[1])
    assert sorted(np.concatenate([each.y_test for each in splits])) == y
    assert all(sorted([*each.y, *each.y_test]) == y for each in splits)


def test_each_fold_of_a_classification_has_its_share_of_every_class():
    counts = np.array([np.bincount(fold_of("kc1", fold).y_test) for fold in range(FOLDS)])
    assert np.ptp(counts, axis=0).max() <= 1


def test_it_goes_fold_by_fold_and_repeats_neither_a_fit_nor_a_failure(tmp_path):
    path, systems = tmp_path / "runs.csv", {each.system for each in runs.ENTRIES}
    everything = runs.missing(path, systems, FOLDS)
    folds = [fold for _, fold, _ in everything]
    assert len(everything) == 35 * (3 + 3 + 10) and folds == sorted(folds)

    some = [("kc1", 0, runs.FOREST), ("boston", 0, runs.FOREST), ("kc1", 1, replace(runs.FOREST, system="unknown"))]
    runs.run_all(some, path)
    assert runs.missing(path, systems, FOLDS) == [each for each in everything if each not in some]
    of_classes, of_numbers, failed = runs.read_runs(path).itertuples()
    assert of_classes.loss < 0.1 and 10 < of_numbers.loss < 60 and "unknown" in failed.failure
    assert "| 2 of 350" in figures.as_markdown(runs.read_runs(path))


def runs_with(times_published):
    """Build runs whose losses are the given multiples of the published loss on each fold."""
    lines = [
        (name, fold, entry.system, entry.budget, 59 + fold, factor * AUTOGLUON_LOSSES[name, fold], *[None] * 3)
        for (name, entry), factors in times_published.items()
        for fold, factor in enumerate(factors)
    ]
    return pd.DataFrame(lines, columns=runs.COLUMNS)


def test_ratios_are_of_losses_on_the_same_folds_and_a_failure_counts_against_us(tmp_path):
    measured = runs_with(
        {
            ("boston", runs.MINUTE): [0.9, 0.9, 0.9],
            ("boston", runs.FOREST): [2, 2, 2, 10],
            ("quake", runs.MINUTE): [1, np.nan],
            ("kc1", runs.MINUTE): [0],
            ("kick", runs.MINUTE): [1],
        }
    )
    ratios, ours = figures.against_published(measured), runs.MINUTE.label
    assert ratios.loc["boston", [ours, runs.FOREST.label]].tolist() == pytest.approx([0.9, 2])
    assert ratios[ours]["kc1"] == pytest.approx(0.001 / (AUTOGLUON_LOSSES["kc1", 0] + 0.001))
    assert figures.by_dataset(measured).index.tolist() == ["kc1", "boston", "kick", "quake"]
    level = figures.summary(measured, runs.MINUTE)["Level or ahead"]
    assert level[["All", "Regression", "Over 10,000 rows"]].tolist() == ["3 of 4", "1 of 2", "1 of 1"]
    assert figures.timekeeping(measured).loc[ours, ["Late", "No answer"]].tolist() == [1, 1]
    plot.draw(ratios, tmp_path / "ratios.png")
    assert (tmp_path / "ratios.png").read_bytes().startswith(b"\x89PNG")


def test_folds_are_confirmed_only_where_all_the_forests_losses_follow_the_published_ones():
    reversed_losses = AUTOGLUON_LOSSES["quake"].to_numpy() ** -2
    measured = runs_with(
        {
            ("boston", runs.FOREST): [1.2] * FOLDS,
            ("quake", runs.FOREST): reversed_losses,
            ("kick", runs.FOREST): [1.2] * 3,
        }
    )
    worst = figures.summary(measured, runs.FOREST)[["Level or ahead", "Worst"]]
    assert worst.loc["Folds confirmed"].tolist() == ["0 of 1", "boston 1.200"]
    assert worst.loc["Folds not confirmed", "Level or ahead"] == "0 of 2"
