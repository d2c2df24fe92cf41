import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from support import DATA, DEFAULT, MEASURED_OPERATORS, credit_table, info_of, quick

from piper_automl import PiperWarning
from piper_automl.surrogate.by_name import load_surrogate
from piper_automl.surrogate.heuristic import OwnClass
from piper_automl.surrogate.portfolio.by_name import portfolio_for
from piper_automl.surrogate.steps import SEARCH_FEATURES


def liking(path, **weights):
    """A heuristic whose rating is linear in some features, which needs no trust."""
    features = list(dict.fromkeys([*SEARCH_FEATURES, *weights]))
    rows = pd.DataFrame(np.random.default_rng(0).random((50, len(features))), columns=features)
    model = LinearRegression().fit(rows, rows[list(weights)] @ pd.Series(weights))
    replace(load_surrogate(DATA / "surrogate-v3.npz")[0], model=OwnClass.of(model), features=features).save(path)
    return path


def learners_tried(model):
    return [trial.pipeline.steps[-1].operator for trial in info_of(model).history.trials]


def test_the_default_strategy_follows_the_ratings_and_tells_of_the_trials_so_far(credit, tmp_path):
    surrogate = liking(
        tmp_path / "own.npz", learner_GaussianNB=2, learner_Discriminant=1, learner_trials=-5, place=-1e-4
    )
    tried = learners_tried(quick(structure=None, max_trials=6, surrogate=surrogate).fit(*credit))
    assert tried[1] == "GaussianNB" and "Discriminant" in tried[:4] and len(set(tried[:4])) == 4


def test_the_fixed_order_is_the_portfolios(credit):
    model = quick(structure=None, max_trials=7, surrogate="fixed-order", operators=MEASURED_OPERATORS).fit(*credit)
    info = info_of(model)
    order = portfolio_for("classification").pipelines_for(240, DEFAULT.for_blocks(info.encoder.blocks))
    assert [trial.pipeline for trial in info.history.trials[:6]] == order[:6]
    assert model.surrogate_.address == "fixed-order"


def test_the_papers_search_follows_the_ratings_as_far_as_the_budget_bears(tmp_path):
    surrogate = liking(tmp_path / "own.npz", estimators=1, dearness=-5)
    X, y = credit_table(20_000)
    settings = {"structure": None, "search": "piper", "surrogate": surrogate, "n_jobs": 1}
    short = info_of(quick(time_budget=5, cv=10, **settings).fit(X, y)).history.search.found
    assert short.count("e") == 1 < quick(cv=2, **settings).fit(X[:100], y[:100]).structure_.count("e")


def test_a_heuristic_that_fails_in_the_middle_loses_no_trial(credit, tmp_path):
    surrogate = liking(tmp_path / "own.npz", trials=1)
    with pytest.MonkeyPatch.context() as patch, pytest.warns(PiperWarning, match="failed after 3 trials.*KeyError"):
        patch.setattr(LinearRegression, "predict", lambda _, steps: [{0: 0, 1: 0, 2: 0}[n] for n in steps["trials"]])
        model = quick(structure=None, max_trials=6, surrogate=surrogate).fit(*credit)
    assert (model.leaderboard_["status"] == "ok").sum() >= 5


@pytest.mark.filterwarnings("ignore::piper_automl.PiperWarning")
@pytest.mark.parametrize("rate", [lambda rows: [np.nan] * rows, lambda rows: [np.inf] * rows, lambda rows: 1 / 0])
def test_ratings_that_are_no_numbers_still_give_a_model_that_can_be_saved(credit, tmp_path, monkeypatch, rate):
    surrogate = liking(tmp_path / "own.npz", trials=1)
    monkeypatch.setattr(LinearRegression, "predict", lambda _, steps: rate(len(steps)))
    model = quick(structure=None, max_trials=3, surrogate=surrogate).fit(*credit)
    assert len(learners_tried(model)) >= 2 and model.score(*credit) > 0.8


@pytest.mark.parametrize("name", ["surrogate-v3", "surrogate-v3-own"])
def test_a_surrogate_of_format_3_still_rates_the_same(name):
    surrogate = load_surrogate(DATA / f"{name}.npz")[0]
    steps = pd.DataFrame(np.arange(4)[:, None] / 3 + np.zeros(len(surrogate.features)), columns=surrogate.features)
    assert surrogate.predict(steps) == pytest.approx(json.loads((DATA / "surrogate-v3.json").read_text())[name])
