"""Structures that name families, and their surrogate, through real fits."""

import json

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.datasets import load_wine
from sklearn.ensemble import RandomForestRegressor
from sklearn.svm import SVC
from support import CHEAP, DATA, DEFAULT, MEASURED_OPERATORS, QUICK, credit_table, info_of, piper, quick, reviews_table

from piper_automl import BestFirst, PiperError, Structure, load
from piper_automl.stages.datasets import table_to_measure
from piper_automl.surrogate.by_name import load_surrogate
from piper_automl.surrogate.family_features import STRUCTURE_FEATURES, structure_features
from piper_automl.surrogate.family_surrogate import FamilySurrogate
from piper_automl.surrogate.forest import Forest
from piper_automl.surrogate.meta_features import VERSION, MetaFeatures
from piper_automl.surrogate.portfolio.by_name import portfolio_for


def surrogate_with(path, qualities):
    """It rates those structures so on any table, and others like the nearest of them."""
    rows = [structure_features(Structure.parse(each)) for each in qualities]
    trees = RandomForestRegressor(20, max_features=0.3, bootstrap=False, random_state=0).fit(
        rows, [*qualities.values()]
    )
    recipe = MetaFeatures(VERSION, 20, 1, 2, measures={})
    FamilySurrogate(Forest.from_sklearn(trees), list(STRUCTURE_FEATURES), recipe, []).save(path / "surrogate.npz")
    return path / "surrogate.npz"


def searched(table, search="piper", **parameters):
    return quick(structure=None, search=search, cv=2, **parameters).fit(*table)


def operators_of(model):
    return [[step.operator for step in trial.pipeline.steps] for trial in info_of(model).history.trials]


def test_a_given_structure_is_optimized_within_its_families_and_shown_with_them(tmp_path):
    model = quick(structure="(words&N)>linear", max_trials=5).fit(*reviews_table())
    tried = operators_of(model)
    # Learners at their defaults take turns with pipelines of the portfolio.
    assert tried[::2] == [["Words", each] for each in ("LogisticRegression", "SparseLinear", "Discriminant")]
    assert model.structure_ == "(N&words)>linear" and set(model.leaderboard_["structure"]) == {"(N&words)>linear"}
    model.save(path := tmp_path / "model.piper")
    assert load(path).structure_ == model.structure_ and "Structure   (N&words)>linear" in piper("show", path).stdout


def test_a_plain_structure_keeps_its_notation_in_python_and_is_printed_in_families(credit, tmp_path, capsys):
    model = quick(structure="t>e", verbose=1).fit(*credit)
    model.save(path := tmp_path / "model.piper")
    assert model.structure_ == "t>e" and "with scale>boosting" in capsys.readouterr().err
    piper("report", path, "-o", tmp_path / "report.html")
    assert "scale&gt;boosting" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"structure": "(N&words)>boosting"}, "names 'words', and the table has no column"),
        ({"structure": "scale>kernel", "operators": CHEAP}, "names 'kernel', and operators lists none"),
        ({"structure": "N>SVC"}, "found 'SVC'"),
        ({"structure": "N>scale"}, "must end in one estimator"),
    ],
)
def test_a_family_that_cannot_be_filled_is_named(credit, parameters, message):
    with pytest.raises(PiperError, match=message):
        quick(**parameters).fit(*credit)


def test_an_operator_of_ones_own_has_a_family_to_itself_and_is_still_searched(credit):
    model = quick(structure="scale>SVC", operators=["default", SVC()], max_trials=2).fit(*credit)
    assert model.structure_ == "scale>SVC" and {each[-1] for each in operators_of(model)} == {"SVC"}
    model = searched(credit, operators=["GaussianNB", SVC()], max_trials=4, optimizer="random")
    assert {each[-1] for each in operators_of(model)} == {"GaussianNB", "SVC"}


@pytest.mark.parametrize("seed", range(2))
def test_the_search_finds_the_graph_that_the_surrogate_rates_highest(credit, tmp_path, seed):
    others = ["N>linear", "scale>linear", "(N&means)>linear", "(N&means)>scale>forest", "(N&arithmetic)>scale>linear"]
    surrogate = surrogate_with(tmp_path, dict.fromkeys(others, 0.5) | {"(N&means)>scale>linear": 1})
    assert searched(credit, surrogate=surrogate, random_state=seed).structure_ == "(N&means)>scale>linear"


@pytest.mark.parametrize(("plain_quality", "chosen"), [(0.97, "N>linear"), (0.8, "(N&forest)>linear")])
def test_a_stack_is_chosen_only_if_it_is_rated_clearly_higher(credit, tmp_path, plain_quality, chosen):
    others = ["scale>linear", "rotate>linear", "indicators>linear", "N>forest", "(N&forest)>forest"]
    qualities = dict.fromkeys(others, 0.5) | {"N>linear": plain_quality, "(N&forest)>linear": 1}
    operators = ["LogisticRegression", "ExtraTrees"]
    model = searched(credit, surrogate=surrogate_with(tmp_path, qualities), operators=operators, max_trials=1)
    assert model.structure_ == chosen


def test_the_search_passes_over_what_its_budget_cannot_tune(tmp_path):
    surrogate = surrogate_with(tmp_path, {"scale>kernel": 1, "scale>linear": 0.97, "N>linear": 0.5, "N>kernel": 0.5})
    X, y = credit_table(30_000)
    settings = {
        "operators": ["StandardScaler", "LogisticRegression", "KernelRidge"],
        "surrogate": surrogate,
        "n_jobs": 1,
    }
    assert searched((X[:200], y[:200]), **settings).structure_ == "scale>kernel"
    on_a_clock = quick(structure=None, search="piper", time_budget=20, cv=20, **settings).fit(X, y)
    assert on_a_clock.structure_ == "scale>linear"


def test_the_default_strategy_takes_first_the_steps_whose_structure_is_rated_highest(credit, tmp_path):
    others = ["N>boosting", "scale>kernel", "scale>linear", "scale>network", "N>forest"]
    surrogate = surrogate_with(tmp_path, dict.fromkeys(others, 0.01) | {"scale>neighbours": 1})
    model = searched(credit, "auto", surrogate=surrogate, max_trials=4, operators=MEASURED_OPERATORS)
    assert operators_of(model)[1][-1] == "KNeighbors"


def test_random_ratings_follow_the_seed_and_the_table():
    def ratings(table_seed, seed):
        model = searched(credit_table(seed=table_seed), surrogate="random", operators=CHEAP, random_state=seed)
        return {each.estimate for each in info_of(model).history.search.weighed}

    first = ratings(0, 0)
    assert first == ratings(0, 0) and first.isdisjoint(ratings(0, 1)) and first.isdisjoint(ratings(1, 0))


def test_piper_x_tunes_the_first_choice_then_tries_other_families_and_tunes_the_best(credit):
    model = searched(credit, "piper-x", operators=CHEAP, max_trials=20, scoring="neg_log_loss")
    board = model.leaderboard_.sort_values("trial")
    first, others, last = board["structure"][:6], board["structure"][6:11], board["structure"][11:]
    assert first.nunique() == 1 and others.nunique() == 5
    learners = [each.rpartition(">")[2] for each in (first.iloc[0], *others)]
    assert set(learners[:2]) == set(learners[2:4]) == {"linear", "neighbours"}
    assert set(last) == {board.loc[board["score"][:11].idxmax(), "structure"]} == {model.structure_}


def test_within_families_the_portfolios_parameters_come_before_random_ones(credit):
    board = quick(structure="scale>linear", max_trials=4).fit(*credit).leaderboard_
    portfolio = portfolio_for("classification").pipelines_for(len(credit[1]), DEFAULT)
    known = next(each.steps[-1] for each in portfolio if DEFAULT[each.steps[-1].operator].family == "linear")
    assert known.arguments != DEFAULT[known.operator].defaults
    assert board["pipeline"].str.endswith(str(known)).any()


def test_a_run_folder_keeps_to_the_families_that_it_chose(credit, tmp_path):
    first, second = (searched(credit, operators=CHEAP, max_trials=count, run_dir=tmp_path) for count in (2, 4))
    assert set(second.leaderboard_["structure"]) == {first.structure_} and len(second.leaderboard_) == 4


def test_rules_of_ones_own_may_name_families(credit):
    search = BestFirst("piper-z", grammar=["scale", "words", "N&means"])
    board = searched(credit, search, max_trials=6, operators=[*CHEAP, "TargetMeans", "Words"]).leaderboard_
    assert {each.rpartition(">")[0] for each in board["structure"]} == {"scale", "(N&means)"}


def test_the_command_line_sets_the_search(tmp_path):
    settings = ["--search", "piper", "--completions", 3, "--aggregate", "mean", "--grammar", "paper"]
    piper("fit", "sklearn:iris", *QUICK, *settings, "-o", path := tmp_path / "model.piper")
    shown = json.loads(piper("show", path, "--json").stdout)["search"]["settings"]
    assert (shown["completions"], shown["aggregate"], shown["grammar"]) == (3, "mean", "paper")
    assert "--search piper" in piper("fit", "sklearn:iris", "--completions", 3, "-o", path, status=2).stderr


def test_the_packaged_champion_tells_tables_apart():
    tables = load_wine(return_X_y=True, as_frame=True), reviews_table(600)
    smooth, with_text = (Structure.parse(searched(each).structure_) for each in tables)
    assert smooth != with_text and max(smooth.width, with_text.width) > 1


def test_the_arrays_predict_what_lightgbm_predicts_missing_values_included():
    random = np.random.default_rng(0)
    X = random.integers(-3, 4, size=(400, 4)) / 8
    y = X @ [1, -2, 3, 0] + random.normal(size=400)
    X[:, 1:][random.random((400, 3)) < 0.1] = X[300::2, 0] = np.nan
    boosting = LGBMRegressor(n_estimators=20, verbose=-1, n_jobs=1).fit(pd.DataFrame(X[:300]).add_prefix("x"), y[:300])
    assert Forest.from_lightgbm(boosting.booster_).predict(X) == pytest.approx(boosting.booster_.predict(X), abs=1e-5)


def test_a_surrogate_of_format_4_still_estimates_the_same(credit):
    surrogate, expected = (
        load_surrogate(DATA / "surrogate-v4.npz")[0],
        json.loads((DATA / "surrogate-v4.json").read_text()),
    )
    estimate = surrogate.given(surrogate.describe(table_to_measure(*credit)))
    assert estimate(list(map(Structure.parse, expected))) == pytest.approx(list(expected.values()))
