import os
import pickle
import threading
import time
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import (
    KFold,
    LeaveOneGroupOut,
    PredefinedSplit,
    RepeatedKFold,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from support import as_features, credit_table, model_of, quick

from piper_automl import BestFirst, PiperClassifier, PiperError, PiperWarning, Structure


def test_a_default_fit_predicts_new_rows(credit):
    model = PiperClassifier(None, max_trials=4, random_state=0).fit(*credit)
    assert model.score(*credit_table(seed=1)) > 0.88
    board = model.leaderboard_
    searched = board[~board["pipeline"].str.contains("Blend")]
    assert sorted(searched["trial"]) == [1, 2, 3] and board["score"][1:].is_monotonic_decreasing
    assert (model.best_score_, model.structure_) == (board["score"][0], board["structure"][0])


def test_the_search_keeps_to_its_bounds(credit):
    model = quick(structure=None, search=BestFirst("piper", grammar="stacking", max_length=2)).fit(*credit)
    assert Structure.parse(model.structure_).length == 2


@pytest.mark.parametrize("structure", ["((t>((t&e)&e))&(t>(t&e)))>e", "(((t>(t>t))>((t&t)>t))&e)>e", "e>e", "e"])
def test_any_structure_becomes_a_working_pipeline(credit, structure):
    model = quick(structure=structure, operators="paper", optimizer="random", max_trials=2, cv=2).fit(*credit)
    assert model.structure_ == str(Structure.parse(structure))
    assert set(model.leaderboard_["status"]) == {"ok"} and model.best_score_ > 0.7


def test_a_budget_too_short_for_any_trial_gives_a_baseline_and_a_warning(credit):
    with pytest.warns(PiperWarning, match="fallback"):
        model = PiperClassifier(1e-3, random_state=0).fit(*credit)
    assert model.score(*credit_table(seed=1)) > 0.8


def test_the_budget_ends_a_fit_whose_trials_hang(credit):
    parent = os.getpid()

    def hangs_in_workers(model, X, y):
        time.sleep(0 if os.getpid() == parent else 3600)
        return 0.5

    with pytest.warns(PiperWarning, match="fallback"):
        model = quick(time_budget=3, max_trials=None, scoring=hangs_in_workers).fit(*credit)
    assert "stopped" in set(model.leaderboard_["status"]) and model.leaderboard_["score"].count() == 1


@pytest.mark.parametrize(
    "cv",
    [
        TimeSeriesSplit(3),
        RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
        PredefinedSplit(np.arange(240) % 3 - 1),
        LeaveOneGroupOut(),
        [(np.arange(100, 240), np.arange(100))],
    ],
)
@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_any_splitter_works(credit, cv):
    model = quick(structure="(N&e)>e", cv=cv).fit(*credit, groups=np.arange(240) // 40)
    assert model.score(*credit_table(seed=1)) > 0.85


def test_a_splitter_of_ones_own_sees_the_users_table_and_groups(credit):
    X, y = credit
    X, years, seen = X.set_index(pd.date_range("2020", periods=240)), 2019 + np.arange(240) % 2, []

    class Spy:
        def split(self, X, y, groups):
            seen.append((X.index[0].year, groups[0]))
            return KFold(2).split(X)

    quick(cv=Spy()).fit(X, y, groups=years)
    assert seen == [(2020, 2019)]


def test_in_time_inner_estimators_learn_the_newest_rows_too():
    x = np.r_[np.tile([0.0, 1.0], 90), np.full(60, 2.0)]
    model = model_of(quick(structure="e>e", operators="paper", cv=TimeSeriesSplit(2)).fit(x[:, None], x.astype(int)))
    inner = model.pipeline.fitted[model.pipeline.nodes[0].key]
    assert [each.output(as_features([[2]])).argmax() for each in inner] == [2]


def test_after_a_holdout_the_model_is_refitted_on_all_rows():
    x = np.r_[np.tile([0.0, 1.0], 60), np.full(60, 2.0)]
    model = quick(cv=[(np.arange(120), np.arange(120, 180))], scoring="neg_log_loss").fit(x[:, None], x.astype(int))
    assert model.best_score_ < -2
    assert model.predict([[0], [1], [2]]).tolist() == [0, 1, 2]


@pytest.mark.parametrize("scoring", ["roc_auc", "balanced_accuracy", make_scorer(f1_score, pos_label="bad")])
def test_scorers_see_the_users_labels(credit, scoring):
    assert 0.85 < quick(scoring=scoring).fit(*credit).best_score_ <= 1


def test_a_scorer_of_ones_own_sees_the_users_rows(credit):
    def income_of_errors(model, X, y):
        return -X["income"][model.predict(X.reset_index(drop=True)) != y].max()

    assert -quick(scoring=income_of_errors).fit(*credit).best_score_ in set(credit[0]["income"])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"time_budget": 0}, "time_budget must be a number above 0; got 0"),
        ({"max_trials": None}, "give max_trials"),
        ({"max_trials": 0}, "max_trials must be"),
        ({"search": "best"}, "search must be one of 'auto', 'piper', 'piper-x', 'piper-z'; got 'best'"),
        ({"optimizer": "grid"}, "optimizer must be one of"),
        ({"operators": "all"}, "operators must be one of"),
        ({"structure": "t&e"}, "must end in one estimator"),
        ({"scoring": "acuracy"}, "Did you mean 'accuracy'"),
        ({"scoring": lambda model, X, y: 1 / 0}, "ZeroDivisionError"),
        ({"scoring": lambda model, X, y: len(model.predict(X[::-1]))}, "only the X that it is given"),
        ({"scoring": lambda model, X, y, lock=threading.Lock(): 1}, "scoring cannot be sent"),  # noqa: B008
        ({"cv": 1}, "cv must be"),
        ({"cv": [([0, 1, 2], [2, 3])]}, "both sides"),
        ({"cv": LeaveOneGroupOut()}, "groups"),
        ({"n_jobs": 0}, "n_jobs must be"),
        ({"random_state": -1}, "random_state must be"),
    ],
)
def test_a_bad_parameter_is_named(credit, parameters, message):
    with pytest.raises(PiperError, match=message):
        quick(**parameters).fit(*credit)


def test_it_pickles_and_clones(credit, credit_model):
    X, _ = credit
    assert np.array_equal(pickle.loads(pickle.dumps(credit_model)).predict_proba(X), credit_model.predict_proba(X))
    with pytest.raises(NotFittedError):
        clone(credit_model).predict(X)


def test_in_a_pipeline_weights_and_groups_are_routed_to_it(credit):
    X, y = credit
    lying, is_true = y.where(y.index % 2 == 0, y.map({"good": "bad", "bad": "good"})), y.index % 2 == 0
    with config_context(enable_metadata_routing=True):
        model = quick().set_fit_request(sample_weight=True, groups=True).set_score_request(sample_weight=True)
        piped, routed = make_pipeline(FunctionTransformer(), model), {"sample_weight": is_true, "groups": y.index // 4}
        assert cross_val_score(piped, X, lying, cv=2, params=routed).min() > 0.8
        with pytest.raises(PiperError, match="one group"):
            piped.fit(X, y, groups=np.zeros(240))


def test_fitting_leaves_the_users_data_alone_and_says_nothing(credit, capfd, recwarn):
    X, y = (part.copy() for part in credit)
    quick(structure=None).fit(X, y).predict(X)
    pd.testing.assert_frame_equal(X, credit[0])
    assert capfd.readouterr() == ("", "") and not recwarn.list


def test_threads_that_predict_silence_no_warning_of_the_hosts(credit, monkeypatch):
    inside, may_leave = ([threading.Event(), threading.Event()] for _ in range(2))
    monkeypatch.setattr(FunctionTransformer, "transform", lambda _, X: wait_for_turn(X))
    model = quick(structure="t>e", operators=[FunctionTransformer(), "GaussianNB"], n_jobs=1).fit(*credit)

    def wait_for_turn(X):
        inside[len(X) - 1].set()
        may_leave[len(X) - 1].wait(60)
        return X

    threads = [threading.Thread(target=model.predict, args=[credit[0][:rows]]) for rows in (1, 2)]
    with warnings.catch_warnings(record=True, action="always") as heard:
        for thread, event in zip(threads, inside, strict=True):
            thread.start()
            event.wait(60)
        warnings.warn("meanwhile", stacklevel=1)
        for thread, event in zip(threads, may_leave, strict=True):
            event.set()
            thread.join()
        warnings.warn("afterwards", stacklevel=1)
    assert [str(each.message) for each in heard] == ["meanwhile", "afterwards"]


@pytest.mark.parametrize("structure", ["N>network", "scale>linear", "N>boosting"])
def test_a_few_hundred_rows_never_make_a_class_all_but_impossible(structure):
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = np.arange(300) % 3
    X[y == 1, 0] += 20
    X[y == 2, 1] += 20
    probabilities = quick(structure=structure).fit(X, y).predict_proba(X)
    assert probabilities.min() > 1e-5 and probabilities.max(axis=1).mean() > 0.95
