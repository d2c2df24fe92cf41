"""The 95% interval of a score holds the true score at least that often."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom
from support import FIXED, piper

from piper_automl.problems import score_intervals
from piper_automl.problems.by_name import scorer_for
from piper_automl.problems.classification import Classification
from piper_automl.problems.decision import PLAIN_DECISION


def intervals(is_wrong, *dependence):
    """Of a model of two classes that gets just those rows wrong."""
    rows = np.arange(len(is_wrong))
    scorer = scorer_for(Classification(np.array([0, 1])), "accuracy").on(rows % 2, None, None)
    second = np.where(rows % 2 != is_wrong, 0.9, 0.1)
    scored = np.column_stack([1 - second, second]), rows, PLAIN_DECISION
    return score_intervals.with_intervals(scorer.assess(*scored), scorer, *scored, *dependence).intervals


@pytest.fixture(scope="module")
def by_mistakes():
    return [intervals(np.arange(100) < mistakes).get("accuracy", (1, 1)) for mistakes in range(22)]


@pytest.mark.parametrize("accuracy", [0.9, 0.95, 0.97, 0.99, 0.999])
def test_the_exact_coverage_near_a_perfect_score(by_mistakes, accuracy):
    holds = [low <= accuracy <= high for low, high in by_mistakes]
    assert binom.pmf(np.flatnonzero(holds), 100, 1 - accuracy).sum() >= 0.95


def test_the_interval_is_about_as_wide_as_clopper_and_pearsons(by_mistakes):
    assert by_mistakes[0] == pytest.approx((0.964, 1), abs=0.002)
    assert by_mistakes[3] == pytest.approx((0.915, 0.994), abs=0.01)
    assert all(0 <= low < high <= 1 for low, high in by_mistakes)


@pytest.mark.parametrize("kind", ["groups", "times"])
def test_rows_that_fail_together_are_resampled_together(kind):
    random, units = np.random.default_rng(0), np.repeat(np.arange(30), 20)
    dependence = score_intervals.Dependence(**{kind: units})
    # The share of mistakes differs widely between the units, and is a fifth on average.
    found = [intervals(random.random(600) < random.beta(0.5, 2, 30)[units], dependence) for _ in range(40)]
    assert np.mean([low <= 0.8 <= high for low, high in (each["accuracy"] for each in found)]) >= 0.9


def test_the_fit_its_holdout_and_evaluate_all_resample_its_groups(tmp_path, monkeypatch):
    def patients(seed):
        random, patient = np.random.default_rng(seed), np.repeat(np.arange(40), 25)
        x = random.normal(size=1000)
        y = 3 * x + random.normal(size=40)[patient] + random.normal(0, 0.1, 1000)
        return pd.DataFrame({"patient": patient + 100 * seed, "x": x, "y": y})

    def width(assessment):
        return np.ptp(assessment["intervals"]["neg_mean_absolute_error"])

    monkeypatch.chdir(tmp_path)
    patients(0).to_csv("old.csv", index=False)
    patients(1).to_csv("new.csv", index=False)
    flags = ["--groups", "patient", "--holdout", "0.5", "--operators", "Ridge", "--n-jobs", "1"]
    fitted = piper("fit", "old.csv", "--target", "y", *flags, *FIXED).stdout
    shown = json.loads(piper("show", "model.piper", "--json").stdout)
    given = json.loads(piper("evaluate", "model.piper", "new.csv", "--json").stdout)
    # With the rows counted as independent, the width would be about 0.1.
    assert min(map(width, (shown["validation"], shown["holdout"], given))) > 0.25
    assert "in 2 folds on whole groups of 'patient'" in fitted and shown["validated_by"]["holdout"] == "groups"
